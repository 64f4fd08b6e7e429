package knn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// cloud returns vectors in 20 clusters around a common offset.
func cloud(random *rand.Rand, n, dimension int, offset float32) [][]float32 {
	vectors := make([][]float32, n)
	for i := range vectors {
		centre := rand.New(rand.NewPCG(uint64(random.IntN(20)), 7))
		for range dimension {
			vectors[i] = append(vectors[i], offset+float32(2*centre.NormFloat64()+random.NormFloat64()))
		}
	}
	return vectors
}

func TestDistancesFollowPgvector(t *testing.T) {
	distance := func(m Metric, a, b []float32) float64 {
		scorer := m.Scorer(a)
		return scorer.Distance(b)
	}
	a, b := []float32{1, 2}, []float32{4, 6}
	require.Equal(t, []float64{5, -16, 7}, []float64{distance(L2, a, b), distance(InnerProduct, a, b), distance(L1, a, b)})
	require.InDelta(t, 1-16/math.Sqrt(5*52), distance(Cosine, a, b), 1e-15)
	require.True(t, math.IsNaN(distance(Cosine, a, []float32{0, 0})))
	require.Equal(t,
		[]Class{Regular, Distant, Irregular, Irregular, Irregular},
		[]Class{
			L2.Classify([]float32{0}), Cosine.Classify([]float32{0}), Cosine.Classify([]float32{1e-30}),
			L2.Classify([]float32{1e20}), InnerProduct.Classify([]float32{float32(math.NaN())}),
		})
}

func TestTopKAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// In PostgreSQL's order, with both zeros equal and NULL last.
	classes := [][]Hit{
		{{Distance: math.Inf(-1)}}, {{Distance: -1}}, {{}, {Distance: math.Copysign(0, -1)}}, {{Distance: 2}},
		{{Distance: math.Inf(1)}}, {{Distance: math.NaN()}}, {{Null: true}},
	}
	for range 500 {
		top := &TopK{K: random.IntN(12), WithTies: random.IntN(2) == 0}
		other := *top
		var keys []uint64
		for _, row := range random.Perm(random.IntN(30)) {
			class := random.IntN(len(classes))
			hit := classes[class][random.IntN(len(classes[class]))]
			hit.Row, hit.Ref = uint64(row), uint64(class<<8|row)
			keys = append(keys, hit.Ref)
			[]*TopK{top, &other}[row%2].Push(hit)
		}
		slices.Sort(keys)
		kept := min(top.K, len(keys))
		for top.WithTies && kept > 0 && kept < len(keys) && keys[kept]>>8 == keys[kept-1]>>8 {
			kept++
		}
		top.Merge(&other)
		var got []uint64
		for _, hit := range top.Sorted() {
			got = append(got, hit.Ref)
		}
		require.True(t, slices.Equal(keys[:kept], got), "k=%d ties=%v: %v, not %v", top.K, top.WithTies, got, keys[:kept])
	}
}

func TestQueueYieldsInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for n := range 70 {
		var q queue
		var keys, got []float32
		for i := range n {
			keys = append(keys, float32(random.NormFloat64()))
			if q = append(q, entry(keys[i], uint32(i))); i >= n/2 {
				q = q[:len(q)-1]
				q.order()
				q.push(entry(keys[i], uint32(i)))
			}
		}
		for len(q) > 0 {
			got = append(got, keyOf(q.pop()))
		}
		slices.Sort(keys)
		require.Equal(t, keys, got)
	}
}

func TestRotationKeepsDistances(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, dimension := range []int{1, 8, 24, 100, 128, 784} {
		pair := cloud(random, 2, dimension, 0)
		model, err := NewModel(L2, dimension, pair[0], nil, RandomSigns(dimension, random))
		require.NoError(t, err)
		before, after := L2.Scorer(pair[0]), L2.Scorer(model.rotated(pair[0]))
		require.InEpsilon(t, before.Distance(pair[1]), after.Distance(model.rotated(pair[1])), 1e-4)
	}
}

