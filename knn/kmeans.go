package knn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"lancegate/internal/parallel"
	"lancegate/knn/internal/kernel"
)

const (
	coarseIterations = 8
	fineIterations   = 5
	// coarseSamples is the number of vectors for each coarse group that train the first level.
	coarseSamples = 256
)

// Cluster trains about k centroids on Regular vectors, which must be in random order. There is at least one of each.
//
// K-means runs in two levels, at O(√k) distances a vector: about √k coarse groups, each split in
// proportion to its size. Groups cut through natural clusters, so one pass over all centroids follows.
// On 600 overlapping clusters that pass, with assignment across all groups, cut the rows to scan thirtyfold.
func Cluster(ctx context.Context, metric Metric, sample [][]float32, k int, seed uint64) (*Clustering, error) {
	groups := int(math.Ceil(math.Sqrt(float64(k))))
	training := sample[:min(len(sample), groups*coarseSamples)]
	centres, err := lloyd(ctx, metric, training, groups, coarseIterations, rand.New(rand.NewPCG(seed, 0)))
	if err != nil {
		return nil, err
	}
	fine, err := improve(ctx, flatClustering(metric, centres), sample, func(g int, members [][]float32) ([][]float32, error) {
		share := max((k*len(members)+len(sample)/2)/len(sample), 1)
		return lloyd(ctx, metric, members, share, fineIterations, rand.New(rand.NewPCG(seed, uint64(g)+1)))
	})
	if err != nil {
		return nil, err
	}
	return improve(ctx, fine, sample, func(_ int, members [][]float32) ([][]float32, error) {
		return [][]float32{meanOf(metric, members)}, nil
	})
}

// improve replaces each centroid with those that its members give, and drops one that has none.
func improve(ctx context.Context, c *Clustering, sample [][]float32, replace func(list int, members [][]float32) ([][]float32, error)) (*Clustering, error) {
	lists := make([]uint32, len(sample))
	err := parallel.Chunks(ctx, len(sample), 1024, func(_, lo, hi int) error {
		copy(lists[lo:], c.Assign(sample[lo:hi]))
		return nil
	})
	if err != nil {
		return nil, err
	}
	members := make([][][]float32, len(c.Centroids))
	for i, list := range lists {
		members[list] = append(members[list], sample[i])
	}
	err = parallel.For(ctx, len(members), func(_, list int) (err error) {
		if len(members[list]) > 0 {
			members[list], err = replace(list, members[list])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return newClustering(c.metric, slices.Concat(members...))
}

// lloyd is plain k-means from the first k vectors. An empty cluster restarts at a random vector.
func lloyd(ctx context.Context, metric Metric, vectors [][]float32, k, iterations int, random *rand.Rand) ([][]float32, error) {
	origin := meanOf(metric, vectors)
	zero := make([]float32, len(origin))
	centroids, sums, counts := make([][]float32, min(k, len(vectors))), make([][]float32, k), make([]int, k)
	for i := range centroids {
		centroids[i], sums[i] = slices.Clone(zero), slices.Clone(zero)
		metric.place(centroids[i], vectors[i], zero)
	}
	var s scratch
	for range iterations {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		current := newPanels(centroids, origin)
		current.each(&s, metric, vectors, func(_ int, offset, products []float32) {
			nearest := current.nearest(products)
			kernel.Combine(sums[nearest], 1, sums[nearest], 1, offset)
			counts[nearest]++
		})
		for i, centroid := range centroids {
			if counts[i] == 0 {
				metric.place(centroid, vectors[random.IntN(len(vectors))], zero)
			} else {
				kernel.Combine(centroid, 1/float32(counts[i]), sums[i], 1, origin)
			}
			clear(sums[i])
			counts[i] = 0
		}
	}
	return centroids, nil
}
