package pgtypes

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

// Checked adds up products, and remembers whether any step overflowed.
type Checked struct {
	Sum      int64
	Overflow bool
}

// Add adds count times size, of which the latter is not negative.
func (c *Checked) Add(count, size int64) {
	product := count * size
	sum := c.Sum + product
	c.Overflow = c.Overflow || size != 0 && product/size != count || sum > c.Sum != (product > 0)
	c.Sum = sum
}

// intervalSum adds quantities, and notes the first mistake instead of stopping.
type intervalSum struct {
	years, months, days, micros Checked
	used                        uint32
	mistake                     sqlerr.Code
}

func (s *intervalSum) failIf(condition bool, code sqlerr.Code) {
	if condition && s.mistake == "" {
		s.mistake = code
	}
}

func (s *intervalSum) require(wellFormed bool) { s.failIf(!wellFormed, sqlerr.InvalidDatetimeFormat) }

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
		s.failIf(field.Overflow || field.Sum != int64(int32(field.Sum)), sqlerr.IntervalFieldOverflow)
	}
	s.failIf(s.micros.Overflow, sqlerr.IntervalFieldOverflow)
}

// number reads the whole part apart, because a float cannot hold every count of microseconds.
func (s *intervalSum) number(text string) (whole int64, fraction float64) {
	digits, decimals, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	s.require(strings.Trim(digits+decimals, "0123456789") == "")
	sign := text[:len(text)-len(strings.TrimLeft(text, "+-"))]
	whole, err := strconv.ParseInt(sign+"0"+digits, 10, 64)
	s.failIf(err != nil, sqlerr.IntervalFieldOverflow)
	fraction, _ = strconv.ParseFloat(sign+"0."+decimals, 64)
	return whole, fraction
}

// addClock reads hours:minutes[:seconds], or minutes:seconds if a fraction or the interval's fields say so.
func (s *intervalSum) addClock(token string, fields int32) {
	parts := strings.Split(strings.TrimLeft(token, "+-"), ":")
	if len(parts) == 2 && (fields == minuteField|secondField || strings.Contains(parts[1], ".")) {
		parts = slices.Insert(parts, 0, "0")
	}
	parts = append(parts, "0")
	s.require(len(parts) <= 4 && !strings.Contains(parts[0]+parts[1], "."))
	hours, _ := s.number(parts[0])
	minutes, _ := s.number(parts[1])
	seconds, fraction := s.number(parts[2])
	sign, outOfRange := int64(1), minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60
	if s.require(!outOfRange || token[0] >= '0'); token[0] == '-' {
		sign = -1
	}
	s.failIf(outOfRange, sqlerr.IntervalFieldOverflow)
	s.micros.Add(sign*hours, MicrosPerHour)
	s.micros.Add(sign, minutes*MicrosPerMinute+seconds*MicrosPerSecond+int64(math.RoundToEven(fraction*MicrosPerSecond)))
	s.checkRange()
	s.use(Microsecond, Hour)
}

// addQuantity reads a number of some unit, or years-months. It returns the unit of a bare number before it.
func (s *intervalSum) addQuantity(token string, unit Unit) Unit {
	if dash := strings.LastIndexByte(token, '-'); dash > 0 {
		years, _ := s.number(token[:dash])
		months, _ := s.number(token[dash+1:])
		s.require(!strings.Contains(token, "."))
		if s.failIf(months > 11, sqlerr.IntervalFieldOverflow); token[0] == '-' {
			months = -months
		}
		s.months.Add(years, 12)
		s.add(months, 0, Month)
		s.use(Month, Month)
		return Month
	}
	whole, fraction := s.number(token)
	if s.add(whole, fraction, unit); unit == Second && fraction != 0 {
		s.use(Microsecond, Millisecond)
	}
	if s.use(unit, unit); unit == Hour {
		return Day
	}
	return unit
}

var intervalToken = regexp.MustCompile(`[+-]\s*\d[\d:.-]*|\d+:[\d:.]*|\d[\d./-]*|\.\d*|[+-]?[a-z]+|[^\s[:punct:]]|[+-]`)

// addWords reads from the right, where each unit comes before its number.
func (s *intervalSum) addWords(text string, fields int32) {
	tokens := intervalToken.FindAllString(strings.ToLower(text), -1)
	isPast := len(tokens) > 0 && tokens[len(tokens)-1] == "ago"
	if isPast {
		tokens = tokens[:len(tokens)-1]
	}
	unit, awaitsNumber := cmp.Or(intervalQualifiers[fields].last, Second), false
	s.require(len(tokens) > 0)
	for i, token := range slices.Backward(tokens) {
		token = strings.Join(strings.Fields(token), "")
		switch isWord := !strings.ContainsAny(token, "0123456789."); {
		case s.mistake != "":
			return
		case isWord:
			unit = UnitNamed(token)
			s.require(!awaitsNumber && i > 0 && unit != 0 && unit != Quarter && unit <= Millennium)
			awaitsNumber = true
		case strings.Contains(token, ":"):
			s.addClock(token, fields)
			unit, awaitsNumber = Day, false
		default:
			s.require(!isPast || i < len(tokens)-1)
			unit, awaitsNumber = s.addQuantity(token, unit), false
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
	const maxLength = 256 // PostgreSQL's buffer for the fields of an interval
	var sum intervalSum
	switch word := strings.ToLower(strings.Trim(text, spaces)); {
	case word == "infinity", word == "+infinity":
		return InfiniteInterval(1), nil
	case word == "-infinity":
		return InfiniteInterval(-1), nil
	case len(word) > maxLength:
		sum.require(false)
	case len(text) > 1 && text[0] == 'P':
		sum.addISO(text)
	default:
		sum.addWords(text, fields)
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
