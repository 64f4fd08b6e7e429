package expr

import (
	"cmp"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

func addTimeArithmetic(t table) {
	date, interval := pgtypes.Date, pgtypes.IntervalType
	// A sum may be written either way round.
	operator := func(name string, args types, result pgtypes.Type, run func(env *Env, a, b value) (value, error)) {
		t.operator(name, args, result, func(env *Env, args []value) (value, error) { return run(env, args[0], args[1]) })
		if name == "+" {
			t.operator(name, types{args[1], args[0]}, result, func(env *Env, args []value) (value, error) { return run(env, args[1], args[0]) })
		}
	}
	for name, sign := range map[string]int64{"+": 1, "-": -1} {
		operator(name, types{date, pgtypes.Int4}, date, func(_ *Env, a, b value) (value, error) {
			if a.IsInfinite() {
				return a, nil
			}
			return pgtypes.DateValue(a.Int + sign*b.Int)
		})
		operator(name, types{date, interval}, pgtypes.Timestamp, func(_ *Env, a, b value) (value, error) {
			midnight, err := timestampOn(a, 0)
			if err != nil {
				return midnight, err
			}
			return shift(midnight, b.Interval(), sign, time.UTC)
		})
		for _, timestamp := range timeTower[1:] {
			zoned := timestamp == pgtypes.Timestamptz
			operator(name, types{timestamp, interval}, timestamp, func(env *Env, a, b value) (value, error) {
				return shift(a, b.Interval(), sign, zoneOf(zoned, env))
			})
		}
		operator(name, types{pgtypes.Time, interval}, pgtypes.Time, func(_ *Env, a, b value) (value, error) {
			return turnClock(a.Int, b.Interval(), sign)
		})
		operator(name, types{pgtypes.Timetz, interval}, pgtypes.Timetz, func(_ *Env, a, b value) (value, error) {
			micros, offset := a.Timetz()
			clock, err := turnClock(micros, b.Interval(), sign)
			if err != nil {
				return clock, err
			}
			return pgtypes.TimetzValue(clock.Int, offset)
		})
	}
	operator("+", types{date, pgtypes.Time}, pgtypes.Timestamp, func(_ *Env, a, b value) (value, error) { return timestampOn(a, b.Int) })
	operator("+", types{date, pgtypes.Timetz}, pgtypes.Timestamptz, func(_ *Env, a, b value) (value, error) {
		micros, offset := b.Timetz()
		return timestampOn(a, micros-offset*microsPerSecond)
	})
	addTimeDifferences(t)
	addTimeSeries(t)
}

// shift adds months and days on the calendar of a zone, ending on a month's last day if it is too short, and then the time.
func shift(v value, by pgtypes.Interval, sign int64, zone *time.Location) (_ value, err error) {
	if direction := sign * by.Infinity(); direction != 0 {
		if infinityOf(v) == -direction {
			return v, errTimeOverflow("timestamp out of range")
		}
		return infiniteTimestamp(direction), nil
	} else if v.IsInfinite() {
		return v, nil
	}
	if by.Months != 0 {
		days, micros := splitDay(pgtypes.ToWall(v, zone).Int)
		if v, err = pgtypes.TimestampValue(calendar.AddMonths(days, sign*int64(by.Months)), micros); err != nil {
			return v, err
		}
		v = pgtypes.FromWall(v, zone)
	}
	if by.Days != 0 {
		if v, err = pgtypes.TimestampValue(sign*int64(by.Days), pgtypes.ToWall(v, zone).Int); err != nil {
			return v, err
		}
		v = pgtypes.FromWall(v, zone)
	}
	return pgtypes.TimestampValue(sign*(by.Micros/microsPerDay), v.Int+sign*(by.Micros%microsPerDay))
}

// infinityOf returns the sign of an infinite date or timestamp, and 0 for a finite one.
func infinityOf(v value) int64 {
	if v.IsInfinite() {
		return int64(cmp.Compare(v.Int, 0))
	}
	return 0
}

func infiniteTimestamp(sign int64) value {
	if sign < 0 {
		return value{Int: pgtypes.MinusInfinity}
	}
	return value{Int: pgtypes.Infinity}
}

func turnClock(micros int64, by pgtypes.Interval, sign int64) (value, error) {
	if by.Infinity() != 0 {
		return pgtypes.Null, errTimeOverflow("cannot add an infinite interval to a time")
	}
	_, micros = splitDay(micros + sign*(by.Micros%microsPerDay))
	return value{Int: micros}, nil
}

func addTimeDifferences(t table) {
	interval := pgtypes.IntervalType
	t.operator("-", types{pgtypes.Date, pgtypes.Date}, pgtypes.Int4, binary(func(a, b value) (value, error) {
		if a.IsInfinite() || b.IsInfinite() {
			return a, errTimeOverflow("cannot subtract infinite dates")
		}
		return value{Int: a.Int - b.Int}, nil
	}))
	t.operator("-", types{pgtypes.Time, pgtypes.Time}, interval, binary(func(a, b value) (value, error) {
		return pgtypes.IntervalValue(0, 0, a.Int-b.Int)
	}))
	for _, timestamp := range timeTower[1:] {
		zoned := timestamp == pgtypes.Timestamptz
		t.operator("-", types{timestamp, timestamp}, interval, binary(func(a, b value) (value, error) {
			difference, exact := addExactly(a.Int, -b.Int)
			if a.IsInfinite() || b.IsInfinite() {
				return sumOfInfinities(infinityOf(a), -infinityOf(b))
			} else if !exact {
				return a, pgtypes.ErrIntervalRange()
			}
			return pgtypes.IntervalValue(0, difference/microsPerDay, difference%microsPerDay)
		}))
		t.function("age", types{timestamp, timestamp}, interval, func(env *Env, args []value) (value, error) {
			return age(args[0], args[1], zoneOf(zoned, env))
		})
		t.function("age", types{timestamp}, interval, func(env *Env, args []value) (value, error) {
			today, _ := splitDay(pgtypes.ToWall(value{Int: env.Now.UnixMicro()}, env.Zone).Int)
			return age(pgtypes.FromWall(value{Int: today * microsPerDay}, zoneOf(zoned, env)), args[0], zoneOf(zoned, env))
		})
	}
}

// age subtracts field by field. A month that is borrowed has the length of the earlier one's.
func age(later, earlier value, zone *time.Location) (value, error) {
	if later.IsInfinite() || earlier.IsInfinite() {
		return sumOfInfinities(infinityOf(later), -infinityOf(earlier))
	}
	sign := int64(1)
	if later.Int < earlier.Int {
		later, earlier, sign = earlier, later, -1
	}
	endDay, endClock := splitDay(pgtypes.ToWall(later, zone).Int)
	startDay, startClock := splitDay(pgtypes.ToWall(earlier, zone).Int)
	endYear, endMonth, endDay := calendar.Date(endDay)
	startYear, startMonth, startDay := calendar.Date(startDay)
	borrowed, micros := splitDay(endClock - startClock)
	months, days := 12*(endYear-startYear)+endMonth-startMonth, endDay-startDay+borrowed
	for ; days < 0; months-- {
		days += calendar.MonthLength(startYear, startMonth)
	}
	return pgtypes.IntervalValue(sign*months, sign*days, sign*micros)
}

func addTimeSeries(t table) {
	instant, interval := pgtypes.Timestamptz, pgtypes.IntervalType
	for _, timestamp := range timeTower[1:] {
		t.add(&Function{Name: "generate_series", Args: types{timestamp, timestamp, interval}, Result: timestamp,
			Expand: func(env *Env, args []value, yield func(value) error) error {
				return timeSeries(env, args, zoneOf(timestamp == instant, env), yield)
			}})
	}
	t.add(&Function{Name: "generate_series", Args: types{instant, instant, interval, pgtypes.Text}, Result: instant,
		Expand: func(env *Env, args []value, yield func(value) error) error {
			zone, err := pgtypes.ZoneNamed(args[3].Text)
			if err != nil {
				return err
			}
			return timeSeries(env, args, zone, yield)
		}})
}

func timeSeries(env *Env, args []value, zone *time.Location, yield func(value) error) (err error) {
	current, last, step := args[0], args[1], args[2].Interval()
	direction := int(step.Sign())
	if direction == 0 || step.Infinity() != 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "step size cannot be zero or infinite")
	}
	for err == nil && cmp.Compare(current.Int, last.Int) != direction {
		if err = cmp.Or(env.Context.Err(), yield(current)); err == nil {
			current, err = shift(current, step, 1, zone)
		}
	}
	return err
}

