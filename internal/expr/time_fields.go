package expr

import (
	"math"
	"math/big"
	"sync"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// fieldReader reads one field of a finite value, for extract and for date_part. Those two round differently.
type fieldReader struct {
	exact func(env *Env, v value) (value, error)
	float func(env *Env, v value) float64
}

func addTimeFields(t table) {
	for of, readerOf := range map[pgtypes.Type]func(pgtypes.Unit) *fieldReader{
		pgtypes.Date: dateField,
		pgtypes.Time: func(unit pgtypes.Unit) *fieldReader {
			return clockField(unit, func(_ *Env, v value) int64 { return v.Int })
		},
		pgtypes.Timetz:       timetzField,
		pgtypes.Timestamp:    func(unit pgtypes.Unit) *fieldReader { return timestampField(unit, false) },
		pgtypes.Timestamptz:  func(unit pgtypes.Unit) *fieldReader { return timestampField(unit, true) },
		pgtypes.IntervalType: intervalField,
	} {
		args := types{pgtypes.Text, of}
		t.preparedAt(0, "extract", args, pgtypes.Numeric, prepareField(of, readerOf, true))
		if of != pgtypes.Date {
			t.preparedAt(0, "date_part", args, pgtypes.Float8, prepareField(of, readerOf, false))
		}
	}
	ofTimestamp := prepareField(pgtypes.Timestamp, func(unit pgtypes.Unit) *fieldReader { return timestampField(unit, false) }, false)
	t.preparedAt(0, "date_part", types{pgtypes.Text, pgtypes.Date}, pgtypes.Float8, func(name value) (body, error) {
		read, err := ofTimestamp(name)
		return func(env *Env, args []value) (_ value, err error) {
			if args[1], err = timestampOn(args[1], 0); err != nil {
				return pgtypes.Null, err
			}
			return read(env, args)
		}, err
	})
}

func errUnit(name string, isKnown bool, of pgtypes.Type) error {
	if isKnown {
		return sqlerr.Unsupported("unit %q not supported for type %s", name, of)
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "unit %q not recognized for type %s", name, of)
}

func prepareField(of pgtypes.Type, readerOf func(pgtypes.Unit) *fieldReader, isExact bool) func(name value) (body, error) {
	isInterval := of == pgtypes.IntervalType
	return func(name value) (body, error) {
		unit := pgtypes.UnitNamed(name.Text)
		reader := readerOf(unit)
		if reader == nil {
			return nil, errUnit(name.Text, unit != 0, of)
		}
		// Of an infinity, the fields that go round are NULL.
		grows := unit >= pgtypes.Year && unit <= pgtypes.Millennium || unit == pgtypes.Epoch || unit >= pgtypes.ISOYear ||
			isInterval && (unit == pgtypes.Hour || unit == pgtypes.Day)
		return func(env *Env, args []value) (value, error) {
			infinity := infinityOf(args[1])
			if isInterval {
				infinity = args[1].Interval().Infinity()
			}
			switch {
			case infinity == 0 && isExact:
				return reader.exact(env, args[1])
			case infinity == 0:
				return pgtypes.FloatValue(reader.float(env, args[1])), nil
			case !grows:
				return pgtypes.Null, nil
			case isExact:
				return value{Ref: &apd.Decimal{Form: apd.Infinite, Negative: infinity < 0}}, nil
			}
			return pgtypes.FloatValue(math.Inf(int(infinity))), nil
		}, nil
	}
}

// smallNumerics spares most fields, years included, an allocation.
var smallNumerics = sync.OnceValue(func() []apd.Decimal {
	numerics := make([]apd.Decimal, 2200)
	for n := range numerics {
		numerics[n].SetInt64(int64(n))
	}
	return numerics
})

func wholeField(read func(env *Env, v value) int64) *fieldReader {
	small := smallNumerics()
	return &fieldReader{
		exact: func(env *Env, v value) (value, error) {
			n := read(env, v)
			if n >= 0 && n < int64(len(small)) {
				return value{Ref: &small[n]}, nil
			}
			return value{Ref: apd.New(n, 0)}, nil
		},
		float: func(env *Env, v value) float64 { return float64(read(env, v)) },
	}
}

func epochField(micros func(env *Env, v value) int64) *fieldReader {
	return &fieldReader{
		exact: func(env *Env, v value) (value, error) { return value{Ref: apd.New(micros(env, v), -6)}, nil },
		float: func(env *Env, v value) float64 { return float64(micros(env, v)) / microsPerSecond },
	}
}

// clockField returns a field of a time, which in an interval may be negative or longer than a day.
func clockField(unit pgtypes.Unit, micros func(env *Env, v value) int64) *fieldReader {
	switch unit {
	case pgtypes.Microsecond:
		return wholeField(func(env *Env, v value) int64 { return micros(env, v) % microsPerMinute })
	case pgtypes.Millisecond, pgtypes.Second:
		size, exponent := unit.Size().Micros, -3*int32(unit-pgtypes.Microsecond)
		return &fieldReader{
			exact: func(env *Env, v value) (value, error) {
				return value{Ref: apd.New(micros(env, v)%microsPerMinute, exponent)}, nil
			},
			float: func(env *Env, v value) float64 {
				n := micros(env, v) % microsPerMinute
				return float64((n-n%microsPerSecond)/size) + float64(n%microsPerSecond)/float64(size)
			},
		}
	case pgtypes.Minute:
		return wholeField(func(env *Env, v value) int64 { return micros(env, v) / microsPerMinute % 60 })
	case pgtypes.Hour:
		return wholeField(func(env *Env, v value) int64 { return micros(env, v) / microsPerHour })
	case pgtypes.Epoch:
		return epochField(micros)
	}
	return nil
}

func offsetField(unit pgtypes.Unit, seconds func(env *Env, v value) int64) *fieldReader {
	switch unit {
	case pgtypes.ZoneOffset:
		return wholeField(seconds)
	case pgtypes.ZoneHour:
		return wholeField(func(env *Env, v value) int64 { return seconds(env, v) / 3600 })
	}
	return wholeField(func(env *Env, v value) int64 { return seconds(env, v) / 60 % 60 })
}

func isOffsetUnit(unit pgtypes.Unit) bool {
	return unit >= pgtypes.ZoneOffset && unit <= pgtypes.ZoneMinute
}

// eraYear skips the year 0.
func eraYear(year int64) int64 {
	if year <= 0 {
		return year - 1
	}
	return year
}

func yearOf(days int64) int64 {
	year, _, _ := calendar.Date(days)
	return year
}

// dayFields are the fields that depend on the day alone.
var dayFields = map[pgtypes.Unit]func(days int64) int64{
	pgtypes.Day:          func(days int64) int64 { _, _, day := calendar.Date(days); return day },
	pgtypes.Week:         func(days int64) int64 { _, week := calendar.ISOWeek(days); return week },
	pgtypes.Month:        func(days int64) int64 { _, month, _ := calendar.Date(days); return month },
	pgtypes.Quarter:      func(days int64) int64 { _, month, _ := calendar.Date(days); return (month + 2) / 3 },
	pgtypes.Year:         func(days int64) int64 { return eraYear(yearOf(days)) },
	pgtypes.Decade:       func(days int64) int64 { return pgtypes.FloorDiv(yearOf(days), 10) },
	pgtypes.Century:      func(days int64) int64 { return eraYear(pgtypes.FloorDiv(yearOf(days)+99, 100)) },
	pgtypes.Millennium:   func(days int64) int64 { return eraYear(pgtypes.FloorDiv(yearOf(days)+999, 1000)) },
	pgtypes.ISOYear:      func(days int64) int64 { year, _ := calendar.ISOWeek(days); return eraYear(year) },
	pgtypes.DayOfWeek:    calendar.Weekday,
	pgtypes.ISODayOfWeek: calendar.ISOWeekday,
	pgtypes.DayOfYear:    calendar.YearDay,
}

func dateField(unit pgtypes.Unit) *fieldReader {
	switch field := dayFields[unit]; {
	case field != nil:
		return wholeField(func(_ *Env, v value) int64 { return field(v.Int) })
	case unit == pgtypes.Julian:
		return wholeField(func(_ *Env, v value) int64 { return v.Int + calendar.JulianEpoch })
	case unit == pgtypes.Epoch:
		return wholeField(func(_ *Env, v value) int64 { return v.Int * secondsPerDay })
	}
	return nil
}

func timetzField(unit pgtypes.Unit) *fieldReader {
	if isOffsetUnit(unit) {
		return offsetField(unit, func(_ *Env, v value) int64 { _, offset := v.Timetz(); return offset })
	}
	if unit != pgtypes.Epoch {
		return clockField(unit, func(_ *Env, v value) int64 { micros, _ := v.Timetz(); return micros })
	}
	reader := epochField(func(_ *Env, v value) int64 { micros, offset := v.Timetz(); return micros - offset*microsPerSecond })
	reader.float = func(_ *Env, v value) float64 {
		micros, offset := v.Timetz()
		return float64(micros)/microsPerSecond - float64(offset)
	}
	return reader
}

func timestampField(unit pgtypes.Unit, zoned bool) *fieldReader {
	split := func(env *Env, v value) (days, micros int64) {
		if zoned {
			v = pgtypes.ToWall(v, env.Zone)
		}
		return splitDay(v.Int)
	}
	switch field := dayFields[unit]; {
	case field != nil:
		return wholeField(func(env *Env, v value) int64 { days, _ := split(env, v); return field(days) })
	case unit == pgtypes.Epoch:
		return epochField(func(_ *Env, v value) int64 { return v.Int })
	case unit == pgtypes.Julian:
		return julianField(split)
	case isOffsetUnit(unit) && zoned:
		return offsetField(unit, func(env *Env, v value) int64 { return offsetOf(v, env.Zone) })
	}
	return clockField(unit, func(env *Env, v value) int64 { _, micros := split(env, v); return micros })
}

func julianField(split func(env *Env, v value) (days, micros int64)) *fieldReader {
	return &fieldReader{
		exact: func(env *Env, v value) (value, error) {
			days, micros := split(env, v)
			fraction, err := divideNumeric(value{Ref: apd.New(micros, 0)}, value{Ref: apd.New(microsPerDay, 0)})
			if err != nil {
				return fraction, err
			}
			return addNumeric(value{Ref: apd.New(days+calendar.JulianEpoch, 0)}, fraction)
		},
		float: func(env *Env, v value) float64 {
			days, micros := split(env, v)
			seconds := float64(micros/microsPerSecond) + float64(micros%microsPerSecond)/microsPerSecond
			return float64(days+calendar.JulianEpoch) + seconds/secondsPerDay
		},
	}
}

func intervalField(unit pgtypes.Unit) *fieldReader {
	switch unit {
	case pgtypes.Day, pgtypes.Week:
		return wholeField(func(_ *Env, v value) int64 { return int64(v.Interval().Days / unit.Size().Days) })
	case pgtypes.Month:
		return wholeField(func(_ *Env, v value) int64 { return int64(v.Interval().Months % 12) })
	case pgtypes.Quarter:
		return wholeField(func(_ *Env, v value) int64 {
			months := int64(v.Interval().Months)
			if months < 0 {
				return months%12/3 - 1
			}
			return months%12/3 + 1
		})
	case pgtypes.Year, pgtypes.Decade, pgtypes.Century, pgtypes.Millennium:
		return wholeField(func(_ *Env, v value) int64 { return int64(v.Interval().Months / unit.Size().Months) })
	case pgtypes.Epoch:
		return intervalEpoch
	}
	return clockField(unit, func(_ *Env, v value) int64 { return v.Interval().Micros })
}

// calendarSeconds measures the years, other months and days of an interval. A year has 365.25 days.
func calendarSeconds(i pgtypes.Interval) (years, months, days int64) {
	return int64(i.Months/12) * secondsPerDay * 1461 / 4, int64(i.Months%12) * pgtypes.DaysPerMonth * secondsPerDay, int64(i.Days) * secondsPerDay
}

var intervalEpoch = &fieldReader{
	exact: func(_ *Env, v value) (value, error) {
		years, months, days := calendarSeconds(v.Interval())
		micros := pgtypes.Checked{Sum: v.Interval().Micros}
		if micros.Add(years+months+days, microsPerSecond); !micros.Overflow {
			return value{Ref: apd.New(micros.Sum, -6)}, nil
		}
		large := new(big.Int).Mul(big.NewInt(years+months+days), big.NewInt(microsPerSecond))
		return pgtypes.NumericOf(large.Add(large, big.NewInt(v.Interval().Micros)), 6), nil
	},
	float: func(_ *Env, v value) float64 {
		years, months, days := calendarSeconds(v.Interval())
		return float64(v.Interval().Micros)/microsPerSecond + float64(years) + float64(months) + float64(days)
	},
}
