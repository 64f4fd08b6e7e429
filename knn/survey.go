package knn

import (
	"math"
	"slices"

	"lancegate/knn/internal/kernel"
)

// Survey finds the true neighbours of many queries in one pass over the vectors, as a matrix product.
// Its distances serve only to order them. One goroutine may use it at a time.
type Survey struct {
	metric  Metric
	queries *panels
	k       int
	// nearest holds each query's best so far, by their negated scores, as places in described.
	nearest   []queue
	described []Hit
	cutoffs   []float32
	scratch   scratch
}

// NewSurvey looks for the k nearest vectors to each of some Regular queries, of which there is at least one.
func NewSurvey(metric Metric, queries [][]float32, k int) *Survey {
	placed, zero := make([][]float32, len(queries)), make([]float32, len(queries[0]))
	for i, query := range queries {
		placed[i] = slices.Clone(zero)
		metric.place(placed[i], query, zero)
	}
	return &Survey{
		metric: metric, queries: newPanels(placed, meanOf(L2, placed)),
		k: k, nearest: make([]queue, len(queries)), cutoffs: slices.Repeat([]float32{float32(math.Inf(1))}, len(queries)),
	}
}

// Add offers Regular vectors. describe gives the Row and Ref of one that is among a query's nearest.
func (s *Survey) Add(vectors [][]float32, describe func(i int) Hit) {
	s.queries.each(&s.scratch, s.metric, vectors, func(i int, offset, products []float32) {
		// Terms that depend on the query alone cannot change its order, and are left out.
		own := kernel.Dot(offset, offset) / 2
		if s.metric == InnerProduct {
			own = -kernel.Dot(offset, s.queries.origin)
		}
		place := len(s.described)
		for q, cutoff := range s.cutoffs[:len(products)] {
			if score := own - products[q]; score < cutoff {
				if place == len(s.described) {
					s.described = append(s.described, describe(i))
				}
				s.keep(q, entry(-score, uint32(place)))
			}
		}
	})
}

func (s *Survey) keep(query int, better uint64) {
	best := &s.nearest[query]
	if len(*best) < s.k {
		best.push(better)
	} else {
		best.sink(0, better)
	}
	if len(*best) == s.k {
		s.cutoffs[query] = -keyOf((*best)[0])
	}
}

// Nearest offers what has been found for one query to top.
func (s *Survey) Nearest(query int, top *TopK) {
	for _, kept := range s.nearest[query] {
		hit := s.described[uint32(kept)]
		hit.Distance = float64(-keyOf(kept))
		top.Push(hit)
	}
}
