package knn

import (
	"math"
	"slices"

	"lancegate/knn/internal/kernel"
)

// fewDimensions is the size up to which an exact distance costs no more than an estimate, and
// estimates are too coarse to trust.
const fewDimensions = 32

// routingSigmas is the confidence with which centroids are passed over. Probing a list slightly out of order costs little.
const routingSigmas = 1.0

// Probe is one query's walk over a model: it yields lists nearest first, and of their rows those
// that may beat a cutoff, most promising first. Bounds are probabilistic.
type Probe struct {
	model  *Model
	sigmas float32
	// estimates is unset if every row is a candidate.
	estimates bool
	// query is in the clustering space; gain converts the metric's distances to that space.
	query, rotated []float32
	gain           float64
	tables         []byte
	terms          kernel.Terms
	bounds         []float32

	// routes holds a bound for each centroid. Those from horizon on are not in a queue yet.
	routes           []float32
	horizon          uint64
	unscored, scored queue
	// current is the list that NextList returned last, with its distance.
	current    uint64
	candidates queue
	ordered    bool
}

// Probe starts a walk, which must end in Release. A row is passed over only if its estimate lies
// sigmas standard deviations beyond the cutoff. It returns nil for a query that gives lists no
// order, such as a zero vector under cosine; the caller must then score every row.
func (m *Model) Probe(query []float32, sigmas float64) *Probe {
	p := m.place(query)
	if p == nil {
		return nil
	}
	p.sigmas, p.scored, p.unscored, p.candidates = float32(sigmas), p.scored[:0], p.unscored[:0], p.candidates[:0]
	if p.estimates = m.dimension > fewDimensions; p.estimates {
		// Each of the tables' entries is rounded by up to half a step, evenly.
		p.buildTables(p.sigmas * float32(math.Sqrt(float64(len(p.rotated)/4)/12)))
	}
	p.routes = append(p.routes[:0], p.boundsOf(m.router, m.mean, p.toCentroid(m.mean), routingSigmas)...)
	p.admitNearLists()
	return p
}

// place returns a probe that holds a query in the clustering space, or nil.
func (m *Model) place(query []float32) *Probe {
	square := float64(kernel.Dot(query, query))
	if !(square <= maxSquare) || m.metric != L2 && square < minSquare {
		return nil
	}
	p, reused := m.probes.Get().(*Probe)
	if !reused {
		size := m.rotation.size()
		p = &Probe{model: m, query: make([]float32, m.dimension), rotated: make([]float32, size), tables: make([]byte, 4*size)}
	}
	scale := 1.0
	switch p.gain = 1; {
	case m.metric == Cosine:
		scale, p.gain = 1/math.Sqrt(square), 2
	case m.metric == InnerProduct && m.length*m.length >= minSquare:
		scale = m.length / math.Sqrt(square)
		p.gain = scale
	}
	kernel.Combine(p.query, float32(scale), query, 0, query)
	return p
}

// admitNearLists queues only the lists within a horizon, since ordering them all would cost more
// than scanning the few that are probed. The horizon is a low bound among a sample of them.
func (p *Probe) admitNearLists() {
	const stride, sampled = 8, 6
	for list := 0; list < len(p.routes); list += stride {
		p.unscored = append(p.unscored, entry(p.routes[list], uint32(list)))
	}
	p.unscored.order()
	for p.horizon = math.MaxUint64; len(p.unscored) > max(len(p.routes)/stride-sampled, sampled); {
		p.horizon = p.unscored.pop()
	}
	p.unscored = p.unscored[:0]
	p.admit(0, p.horizon)
}

// admit queues the lists whose entries lie in [from, to).
func (p *Probe) admit(from, to uint64) {
	for list, bound := range p.routes {
		if e := entry(bound, uint32(list)); e >= from && e < to {
			p.unscored = append(p.unscored, e)
		}
	}
	p.unscored.order()
}

// Release ends the walk.
func (p *Probe) Release() { p.model.probes.Put(p) }

