package indexes

import (
	"context"
	"math"
	"slices"
	"sort"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/parallel"
	"lancegate/knn"
)

// heldOutQueries rows stay out of the clustering and serve as queries. That many give recall@10 to about ±0.004.
const heldOutQueries = 400

var measuredK = []int{1, 5, 10, 20, 50, 100, 250}

// surveyedRows has room for a query's own row.
var surveyedRows = slices.Max(measuredK) + 1

// calibration measures how far a search must reach for a query's true neighbours.
type calibration struct {
	queries   [][]float32
	addresses []uint64
	// surveys holds one for each goroutine that may add rows.
	surveys chan *knn.Survey
}

func newCalibration(metric knn.Metric, queries [][]float32, addresses []uint64) *calibration {
	c := &calibration{queries: queries, addresses: addresses, surveys: make(chan *knn.Survey, parallel.Workers())}
	for len(queries) > 0 && len(c.surveys) < cap(c.surveys) {
		c.surveys <- knn.NewSurvey(metric, queries, surveyedRows)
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
	trips := make([]trip, len(c.queries))
	err := parallel.For(ctx, len(c.queries), func(_, q int) error {
		nearest := knn.TopK{K: surveyedRows}
		for _, survey := range surveys {
			survey.Nearest(q, &nearest)
		}
		neighbours := slices.DeleteFunc(nearest.Sorted(), func(hit knn.Hit) bool { return hit.Row == c.addresses[q] })
		trips[q] = tripOf(model, c.queries[q], neighbours)
		return nil
	})
	trips = slices.DeleteFunc(trips, func(t trip) bool { return len(t.neighbours) == 0 })
	if err != nil || len(trips) < 2 {
		return nil, err
	}
	var curves []segment.Curve
	for _, k := range measuredK {
		curves = append(curves, curveOf(trips, k))
	}
	return curves, nil
}

// trip holds the reach at which a query comes to each list in turn, and to each of its neighbours.
type trip struct {
	lists, neighbours []float32
}

func tripOf(model *knn.Model, query []float32, neighbours []knn.Hit) (t trip) {
	probe := model.Probe(query, defaultSigmas)
	if probe == nil {
		return t
	}
	defer probe.Release()
	reachOf := make([]float32, model.Lists())
	for stop, more := probe.NextList(); more; stop, more = probe.NextList() {
		t.lists, reachOf[stop.List] = append(t.lists, stop.Reach), stop.Reach
	}
	for _, neighbour := range neighbours {
		t.neighbours = append(t.neighbours, reachOf[neighbour.Ref])
	}
	return t
}

// curveOf records the mean recall less its standard error, and less half a neighbour's worth for
// the misses that so few queries may not have met. Each step finds a share of the neighbours still missed.
func curveOf(trips []trip, k int) segment.Curve {
	const stepShare = 10
	curve, n := segment.Curve{K: k}, float64(len(trips))
	var all []float32
	for _, t := range trips {
		all = append(all, t.neighbours[:min(k, len(t.neighbours))]...)
	}
	slices.Sort(all)
	for at := len(all) / 2; at < len(all); at += 1 + (len(all)-at)/stepShare {
		if at > len(all)/2 && all[at] == curve.Reach[len(curve.Reach)-1] {
			continue
		}
		var sum, squares, lists float64
		for _, t := range trips {
			wanted := t.neighbours[:min(k, len(t.neighbours))]
			recall := float64(countWithin(wanted, all[at])) / float64(len(wanted))
			sum, squares = sum+recall, squares+recall*recall
			lists += float64(sort.Search(len(t.lists), func(i int) bool { return t.lists[i] > all[at] }))
		}
		mean := sum / n
		margin := math.Sqrt(max(squares/n-mean*mean, 0)/(n-1)) + 0.5/(n*float64(k))
		curve.Reach, curve.Probes = append(curve.Reach, all[at]), append(curve.Probes, int(math.Ceil(lists/n)))
		curve.Recall = append(curve.Recall, float32(math.Floor((mean-margin)*1e4)/1e4))
	}
	return curve
}

func countWithin(reaches []float32, limit float32) (n int) {
	for _, reach := range reaches {
		if reach <= limit {
			n++
		}
	}
	return n
}
