package expr

import (
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const (
	microsPerSecond = pgtypes.MicrosPerSecond
	microsPerMinute = pgtypes.MicrosPerMinute
	microsPerHour   = pgtypes.MicrosPerHour
	microsPerDay    = pgtypes.MicrosPerDay
	secondsPerDay   = microsPerDay / microsPerSecond
)

// timeTower lists the types of a point in time; each converts implicitly to those after it.
var timeTower = types{pgtypes.Date, pgtypes.Timestamp, pgtypes.Timestamptz}

func addTimes(t table) {
	for _, add := range []func(table){addTimeArithmetic, addIntervals, addTimeFields, addTruncation, addZones, addTimeConstructors, addOverlaps, addTemplates} {
		add(t)
	}
	now := func(env *Env, _ []value) (value, error) { return value{Int: env.Now.UnixMicro()}, nil }
	t.function("now", nil, pgtypes.Timestamptz, now)
	t.function("transaction_timestamp", nil, pgtypes.Timestamptz, now)
	t.function("statement_timestamp", nil, pgtypes.Timestamptz, func(env *Env, _ []value) (value, error) {
		return value{Int: env.Started.UnixMicro()}, nil
	})
	t.function("clock_timestamp", nil, pgtypes.Timestamptz, func(*Env, []value) (value, error) {
		return value{Int: time.Now().UnixMicro()}, nil
	}).Volatile = true
	for _, point := range timeTower {
		t.function("isfinite", types{point}, pgtypes.Bool, unary(func(a value) (value, error) { return pgtypes.BoolValue(!a.IsInfinite()), nil }))
	}
}

func errTimeOverflow(format string, args ...any) error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, format, args...)
}

// splitDay returns the day of a finite timestamp, and the time of that day.
func splitDay(timestamp int64) (days, micros int64) {
	days = pgtypes.FloorDiv(timestamp, microsPerDay)
	return days, timestamp - days*microsPerDay
}

// zoneOf returns the zone on whose calendar the values of a type lie.
func zoneOf(zoned bool, env *Env) *time.Location {
	if zoned {
		return env.Zone
	}
	return time.UTC
}

// offsetOf returns the seconds by which a zone is ahead of UTC at a finite instant.
func offsetOf(instant value, zone *time.Location) int64 {
	return (pgtypes.ToWall(instant, zone).Int - instant.Int) / microsPerSecond
}

func checkTimestamp(v value) (value, error) {
	if v.IsInfinite() {
		return v, nil
	}
	return pgtypes.TimestampValue(0, v.Int)
}

// timestampOn returns a time of a date.
func timestampOn(date value, micros int64) (value, error) {
	if date.IsInfinite() {
		return date, nil
	}
	return pgtypes.TimestampValue(date.Int, micros)
}

func isTemporal(t pgtypes.Type) bool { return t.Info().Category == 'D' || t.Is(pgtypes.IntervalType) }

func timeCast(from, to pgtypes.Type) (conversion, Coercion) {
	switch {
	case rank(timeTower, from) >= 0 && rank(timeTower, to) >= 0:
		return pointCast(from, to), implicitIf(rank(timeTower, from) < rank(timeTower, to))
	case to.Is(pgtypes.Time) && !from.Is(pgtypes.Date):
		return toTimeOfDay(from), Assignment
	case from.Is(pgtypes.Time) && to.Is(pgtypes.IntervalType):
		return func(_ *Env, v value) (value, error) { return pgtypes.IntervalValue(0, 0, v.Int) }, Implicit
	case from.Is(pgtypes.Time) && to.Is(pgtypes.Timetz):
		return func(env *Env, v value) (value, error) {
			today, _ := splitDay(pgtypes.ToWall(value{Int: env.Now.UnixMicro()}, env.Zone).Int)
			wall := value{Int: today*microsPerDay + v.Int}
			return pgtypes.TimetzValue(v.Int, (wall.Int-pgtypes.FromWall(wall, env.Zone).Int)/microsPerSecond)
		}, Implicit
	case from.Is(pgtypes.Timestamptz) && to.Is(pgtypes.Timetz):
		return func(env *Env, v value) (value, error) {
			if v.IsInfinite() {
				return pgtypes.Null, nil
			}
			_, micros := splitDay(pgtypes.ToWall(v, env.Zone).Int)
			return pgtypes.TimetzValue(micros, offsetOf(v, env.Zone))
		}, Assignment
	}
	return nil, never
}

func pointCast(from, to pgtypes.Type) conversion {
	fromDate, toDate := from.Is(pgtypes.Date), to.Is(pgtypes.Date)
	fromZoned, toZoned := from.Is(pgtypes.Timestamptz), to.Is(pgtypes.Timestamptz)
	return func(env *Env, v value) (_ value, err error) {
		if v.IsInfinite() {
			return v, nil
		} else if fromDate {
			if v, err = pgtypes.TimestampValue(v.Int, 0); err != nil || !toZoned {
				return v, err
			}
		}
		if v = pgtypes.ToWall(v, zoneOf(fromZoned, env)); toDate {
			return pgtypes.DateValue(pgtypes.FloorDiv(v.Int, microsPerDay))
		}
		return checkTimestamp(pgtypes.FromWall(v, zoneOf(toZoned, env)))
	}
}

func toTimeOfDay(from pgtypes.Type) conversion {
	return func(env *Env, v value) (value, error) {
		switch {
		case from.Is(pgtypes.Timetz):
			micros, _ := v.Timetz()
			return value{Int: micros}, nil
		case from.Is(pgtypes.IntervalType) && v.Interval().Infinity() != 0:
			return v, errTimeOverflow("cannot convert infinite interval to time")
		case from.Is(pgtypes.IntervalType):
			v = value{Int: v.Interval().Micros}
		case v.IsInfinite():
			return pgtypes.Null, nil
		case from.Is(pgtypes.Timestamptz):
			v = pgtypes.ToWall(v, env.Zone)
		}
		_, micros := splitDay(v.Int)
		return value{Int: micros}, nil
	}
}
