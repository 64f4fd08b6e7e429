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
	nearest []TopK
	cutoffs []float32
	scratch scratch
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
		nearest: slices.Repeat([]TopK{{K: k}}, len(queries)), cutoffs: slices.Repeat([]float32{float32(math.Inf(1))}, len(queries)),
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
		for q, cutoff := range s.cutoffs[:len(products)] {
			if score := own - products[q]; score < cutoff {
				hit := describe(i)
				hit.Distance = float64(score)
				s.nearest[q].Push(hit)
				s.cutoffs[q] = float32(s.nearest[q].Cutoff())
			}
		}
	})
}

// Nearest returns what has been found for one query.
func (s *Survey) Nearest(query int) *TopK { return &s.nearest[query] }
