package knn

import (
	"math"
	"math/bits"

	"lancegate/knn/internal/kernel"
)

const rotationRounds = 4

// rotation is Lance's fast random rotation, O(n log n) where a matrix would be O(n²).
//
// Each round flips signs and applies a Hadamard transform to the largest power-of-two window, at
// the front and the back in turn. If that is not the whole vector, the round ends by mixing the halves.
type rotation struct {
	// factors holds each round's signs, with the scaling that keeps lengths folded in.
	factors [rotationRounds][]float32
	window  int
}

// newRotation takes the sign bits of all rounds, lowest bit first.
func newRotation(signs []byte) *rotation {
	n := len(signs) / rotationRounds * 8
	r := &rotation{window: 1 << (bits.Len(uint(n)) - 1)}
	for round := range r.factors {
		factors := make([]float32, n)
		for i := range factors {
			factors[i] = 1 - 2*float32(signs[(round*n+i)/8]>>(i%8)&1)
			if round == 0 && r.window != n {
				factors[i] /= 4 // each mix of the halves lengthens by √2
			}
		}
		window := r.windowOf(factors, round)
		kernel.Combine(window, float32(1/math.Sqrt(float64(r.window))), window, 0, window)
		r.factors[round] = factors
	}
	return r
}

func (r *rotation) size() int { return len(r.factors[0]) }

func (r *rotation) windowOf(x []float32, round int) []float32 {
	if round%2 == 0 {
		return x[:r.window]
	}
	return x[len(x)-r.window:]
}

// apply rotates in place. x has the rotation's size, and is zeroed first from dimension on.
func (r *rotation) apply(x []float32, dimension int) {
	clear(x[dimension:])
	for round, factors := range r.factors {
		kernel.Multiply(x, factors)
		kernel.Hadamard(r.windowOf(x, round))
		if r.window != len(x) {
			kernel.Butterfly(x[:len(x)/2], x[len(x)/2:])
		}
	}
}
