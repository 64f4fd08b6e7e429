package knn

import (
	"math/rand/v2"
	"slices"
)

// Up to these sizes a matrix product over all centroids is cheaper than routing by their codes.
const (
	flatDimensions = 96
	flatCentroids  = 64
)

// Clustering is a set of centroids with a way to find the nearest. It may be shared.
type Clustering struct {
	// Centroids is in the metric's clustering space.
	Centroids [][]float32
	metric    Metric
	// One of these is set.
	flat   *panels
	router *Model
}

func flatClustering(metric Metric, centroids [][]float32) *Clustering {
	return &Clustering{Centroids: centroids, metric: metric, flat: newPanels(centroids, meanOf(L2, centroids))}
}

func newClustering(metric Metric, centroids [][]float32) (*Clustering, error) {
	dimension := len(centroids[0])
	if dimension <= flatDimensions || len(centroids) <= flatCentroids {
		return flatClustering(metric, centroids), nil
	}
	// Lists are formed by nearness even where searches go by inner product.
	routing := metric
	if metric == InnerProduct {
		routing = L2
	}
	router, err := NewModel(routing, dimension, slices.Concat(centroids...), nil, RandomSigns(dimension, rand.New(rand.NewPCG(0, 0))))
	return &Clustering{Centroids: centroids, metric: metric, router: router}, err
}

// Assign returns the list of each Regular vector: nearly always that of the nearest centroid.
func (c *Clustering) Assign(vectors [][]float32) []uint32 {
	lists := make([]uint32, len(vectors))
	if c.flat != nil {
		c.flat.each(&scratch{}, c.metric, vectors, func(i int, _, products []float32) { lists[i] = uint32(c.flat.nearest(products)) })
		return lists
	}
	for i, vector := range vectors {
		probe := c.router.Probe(vector, routingSigmas)
		nearest, _ := probe.NextList()
		lists[i] = uint32(nearest.List)
		probe.Release()
	}
	return lists
}
