package indexes

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/indexes/internal/segment"
)

func TestCurvesAreReadBetweenAndBeyondTheirK(t *testing.T) {
	curves := []segment.Curve{
		{K: 1, Reach: []float32{0, 1}, Probes: []int{1, 2}, Recall: []float32{0.5, 0.9}},
		{K: 100, Reach: []float32{1, 3, 5}, Probes: []int{2, 10, 30}, Recall: []float32{0.5, 0.9, 0.99}},
	}
	for _, c := range []struct{ k, recall, reach, lists, measured float64 }{
		{1, 0.8, 1, 2, 1}, {10, 0.8, 2, 6, 10}, {100, 0.8, 3, 10, 100}, {1000, 0.8, 3, 10, 100}, {1, 0.95, 5, 30, 1}, {10, 0.999, 0, 0, 0},
	} {
		reach, lists, measured := readCurves(curves, c.k, c.recall)
		require.InDeltaSlice(t, []float64{c.reach, c.lists, c.measured}, []float64{float64(reach), lists, measured}, 1e-6, "%+v", c)
	}
}

func TestACurveWithoutReachGivesANumberOfLists(t *testing.T) {
	s := &segment.Segment{Lists: 100, Facts: segment.Facts{Rows: 100_000, Curves: []segment.Curve{{K: 10, Probes: []int{3, 7}, Recall: []float32{0.9, 0.99}}}}}
	require.Equal(t, 7, effortFor(s, 10, &Query{Recall: 0.97}).lists)
}

func TestOnlyAFilterThatGoesWithPositionIsSkewed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	isSkewed := func(shares ...float64) bool {
		var c census
		for list := range 30 {
			usable := 0
			for range 100 {
				if random.Float64() < shares[min(list, len(shares)-1)] {
					usable++
				}
			}
			c.note(100, usable, 10)
		}
		return c.isSkewed()
	}
	for _, share := range []float64{0, 0.02, 0.5, 0.9, 1} {
		require.False(t, isSkewed(share), "%v", share)
	}
	require.True(t, isSkewed(0, 0, 1))
	require.True(t, isSkewed(0.1, 0.4, 0, 0.3, 0.1), "the first lists need not be the poorest")
	require.False(t, isSkewed(1, 1, 0), "a query among the usable rows")
}
