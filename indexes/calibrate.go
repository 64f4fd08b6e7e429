package indexes

import (
	"context"
	"math"
	"slices"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/parallel"
	"lancegate/knn"
)

// heldOutQueries rows stay out of the clustering and serve as queries. That many give recall@10 to about ±0.004.
const heldOutQueries = 400

var measuredK = []int{1, 5, 10, 20, 50, 100, 250}

// calibration measures how many lists hold a query's true neighbours.
type calibration struct {
	queries   [][]float32
	addresses []uint64
	// surveys holds one for each goroutine that may add rows.
	surveys chan *knn.Survey
}

func newCalibration(metric knn.Metric, queries [][]float32, addresses []uint64) *calibration {
	c := &calibration{queries: queries, addresses: addresses, surveys: make(chan *knn.Survey, parallel.Workers())}
	for len(queries) > 0 && len(c.surveys) < cap(c.surveys) {
		c.surveys <- knn.NewSurvey(metric, queries, slices.Max(measuredK)+1) // a query also finds its own row
	}
	return c
}

// add offers rows that lie in lists. It may run concurrently.
func (c *calibration) add(vectors [][]float32, rows []buildRow) {
	if len(c.queries) > 0 {
		survey := <-c.surveys
		defer func() { c.surveys <- survey }()
		survey.Add(vectors, func(i int) knn.Hit { return knn.Hit{Row: rows[i].address, Ref: uint64(rows[i].part)} })
	}
}

// curves ends the calibration.
func (c *calibration) curves(ctx context.Context, model *knn.Model) ([]segment.Curve, error) {
	var surveys []*knn.Survey
	for len(c.surveys) > 0 {
		surveys = append(surveys, <-c.surveys)
	}
	ranks := make([][]int, len(c.queries))
	err := parallel.For(ctx, len(c.queries), func(_, q int) error {
		for _, other := range surveys[1:] {
			surveys[0].Nearest(q).Merge(other.Nearest(q))
		}
		neighbours := slices.DeleteFunc(surveys[0].Nearest(q).Sorted(), func(hit knn.Hit) bool { return hit.Row == c.addresses[q] })
		ranks[q] = probeRanks(model, c.queries[q], neighbours)
		return nil
	})
	ranks = slices.DeleteFunc(ranks, func(r []int) bool { return len(r) == 0 })
	if err != nil || len(ranks) < 2 {
		return nil, err
	}
	var curves []segment.Curve
	for _, k := range measuredK {
		curves = append(curves, curveOf(ranks, k, model.Lists()))
	}
	return curves, nil
}

// probeRanks returns, for each neighbour, how many lists a search probes to reach it.
func probeRanks(model *knn.Model, query []float32, neighbours []knn.Hit) []int {
	probe := model.Probe(query, defaultSigmas)
	if probe == nil {
		return nil
	}
	defer probe.Release()
	rankOf, ranks := make([]int, model.Lists()), make([]int, len(neighbours))
	probed := 0
	for i, neighbour := range neighbours {
		for rankOf[neighbour.Ref] == 0 {
			list, _ := probe.NextList()
			probed++
			rankOf[list] = probed
		}
		ranks[i] = rankOf[neighbour.Ref]
	}
	return ranks
}

// curveOf records the mean recall less its standard error, and less half a neighbour's worth for
// the misses that so few queries may not have met.
func curveOf(ranks [][]int, k, lists int) segment.Curve {
	curve, n := segment.Curve{K: k}, float64(len(ranks))
	for probes, mean := 1, 0.0; probes < lists && mean < 1; probes += 1 + probes/16 {
		var sum, squares float64
		for _, query := range ranks {
			found, wanted := 0, query[:min(k, len(query))]
			for _, rank := range wanted {
				if rank <= probes {
					found++
				}
			}
			recall := float64(found) / float64(len(wanted))
			sum, squares = sum+recall, squares+recall*recall
		}
		mean = sum / n
		margin := math.Sqrt(max(squares/n-mean*mean, 0)/(n-1)) + 0.5/(n*float64(k))
		curve.Probes, curve.Recall = append(curve.Probes, probes), append(curve.Recall, float32(math.Floor((mean-margin)*1e4)/1e4))
	}
	return curve
}
