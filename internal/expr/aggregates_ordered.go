package expr

import (
	"math"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// percentiles keeps its rows, which arrive in order, and picks from them for a fraction or an array of fractions.
type percentiles struct {
	pick     func(sorted []value, fraction float64) (value, error)
	fraction value
	sorted   []value
}

func (p *percentiles) Add(args []value) error {
	p.fraction, p.sorted = args[0], append(p.sorted, args[1])
	return nil
}

func (p *percentiles) Result() (value, error) {
	pick := func(fraction value) (value, error) {
		if f := fraction.Float(); f >= 0 && f <= 1 {
			return p.pick(p.sorted, f)
		}
		return fraction, sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction.Float())
	}
	if p.sorted == nil {
		return pgtypes.Null, nil
	} else if p.fraction.Ref != nil {
		return pgtypes.MapItems(p.fraction, pick)
	}
	return pick(p.fraction)
}

// percentile returns the overload for one fraction or for several, or nil if no array can hold the result.
func percentile(of pgtypes.Type, several bool, pick func(sorted []value, fraction float64) (value, error)) *Function {
	f := &Function{Args: types{pgtypes.Float8, of}, Result: of, WithinGroup: true, Accumulate: func(*Env) Accumulator { return &percentiles{pick: pick} }}
	if several && of.IsArray() {
		return nil
	} else if several {
		f.Args[0], f.Result = arrayOf(pgtypes.Float8), arrayOf(of)
	}
	return f
}

// addInterpolated adds percentile_cont for a type, given how to go part of the way between two of its values.
func (t table) addInterpolated(of pgtypes.Type, between func(low, high value, part float64) (value, error)) {
	for _, several := range []bool{false, true} {
		f := percentile(of, several, func(sorted []value, fraction float64) (value, error) {
			row, part := math.Modf(fraction * float64(len(sorted)-1))
			if part == 0 {
				return sorted[int(row)], nil
			}
			return between(sorted[int(row)], sorted[int(row)+1], part)
		})
		f.Name = "percentile_cont"
		t.add(f)
	}
}

// commonest keeps the first of the longest runs of equal values.
type commonest struct {
	compare            func(a, b value) int
	best, current      value
	bestRun, runLength int
}

func (c *commonest) Add(args []value) error {
	if c.runLength == 0 || c.compare(c.current, args[0]) != 0 {
		c.current, c.runLength = args[0], 0
	}
	if c.runLength++; c.runLength > c.bestRun {
		c.best, c.bestRun = c.current, c.runLength
	}
	return nil
}

func (c *commonest) Result() (value, error) { return c.best, nil }

func addOrderedSetAggregates(t table) {
	t.addInterpolated(pgtypes.Float8, func(low, high value, part float64) (value, error) {
		return pgtypes.FloatValue(low.Float() + float64(part*(high.Float()-low.Float()))), nil
	})
	t.addInterpolated(pgtypes.IntervalType, func(low, high value, part float64) (value, error) {
		gap, err := subtractInterval(high, low)
		if err == nil {
			gap, err = multiplyInterval(gap, pgtypes.FloatValue(part))
		}
		if err != nil {
			return gap, err
		}
		return addInterval(gap, low)
	})
	for _, several := range []bool{false, true} {
		t.aggregateOfAny("percentile_disc", 2, func(of pgtypes.Type) *Function {
			return percentile(of, several, func(sorted []value, fraction float64) (value, error) {
				return sorted[max(int(math.Ceil(fraction*float64(len(sorted)))), 1)-1], nil
			})
		})
	}
	t.aggregateOfAny("mode", 1, func(of pgtypes.Type) *Function {
		compare := of.Info().Comparator()
		if compare == nil {
			return nil
		}
		return &Function{Args: types{of}, Result: of, WithinGroup: true, Accumulate: func(*Env) Accumulator {
			return &commonest{compare: compare, best: pgtypes.Null}
		}}
	})
}
