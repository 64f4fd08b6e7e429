package indexes

import (
	"math"

	"lancegate/indexes/internal/segment"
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
)

// effort is how much of a segment a search reads.
type effort struct {
	exact        bool
	probes, rows int
	sigmas       float64
}

func effortFor(s *segment.Segment, k int, query *Query) effort {
	// A row is lost to its bound only if it is near the cutoff, so far fewer are than this tail suggests.
	sigmas := min(max(math.Sqrt2*math.Erfinv(2*query.Recall-1), defaultSigmas), 6)
	switch {
	case k >= s.Rows, query.Probes == 0 && query.Recall >= 1:
		return effort{exact: true}
	case query.Probes > 0:
		return effort{probes: min(query.Probes, s.Lists), sigmas: sigmas}
	}
	share := boundShare
	if !s.IsOurs() {
		share = adoptedShare
	}
	return effort{probes: probesFor(s, k, query.Recall+share*(1-query.Recall)), rows: minRows, sigmas: sigmas}
}

// probesFor reads the curve of the next larger k. Past the last, the lists grow in proportion.
// A target that the measurement cannot vouch for gets all lists.
func probesFor(s *segment.Segment, k int, recall float64) int {
	curves := s.RecallCurves()
	for i, curve := range curves {
		if curve.K < k && i < len(curves)-1 {
			continue
		}
		for step, reached := range curve.Recall[:min(len(curve.Recall), len(curve.Probes))] {
			if float64(reached) >= recall {
				return min(int(math.Ceil(float64(curve.Probes[step])*max(float64(k)/float64(max(curve.K, 1)), 1))), s.Lists)
			}
		}
	}
	return s.Lists
}

// neededRows is how many usable rows a search must see when its planned lists hold so many in all.
// The more a filter rejects, the farther away the answer lies, and the less the order of lists says
// about it; so the number grows, up to twofold.
func neededRows(planned, seen, usable int) int {
	return planned + int(float64(planned)*float64(seen-usable)/float64(max(seen, 1)))
}

// Serves reports whether the index spares a search any work.
func (x *Index) Serves(query *Query) bool { return x.IsOurs() || query.Probes > 0 || query.Recall < 1 }

// Effort returns the lists that a search for k rows plans to probe, all lists, and about how many rows it estimates.
func (x *Index) Effort(k int, query *Query) (probes, lists, rows int) {
	for _, c := range x.segments {
		planned := c.Lists
		if e := effortFor(c.Segment, k, query); !e.exact {
			planned = min(max(e.probes, (e.rows*c.Lists+c.Rows-1)/c.Rows), c.Lists)
		}
		probes, lists, rows = probes+planned, lists+c.Lists, rows+c.Rows*planned/c.Lists
	}
	return probes, lists, rows
}
