package expr

import (
	"lancegate/internal/pgtypes"
)

// Accumulator computes one aggregate. DISTINCT, ORDER BY and FILTER are the caller's work.
type Accumulator interface {
	// Add takes one row's arguments, of which none is NULL unless the function SeesNulls. It may keep
	// the values but not the slice.
	Add(args []pgtypes.Value) error
	// Result leaves the accumulator as it is.
	Result() (pgtypes.Value, error)
}

// Merger is an accumulator of bounded size to which the order of rows does not matter, so that it
// can run in parallel. The rows of any other are gathered first.
type Merger interface {
	Accumulator
	// Merge adds the rows of another accumulator of the same function, and leaves that one as it is.
	Merge(other Accumulator) error
}

// Count is count(x) for any type.
var Count = &Function{Name: "count", Result: pgtypes.Int8, Accumulate: func(*Env) Accumulator { return new(counter) }}

type counter int64

func (c *counter) Add([]value) error { *c++; return nil }

func (c *counter) Result() (value, error) { return value{Int: int64(*c)}, nil }

// fold combines values pairwise, and finishes with their number.
type fold struct {
	combine func(total, next value) (value, error)
	finish  func(total value, count int64) (value, error)
	total   value
	count   int64
}

func (f *fold) Add(args []value) error { return f.include(args[0], 1) }

func (f *fold) Merge(other Accumulator) error {
	return f.include(other.(*fold).total, other.(*fold).count)
}

func (f *fold) include(total value, count int64) (err error) {
	if f.count == 0 {
		f.total = total
	} else if count > 0 {
		f.total, err = f.combine(f.total, total)
	}
	f.count += count
	return err
}

func (f *fold) Result() (value, error) {
	if f.count == 0 {
		return pgtypes.Null, nil
	} else if f.finish == nil {
		return f.total, nil
	}
	return f.finish(f.total, f.count)
}

func addAggregates(t table) {
	addExactAggregates(t)
	addStatistics(t)
	addCollectingAggregates(t)
	addOrderedSetAggregates(t)
	aggregate := func(name string, arg, result pgtypes.Type, f fold) {
		t.add(&Function{Name: name, Args: types{arg}, Result: result, Accumulate: func(*Env) Accumulator { return new(f) }})
	}
	addAs := func(float pgtypes.Type) func(a, b value) (value, error) {
		return func(a, b value) (value, error) {
			return floatOf(float, a.Float()+b.Float(), isInf(a) || isInf(b), true)
		}
	}
	for _, float := range numberTower[4:] {
		aggregate("sum", float, float, fold{combine: addAs(float)})
		aggregate("avg", float, pgtypes.Float8, fold{combine: addAs(pgtypes.Float8), finish: func(total value, count int64) (value, error) {
			return pgtypes.FloatValue(total.Float() / float64(count)), nil
		}})
	}
	others := types{pgtypes.Text, pgtypes.Bpchar, pgtypes.Bytea, pgtypes.OID, pgtypes.TID, pgtypes.Inet, pgtypes.Time, pgtypes.Timetz, pgtypes.IntervalType}
	for _, ordered := range append(append(others, numberTower...), timeTower...) {
		for name, sign := range map[string]int{"min": -1, "max": 1} {
			aggregate(name, ordered, ordered, fold{combine: extreme(ordered.Info().Comparator(), sign)})
		}
	}
}
