package pgtypes

import (
	"cmp"
	"fmt"
	"math"

	"lancegate/internal/sqlerr"
)

// DaysPerMonth is the length of a month where an interval must be measured.
const DaysPerMonth = 30

// InfiniteInterval returns the infinity of a sign. As in PostgreSQL, each of its fields is at an extreme.
func InfiniteInterval(sign int64) Value {
	if sign < 0 {
		return Value{Ref: Interval{math.MinInt32, math.MinInt32, math.MinInt64}}
	}
	return Value{Ref: Interval{math.MaxInt32, math.MaxInt32, math.MaxInt64}}
}

// Infinity returns the sign of an infinite interval, and 0 for a finite one.
func (i Interval) Infinity() int64 {
	switch i {
	case Interval{math.MinInt32, math.MinInt32, math.MinInt64}:
		return -1
	case Interval{math.MaxInt32, math.MaxInt32, math.MaxInt64}:
		return 1
	}
	return 0
}

// Sign compares the interval's length with zero.
func (i Interval) Sign() int64 { return int64(compareIntervals(i, Interval{})) }

// ErrIntervalRange reports a result that no interval can hold.
func ErrIntervalRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
}

// IntervalValue checks the range of a finite interval's fields.
func IntervalValue(months, days, micros int64) (Value, error) {
	interval := Interval{Months: int32(months), Days: int32(days), Micros: micros}
	if months != int64(interval.Months) || days != int64(interval.Days) || interval.Infinity() != 0 {
		return Null, ErrIntervalRange()
	}
	return Value{Ref: interval}, nil
}

func formatInterval(dst []byte, v Value, _ *Env) []byte {
	interval, start, afterNegative := v.Interval(), len(dst), false
	if sign := interval.Infinity(); sign != 0 {
		return appendInfinity(dst, Value{Int: sign})
	}
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	for i, n := range []int32{interval.Months / 12, interval.Months % 12, interval.Days} {
		if n != 0 {
			begin(int64(n))
			if dst = fmt.Appendf(dst, "%d %s", n, []string{"year", "mon", "day"}[i]); n != 1 {
				dst = append(dst, 's')
			}
		}
	}
	if interval.Micros == 0 && len(dst) > start {
		return dst
	}
	if begin(interval.Micros); interval.Micros < 0 {
		return appendClock(append(dst, '-'), uint64(-interval.Micros))
	}
	return appendClock(dst, uint64(interval.Micros))
}

// span returns the length for comparisons, as days and the microseconds that remain.
func (i Interval) span() []int64 {
	days := FloorDiv(i.Micros, MicrosPerDay)
	return []int64{int64(i.Months)*DaysPerMonth + int64(i.Days) + days, i.Micros - days*MicrosPerDay}
}

func compareIntervals(a, b Interval) int {
	x, y := a.span(), b.span()
	return cmp.Or(cmp.Compare(x[0], y[0]), cmp.Compare(x[1], y[1]))
}

// An interval's modifier holds a bit for each of its fields above 16 bits of precision.
const (
	monthField   = 1 << 1
	yearField    = 1 << 2
	dayField     = 1 << 3
	hourField    = 1 << 10
	minuteField  = 1 << 11
	secondField  = 1 << 12
	allFields    = 0x7fff
	anyPrecision = 0xffff
)

// intervalQualifiers holds how each set of fields is written, and the smallest unit that it keeps.
var intervalQualifiers = map[int32]struct {
	name string
	last Unit
}{
	allFields:                          {"", Second},
	yearField:                          {" year", Year},
	monthField:                         {" month", Month},
	dayField:                           {" day", Day},
	hourField:                          {" hour", Hour},
	minuteField:                        {" minute", Minute},
	secondField:                        {" second", Second},
	yearField | monthField:             {" year to month", Month},
	dayField | hourField:               {" day to hour", Hour},
	dayField | hourField | minuteField: {" day to minute", Minute},
	dayField | hourField | minuteField | secondField: {" day to second", Second},
	hourField | minuteField:                          {" hour to minute", Minute},
	hourField | minuteField | secondField:            {" hour to second", Second},
	minuteField | secondField:                        {" minute to second", Second},
}

// intervalFields returns the set of fields in a modifier, which may be none.
func intervalFields(mod int32) int32 { return mod >> 16 & allFields }

// intervalModifier takes what the grammar gives: the set of fields, and perhaps a precision.
func intervalModifier(numbers []int) (int32, error) {
	fields := int32(numbers[0])
	switch _, known := intervalQualifiers[fields]; {
	case !known || len(numbers) > 2 || len(numbers) == 2 && numbers[1] < 0:
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid INTERVAL type modifier")
	case len(numbers) == 2:
		return fields<<16 | int32(min(numbers[1], 6)), nil
	case fields == allFields:
		return -1, nil
	}
	return fields<<16 | anyPrecision, nil
}

func intervalTypeName(mod int32) string {
	name := "interval" + intervalQualifiers[intervalFields(mod)].name
	if precision := mod & anyPrecision; precision != anyPrecision {
		return fmt.Sprintf("%s(%d)", name, precision)
	}
	return name
}

// Truncate drops the parts of a finite interval that are smaller than a unit, which is not Week.
func (i Interval) Truncate(unit Unit) Interval {
	switch size := unit.Size(); {
	case size.Months != 0:
		return Interval{Months: i.Months - i.Months%size.Months}
	case size.Days != 0:
		i.Micros = 0
	default:
		i.Micros -= i.Micros % size.Micros
	}
	return i
}

func fitInterval(v Value, mod int32, _ bool) (Value, error) {
	interval, precision := v.Interval(), mod&anyPrecision
	if last := intervalQualifiers[intervalFields(mod)].last; interval.Infinity() != 0 {
		return v, nil
	} else if last > Second {
		return Value{Ref: interval.Truncate(last)}, nil
	} else if precision >= 6 {
		return v, nil
	}
	unit := int64(math.Pow10(6 - int(precision)))
	moved := interval.Micros + unit/2*int64(cmp.Compare(interval.Micros, 0))
	if moved < 0 != (interval.Micros < 0) {
		return Null, ErrIntervalRange()
	}
	interval.Micros = moved - moved%unit
	return Value{Ref: interval}, nil
}

var intervalCodec = codec{
	parse:  func(text string, _ *Env) (Value, error) { return parseInterval(text, allFields) },
	format: formatInterval,
	receive: func(data []byte) (Value, error) {
		if len(data) != 16 {
			return Null, badBinary("interval")
		}
		micros, _ := receiveInteger("", data[:8], 8)
		days, _ := receiveInteger("", data[8:12], 4)
		months, _ := receiveInteger("", data[12:], 4)
		return Value{Ref: Interval{Months: int32(months), Days: int32(days), Micros: micros}}, nil
	},
	send: func(dst []byte, v Value) []byte {
		interval := v.Interval()
		return appendInteger(appendInteger(appendInteger(dst, interval.Micros, 8), int64(interval.Days), 4), int64(interval.Months), 4)
	},
	compare: func(a, b Value) int { return compareIntervals(a.Interval(), b.Interval()) },
	fit:     fitInterval,
}

// ParseLiteral is Parse for a literal or a field of COPY, where an interval's fields say what a bare number counts.
func (t Type) ParseLiteral(text string, env *Env) (Value, error) {
	if t.Is(IntervalType) {
		return parseInterval(text, intervalFields(t.Mod))
	}
	return t.Info().parse(text, env)
}
