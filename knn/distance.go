// Package knn is the mathematics of vector search: distances, clustering, RaBitQ codes and top-k.
// It works on plain float32 slices and does no I/O.
package knn

import (
	"math"

	"lancegate/knn/internal/kernel"
)

// Metric is one of pgvector's distances.
type Metric uint8

// The metrics, with the operators that name them.
const (
	L2           Metric = iota // <->
	Cosine                     // <=>
	InnerProduct               // <#>, negated so that smaller is nearer
	L1                         // <+>
)

// Scorer measures distances from one query vector.
type Scorer struct {
	metric Metric
	query  []float32
	square float32
}

// Scorer returns a scorer that keeps query.
func (m Metric) Scorer(query []float32) Scorer {
	s := Scorer{metric: m, query: query}
	if m == Cosine {
		s.square = kernel.Dot(query, query)
	}
	return s
}

// Distance returns the distance to a vector of the query's length. Like pgvector it adds in float32
// and finishes in float64, and the cosine distance to a zero vector is NaN.
func (s *Scorer) Distance(vector []float32) float64 {
	switch s.metric {
	case L2:
		return math.Sqrt(float64(kernel.SquaredL2(s.query, vector)))
	case Cosine:
		dot, square := kernel.DotAndSquare(s.query, vector)
		return 1 - min(max(float64(dot)/math.Sqrt(float64(s.square)*float64(square)), -1), 1)
	case InnerProduct:
		return -float64(kernel.Dot(s.query, vector))
	}
	var sum float32
	for i, q := range s.query {
		sum += math.Float32frombits(math.Float32bits(q-vector[i]) &^ (1 << 31))
	}
	return float64(sum)
}

// Prefetch starts to bring a vector into the processor's cache, for a Distance that is soon to follow.
func Prefetch(vector []float32) { kernel.Prefetch(vector) }

// Class says what an index can do with a vector.
type Class uint8

const (
	// Regular vectors can be clustered and quantised.
	Regular Class = iota
	// Irregular vectors are so large or small that float32 arithmetic on them breaks down, or are
	// not finite. They may still be nearest, so every search must score them.
	Irregular
	// Distant vectors are at distance NaN from every query: zero vectors under cosine.
	Distant
)

// Squared lengths in this range leave room for sums and products in float32.
const (
	minSquare = 1e-30
	maxSquare = 1e30
)

// Classify returns a vector's class under the metric.
func (m Metric) Classify(vector []float32) Class {
	square := kernel.Dot(vector, vector)
	if square <= maxSquare && (m != Cosine || square >= minSquare) {
		return Regular
	}
	for _, x := range vector {
		if x != 0 {
			return Irregular
		}
	}
	return Distant
}

// place writes vector - origin into dst, in the space where the metric clusters: on the unit sphere for cosine.
func (m Metric) place(dst, vector, origin []float32) {
	scale := float32(1)
	if m == Cosine {
		scale = float32(1 / math.Sqrt(float64(kernel.Dot(vector, vector))))
	}
	kernel.Combine(dst, scale, vector, -1, origin)
}
