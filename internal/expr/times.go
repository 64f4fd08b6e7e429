package expr

import (
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const microsPerDay = pgtypes.MicrosPerDay

// timeTower lists the types of a point in time; each converts implicitly to those after it.
var timeTower = types{pgtypes.Date, pgtypes.Timestamp, pgtypes.Timestamptz}

func timeCast(from, to pgtypes.Type) (conversion, Coercion) {
	if from.Is(pgtypes.Time) || from.Is(pgtypes.Date) && to.Is(pgtypes.Time) {
		return nil, never
	}
	return func(env *Env, v value) (_ value, err error) {
		switch {
		case v.IsInfinite():
			return value{Int: v.Int, Null: to.Is(pgtypes.Time)}, nil
		case from.Is(pgtypes.Date):
			v, err = pgtypes.TimestampValue(v.Int, 0)
		case from.Is(pgtypes.Timestamptz):
			v = pgtypes.ToWall(v, env.Zone)
		}
		switch days := pgtypes.FloorDiv(v.Int, microsPerDay); {
		case to.Is(pgtypes.Date):
			v.Int = days
		case to.Is(pgtypes.Time):
			v.Int -= days * microsPerDay
		case to.Is(pgtypes.Timestamptz):
			v = pgtypes.FromWall(v, env.Zone)
		}
		return v, err
	}, implicitIf(rank(timeTower, from) < rank(timeTower, to))
}

// shift adds months and days on the calendar of a zone, ending on a month's last day if it is too short, and then the time.
func shift(v value, by pgtypes.Interval, sign int64, zone *time.Location) (_ value, err error) {
	if v.IsInfinite() {
		return v, nil
	}
	for _, step := range [][2]int64{{sign * int64(by.Months), 0}, {0, sign * int64(by.Days)}} {
		if step == [2]int64{} {
			continue
		}
		wall := pgtypes.ToWall(v, zone).Int
		days := pgtypes.FloorDiv(wall, microsPerDay)
		year, month, day := time.Unix(days*86400, 0).UTC().Date()
		last := time.Date(year, month+time.Month(step[0])+1, 0, 0, 0, 0, 0, time.UTC)
		if v, err = pgtypes.TimestampValue(last.Unix()/86400-int64(max(last.Day()-day, 0))+step[1], wall-days*microsPerDay); err != nil {
			return v, err
		}
		v = pgtypes.FromWall(v, zone)
	}
	return pgtypes.TimestampValue(sign*(by.Micros/microsPerDay), v.Int+sign*(by.Micros%microsPerDay))
}

func addTimes(t table) {
	date, interval := pgtypes.Date, pgtypes.IntervalType
	for name, sign := range map[string]int64{"+": 1, "-": -1} {
		t.operator(name, types{date, pgtypes.Int4}, date, binary(func(a, b value) (value, error) {
			if a.IsInfinite() {
				return a, nil
			}
			return pgtypes.DateValue(a.Int + sign*b.Int)
		}))
		t.operator(name, types{date, interval}, pgtypes.Timestamp, func(env *Env, args []value) (value, error) {
			toTimestamp, _ := timeCast(date, pgtypes.Timestamp)
			midnight, err := toTimestamp(env, args[0])
			if err != nil {
				return midnight, err
			}
			return shift(midnight, args[1].Interval(), sign, time.UTC)
		})
		t.operator(name, types{pgtypes.Timestamp, interval}, pgtypes.Timestamp, binary(func(a, b value) (value, error) {
			return shift(a, b.Interval(), sign, time.UTC)
		}))
		t.operator(name, types{pgtypes.Timestamptz, interval}, pgtypes.Timestamptz, func(env *Env, args []value) (value, error) {
			return shift(args[0], args[1].Interval(), sign, env.Zone)
		})
	}
	t.operator("-", types{date, date}, pgtypes.Int4, binary(func(a, b value) (value, error) {
		if a.IsInfinite() || b.IsInfinite() {
			return a, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
		}
		return value{Int: a.Int - b.Int}, nil
	}))
	for _, timestamp := range timeTower[1:] {
		t.operator("-", types{timestamp, timestamp}, interval, binary(func(a, b value) (value, error) {
			difference, exact := addExactly(a.Int, -b.Int)
			if a.IsInfinite() != b.IsInfinite() || a.IsInfinite() && a.Int != b.Int {
				return a, sqlerr.Unsupported("infinite intervals are not supported")
			} else if a.IsInfinite() || !exact {
				return a, sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
			}
			return pgtypes.IntervalValue(0, difference/microsPerDay, difference%microsPerDay)
		}))
	}
	t.function("now", nil, pgtypes.Timestamptz, func(env *Env, _ []value) (value, error) { return value{Int: env.Now.UnixMicro()}, nil })
}
