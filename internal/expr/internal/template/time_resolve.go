package template

import (
	"cmp"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// Reading is the date and time that a text gives.
type Reading struct {
	Days, Micros int64
	// Zone is nil unless the text has one.
	Zone *time.Location
	// Precision is the number of fractional digits to keep, or 0 for all.
	Precision int
}

// timeFields holds what the patterns read. A field that is 0 counts as not given.
type timeFields struct {
	mode calendarMode

	year, century, beforeChrist int64
	yearDigits                  int
	month, day, yearDay, julian int64
	// weekday is 1 for a Sunday.
	week, monthWeek, weekday int64

	hour, minute, second, daySecond, millis, micros int64
	afternoon                                       int64
	isTwelveHour                                    bool
	precision                                       int

	offsetSign, offsetHours, offsetMinutes int64
	zone                                   *time.Location
}

// fieldNamed returns the field of a pattern that is a plain number. A quarter is read and dropped.
func (f *timeFields) fieldNamed(name string) *int64 {
	switch name {
	case "CC":
		return &f.century
	case "MM":
		return &f.month
	case "DD":
		return &f.day
	case "DDD":
		return &f.yearDay
	case "D":
		return &f.weekday
	case "J":
		return &f.julian
	case "WW", "IW":
		return &f.week
	case "W":
		return &f.monthWeek
	case "MI":
		return &f.minute
	case "SS":
		return &f.second
	case "SSSS", "SSSSS":
		return &f.daySecond
	}
	return new(int64)
}

func errField(text string) error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "date/time field value out of range: %q", text)
}

func within(n, least, most int64) bool { return n >= least && n <= most }

func (f *timeFields) resolve(text string) (reading Reading, err error) {
	hour, minute, second := cmp.Or(f.hour, f.daySecond/3600), cmp.Or(f.minute, f.daySecond/60%60), cmp.Or(f.second, f.daySecond%60)
	if f.isTwelveHour {
		if !within(hour, 1, 12) {
			return reading, sqlerr.New(sqlerr.InvalidDatetimeFormat, "hour \"%d\" is invalid for the 12-hour clock", hour).WithHint("Use HH24 for the 24-hour clock.")
		}
		hour = hour%12 + 12*f.afternoon
	}
	if reading.Days, err = f.resolveDate(text); err != nil {
		return reading, err
	}
	fraction := 1000*f.millis + f.micros
	if !within(hour, 0, 23) || !within(minute, 0, 59) || !within(second, 0, 59) || !within(fraction, 0, pgtypes.MicrosPerSecond-1) {
		return reading, errField(text)
	}
	reading.Micros, reading.Zone, reading.Precision = (3600*hour+60*minute+second)*pgtypes.MicrosPerSecond+fraction, f.zone, f.precision
	if f.offsetSign != 0 {
		if !within(f.offsetHours, 0, 15) || !within(f.offsetMinutes, 0, 59) {
			return reading, sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, "time zone displacement out of range: %q", text)
		}
		reading.Zone = time.FixedZone("", int(f.offsetSign*(3600*f.offsetHours+60*f.offsetMinutes)))
	}
	return reading, nil
}

// resolveYear lets a century complete a year of one or two digits. Without either, the year is 1 BC.
func (f *timeFields) resolveYear() int64 {
	sign := 1 - 2*f.beforeChrist
	year := sign * f.year
	if century := sign * f.century; century != 0 && (f.year == 0 || f.yearDigits <= 2) {
		switch inCentury := cmp.Or(f.year%100, 100); {
		case f.year == 0 && century > 0:
			year = 100*(century-1) + 1
		case f.year == 0:
			year = 100 * century
		case century > 0:
			year = 100*(century-1) + inCentury
		default:
			year = 100*(century+1) - inCentury
		}
	}
	if year < 0 {
		return year + 1
	}
	return year
}

func (f *timeFields) resolveDate(text string) (int64, error) {
	const maxYear = 1<<31 - 1
	year, month, day := f.resolveYear(), int64(1), int64(1)
	if !within(year, -maxYear, maxYear) {
		return 0, errField(text)
	}
	hasYear := f.year != 0 || f.century != 0
	if f.julian != 0 {
		hasYear = true
		year, month, day = calendar.Date(f.julian - calendar.JulianEpoch)
	}
	if f.week != 0 && f.mode == isoWeeks {
		sinceMonday := cmp.Or(f.weekday, 2) - 2
		if f.weekday == 1 {
			sinceMonday = 6
		}
		hasYear = true
		year, month, day = calendar.Date(calendar.ISOWeekStart(year, f.week) + sinceMonday)
	} else if f.week != 0 {
		f.yearDay = 7*(f.week-1) + 1
	}
	if f.monthWeek != 0 {
		f.day = 7*(f.monthWeek-1) + 1
	}
	month, day = cmp.Or(f.month, month), cmp.Or(f.day, day)
	if f.yearDay != 0 && (month <= 1 || day <= 1) {
		if year == 0 && f.beforeChrist == 0 {
			return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "cannot calculate day of year without year information")
		} else if f.mode == isoWeeks {
			return calendar.ISOWeekStart(year, 1) + f.yearDay - 1, nil
		}
		month, day = f.placeYearDay(year, month, day)
	}
	if !within(month, 1, 12) || !within(day, 1, 31) || hasYear && !calendar.IsDate(year, month, day) {
		return 0, errField(text)
	}
	return calendar.Days(year, month, day), nil
}

// placeYearDay takes from the day of the year whichever of the month and the day is not given.
func (f *timeFields) placeYearDay(year, month, day int64) (int64, int64) {
	foundMonth, foundDay := int64(1), f.yearDay
	for ; foundMonth <= 12 && foundDay > calendar.MonthLength(year, foundMonth); foundMonth++ {
		foundDay -= calendar.MonthLength(year, foundMonth)
	}
	if month <= 1 {
		month = foundMonth
	}
	if day <= 1 {
		day = foundDay
	}
	return month, day
}
