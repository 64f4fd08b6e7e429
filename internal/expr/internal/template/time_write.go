package template

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// Moment is a timestamp or an interval, taken apart.
type Moment struct {
	// Offset is the zone's seconds east of Greenwich, and Zone its abbreviation.
	Offset int64
	Zone   string

	isInterval       bool
	year, month, day int64
	// days counts from 1970 for a timestamp, and is all the days of an interval.
	days, micros int64
}

// MomentOn returns a time of a day.
func MomentOn(days, micros int64) Moment {
	m := Moment{days: days, micros: micros}
	m.year, m.month, m.day = calendar.Date(days)
	return m
}

// MomentOf returns a finite interval.
func MomentOf(i pgtypes.Interval) Moment {
	months, days := int64(i.Months), int64(i.Days)
	return Moment{isInterval: true, year: months / 12, month: months % 12, day: days, days: months*pgtypes.DaysPerMonth + days, micros: i.Micros}
}

func (m *Moment) hour() int64 { return m.micros / pgtypes.MicrosPerHour }

func (m *Moment) hourOfTwelve() int64 {
	if hour := m.hour() % 12; hour != 0 {
		return hour
	}
	return 12
}

func (m *Moment) yearDay() int64 {
	if m.isInterval {
		return m.days
	}
	return calendar.YearDay(m.days)
}

// ofEra counts the years before Christ upwards.
func (m *Moment) ofEra(year int64) int64 {
	if year <= 0 && !m.isInterval {
		return 1 - year
	}
	return year
}

func (m *Moment) isoYear() int64 {
	year, _ := calendar.ISOWeek(m.days)
	return m.ofEra(year)
}

func (m *Moment) isoWeek() int64 {
	_, week := calendar.ISOWeek(m.days)
	return week
}

func (m *Moment) century() int64 {
	switch {
	case m.isInterval:
		return m.year / 100
	case m.year > 0:
		return (m.year + 99) / 100
	}
	return m.year/100 - 1
}

func (m *Moment) romanMonth(bool) string {
	switch {
	case m.month > 0:
		return roman(m.month)
	case m.month < 0:
		return roman(13 + m.month)
	case m.year > 0:
		return "XII"
	case m.year < 0:
		return "I"
	}
	return ""
}

func (m *Moment) offsetHours(fill bool) string {
	sign, digits := '+', 2
	if m.Offset < 0 {
		sign = '-'
	}
	if fill {
		digits = 1
	}
	return fmt.Sprintf("%c%0*d", sign, digits, max(m.Offset, -m.Offset)/3600)
}

func (m *Moment) offsetMinutes(bool) string {
	return fmt.Sprintf("%02d", max(m.Offset, -m.Offset)/60%60)
}

func (m *Moment) wholeOffset(fill bool) string {
	if m.Offset%3600 == 0 {
		return m.offsetHours(fill)
	}
	return m.offsetHours(fill) + ":" + m.offsetMinutes(fill)
}

func timePatterns() []timePattern {
	year := func(m *Moment) int64 { return m.ofEra(m.year) }
	seconds := func(m *Moment) int64 { return m.micros / pgtypes.MicrosPerSecond }
	patterns := []timePattern{
		{name: "HH", digits: 2, signIsExtra: true, number: (*Moment).hourOfTwelve},
		{name: "HH12", digits: 2, signIsExtra: true, number: (*Moment).hourOfTwelve},
		{name: "HH24", digits: 2, signIsExtra: true, number: (*Moment).hour},
		{name: "MI", digits: 2, signIsExtra: true, number: func(m *Moment) int64 { return seconds(m) / 60 % 60 }},
		{name: "SS", digits: 2, signIsExtra: true, number: func(m *Moment) int64 { return seconds(m) % 60 }},
		{name: "SSSS", number: seconds},
		{name: "SSSSS", number: seconds},
		{name: "CC", digits: 2, signIsExtra: true, number: (*Moment).century},
		{name: "Y,YYY", mode: gregorian, number: year},
		{name: "Q", number: func(m *Moment) int64 { return (m.month-1)/3 + 1 }},
		{name: "MM", mode: gregorian, digits: 2, signIsExtra: true, number: func(m *Moment) int64 { return m.month }},
		{name: "WW", mode: gregorian, digits: 2, number: func(m *Moment) int64 { return (m.yearDay()-1)/7 + 1 }},
		{name: "W", mode: gregorian, number: func(m *Moment) int64 { return (m.day-1)/7 + 1 }},
		{name: "DDD", mode: gregorian, digits: 3, number: (*Moment).yearDay},
		{name: "DD", mode: gregorian, digits: 2, number: func(m *Moment) int64 { return m.day }},
		{name: "D", mode: gregorian, needsDate: true, number: func(m *Moment) int64 { return calendar.Weekday(m.days) + 1 }},
		{name: "IW", mode: isoWeeks, digits: 2, number: (*Moment).isoWeek},
		{name: "IDDD", mode: isoWeeks, digits: 3, number: func(m *Moment) int64 { return 7*(m.isoWeek()-1) + calendar.ISOWeekday(m.days) }},
		{name: "ID", mode: isoWeeks, needsDate: true, number: func(m *Moment) int64 { return calendar.ISOWeekday(m.days) }},
		{name: "J", number: func(m *Moment) int64 { return m.days + calendar.JulianEpoch }},
	}
	for digits := 1; digits <= 4; digits++ {
		lastDigits := func(of func(*Moment) int64) func(*Moment) int64 {
			modulus := []int64{10, 100, 1000, math.MaxInt64}[digits-1]
			return func(m *Moment) int64 { return of(m) % modulus }
		}
		patterns = append(patterns,
			timePattern{name: "YYYY"[:digits], mode: gregorian, digits: digits, signIsExtra: digits > 1, number: lastDigits(year)},
			timePattern{name: "IYYY"[:digits], mode: isoWeeks, digits: digits, number: lastDigits((*Moment).isoYear)})
	}
	for name, digits := range fractionDigits {
		unit := int64(math.Pow10(6 - digits))
		patterns = append(patterns, timePattern{name: name, digits: digits, number: func(m *Moment) int64 { return m.micros % pgtypes.MicrosPerSecond / unit }})
	}
	return append(patterns, wordPatterns()...)
}

