package infer

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Order says which of the day and the month comes first in a date such as 01/02/2024.
type Order uint8

// The orders.
const (
	DayFirst Order = iota + 1
	MonthFirst
)

const clockPattern = `(\d\d?:\d\d(?::\d\d(?:[.,](\d+))?)?(?:[ \x{202f}]?[AaPp][Mm])?)`

var (
	datePattern = regexp.MustCompile(`^(\d{1,4}|[A-Za-z]{3,9})(?:[-/ ]|\. ?)(\d\d?|[A-Za-z]{3,9})(?:[-/ ]|[.,] ?)(\d{1,4})` +
		`(?:(?:T|,? +)` + clockPattern + ` ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$`)
	timePattern = regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
)

// moment is a spelling of a date, with or without a time.
type moment struct {
	// dates holds the ISO form under each Order, or nothing where that gives no such day.
	dates       [3]string
	clock, zone string
	// isShort marks a year of two digits, which is taken to lie from 1970 to 2069.
	isShort bool
	// hasNanos marks a time that is finer than PostgreSQL's.
	hasNanos bool
}

func scanMoment(text string) (m moment, ok bool) {
	const shortest, longest = len("1/1/24"), 64
	if len(text) < shortest || len(text) > longest {
		return m, false
	}
	parts := datePattern.FindStringSubmatch(text)
	if parts == nil {
		return m, false
	}
	a, b, c := parts[1], parts[2], parts[3]
	m.clock, m.zone = strings.ReplaceAll(strings.Replace(parts[4], ",", ".", 1), "\u202f", " "), parts[6]
	m.hasNanos = len(strings.TrimRight(parts[5], "0")) > 6
	isYearFirst := len(a) == 4 && a[0] <= '9'
	switch m.isShort = !isYearFirst && len(c) == 2; {
	case isYearFirst:
		m.dates[DayFirst] = isoDate(a, b, c)
		m.dates[MonthFirst] = m.dates[DayFirst]
	case a[0] > '9':
		m.dates[DayFirst] = isoDate(c, a, b)
		m.dates[MonthFirst] = m.dates[DayFirst]
	case b[0] > '9':
		m.dates[DayFirst] = isoDate(c, b, a)
		m.dates[MonthFirst] = m.dates[DayFirst]
	default:
		m.dates[DayFirst], m.dates[MonthFirst] = isoDate(c, b, a), isoDate(c, a, b)
	}
	return m, m.dates != [3]string{}
}

// isoDate returns nothing for a day that does not exist.
func isoDate(yearText, monthText, dayText string) string {
	year, _ := strconv.Atoi(yearText)
	day, _ := strconv.Atoi(dayText)
	month, err := strconv.Atoi(monthText)
	for m := time.January; err != nil && m <= time.December; m++ {
		if name := m.String(); len(monthText) <= len(name) && strings.EqualFold(monthText, name[:len(monthText)]) {
			month = int(m)
		}
	}
	if len(yearText) == 2 {
		year = 1970 + (year+30)%100
	} else if len(yearText) != 4 || year == 0 {
		return ""
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if _, m, d := date.Date(); int(m) != month || d != day {
		return ""
	}
	return date.Format(time.DateOnly)
}

// text is the moment as PostgreSQL reads it.
func (m moment) text(order Order) string {
	if m.clock == "" {
		return m.dates[order]
	}
	return m.dates[order] + " " + m.clock + " " + m.zone
}
