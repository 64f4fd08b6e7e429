package knn

import (
	"math"

	"lancegate/knn/internal/kernel"
)

// Sieve rules rows out for certain, where a Probe does so with some confidence. It takes the error of each
// estimate at the Cauchy-Schwarz bound, which is about 15 times as wide at 768 dimensions, so it pays on
// data that has clusters. One goroutine may use it.
type Sieve struct {
	probe  *Probe
	square float32
}

// Sieve starts one, which must end in Release. It returns nil where Probe does.
func (m *Model) Sieve(query []float32) *Sieve {
	p := m.place(query)
	if p == nil {
		return nil
	}
	size := float64(m.rotation.size())
	p.sigmas, p.estimates = float32(math.Sqrt(size)), true
	p.buildTables(float32(size / 4 / 2)) // half a step for each table
	return &Sieve{probe: p, square: kernel.Dot(p.query, p.query)}
}

// Release ends the sieve.
func (s *Sieve) Release() { s.probe.Release() }

// Sift returns the rows of a list that may be within a cutoff. They are never nil, and last until the next call.
func (s *Sieve) Sift(list int, codes *List, cutoff float64) []int32 {
	// The terms of a bound can be far larger than their sum, so their rounding is in proportion to the query's length.
	const rounding = 2e-5
	p := s.probe
	centroid := p.model.centroid(list)
	toCentroid := p.distanceTo(centroid)
	limit := p.limit(cutoff) + rounding*(s.square+abs(toCentroid))
	return p.within(p.boundsOf(codes, nil, centroid, toCentroid, p.sigmas), codes.rows, limit)
}
