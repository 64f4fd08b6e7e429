package knn

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each row must pass at its own distance, which is the tightest cutoff that holds it.
func TestASieveKeepsEveryRowWithinTheCutoff(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	ruledOut := 0
	for round := range 240 {
		metric, dimension := Metric(round%3), []int{1, 2, 8, 24, 50, 128, 1100}[round%7]
		vectors := cloud(random, 1+random.IntN(40), dimension, []float32{0, 0.5, 300, 1e5}[round%4])
		scale := []float32{1, 1e-8, 1e8, 1, 1}[round%5]
		for _, vector := range vectors {
			for i := range vector {
				vector[i] *= scale
			}
		}
		centroid := meanOf(metric, vectors)
		model, err := NewModel(metric, dimension, centroid, nil, RandomSigns(dimension, random))
		require.NoError(t, err)
		codes := model.Load(model.Encode(0, vectors))
		opposite, axis := make([]float32, dimension), make([]float32, dimension)
		for i, x := range vectors[0] {
			opposite[i], axis[0] = -x, scale
		}
		for _, query := range append(cloud(random, 2, dimension, 0), vectors[0], centroid, opposite, axis) {
			sieve, scorer := model.Sieve(query), metric.Scorer(query)
			for row := 0; row < len(vectors) && sieve != nil; row++ {
				kept := sieve.Sift(0, codes, scorer.Distance(vectors[row]))
				require.Contains(t, kept, int32(row), "round %d", round)
				ruledOut += len(vectors) - len(kept)
			}
		}
	}
	require.Greater(t, ruledOut, 1000)
}