var fractionDigits = map[string]int{"MS": 3, "US": 6, "FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6}

// The words of two kinds, for the first half of the day or the common era, and for the other.
var (
	meridiems = [][]string{{"AM", "PM"}, {"A.M.", "P.M."}}
	eras      = [][]string{{"AD", "BC"}, {"A.D.", "B.C."}}
)

func wordPatterns() []timePattern {
	month := func(m *Moment, _ bool) string { return calendar.MonthNames[m.month-1] }
	weekday := func(m *Moment, _ bool) string { return calendar.DayNames[calendar.Weekday(m.days)] }
	patterns := []timePattern{
		{name: "MONTH", mode: gregorian, needsDate: true, padding: 9, word: month},
		{name: "MON", mode: gregorian, needsDate: true, word: func(m *Moment, _ bool) string { return month(m, false)[:3] }},
		{name: "DAY", needsDate: true, padding: 9, word: weekday},
		{name: "DY", needsDate: true, word: func(m *Moment, _ bool) string { return weekday(m, false)[:3] }},
		{name: "RM", mode: gregorian, padding: 4, word: (*Moment).romanMonth},
		{name: "TZ", needsDate: true, word: func(m *Moment, _ bool) string { return m.Zone }},
		{name: "TZH", needsDate: true, word: func(m *Moment, _ bool) string { return m.offsetHours(false) }},
		{name: "TZM", needsDate: true, word: (*Moment).offsetMinutes},
		{name: "OF", needsDate: true, word: (*Moment).wholeOffset},
		{name: "FX", word: func(*Moment, bool) string { return "" }},
	}
	for style := range 2 {
		for half := range 2 {
			patterns = append(patterns,
				timePattern{name: meridiems[style][half], word: func(m *Moment, _ bool) string { return meridiems[style][max(m.hour()%24/12, 0)] }},
				timePattern{name: eras[style][half], needsDate: true, word: func(m *Moment, _ bool) string { return eras[style][pgtypes.BoolValue(m.year <= 0).Int] }})
		}
	}
	return patterns
}

// Format is to_char.
func (t *Time) Format(m Moment) (string, error) {
	text := make([]byte, 0, 64)
	for i := range t.nodes {
		switch node := &t.nodes[i]; {
		case node.timePattern == nil:
			text = append(text, node.text...)
		case m.isInterval && node.needsDate:
			return "", sqlerr.New(sqlerr.InvalidDatetimeFormat, "the pattern %s needs a date, which an interval does not have", node.text)
		case m.isInterval && (node.mode == isoWeeks || node.name == "J"):
			return "", sqlerr.Unsupported("the pattern %s is not supported for intervals", node.text)
		case node.word != nil:
			text = node.appendWord(text, &m)
		case m.month != 0 || node.name != "Q":
			text = node.appendNumber(text, &m)
		}
	}
	return string(text), nil
}

func (n *timeNode) appendWord(text []byte, m *Moment) []byte {
	word := inCaseOf(n.text, n.word(m, n.fill))
	if text = append(text, word...); word == "" || n.fill || n.translate && n.name != "RM" {
		return text
	}
	return append(text, strings.Repeat(" ", max(n.padding-len(word), 0))...)
}

func (n *timeNode) appendNumber(text []byte, m *Moment) []byte {
	number, start, digits := n.number(m), len(text), n.digits
	if n.fill && fractionDigits[n.name] == 0 {
		digits = 0
	} else if n.signIsExtra && number >= 0 && m.isInterval && (n.name[0] == 'H' && m.hour() < 0 || n.name[0] == 'Y' && m.year < 0) {
		digits++ // the place of a sign that the remainder lost
	}
	if n.name == "Y,YYY" {
		text = fmt.Appendf(text, "%d,%03d", number/1000, number%1000)
	} else {
		if number < 0 {
			if text, number = append(text, '-'), -number; !n.signIsExtra {
				digits--
			}
		}
		var buffer [20]byte
		written := strconv.AppendInt(buffer[:0], number, 10)
		text = append(append(text, "000000"[:max(digits-len(written), 0)]...), written...)
	}
	if n.ordinal != "" {
		return append(text, ordinal(text[start:], n.ordinal)...)
	}
	return text
}
