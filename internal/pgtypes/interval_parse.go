package pgtypes

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// intervalSum adds the quantities of an interval's text.
type intervalSum struct {
	timeScanner
	years, months, days, micros Checked
	used                        uint32
}

// use notes that the units from first to last are given, which each may be once.
func (s *intervalSum) use(first, last Unit) {
	units := uint32(2)<<last - 1<<first
	s.require(s.used&units == 0)
	s.used |= units
}

// add spills a fraction into the next smaller field, as PostgreSQL does; a fraction of a year rounds to months.
func (s *intervalSum) add(whole int64, fraction float64, unit Unit) {
	size := unit.Size()
	switch {
	case unit >= Year:
		s.years.Add(whole, int64(size.Months/12))
		s.months.Add(int64(math.RoundToEven(fraction*float64(size.Months/12)*12)), 1)
	case unit >= Day:
		s.months.Add(whole, int64(size.Months))
		s.days.Add(whole, int64(size.Days))
		days, partDay := math.Modf(fraction * float64(size.Months*DaysPerMonth+size.Days))
		s.days.Add(int64(days), 1)
		s.add(0, partDay*MicrosPerDay, Microsecond)
	default:
		s.micros.Add(whole, size.Micros)
		micros := fraction * float64(size.Micros)
		s.micros.Add(int64(math.Copysign(math.Ceil(math.Abs(micros)-0.5), micros)), 1)
	}
	s.checkRange()
}

func (s *intervalSum) checkRange() {
	for _, field := range []Checked{s.years, s.months, s.days} {
		s.requireRange(!field.Overflow && field.Sum == int64(int32(field.Sum)))
	}
	s.requireRange(!s.micros.Overflow)
}

// number reads the whole part apart, because a float cannot hold every count of microseconds.
func (s *intervalSum) number(text string) (whole int64, fraction float64) {
	whole, rest := s.integer(text, 64)
	if strings.HasPrefix(text, "-") {
		return whole, -s.fraction(strings.TrimPrefix(rest, "-"))
	}
	return whole, s.fraction(rest)
}

func (s *intervalSum) addClock(token timeToken, fields int32) {
	scanner, sign := timeScanner{outOfRange: s.outOfRange}, int64(1)
	if token.kind == signedToken {
		scanner.outOfRange = sqlerr.InvalidDatetimeFormat
	}
	if token.text[0] == '-' {
		sign = -1
	}
	clock := scanner.clock(strings.TrimLeft(token.text, "+-"), fields == minuteField|secondField)
	s.mistake = scanner.mistake
	s.micros.Sum = 0 // PostgreSQL drops what a fraction of a day to the right has spilled
	s.micros.Add(sign*clock.hour, MicrosPerHour)
	s.micros.Add(sign*clock.pastHour(), 1)
	s.checkRange()
	s.use(Microsecond, Hour)
}

// addQuantity reads a number of some unit, or years-months. It returns the unit of a bare number before it.
func (s *intervalSum) addQuantity(text string, unit Unit) Unit {
	if years, rest := s.integer(text, 64); strings.HasPrefix(rest, "-") {
		months, rest := s.integer(rest[1:], 32)
		s.requireRange(months >= 0 && months < 12)
		if s.require(rest == ""); text[0] == '-' {
			months = -months
		}
		s.months.Add(years, 12)
		s.add(months, 0, Month)
		s.use(Month, Month)
		return Month
	}
	whole, fraction := s.number(text)
	if s.add(whole, fraction, unit); unit == Second && fraction != 0 {
		s.use(Microsecond, Millisecond)
	}
	if s.use(unit, unit); unit == Hour {
		return Day
	}
	return unit
}

// addWords reads from the right, where each unit comes before its number.
func (s *intervalSum) addWords(tokens []timeToken, fields int32) {
	isPast := len(tokens) > 0 && tokens[len(tokens)-1].text == "ago"
	if isPast {
		tokens = tokens[:len(tokens)-1]
	}
	unit, awaitsNumber := cmp.Or(intervalQualifiers[fields].last, Second), false
	s.require(len(tokens) > 0)
	for i, token := range slices.Backward(tokens) {
		switch {
		case s.mistake != "":
			return
		case token.kind == wordToken:
			unit = UnitNamed(token.text)
			s.require(!awaitsNumber && i > 0 && unit != 0 && unit != Quarter && unit <= Millennium)
			awaitsNumber = true
		case token.kind != dateToken && strings.Contains(token.text, ":"):
			s.addClock(token, fields)
			unit, awaitsNumber = Day, false
		default:
			s.require(!isPast || i < len(tokens)-1 || strings.Contains(token.text[1:], "-"))
			unit, awaitsNumber = s.addQuantity(token.text, unit), false
		}
	}
	if isPast {
		for _, field := range []*Checked{&s.years, &s.months, &s.days, &s.micros} {
			field.Sum, field.Overflow = -field.Sum, field.Sum == math.MinInt64
		}
		s.checkRange()
	}
}

// isoIntervals are the forms of ISO 8601. The groups of each are isoUnits.
var (
	isoUnits     = []Unit{Year, Month, Week, Day, Hour, Minute, Second}
	isoIntervals = []*regexp.Regexp{
		isoForm(`(?:(#)Y)?(?:(#)M)?(?:(#)W)?(?:(#)D)?(?:T(?:(#)H)?(?:(#)M)?(?:(#)S)?)?`),
		isoForm(`(?:(\d{4})(\d\d)()(\d\d))?(?:T(\d\d)(\d\d)(\d\d))?`),
		isoForm(`(?:(#)(?:-(#)(?:-()(#))?)?)?(?:T(#)(?::(#)(?::(#))?)?)?`),
	}
)

func isoForm(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^P" + strings.ReplaceAll(pattern, "#", `-?(?:\d+\.?\d*|\.\d+)`) + "$")
}

func (s *intervalSum) addISO(text string) {
	for _, form := range isoIntervals {
		if match := form.FindStringSubmatch(text); match != nil {
			for i, unit := range isoUnits {
				whole, fraction := s.number(match[1+i])
				s.add(whole, fraction, unit)
			}
			return
		}
	}
	s.require(false)
}

func parseInterval(text string, fields int32) (Value, error) {
	const room = 256 // PostgreSQL's buffer for the tokens of an interval
	var sum intervalSum
	sum.outOfRange = sqlerr.IntervalFieldOverflow
	switch tokens := sum.split(nil, strings.ToLower(text), room); {
	case len(tokens) == 1 && timeKeywords[tokens[0].text].kind == instantWord && tokens[0].text != "epoch":
		return InfiniteInterval(timeKeywords[tokens[0].text].value), nil
	case len(text) > 1 && text[0] == 'P':
		sum.mistake = ""
		sum.addISO(text)
	default:
		sum.addWords(tokens, fields)
	}
	switch sum.mistake {
	case sqlerr.InvalidDatetimeFormat:
		return Null, sqlerr.New(sum.mistake, "invalid input syntax for type interval: %s", quoted(text))
	case sqlerr.IntervalFieldOverflow:
		return Null, sqlerr.New(sum.mistake, "interval field value out of range: %s", quoted(text))
	}
	months := 12*sum.years.Sum + sum.months.Sum
	if months != int64(int32(months)) {
		return Null, ErrIntervalRange()
	}
	return Value{Ref: Interval{Months: int32(months), Days: int32(sum.days.Sum), Micros: sum.micros.Sum}}, nil
}