func addOverlaps(t table) {
	for _, point := range (types{pgtypes.Timestamp, pgtypes.Timestamptz, pgtypes.Time, pgtypes.Timetz}) {
		ends := types{point, pgtypes.IntervalType}
		if point == pgtypes.Timetz {
			ends = ends[:1]
		}
		for _, first := range ends {
			for _, second := range ends {
				args := types{point, first, point, second}
				t.function("overlaps", args, pgtypes.Bool, overlapsOf(args)).SeesNulls = true
			}
		}
	}
}

// overlapsOf returns OVERLAPS for two periods, each given by a start and an end or a length.
func overlapsOf(argTypes types) body {
	return func(env *Env, args []value) (_ value, err error) {
		var starts, ends [2]value
		for i := range 2 {
			start, end := args[2*i], args[2*i+1]
			switch {
			case argTypes[2*i+1] != pgtypes.IntervalType:
			case start.Null || end.Null:
				end = pgtypes.Null
			case argTypes[0] == pgtypes.Time:
				end, err = turnClock(start.Int, end.Interval(), 1)
			default:
				end, err = shift(start, end.Interval(), 1, zoneOf(argTypes[0] == pgtypes.Timestamptz, env))
			}
			if err != nil {
				return end, err
			} else if start.Null || !end.Null && end.Int < start.Int {
				start, end = end, start
			}
			starts[i], ends[i] = start, end
		}
		return overlaps(starts, ends), nil
	}
}

func overlaps(starts, ends [2]value) value {
	first := pgtypes.BoolValue(starts[1].Int < starts[0].Int).Int
	switch second := 1 - first; {
	case starts[0].Null || starts[1].Null || ends[first].Null:
		return pgtypes.Null
	case starts[first].Int == starts[second].Int:
		return value{Int: 1, Null: ends[second].Null}
	case starts[second].Int < ends[first].Int:
		return pgtypes.BoolValue(true)
	default:
		return value{Null: ends[second].Null}
	}
}
