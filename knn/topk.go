package knn

import (
	"cmp"
	"math"
	"slices"
)

// Hit is a row with its distance.
type Hit struct {
	Distance float64
	// Null is set where there is no distance because a vector is NULL.
	Null bool
	// leads is set for a NULL or a NaN that comes before the numbers.
	leads bool
	// Row orders hits at equal distances.
	Row uint64
	// Ref is the caller's own note of where the row's values are.
	Ref uint64
}

// Ranking says which hits count, and in what order. Its zero value is PostgreSQL's ascending order: numbers, NaN, NULL.
type Ranking struct {
	// NullsFirst and NaNFirst put those before the numbers, in that order, as a descending similarity does.
	NullsFirst, NaNFirst bool
	// Within may be nil.
	Within *Radius
	// ByRow gives the hits that are kept in the order of their rows.
	ByRow bool
}

// Radius admits the hits up to a distance, and perhaps NaN, but never NULL.
type Radius struct {
	Distance float64
	NaN      bool
}

// Holds reports whether a hit is admitted.
func (r *Radius) Holds(hit Hit) bool {
	return !hit.Null && (hit.Distance <= r.Distance || r.NaN && math.IsNaN(hit.Distance))
}

func (r *Ranking) place(hit *Hit) {
	hit.leads = hit.Null && r.NullsFirst || !hit.Null && r.NaNFirst && hit.Distance != hit.Distance
}

// Compare orders two hits by their distances alone.
func (r *Ranking) Compare(a, b Hit) int {
	r.place(&a)
	r.place(&b)
	return cmp.Compare(a.rank(), b.rank())
}

func (h *Hit) rank() uint64 {
	switch bits := math.Float64bits(h.Distance); {
	case h.leads && h.Null:
		return 0
	case h.leads:
		return 1
	case h.Null:
		return math.MaxUint64
	case h.Distance != h.Distance:
		return math.MaxUint64 - 1
	case h.Distance < 0:
		return ^bits
	default:
		return bits | 1<<63
	}
}

func compareHits(a, b Hit) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Row, b.Row))
}

// before settles the usual case, two different numbers, without ranks.
func (h *Hit) before(other *Hit) bool {
	if !h.Null && !other.Null && math.Abs(h.Distance-other.Distance) > 0 {
		return h.Distance < other.Distance
	}
	return compareHits(*h, *other) < 0
}

// TopK keeps the K nearest hits. Its memory follows the hits that it holds, not K.
type TopK struct {
	K int
	// WithTies also keeps the hits that are exactly as far as the Kth.
	WithTies bool
	Ranking
	// hits is a heap with the farthest on top once it holds K.
	hits []Hit
	ties []Hit
}

// Empty returns a TopK that keeps hits by the same rules.
func (t *TopK) Empty() *TopK { return &TopK{K: t.K, WithTies: t.WithTies, Ranking: t.Ranking} }

// Cutoff returns a distance beyond which no number can enter. It is +Inf while any can.
func (t *TopK) Cutoff() float64 {
	switch isFull := len(t.hits) >= t.K && t.K > 0; {
	case isFull && t.hits[0].leads:
		return math.Inf(-1)
	case isFull && !t.hits[0].Null && !math.IsNaN(t.hits[0].Distance):
		return t.hits[0].Distance
	case t.Within != nil:
		return t.Within.Distance
	}
	return math.Inf(1)
}

// TakesOddities reports whether a NULL or a NaN may still enter.
func (t *TopK) TakesOddities() bool {
	if t.Within != nil {
		return t.Within.NaN
	}
	return t.NullsFirst || t.NaNFirst || math.IsInf(t.Cutoff(), 1)
}

// Offer scores a vector and pushes the hit. A nil vector, or a scorer of a nil query, gives NULL.
func (t *TopK) Offer(scorer *Scorer, vector []float32, row, ref uint64) {
	if vector == nil || scorer.query == nil {
		t.Push(Hit{Null: true, Row: row, Ref: ref})
	} else if distance := scorer.Distance(vector); !(distance > t.Cutoff()) {
		t.Push(Hit{Distance: distance, Row: row, Ref: ref})
	}
}

// Push offers a hit.
func (t *TopK) Push(hit Hit) {
	if t.place(&hit); t.Within != nil && !t.Within.Holds(hit) {
		return
	}
	if len(t.hits) < t.K {
		if t.hits == nil {
			t.hits = make([]Hit, 0, min(t.K, 128))
		}
		if t.hits = append(t.hits, hit); len(t.hits) == t.K {
			for i := t.K/2 - 1; i >= 0; i-- {
				t.sink(i)
			}
		}
		return
	}
	if t.K == 0 {
		return
	}
	if hit.before(&t.hits[0]) {
		hit, t.hits[0] = t.hits[0], hit
		t.sink(0)
		if hit.rank() != t.hits[0].rank() {
			t.ties = t.ties[:0]
		}
	}
	if t.WithTies && hit.rank() == t.hits[0].rank() {
		t.ties = append(t.ties, hit)
	}
}

func (t *TopK) sink(i int) {
	for hits := t.hits; 2*i+1 < len(hits); {
		child := 2*i + 1
		if child+1 < len(hits) && hits[child].before(&hits[child+1]) {
			child++
		}
		if !hits[i].before(&hits[child]) {
			return
		}
		hits[i], hits[child], i = hits[child], hits[i], child
	}
}

// Merge offers all hits of another TopK.
func (t *TopK) Merge(other *TopK) {
	for _, hits := range [][]Hit{other.hits, other.ties} {
		for _, hit := range hits {
			t.Push(hit)
		}
	}
}

// Sorted returns the hits, nearest first, and leaves the TopK empty.
func (t *TopK) Sorted() []Hit {
	hits := slices.Concat(t.hits, t.ties)
	t.hits, t.ties = nil, nil
	if t.ByRow {
		slices.SortFunc(hits, func(a, b Hit) int { return cmp.Compare(a.Row, b.Row) })
	} else {
		slices.SortFunc(hits, compareHits)
	}
	return hits
}

// Rows returns the Row of each hit.
func Rows(hits []Hit) []uint64 {
	rows := make([]uint64, len(hits))
	for i, hit := range hits {
		rows[i] = hit.Row
	}
	return rows
}