// buildTables lowers all bounds by so many steps, for the rounding of the entries.
func (p *Probe) buildTables(rounding float32) {
	m := p.model
	kernel.Combine(p.rotated[:m.dimension], 1, p.query, -1, m.mean)
	m.rotation.apply(p.rotated, m.dimension)
	widest := uint32(0) // non-negative floats order as their bits do, and an integer max has no NaN to check
	for x := p.rotated; len(x) >= 4; x = x[4:] {
		widest = max(widest, math.Float32bits(abs(x[0])+abs(x[1])+abs(x[2])+abs(x[3])))
	}
	step, tables := max(math.Float32frombits(widest)/255, minSquare), float32(len(p.rotated)/4)
	kernel.Tables(p.tables, p.rotated, 0.5/step)
	// Scales are negative, so adding lowers the bounds.
	p.terms = kernel.Terms{Step: step, Bias: step * (rounding - 127.5*tables)}
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func (p *Probe) toCentroid(centroid []float32) float32 {
	if p.model.metric == InnerProduct {
		return -kernel.Dot(p.query, centroid)
	}
	return kernel.SquaredL2(p.query, centroid)
}

// boundsOf returns a lower bound for each row of a list; the slice lasts until the next call.
func (p *Probe) boundsOf(list *List, centroid []float32, toCentroid, sigmas float32) []float32 {
	padded := len(list.factors) / 3
	p.bounds = slices.Grow(p.bounds[:0], padded)[:padded]
	if !p.estimates {
		for i := range p.bounds {
			p.bounds[i] = -math.MaxFloat32
		}
		return p.bounds[:list.rows]
	}
	square := toCentroid
	if p.model.metric == InnerProduct {
		square = kernel.SquaredL2(p.query, centroid)
	}
	p.terms.Base, p.terms.Radius = toCentroid, float32(math.Sqrt(float64(square)))*sigmas/storedSigmas
	kernel.Bounds(p.bounds, list.blocks, p.tables, list.factors, &p.terms)
	return p.bounds[:list.rows]
}

// NextList returns the nearest list that it has not returned yet.
func (p *Probe) NextList() (list int, ok bool) {
	for {
		if len(p.unscored) == 0 && p.horizon < math.MaxUint64 && (len(p.scored) == 0 || p.horizon < p.scored[0]) {
			p.admit(p.horizon, math.MaxUint64)
			p.horizon = math.MaxUint64
		}
		if len(p.unscored) == 0 || len(p.scored) > 0 && p.unscored[0] > p.scored[0] {
			break
		}
		next := uint32(p.unscored.pop())
		p.scored.push(entry(p.toCentroid(p.model.centroid(int(next))), next))
	}
	if len(p.scored) == 0 {
		return 0, false
	}
	p.current = p.scored.pop()
	return int(uint32(p.current)), true
}

// limit converts a distance to the space of the bounds, with room for float32 rounding.
func (p *Probe) limit(cutoff float64) float32 {
	switch cutoff *= p.gain; p.model.metric {
	case L2:
		cutoff *= cutoff
	case Cosine:
		cutoff += 1e-6
	}
	return float32(cutoff + math.Abs(cutoff)*1e-5)
}

// Collect scans the codes of the list that NextList just returned. Each row that may be within the
// cutoff becomes a candidate, numbered first + row. If rows is not nil, only those are considered.
func (p *Probe) Collect(codes *List, rows []int32, first int, cutoff float64) {
	limit := p.limit(cutoff)
	bounds := p.boundsOf(codes, p.model.centroid(int(uint32(p.current))), keyOf(p.current), p.sigmas)
	p.ordered = false
	if rows == nil {
		for row, bound := range bounds {
			if !(bound > limit) {
				p.nominate(bound, first+row)
			}
		}
	}
	for _, row := range rows {
		if !(bounds[row] > limit) {
			p.nominate(bounds[row], first+int(row))
		}
	}
}

func (p *Probe) nominate(bound float32, number int) {
	if bound != bound {
		bound = -math.MaxFloat32 // an estimate that overflowed rules nothing out
	}
	p.candidates = append(p.candidates, entry(bound, uint32(number)))
}

// NextCandidate returns the most promising candidate. Once none can be within the cutoff, it drops them all.
func (p *Probe) NextCandidate(cutoff float64) (number int, ok bool) {
	if !p.estimates && len(p.candidates) > 0 {
		last := len(p.candidates) - 1
		number, p.candidates = int(uint32(p.candidates[last])), p.candidates[:last]
		return number, true
	}
	if !p.ordered {
		p.candidates.order()
		p.ordered = true
	}
	if len(p.candidates) == 0 || keyOf(p.candidates[0]) > p.limit(cutoff) {
		p.candidates = p.candidates[:0]
		return 0, false
	}
	return int(uint32(p.candidates.pop())), true
}
