package knn

import (
	"math"
	"slices"

	"lancegate/knn/internal/kernel"
)

// fewDimensions is the size up to which an exact distance costs no more than an estimate, and
// estimates are too coarse to trust.
const fewDimensions = 32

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
	rows           []int32
	route          route
	candidates     queue
	ordered        bool
}

// Probe starts a walk, which must end in Release. A row is passed over only if its estimate lies
// sigmas standard deviations beyond the cutoff. It returns nil for a query that gives lists no
// order, such as a zero vector under cosine; the caller must then score every row.
func (m *Model) Probe(query []float32, sigmas float64) *Probe {
	p := m.place(query)
	if p == nil {
		return nil
	}
	p.sigmas, p.candidates = float32(sigmas), p.candidates[:0]
	if p.estimates = m.dimension > fewDimensions; p.estimates {
		// Each of the tables' entries is rounded by up to half a step, evenly.
		p.buildTables(p.sigmas * float32(math.Sqrt(float64(len(p.rotated)/4)/12)))
	}
	p.startRoute()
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
		p = &Probe{model: m, query: make([]float32, m.dimension), rotated: make([]float32, m.rotation.size()), tables: make([]byte, m.tableBytes())}
		p.route.toCentroid = make([]float32, m.Lists())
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
	step, tables := max(math.Float32frombits(widest)/(2*kernel.TableMiddle), minSquare), float32(len(p.rotated)/4)
	kernel.Tables(p.tables, p.rotated, 0.5/step)
	// Scales are negative, so adding lowers the bounds.
	p.terms = kernel.Terms{Step: step, Bias: step * (rounding - kernel.TableMiddle*tables)}
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func (p *Probe) distanceTo(centroid []float32) float32 {
	if p.model.metric == InnerProduct {
		return -kernel.Dot(p.query, centroid)
	}
	return kernel.SquaredL2(p.query, centroid)
}

// boundsOf returns a lower bound for each row of a list, and anything for the rest of its last block.
// The slice lasts until the next call. next may be nil.
func (p *Probe) boundsOf(list, next *List, centroid []float32, toCentroid, sigmas float32) []float32 {
	padded := (list.rows + kernel.BlockRows - 1) / kernel.BlockRows * kernel.BlockRows
	p.bounds = slices.Grow(p.bounds[:0], padded)[:padded]
	if !p.estimates {
		for i := range p.bounds {
			p.bounds[i] = -math.MaxFloat32
		}
		return p.bounds
	}
	square := toCentroid
	if p.model.metric == InnerProduct {
		square = kernel.SquaredL2(p.query, centroid)
	}
	p.terms.Base, p.terms.Radius = toCentroid, float32(math.Sqrt(float64(square)))*sigmas/storedSigmas
	var ahead []byte
	if next != nil {
		ahead = next.blocks
	}
	kernel.Bounds(p.bounds, list.blocks, ahead, p.tables, &p.terms)
	return p.bounds
}

// within returns those of the first n rows whose bounds are not above a limit. The slice is never nil, and lasts until the next call.
func (p *Probe) within(bounds []float32, n int, limit float32) []int32 {
	p.rows = slices.Grow(p.rows[:0], len(bounds)+1)
	rows := kernel.Within(p.rows, bounds, limit)
	for len(rows) > 0 && int(rows[len(rows)-1]) >= n {
		rows = rows[:len(rows)-1]
	}
	return rows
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

// Collect scans the codes of a list. Each row that may be within the cutoff becomes a candidate, numbered first + row.
// If rows is not nil, only those are considered. next is the codes that follow, if they are known.
func (p *Probe) Collect(stop Stop, codes, next *List, rows []int32, first int, cutoff float64) {
	bounds := p.boundsOf(codes, next, p.model.centroid(stop.List), stop.toCentroid, p.sigmas)
	for _, row := range Intersect(p.within(bounds, codes.rows, p.limit(cutoff)), rows) {
		p.candidates, p.ordered = append(p.candidates, entry(orLowest(bounds[row]), uint32(first+int(row)))), false
	}
}

// Intersect keeps those of some ascending rows that are also among others, where nil means all.
func Intersect(rows, others []int32) []int32 {
	if others == nil {
		return rows
	}
	kept := rows[:0]
	for _, row := range rows {
		for len(others) > 0 && others[0] < row {
			others = others[1:]
		}
		if len(others) > 0 && others[0] == row {
			kept = append(kept, row)
		}
	}
	return kept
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
