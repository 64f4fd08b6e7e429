package expr

import (
	"cmp"
	"math"

	"lancegate/internal/pgtypes"
)

func addIntervals(t table) {
	interval, float := pgtypes.IntervalType, pgtypes.Float8
	one, pair := types{interval}, types{interval, interval}
	t.operator("+", pair, interval, binary(addInterval))
	t.operator("-", pair, interval, binary(subtractInterval))
	t.operator("-", one, interval, unary(func(a value) (value, error) { return subtractInterval(value{Ref: pgtypes.Interval{}}, a) }))
	t.operator("*", types{interval, float}, interval, binary(multiplyInterval))
	t.operator("*", types{float, interval}, interval, binary(func(a, b value) (value, error) { return multiplyInterval(b, a) }))
	t.operator("/", types{interval, float}, interval, binary(divideInterval))
	t.function("isfinite", one, pgtypes.Bool, unary(func(a value) (value, error) { return pgtypes.BoolValue(a.Interval().Infinity() == 0), nil }))
	for name, justify := range map[string]func(months, days, micros int64) (value, error){
		"justify_hours": justifyHours, "justify_days": justifyDays, "justify_interval": justifyInterval,
	} {
		t.function(name, one, interval, unary(func(a value) (value, error) {
			if i := a.Interval(); i.Infinity() == 0 {
				return justify(int64(i.Months), int64(i.Days), i.Micros)
			}
			return a, nil
		}))
	}
	mean := func(total value, count int64) (value, error) {
		return divideInterval(total, pgtypes.FloatValue(float64(count)))
	}
	t.add(&Function{Name: "sum", Args: one, Result: interval, Accumulate: func(*Env) Accumulator { return &fold{combine: addInterval} }})
	t.add(&Function{Name: "avg", Args: one, Result: interval, Accumulate: func(*Env) Accumulator { return &fold{combine: addInterval, finish: mean} }})
}

// sumOfInfinities takes the signs of two terms, of which one may be 0 for a finite term.
func sumOfInfinities(a, b int64) (value, error) {
	if a+b == 0 {
		return pgtypes.Null, pgtypes.ErrIntervalRange()
	}
	return pgtypes.InfiniteInterval(a + b), nil
}

func addInterval(a, b value) (value, error) {
	micros, exact := addExactly(a.Interval().Micros, b.Interval().Micros)
	return combineIntervals(a.Interval(), b.Interval(), 1, micros, exact)
}

func subtractInterval(a, b value) (value, error) {
	x, y := a.Interval(), b.Interval()
	micros := x.Micros - y.Micros
	return combineIntervals(x, y, -1, micros, micros < x.Micros == (y.Micros > 0))
}

func combineIntervals(a, b pgtypes.Interval, sign, micros int64, exact bool) (value, error) {
	if a.Infinity() != 0 || b.Infinity() != 0 {
		return sumOfInfinities(a.Infinity(), sign*b.Infinity())
	} else if !exact {
		return pgtypes.Null, pgtypes.ErrIntervalRange()
	}
	return pgtypes.IntervalValue(int64(a.Months)+sign*int64(b.Months), int64(a.Days)+sign*int64(b.Days), micros)
}

func multiplyInterval(a, b value) (value, error) {
	interval, factor := a.Interval(), b.Float()
	if !math.IsNaN(factor) && (interval.Infinity() != 0 || isInf(b)) {
		return sumOfInfinities(interval.Sign()*int64(cmp.Compare(factor, 0)), 0)
	}
	return scaleInterval(interval, func(n float64) float64 { return float64(n * factor) })
}

func divideInterval(a, b value) (value, error) {
	interval, divisor := a.Interval(), b.Float()
	switch {
	case divisor == 0:
		return a, errDivisionByZero()
	case interval.Infinity() == 0:
		return scaleInterval(interval, func(n float64) float64 { return n / divisor })
	case math.IsNaN(divisor) || isInf(b):
		return a, pgtypes.ErrIntervalRange()
	}
	return pgtypes.InfiniteInterval(interval.Infinity() * int64(cmp.Compare(divisor, 0))), nil
}

// scaleInterval scales each field, and hands fractions down to the next. It rounds where PostgreSQL
// does; the conversions to float64 keep the compiler from fusing operations.
func scaleInterval(interval pgtypes.Interval, scale func(float64) float64) (value, error) {
	toMillionths := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	months, partMonth := math.Modf(scale(float64(interval.Months)))
	days, partDay := math.Modf(scale(float64(interval.Days)))
	spilled := toMillionths(partMonth * pgtypes.DaysPerMonth)
	seconds := toMillionths((partDay + spilled - math.Trunc(spilled)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	micros := math.RoundToEven(scale(float64(interval.Micros)) + float64((seconds-carried*secondsPerDay)*microsPerSecond))
	if !(math.Abs(months) <= 0x1p31 && math.Abs(days) <= 0x1p31 && micros >= -0x1p63 && micros < 0x1p63) {
		return pgtypes.Null, pgtypes.ErrIntervalRange()
	}
	return pgtypes.IntervalValue(int64(months), int64(days+carried+math.Trunc(spilled)), int64(micros))
}

// carryInto moves whole units from a small field into a large one, and gives both the same sign.
func carryInto(large, small, size int64) (int64, int64) {
	large, small = large+small/size, small%size
	if sign := int64(cmp.Compare(large, 0)); sign*small < 0 {
		return large - sign, small + sign*size
	}
	return large, small
}

func justifyHours(months, days, micros int64) (value, error) {
	days, micros = carryInto(days, micros, microsPerDay)
	return pgtypes.IntervalValue(months, days, micros)
}

func justifyDays(months, days, micros int64) (value, error) {
	months, days = carryInto(months, days, pgtypes.DaysPerMonth)
	return pgtypes.IntervalValue(months, days, micros)
}

func justifyInterval(months, days, micros int64) (value, error) {
	days, micros = carryInto(months*pgtypes.DaysPerMonth+days, micros, microsPerDay)
	return justifyDays(0, days, micros)
}
