package indexes

import (
	"math"
	"slices"

	"lancegate/indexes/internal/segment"
	"lancegate/knn"
)

const (
	// minRows is scanned whatever the curve says. It costs microseconds, and protects queries that
	// are unlike the table's own rows, on which the curve was measured.
	minRows = 512
	// boundShare is the part of the allowed misses that is left to the error bounds; the rest goes to lists not probed.
	boundShare = 0.15
	// adoptedShare takes its place for an official segment, whose curve is too high: its queries took part in the clustering.
	adoptedShare = 0.5
	// defaultSigmas is the confidence that RaBitQ's authors recommend.
	defaultSigmas = 1.9
	// leastSigmas loses about one row in a hundred.
	leastSigmas = 1.3
)

// effort is how much of a segment a search plans to read.
type effort struct {
	exact  bool
	sigmas float64
	// recall is what the lists must hold, or 0 if their number is given.
	recall float64
	// The plan has the lists within a reach, stretched by a factor, and at least so many lists and rows.
	reach       float32
	stretch     float64
	lists, rows int
	// usual is how many lists that is for the usual query.
	usual int
}

func effortFor(s *segment.Segment, k int, query *Query) effort {
	// A row is lost to its bound only if it is near the cutoff, so far fewer are than this tail suggests.
	sigmas := min(max(math.Sqrt2*math.Erfinv(2*query.Recall-1), leastSigmas), 6)
	switch {
	case k >= s.Rows, query.Probes == 0 && query.Recall >= 1:
		return effort{exact: true, lists: s.Lists, usual: s.Lists}
	case query.Probes > 0:
		return effort{sigmas: max(sigmas, defaultSigmas), lists: min(query.Probes, s.Lists), usual: min(query.Probes, s.Lists)}
	}
	share := boundShare
	if !s.IsOurs() {
		share = adoptedShare
	}
	e := effort{sigmas: sigmas, recall: query.Recall + share*(1-query.Recall), rows: minRows}
	reach, lists, measured := readCurves(s.RecallCurves(), float64(k), e.recall)
	if measured == 0 {
		return effort{sigmas: sigmas, lists: s.Lists, usual: s.Lists}
	}
	e.reach, e.stretch = reach, float64(k)/measured
	e.usual = min(max(int(math.Ceil(lists*e.stretch)), (e.rows*s.Lists+s.Rows-1)/s.Rows), s.Lists)
	if reach == 0 {
		e.lists = e.usual
	}
	return e
}

// readCurves returns the reach that gives a recall, and the usual number of lists within it. These are for k rows,
// or for the most that were measured. That is 0 for a recall that the measurement cannot vouch for.
func readCurves(curves []segment.Curve, k, recall float64) (reach float32, lists, measured float64) {
	for i, curve := range curves {
		if i+1 < len(curves) && float64(curves[i+1].K) <= k {
			continue
		}
		steps := min(len(curve.Recall), len(curve.Probes))
		step := slices.IndexFunc(curve.Recall[:steps], func(reached float32) bool { return float64(reached) >= recall })
		if step < 0 || curve.K < 1 {
			continue // one for more rows may have measured more finely
		}
		share := 1.0
		if measured > 0 && float64(curve.K) > k {
			share = math.Log(k/measured) / math.Log(float64(curve.K)/measured)
		}
		if lists += share * (float64(curve.Probes[step]) - lists); step < len(curve.Reach) {
			reach += float32(share) * (curve.Reach[step] - reach)
		}
		if measured = min(float64(curve.K), k); measured == k {
			break
		}
	}
	return reach, lists, measured
}

// plan counts the lists of a probe that an effort takes in.
type plan struct {
	effort
	reached, takenLists, takenRows int
}

// takes is told of each stop in turn, with the rows of its list. Once false, it stays so.
func (p *plan) takes(stop knn.Stop, rows int) bool {
	if stop.Reach <= p.reach {
		p.reached++
	}
	if p.takenLists >= p.lists && p.takenRows >= p.rows && float64(p.takenLists) >= float64(p.reached)*p.stretch {
		return false
	}
	p.takenLists, p.takenRows = p.takenLists+1, p.takenRows+rows
	return true
}

// neededRows is how many usable rows a search must see when its planned lists hold so many in all.
// The more a filter rejects, the farther away the answer lies, and the less the order of lists says
// about it; so the number grows, up to twofold.
func neededRows(planned, seen, usable int) int {
	return planned + int(float64(planned)*float64(seen-usable)/float64(max(seen, 1)))
}

// Serves reports whether the index spares a search any work.
func (x *Index) Serves(query *Query) bool { return x.IsOurs() || query.Probes > 0 || query.Recall < 1 }

// Effort returns the lists that a search for k rows usually probes, all lists, and about how many rows it estimates.
func (x *Index) Effort(k int, query *Query) (probes, lists, rows int) {
	for _, c := range x.segments {
		planned := effortFor(c.Segment, k, query).usual
		probes, lists, rows = probes+planned, lists+c.Lists, rows+c.Rows*planned/c.Lists
	}
	return probes, lists, rows
}
