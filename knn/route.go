package knn

import (
	"math"

	"lancegate/knn/internal/kernel"
)

// routingSigmas is the confidence with which centroids are passed over. Probing a list slightly out of order costs little.
const routingSigmas = 1.0

// spreadWeight is the share of a list's spread that counts as distance. A wide list has its centroid near the middle of
// the data, and so near every query, though its rows are not. On word vectors this spares a third of the rows to scan.
const spreadWeight = 0.45

// Stop is a list on a probe's way.
type Stop struct {
	List int
	// Reach never falls from one stop to the next. It grows with their number, and faster the more the first stands out.
	// So one limit on it gives a query in a clear cluster few lists, and one between clusters many.
	Reach      float32
	toCentroid float32
}

// route orders lists by a score: the distance of the centroid, and a share of the spread.
type route struct {
	// estimates holds a lower bound for each score. Those above the horizon are in no queue yet, since
	// ordering them all would cost more than scanning the few that are probed.
	estimates []float32
	horizon   float32
	// sample holds some of the estimates. The next horizon lies stride of them farther.
	sample           queue
	stride           int
	unscored, scored queue
	toCentroid       []float32
	// first is the score of the first stop, and scale the size of differences from it.
	first, scale, reach float32
	stops               int
}

func (p *Probe) startRoute() {
	const sampleShare = 16
	m, r := p.model, &p.route
	r.estimates = append(r.estimates[:0], p.boundsOf(m.router, nil, m.mean, p.distanceTo(m.mean), routingSigmas)...)
	r.sample, r.unscored, r.scored = r.sample[:0], r.unscored[:0], r.scored[:0]
	r.horizon, r.stride, r.reach, r.stops = float32(math.Inf(-1)), 2, 0, 0
	for list := 0; list < m.Lists() && p.estimates; list += sampleShare {
		r.sample = append(r.sample, entry(orLowest(r.estimates[list]), 0))
	}
	r.sample.order()
	p.admit()
}

// orLowest stands in for an estimate that overflowed, which rules nothing out.
func orLowest(bound float32) float32 {
	if bound >= -math.MaxFloat32 {
		return bound
	}
	return -math.MaxFloat32
}

// admit moves the horizon on, and queues the lists that it passes.
func (p *Probe) admit() {
	r := &p.route
	from := r.horizon
	if r.horizon = float32(math.Inf(1)); len(r.sample) > 2*r.stride {
		for range r.stride {
			r.horizon = keyOf(r.sample.pop())
		}
		r.stride *= 3
	}
	for _, list := range p.within(r.estimates, p.model.Lists(), r.horizon) {
		if estimate := orLowest(r.estimates[list]); estimate > from {
			r.unscored = append(r.unscored, entry(estimate, uint32(list)))
		}
	}
	r.unscored.order()
}

// NextList returns the most promising list that it has not returned yet.
func (p *Probe) NextList() (_ Stop, ok bool) {
	m, r := p.model, &p.route
	for {
		if len(r.unscored) == 0 && r.horizon <= math.MaxFloat32 && (len(r.scored) == 0 || r.horizon < keyOf(r.scored[0])) {
			p.admit()
			continue
		} else if len(r.unscored) == 0 || len(r.scored) > 0 && r.unscored[0] > r.scored[0] {
			break
		}
		list := int(uint32(r.unscored.pop()))
		if len(r.unscored) > 0 {
			kernel.Prefetch(m.centroid(int(uint32(r.unscored[0]))))
		}
		r.toCentroid[list] = p.distanceTo(m.centroid(list))
		r.scored.push(entry(r.toCentroid[list]+m.penalties[list], uint32(list)))
	}
	if len(r.scored) == 0 {
		return Stop{}, false
	}
	next := r.scored.pop()
	score, list := keyOf(next), int(uint32(next))
	if r.stops++; r.stops == 1 {
		if r.first, r.scale = score, score; m.metric == InnerProduct {
			r.scale = kernel.SquaredL2(p.query, m.centroid(list))
		}
	} else if behind := score - r.first; behind > 0 {
		r.reach = max(r.reach, m.cubeRoots[r.stops-1]/(1+r.scale/behind))
	}
	return Stop{List: list, Reach: r.reach, toCentroid: r.toCentroid[list]}, true
}
