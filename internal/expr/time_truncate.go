package expr

import (
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

func addTruncation(t table) {
	text, instant, interval := pgtypes.Text, pgtypes.Timestamptz, pgtypes.IntervalType
	for _, timestamp := range timeTower[1:] {
		zoned := timestamp == instant
		t.preparedAt(0, "date_trunc", types{text, timestamp}, timestamp, func(name value) (body, error) {
			truncate, err := timestampTruncation(name.Text, timestamp)
			return func(env *Env, args []value) (value, error) { return truncate(args[1], zoneOf(zoned, env)) }, err
		})
		t.preparedAt(0, "date_bin", types{interval, timestamp, timestamp}, timestamp, prepareBins)
	}
	t.preparedAt(0, "date_trunc", types{text, instant, text}, instant, func(name value) (body, error) {
		truncate, err := timestampTruncation(name.Text, instant)
		return func(_ *Env, args []value) (value, error) {
			zone, err := pgtypes.ZoneNamed(args[2].Text)
			if err != nil {
				return pgtypes.Null, err
			}
			return truncate(args[1], zone)
		}, err
	})
	t.preparedAt(0, "date_trunc", types{text, interval}, interval, func(name value) (body, error) {
		unit := pgtypes.UnitNamed(name.Text)
		if unit == 0 || unit == pgtypes.Week || unit > pgtypes.Millennium {
			return nil, errUnit(name.Text, unit != 0 && unit < pgtypes.Epoch, interval)
		}
		return binary(func(_, v value) (value, error) {
			if v.Interval().Infinity() != 0 {
				return v, nil
			}
			return value{Ref: v.Interval().Truncate(unit)}, nil
		}), nil
	})
}

// timestampTruncation keeps a zone's offset when it cuts within a day, and otherwise takes that of the new midnight.
func timestampTruncation(name string, of pgtypes.Type) (func(v value, zone *time.Location) (value, error), error) {
	unit := pgtypes.UnitNamed(name)
	if unit == 0 || unit > pgtypes.Millennium {
		return nil, errUnit(name, unit != 0 && unit < pgtypes.Epoch, of)
	}
	size, firstDay := unit.Size().Micros, firstDayOf(unit)
	return func(v value, zone *time.Location) (value, error) {
		if v.IsInfinite() {
			return v, nil
		}
		days, micros := splitDay(pgtypes.ToWall(v, zone).Int)
		if size != 0 {
			return value{Int: v.Int - micros%size}, nil
		}
		return checkTimestamp(pgtypes.FromWall(value{Int: firstDay(days) * microsPerDay}, zone))
	}, nil
}

// firstDayOf returns the function that finds the start of the week, month or longer unit that holds a day.
func firstDayOf(unit pgtypes.Unit) func(days int64) int64 {
	switch months := int64(unit.Size().Months); {
	case unit == pgtypes.Week:
		return calendar.Monday
	case months == 0:
		return func(days int64) int64 { return days }
	case unit == pgtypes.Month:
		return func(days int64) int64 { _, _, day := calendar.Date(days); return days - day + 1 }
	default:
		// Centuries and millennia start in a year that ends in 1.
		origin := pgtypes.BoolValue(unit >= pgtypes.Century).Int
		return func(days int64) int64 {
			year, month, _ := calendar.Date(days)
			return calendar.Days(origin, 1+pgtypes.FloorDiv(12*(year-origin)+month-1, months)*months, 1)
		}
	}
}

func prepareBins(stride value) (body, error) {
	var invalid error
	interval := stride.Interval()
	size := pgtypes.Checked{Sum: interval.Micros}
	switch size.Add(int64(interval.Days), microsPerDay); {
	case interval.Infinity() != 0:
		invalid = errTimeOverflow("timestamps cannot be binned into infinite intervals")
	case interval.Months != 0:
		invalid = sqlerr.Unsupported("timestamps cannot be binned into intervals containing months or years")
	case size.Overflow:
		invalid = pgtypes.ErrIntervalRange()
	case size.Sum <= 0:
		invalid = errTimeOverflow("stride must be greater than zero")
	}
	return func(_ *Env, args []value) (value, error) {
		source, origin := args[1], args[2]
		since, exact := addExactly(source.Int, -origin.Int)
		switch {
		case source.IsInfinite():
			return source, nil
		case origin.IsInfinite():
			return origin, errTimeOverflow("origin out of range")
		case invalid != nil:
			return source, invalid
		case !exact:
			return source, pgtypes.ErrIntervalRange()
		}
		past := since - pgtypes.FloorDiv(since, size.Sum)*size.Sum
		return shift(source, pgtypes.Interval{Micros: past}, -1, time.UTC)
	}, nil
}
