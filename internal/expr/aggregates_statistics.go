package expr

import (
	"cmp"
	"math"

	"lancegate/internal/pgtypes"
)

// spread tells apart the members of the family of variance.
type spread struct {
	// lostFreedom is 1 for a sample and 0 for a population.
	lostFreedom int64
	isRoot      bool
}

var spreads = map[string]spread{
	"variance": {lostFreedom: 1}, "var_samp": {lostFreedom: 1}, "var_pop": {},
	"stddev": {lostFreedom: 1, isRoot: true}, "stddev_samp": {lostFreedom: 1, isRoot: true}, "stddev_pop": {isRoot: true},
}

// moments holds a sum, and the sum of the squared distances from the mean. It is updated by Youngs and
// Cramer's method with PostgreSQL's order of operations, so that the same rows give the same bits.
// The conversions to float64 keep the compiler from fusing a product with a sum.
type moments struct{ sum, squares float64 }

// add takes the nth value. It returns n times its distance from the new mean, which the caller squares.
func (m *moments) add(x, n float64) (distance float64, err error) {
	before := m.sum
	if m.sum += x; math.IsInf(m.sum, 0) || math.IsNaN(m.sum) {
		m.squares = math.NaN()
		_, err = floatOf(pgtypes.Float8, m.sum, math.IsInf(before, 0) || math.IsInf(x, 0), true)
		return math.NaN(), err
	}
	return float64(x*n) - m.sum, nil
}

// merge returns the distance between the two means.
func (m *moments) merge(other moments, n, otherN float64) (distance float64) {
	distance = m.sum/n - other.sum/otherN
	m.sum += other.sum
	m.squares = m.squares + other.squares + n*otherN*distance*distance/(n+otherN)
	return distance
}

func (m *moments) checkOverflow() error {
	_, err := floatOf(pgtypes.Float8, m.squares, false, true)
	return err
}

type floatSpread struct {
	spread
	moments

	n float64
}

func (f *floatSpread) Add(args []value) error {
	f.n++
	distance, err := f.add(args[0].Float(), f.n)
	if f.n > 1 {
		f.squares += distance * distance / (f.n * (f.n - 1))
	}
	return cmp.Or(err, f.checkOverflow())
}

func (f *floatSpread) Merge(other Accumulator) error {
	if o := other.(*floatSpread); f.n == 0 {
		*f = *o
	} else if o.n > 0 {
		f.merge(o.moments, f.n, o.n)
		f.n += o.n
	}
	return f.checkOverflow()
}

func (f *floatSpread) Result() (value, error) {
	freedom := f.n - float64(f.lostFreedom)
	if freedom <= 0 {
		return pgtypes.Null, nil
	} else if f.isRoot {
		return pgtypes.FloatValue(math.Sqrt(f.squares / freedom)), nil
	}
	return pgtypes.FloatValue(f.squares / freedom), nil
}

// regression is the aggregates of pairs. Their first argument is y.
type regression struct {
	finish      func(r *regression) value
	n, products float64
	x, y        moments
}

func (r *regression) Add(args []value) error {
	r.n++
	dy, yErr := r.y.add(args[0].Float(), r.n)
	dx, xErr := r.x.add(args[1].Float(), r.n)
	weight := 0.0
	if r.n > 1 {
		weight = 1 / (r.n * (r.n - 1))
	}
	r.x.squares += float64(dx * dx * weight)
	r.y.squares += float64(dy * dy * weight)
	r.products += float64(dx * dy * weight)
	return cmp.Or(yErr, xErr, r.x.checkOverflow(), r.y.checkOverflow())
}

func (r *regression) Merge(other Accumulator) error {
	if o := other.(*regression); r.n == 0 {
		*r = *o
	} else if o.n > 0 {
		dx, dy := r.x.merge(o.x, r.n, o.n), r.y.merge(o.y, r.n, o.n)
		r.products = r.products + o.products + r.n*o.n*dx*dy/(r.n+o.n)
		r.n += o.n
	}
	return cmp.Or(r.x.checkOverflow(), r.y.checkOverflow())
}

func (r *regression) Result() (value, error) { return r.finish(r), nil }

func floatIf(isDefined bool, f float64) value {
	if !isDefined {
		return pgtypes.Null
	}
	return pgtypes.FloatValue(f)
}

var regressions = map[string]func(r *regression) value{
	"regr_count": func(r *regression) value { return value{Int: int64(r.n)} },
	"regr_avgx":  func(r *regression) value { return floatIf(r.n > 0, r.x.sum/r.n) },
	"regr_avgy":  func(r *regression) value { return floatIf(r.n > 0, r.y.sum/r.n) },
	"regr_sxx":   func(r *regression) value { return floatIf(r.n > 0, r.x.squares) },
	"regr_syy":   func(r *regression) value { return floatIf(r.n > 0, r.y.squares) },
	"regr_sxy":   func(r *regression) value { return floatIf(r.n > 0, r.products) },
	"covar_pop":  func(r *regression) value { return floatIf(r.n > 0, r.products/r.n) },
	"covar_samp": func(r *regression) value { return floatIf(r.n > 1, r.products/(r.n-1)) },
	"regr_slope": func(r *regression) value { return floatIf(r.x.squares != 0, r.products/r.x.squares) },
	"regr_intercept": func(r *regression) value {
		return floatIf(r.x.squares != 0, (r.y.sum-r.x.sum*r.products/r.x.squares)/r.n)
	},
	"corr": func(r *regression) value {
		return floatIf(r.x.squares != 0 && r.y.squares != 0, r.products/math.Sqrt(r.x.squares*r.y.squares))
	},
	"regr_r2": func(r *regression) value {
		if r.y.squares == 0 {
			return floatIf(r.x.squares != 0, 1)
		}
		return floatIf(r.x.squares != 0, r.products*r.products/(r.x.squares*r.y.squares))
	},
}

func addStatistics(t table) {
	float := pgtypes.Float8
	for name, kind := range spreads {
		for _, of := range numberTower[4:] {
			t.add(&Function{Name: name, Args: types{of}, Result: float, Accumulate: func(*Env) Accumulator { return &floatSpread{spread: kind} }})
		}
	}
	for name, finish := range regressions {
		f := t.add(&Function{Name: name, Args: types{float, float}, Result: float, Accumulate: func(*Env) Accumulator { return &regression{finish: finish} }})
		if name == "regr_count" {
			f.Result = pgtypes.Int8
		}
	}
}
