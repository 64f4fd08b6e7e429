package pgtypes

import (
	"strings"
	"time"

	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// momentParts is a set of the things that a text may say, each of them once.
type momentParts uint16

const (
	yearPart momentParts = 1 << iota
	monthPart
	dayPart
	clockPart
	zonePart
	weekdayPart
	meridiemPart
	eraPart
	daylightPart

	dateParts = yearPart | monthPart | dayPart
)

// moment is what the text of a date, time or timestamp says. What a number means depends on what came before it.
type moment struct {
	timeScanner
	env        *Env
	isTimeOnly bool

	given momentParts
	// label is t or j where the next field is announced as a time or a Julian day.
	label byte

	year, month, day, yearDay int64
	// isYearFinal is set for a year that was computed, and isYearShort for one of at most two digits.
	isYearFinal, isYearShort, hasMonthName, isBC bool

	clockFields
	meridiem    int64
	zone        *time.Location
	isZoneNamed bool
	// infinity is the whole value, unless it is 0.
	infinity int64
}

func (m *moment) has(parts momentParts) bool { return m.given&parts == parts }

func (m *moment) give(parts momentParts) {
	m.require(m.given&parts == 0)
	m.given |= parts
}

func (m *moment) setDay(days int64) {
	m.give(dateParts)
	m.year, m.month, m.day = calendar.Date(days)
	m.isYearFinal = true
}

func (m *moment) setClock(clock clockFields) {
	m.give(clockPart)
	m.clockFields = clock
}

func (m *moment) setZone(zone *time.Location) {
	m.give(zonePart)
	m.zone = zone
}

func (m *moment) setOffset(seconds int64) { m.setZone(time.FixedZone("", int(seconds))) }

func (m *moment) checkClock(c clockFields) {
	m.requireRange(c.hour <= 24 && c.minute < 60 && c.second <= 60 && c.hour*MicrosPerHour+c.pastHour() <= MicrosPerDay)
}

// add takes the token at an index. A time may have a date only as its first token.
func (m *moment) add(tokens []timeToken, index int) {
	text, label := tokens[index].text, m.label
	mayBeDate := !m.isTimeOnly || index == 0 && len(tokens) > 1 && tokens[len(tokens)-1].kind == dateToken
	switch tokens[index].kind {
	case wordToken:
		m.addWord(text)
		return
	case signedToken:
		m.setOffset(m.offset(text))
		return
	case clockToken:
		m.require(label == 0 || label == 't')
		clock := m.clock(text, false)
		if !m.isTimeOnly {
			m.checkClock(clock)
		}
		m.setClock(clock)
	case dateToken:
		if m.isTimeOnly {
			m.addCompound(text, mayBeDate || index == 0 && len(tokens) > 1 && tokens[1].kind == clockToken)
			return
		}
		m.addCompound(text, label == 0 && !m.has(monthPart|dayPart))
	default:
		m.addNumeric(text, mayBeDate)
	}
	m.label = 0
}

// addCompound takes a token with separators: a date, a zone's name, or a number with an offset.
func (m *moment) addCompound(text string, isDate bool) {
	switch dash := strings.IndexByte(text, '-'); {
	case isDate:
		m.addDate(text)
	case m.label == 'j' && !m.isTimeOnly:
		julian, rest := m.integer(text, 32)
		m.setDay(julian - calendar.JulianEpoch)
		m.setOffset(m.offset(rest))
		m.setClock(clockFields{})
	case text[0]-'0' < 10 || m.label != 0 && !m.isTimeOnly:
		if m.require((m.label == 0 || m.label == 't') && !m.has(clockPart) && dash >= 0); dash >= 0 {
			offset := m.offset(text[dash:])
			m.addRunTogether(text[:dash], m.isTimeOnly)
			m.setOffset(offset)
		}
	default:
		zone, err := ZoneNamed(text)
		if err != nil {
			m.failIf(true, sqlerr.From(err).Code)
		}
		m.setZone(zone)
		m.isZoneNamed = true
	}
}

// addDate takes a whole date, whose month's name it looks for first.
func (m *moment) addDate(text string) {
	var buffer [4]string
	numbers, hasMonthName := buffer[:0], false
	for text != "" && m.mistake == "" {
		text = text[skipRun(text, 0, 0, "+-/_.:"):]
		length := skipRun(text, 0, digitRun, "")
		if length > 0 {
			numbers = append(numbers, text[:length])
		} else {
			length = skipRun(text, 0, letterRun, "")
			keyword := timeKeywords[text[:length]]
			m.require(keyword.kind == monthWord)
			m.give(monthPart)
			m.month, hasMonthName = keyword.value, true
		}
		text = text[min(length+1, len(text)):]
	}
	for _, number := range numbers {
		m.addNumber(number, hasMonthName)
	}
	m.require(m.given&^zonePart == dateParts)
}

func (m *moment) addNumeric(text string, mayBeDate bool) {
	switch point := strings.IndexByte(text, '.'); {
	case m.label == 'j':
		julian, fraction := m.integer(text, 32)
		if m.setDay(julian - calendar.JulianEpoch); fraction != "" {
			m.setClock(clockAt(int64(m.fraction(fraction) * MicrosPerDay)))
		}
	case m.label != 0:
		m.integer(text, 32)
		m.require(m.label == 't')
		m.addRunTogether(text, true)
	case point >= 0 && mayBeDate && m.given&dateParts == 0:
		m.addDate(text)
	case m.isTimeOnly, point > 2, len(text) >= 6 && (m.given&dateParts == 0 || !m.has(clockPart)):
		m.addRunTogether(text, m.isTimeOnly)
	default:
		m.addNumber(text, m.hasMonthName)
	}
}

// addRunTogether takes a date as yyyymmdd or yymmdd, or else a time as hhmmss or hhmm with any fraction.
func (m *moment) addRunTogether(text string, isClock bool) {
	digits, _, hasFraction := strings.Cut(text, ".")
	number := func(from, to int) int64 {
		n, _ := m.integer(digits[from:to], 32)
		return n
	}
	switch length := len(digits); {
	case !isClock && !hasFraction && !m.has(dateParts) && length >= 6:
		m.give(dateParts)
		m.year, m.month, m.day, m.isYearShort = number(0, length-4), number(length-4, length-2), number(length-2, length), length == 6
	case length == 4 || length == 6:
		m.setClock(clockFields{number(0, 2), number(2, 4), number(4, length), m.fractionOfSecond(text[length:])})
	default:
		m.require(false)
	}
}

// addNumber takes the next field of a date. One of three or more digits that comes first is the year.
func (m *moment) addNumber(text string, hasMonthName bool) {
	n, fraction := m.integer(text, 32)
	if m.require(fraction != text); fraction != "" {
		m.micros = m.fractionOfSecond(fraction)
	}
	part, isLong := dayPart, len(text) > 2
	switch given := m.given & dateParts; {
	case given == dateParts:
		m.addRunTogether(text, true)
		return
	case given == yearPart && len(text) == 3 && n >= 1 && n <= 366:
		m.give(monthPart | dayPart)
		m.yearDay = n
		return
	case given == monthPart|dayPart, isLong && (given == 0 || given == monthPart && hasMonthName):
		part, m.year, m.isYearShort = yearPart, n, !isLong
	case given == yearPart, given == dayPart, given == 0 && !m.env.DayFirst:
		part, m.month = monthPart, n
	default:
		m.day = n
	}
	m.give(part)
}
