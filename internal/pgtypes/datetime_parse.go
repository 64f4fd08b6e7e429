package pgtypes

import (
	"cmp"
	"strings"
	"time"

	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// reading is a date and a time, in a zone unless that is nil.
type reading struct {
	days, micros int64
	zone         *time.Location
	infinity     int64
}

// parseMoment reads the text of a type of category D. A time without a date is on the current day.
func parseMoment(of Type, text string, env *Env) (reading, error) {
	const room = 153 // PostgreSQL's buffer for the tokens of a timestamp
	var buffer [6]timeToken
	m := moment{env: env, isTimeOnly: of.Is(Time) || of.Is(Timetz)}
	m.outOfRange = sqlerr.DatetimeFieldOverflow
	tokens := m.split(buffer[:0], strings.ToLower(text), room)
	for i := 0; i < len(tokens) && m.mistake == ""; i++ {
		m.add(tokens, i)
	}
	m.require(m.label == 0)
	r := reading{days: m.resolveDate(), micros: m.resolveClock(), infinity: m.infinity}
	if m.require(m.has(dateParts) || m.isTimeOnly && m.given&dateParts == 0); m.mistake == "" {
		r.zone = m.resolveZone()
	}
	switch m.mistake {
	case "":
		return r, nil
	case sqlerr.InvalidDatetimeFormat:
		return r, sqlerr.New(m.mistake, "invalid input syntax for type %s: %s", strings.TrimSuffix(of.String(), " without time zone"), quoted(text))
	case sqlerr.InvalidTimeZoneDisplacement:
		return r, sqlerr.New(m.mistake, "time zone displacement out of range: %s", quoted(text))
	case sqlerr.InvalidParameterValue:
		return r, sqlerr.New(m.mistake, "time zone not recognized: %s", quoted(text))
	case sqlerr.FeatureNotSupported:
		return r, sqlerr.Unsupported("the POSIX time zone in %s is not supported", quoted(text))
	}
	err := sqlerr.New(m.mistake, "date/time field value out of range: %s", quoted(text))
	if m.month > 12 || m.day > 31 {
		err.Hint = `Perhaps you need a different "datestyle" setting.`
	}
	return r, err
}

// resolveDate places a year of two digits from 1970 to 2069.
func (m *moment) resolveDate() (days int64) {
	switch {
	case m.isTimeOnly && m.given&dateParts == 0:
		return m.today()
	case !m.has(yearPart), m.isYearFinal:
	case m.isYearShort && !m.isBC:
		m.year = 1970 + (m.year+30)%100
	default:
		if m.requireRange(m.year > 0); m.isBC {
			m.year = 1 - m.year
		}
	}
	if m.yearDay != 0 {
		return calendar.Days(m.year, 1, m.yearDay)
	}
	m.requireRange(!m.has(monthPart) || m.month >= 1 && m.month <= 12)
	m.requireRange(!m.has(dayPart) || m.day >= 1 && m.day <= 31)
	m.requireRange(!m.has(dateParts) || m.day <= 28 || calendar.IsDate(m.year, m.month, m.day))
	return calendar.Days(m.year, m.month, m.day)
}

func (m *moment) resolveClock() (micros int64) {
	if m.has(meridiemPart) {
		m.requireRange(m.hour <= 12)
		m.hour = m.hour%12 + m.meridiem
	}
	if m.isTimeOnly {
		m.checkClock(m.clockFields)
		m.require(m.has(clockPart))
	}
	return m.hour*MicrosPerHour + m.pastHour()
}

func (m *moment) resolveZone() *time.Location {
	if m.isZoneNamed && !m.has(dateParts) {
		start, end := m.env.Now.In(m.zone).ZoneBounds()
		m.require(start.IsZero() && end.IsZero()) // any other zone needs a date
	}
	if !m.has(daylightPart) {
		return m.zone
	} else if m.require(m.zone != nil && !m.isZoneNamed); m.mistake != "" {
		return nil
	}
	return time.FixedZone("", int(offsetAt(0, m.zone))+3600)
}

func parseDate(text string, env *Env) (Value, error) {
	r, err := parseMoment(Date, text, env)
	if err != nil || r.infinity != 0 {
		return Value{Int: r.infinity}, err
	}
	return DateValue(r.days)
}

func parseTime(text string, env *Env) (Value, error) {
	r, err := parseMoment(Time, text, env)
	return Value{Int: r.micros}, err
}

func parseTimetz(text string, env *Env) (Value, error) {
	r, err := parseMoment(Timetz, text, env)
	if err != nil {
		return Null, err
	}
	wall := Value{Int: min(r.days, maxTimestampDays-1)*MicrosPerDay + r.micros}
	return TimetzValue(r.micros, (wall.Int-FromWall(wall, cmp.Or(r.zone, env.Zone)).Int)/MicrosPerSecond)
}

func parseTimestamp(text string, zoned bool, env *Env) (Value, error) {
	of := Timestamp
	if zoned {
		of = Timestamptz
	}
	r, err := parseMoment(of, text, env)
	if err != nil || r.infinity != 0 {
		return Value{Int: r.infinity}, err
	} else if !zoned || r.days < minDays-1 || r.days+r.micros/MicrosPerDay > maxTimestampDays+1 {
		return TimestampValue(r.days, r.micros)
	}
	// The range applies to the instant, whose day may differ from the one that is written.
	return TimestampValue(0, FromWall(Value{Int: r.days*MicrosPerDay + r.micros}, cmp.Or(r.zone, env.Zone)).Int)
}