// A bound must rarely rule out a row at its own distance, and must rule out most rows at half of it.
func TestBoundsAreSoundAndUseful(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for _, c := range []struct {
		metric    Metric
		dimension int
		offset    float32
	}{{L2, 100, 0}, {L2, 3072, 0}, {L2, 128, 10000}, {Cosine, 256, 0}, {InnerProduct, 256, 1}} {
		vectors := cloud(random, 302, c.dimension, c.offset)
		query, vectors := vectors[0], vectors[1:]
		model, err := NewModel(c.metric, c.dimension, meanOf(c.metric, vectors), nil, RandomSigns(c.dimension, random))
		require.NoError(t, err)
		codes, probe, scorer := model.Load(model.Encode(0, vectors)), model.Probe(query, 2.5), c.metric.Scorer(query)
		stop, _ := probe.NextList()
		survives := func(row int, cutoff float64) bool {
			probe.Collect(stop, codes, nil, []int32{int32(row)}, 0, cutoff)
			_, ok := probe.NextCandidate(cutoff)
			return ok
		}
		var lost, spared int
		for row, vector := range vectors {
			distance := scorer.Distance(vector)
			if !survives(row, distance) {
				lost++
			}
			if !survives(row, distance-max(math.Abs(distance)/2, 400*float64(c.metric/InnerProduct))) {
				spared++
			}
		}
		require.LessOrEqual(t, lost, 8, "%+v", c)
		require.Greater(t, spared, 270, "%+v", c)
	}
}

func TestProbeYieldsEveryListNearestFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, dimension := range []int{8, 128} {
		centroids := cloud(random, 501, dimension, 0)
		model, err := NewModel(L2, dimension, slices.Concat(centroids[1:]...), nil, RandomSigns(dimension, random))
		require.NoError(t, err)
		probe, scorer, nearest := model.Probe(centroids[0], 1.9), L2.Scorer(centroids[0]), TopK{K: 10}
		var order []int
		var reaches []float32
		for stop, more := probe.NextList(); more; stop, more = probe.NextList() {
			order, reaches = append(order, stop.List), append(reaches, stop.Reach)
			nearest.Offer(&scorer, centroids[1+stop.List], uint64(stop.List), 0)
		}
		for _, list := range Rows(nearest.Sorted()) {
			require.Contains(t, order[:20], int(list))
		}
		require.IsNonDecreasing(t, reaches)
		require.Positive(t, reaches[len(reaches)-1])
		slices.Sort(order)
		require.Len(t, slices.Compact(order), 500)
	}
}

func TestWideListsComeLater(t *testing.T) {
	for _, c := range []struct {
		spreads []float32
		first   int
	}{{nil, 0}, {[]float32{1, 1}, 0}, {[]float32{9, 1}, 1}} {
		model, err := NewModel(L2, 1, []float32{1, -2}, c.spreads, RandomSigns(1, rand.New(rand.NewPCG(8, 8))))
		require.NoError(t, err)
		stop, _ := model.Probe([]float32{0}, 1.9).NextList()
		require.Equal(t, c.first, stop.List)
	}
}

func TestClusteringAssignsToTheNearestCentroid(t *testing.T) {
	checkClustering(t, 40, 0)
	checkClustering(t, 200, 0.1)
}

// Beyond flatDimensions, assignment may take a centroid that is almost as near as the nearest.
func checkClustering(t *testing.T, dimension int, misplacedShare float64) {
	t.Helper()
	vectors := cloud(rand.New(rand.NewPCG(6, 6)), 4000, dimension, 1000)
	clustering, err := Cluster(t.Context(), L2, vectors, 100, 1)
	require.NoError(t, err)
	require.InDelta(t, 100, len(clustering.Centroids), 10)
	var misplaced, squares float64
	for i, list := range clustering.Assign(vectors) {
		scorer, nearest := L2.Scorer(vectors[i]), TopK{K: 1}
		for c, centroid := range clustering.Centroids {
			nearest.Offer(&scorer, centroid, uint64(c), 0)
		}
		if squares += math.Pow(scorer.Distance(clustering.Centroids[list]), 2); nearest.Sorted()[0].Row != uint64(list) {
			misplaced++
		}
	}
	require.LessOrEqual(t, misplaced/4000, misplacedShare)
	require.Less(t, squares/4000/float64(dimension), 1.1, "the noise alone gives 1, and unclustered vectors 5")
}

func TestSurveyFindsTrueNeighbours(t *testing.T) {
	vectors := cloud(rand.New(rand.NewPCG(7, 7)), 500, 33, 3)
	for _, metric := range []Metric{L2, Cosine, InnerProduct} {
		survey := NewSurvey(metric, vectors[:20], 5)
		survey.Add(vectors[20:], func(i int) Hit { return Hit{Row: uint64(i)} })
		for q, query := range vectors[:20] {
			scorer, nearest := metric.Scorer(query), TopK{K: 5}
			for i, vector := range vectors[20:] {
				nearest.Offer(&scorer, vector, uint64(i), 0)
			}
			found := TopK{K: 5}
			survey.Nearest(q, &found)
			require.Equal(t, Rows(nearest.Sorted()), Rows(found.Sorted()))
		}
	}
}
