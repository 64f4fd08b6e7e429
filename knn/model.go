package knn

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"lancegate/knn/internal/kernel"
)

// Model is an inverted file with RaBitQ codes: every vector belongs to the list of one centroid,
// and is summarised by the signs of its rotated offset from that centroid. It may be shared.
type Model struct {
	metric    Metric
	dimension int
	centroids []float32
	// penalties holds what is added to each list's distance when lists are ordered.
	penalties []float32
	// cubeRoots holds those of the numbers of stops, from 1.
	cubeRoots []float32
	rotation  *rotation
	// mean is subtracted from queries, so that a large common offset does not use up the 8 bits of their tables.
	mean []float32
	// meanTables holds, for every 4 bits of a code, the product of each of their values with the rotated mean.
	meanTables []float64
	// length is a typical centroid's. Inner-product queries are scaled to it, which keeps their bounds tight.
	length float64
	// router holds codes of the centroids themselves: as floats they would outweigh all the codes that a query scans.
	router *List
	probes sync.Pool
}

// RandomSigns returns the bits that define a rotation. Codes take one bit for each dimension,
// and are padded to a multiple of 64 if the dimension is not one of 8.
func RandomSigns(dimension int, random *rand.Rand) []byte {
	if dimension%8 != 0 {
		dimension = (dimension + 63) &^ 63
	}
	signs := make([]byte, rotationRounds*dimension/8)
	for i := range signs {
		signs[i] = byte(random.Uint32())
	}
	return signs
}

// NewModel keeps centroids, which lie end to end. spreads is nil, or holds the Spread of each list's codes.
func NewModel(metric Metric, dimension int, centroids, spreads []float32, signs []byte) (*Model, error) {
	if metric == L1 || dimension < 1 || len(centroids) == 0 || len(centroids)%dimension != 0 || spreads != nil && len(spreads) != len(centroids)/dimension ||
		len(signs)%rotationRounds != 0 || len(signs)/rotationRounds*8 < dimension {
		return nil, errors.New("the centroids or the rotation do not fit the dimension")
	}
	m := &Model{metric: metric, dimension: dimension, centroids: centroids, rotation: newRotation(signs)}
	all := make([][]float32, m.Lists())
	for list := range all {
		all[list], m.cubeRoots = m.centroid(list), append(m.cubeRoots, float32(math.Cbrt(float64(list+1))))
		m.length += float64(kernel.Dot(all[list], all[list])) / float64(len(all))
	}
	if m.length = math.Sqrt(m.length); !(m.length < math.MaxFloat32) {
		return nil, errors.New("a centroid is not finite")
	}
	m.mean = meanOf(L2, all)
	rotated := m.rotated(m.mean)
	m.meanTables = make([]float64, 4*len(rotated))
	for entry := range m.meanTables {
		for bit, x := range rotated[entry/16*4:][:4] {
			m.meanTables[entry] += (float64(entry>>bit&1) - 0.5) * float64(x)
		}
	}
	// Centroids are already in the clustering space, so they must not be normalised again.
	router := m.encode(L2, all, m.mean)
	if m.penalties = make([]float32, len(all)); metric == InnerProduct {
		spreads = nil // by which a wide list is no worse
	}
	for list, spread := range spreads {
		if !(spread >= 0 && spread <= math.MaxFloat32) {
			return nil, errors.New("a list's spread is negative or not finite")
		}
		m.penalties[list] = spreadWeight * spread
		router.Add[list] += m.penalties[list]
	}
	m.router = m.Load(router)
	return m, nil
}

// Lists returns the number of centroids.
func (m *Model) Lists() int { return len(m.centroids) / m.dimension }

// CodeBytes returns the size of one vector's code.
func (m *Model) CodeBytes() int { return m.rotation.size() / 8 }

func (m *Model) centroid(list int) []float32 {
	return m.centroids[list*m.dimension : (list+1)*m.dimension]
}

func (m *Model) rotated(vector []float32) []float32 {
	rotated := slices.Grow(slices.Clone(vector), m.rotation.size()-len(vector))[:m.rotation.size()]
	m.rotation.apply(rotated, m.dimension)
	return rotated
}

// meanOf averages vectors in the metric's clustering space.
func meanOf(metric Metric, vectors [][]float32) []float32 {
	// Summing offsets from the first vector keeps the sum small, and so precise.
	first, offset, sum := make([]float32, len(vectors[0])), make([]float32, len(vectors[0])), make([]float32, len(vectors[0]))
	metric.place(first, vectors[0], sum)
	for _, vector := range vectors {
		metric.place(offset, vector, first)
		kernel.Combine(sum, 1, sum, 1, offset)
	}
	kernel.Combine(sum, 1/float32(len(vectors)), sum, 1, first)
	return sum
}
