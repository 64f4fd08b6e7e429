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
	fineIterations   = 6
	// coarseSamples is the number of vectors for each coarse group that train the first level.
	coarseSamples = 256
	// groupsSearched is how many coarse groups an assignment looks in; with one, vectors near a border land in the wrong list.
	groupsSearched = 5
)

// Clustering is k-means in two levels: about √k coarse groups, each split in proportion to its size.
// Training and assignment so cost O(√k) distances a vector, not k. It may be shared.
type Clustering struct {
	// Centroids is in the metric's clustering space.
	Centroids [][]float32
	metric    Metric
	coarse    *panels
	groups    []group
}

type group struct {
	*panels
	firstList int
}

// Cluster trains about k centroids on Regular vectors, which must be in random order. There is at least one of each.
func Cluster(ctx context.Context, metric Metric, sample [][]float32, k int, seed uint64) (*Clustering, error) {
	groups := int(math.Ceil(math.Sqrt(float64(k))))
	training := sample[:min(len(sample), groups*coarseSamples)]
	centres, err := lloyd(ctx, metric, training, groups, coarseIterations, rand.New(rand.NewPCG(seed, 0)))
	if err != nil {
		return nil, err
	}
	c := &Clustering{metric: metric, coarse: newPanels(centres, meanOf(L2, centres))}
	members, err := c.split(ctx, sample)
	if err != nil {
		return nil, err
	}
	fine := make([][][]float32, len(centres))
	err = parallel.For(ctx, len(centres), func(_, g int) (err error) {
		if fine[g] = centres[g : g+1]; len(members[g]) > 0 {
			share := max((k*len(members[g])+len(sample)/2)/len(sample), 1)
			fine[g], err = lloyd(ctx, metric, members[g], share, fineIterations, rand.New(rand.NewPCG(seed, uint64(g)+1)))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for g, centroids := range fine {
		c.groups = append(c.groups, group{panels: newPanels(centroids, centres[g]), firstList: len(c.Centroids)})
		c.Centroids = append(c.Centroids, centroids...)
	}
	return c, nil
}

func (c *Clustering) split(ctx context.Context, sample [][]float32) ([][][]float32, error) {
	groupOf := make([]int, len(sample))
	err := parallel.Chunks(ctx, len(sample), 1024, func(_, lo, hi int) error {
		c.coarse.each(&scratch{}, c.metric, hi-lo, func(i int) []float32 { return sample[lo+i] }, func(i int, _, products []float32) {
			groupOf[lo+i], _ = c.coarse.nearest(products)
		})
		return nil
	})
	members := make([][][]float32, c.coarse.n)
	for i, g := range groupOf {
		members[g] = append(members[g], sample[i])
	}
	return members, err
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
		current.each(&s, metric, len(vectors), func(i int) []float32 { return vectors[i] }, func(_ int, offset, products []float32) {
			nearest, _ := current.nearest(products)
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

// Assign returns the list of each Regular vector.
func (c *Clustering) Assign(vectors [][]float32) []uint32 {
	var (
		s     scratch
		order queue
	)
	visitors := make([][]int, len(c.groups))
	c.coarse.each(&s, c.metric, len(vectors), func(i int) []float32 { return vectors[i] }, func(i int, _, products []float32) {
		order = order[:0]
		for g, product := range products {
			order = append(order, entry(c.coarse.halfSquares[g]-product, uint32(g)))
		}
		order.order()
		for range min(groupsSearched, len(order)) {
			g := uint32(order.pop())
			visitors[g] = append(visitors[g], i)
		}
	})
	lists, best := make([]uint32, len(vectors)), slices.Repeat([]float32{float32(math.Inf(1))}, len(vectors))
	for g, rows := range visitors {
		group := c.groups[g]
		group.each(&s, c.metric, len(rows), func(i int) []float32 { return vectors[rows[i]] }, func(i int, offset, products []float32) {
			nearest, score := group.nearest(products)
			if score += kernel.Dot(offset, offset) / 2; score < best[rows[i]] {
				lists[rows[i]], best[rows[i]] = uint32(group.firstList+nearest), score
			}
		})
	}
	return lists
}
