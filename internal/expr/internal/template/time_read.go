package template

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// timeReader reads a text by a template. After the first mistake, nothing that it reads counts.
type timeReader struct {
	timeFields
	input, rest string
	// isExact is set by FX, under which a separator stands for exactly one character.
	isExact bool
	// surplus counts the spaces skipped beyond those of the template.
	surplus int
	// node is the pattern being read, and isDelimited says that no digits follow it in the template.
	node        *timeNode
	isDelimited bool
	err         error
}

// Parse is the first step of to_date and to_timestamp. It ignores what is left of the text or of the template.
func (t *Time) Parse(text string) (Reading, error) {
	r := timeReader{input: text, rest: text}
	for i := 0; i < len(t.nodes) && r.rest != "" && r.err == nil; i++ {
		node := &t.nodes[i]
		if node.timePattern == nil && i == 0 || node.timePattern != nil && node.name != "FX" {
			r.skipSpaces()
		}
		if node.timePattern == nil {
			r.skipLiteral(node)
			continue
		}
		r.node, r.isDelimited = node, node.ordinal != "" || i+1 == len(t.nodes) || !t.nodes[i+1].startsWithDigit()
		if node.mode != 0 && r.mode != 0 && node.mode != r.mode {
			return Reading{}, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid combination of date conventions").
				WithHint("Use either Gregorian or ISO week fields in one template.")
		}
		r.mode = max(r.mode, node.mode)
		if node.number != nil {
			r.readNumberPattern()
		} else {
			r.readWordPattern()
		}
		r.surplus = 0
		r.skipSpaces()
	}
	if r.err != nil {
		return Reading{}, r.err
	}
	return r.resolve(text)
}

func (n *timeNode) startsWithDigit() bool {
	if n.timePattern == nil {
		return isDigit(n.text[0])
	}
	return n.number != nil || n.name == "TZM"
}

func (r *timeReader) skipSpaces() {
	for !r.isExact && r.rest != "" && isSpace(r.rest[0]) {
		r.rest, r.surplus = r.rest[1:], r.surplus+1
	}
}

// skipLiteral lets a separator match any separator or nothing, and any other character match anything.
func (r *timeReader) skipLiteral(node *timeNode) {
	isSeparator := func(text string) bool { return text != "" && (isSpace(text[0]) || isPunctuation(text[0])) }
	for range node.text {
		if r.isExact {
			_, r.rest = cutCharacter(r.rest)
		} else if standsForSeparator := !node.isQuoted && isSeparator(node.text); standsForSeparator && isSeparator(r.rest) {
			r.rest = r.rest[1:]
		} else if standsForSeparator || r.surplus > 0 {
			r.surplus--
		} else {
			_, r.rest = cutCharacter(r.rest)
		}
	}
}

func (r *timeReader) fail(code sqlerr.Code, problem string) {
	if r.err == nil {
		r.err = sqlerr.New(code, "%s for %q in %q", problem, r.node.text, r.input)
	}
}

// set takes 0 for a field that is not yet given, as PostgreSQL does.
func (r *timeReader) set(field *int64, n int64) {
	if *field != 0 && *field != n {
		r.fail(sqlerr.InvalidDatetimeFormat, "conflicting values")
	}
	*field = n
}

// integerLength measures the sign and digits with which a text starts.
func integerLength(text string) int {
	sign, digits := cutAny(text, "+", "-")
	if count := len(digits) - len(strings.TrimLeft(digits, "0123456789")); count > 0 {
		return len(sign) + count
	}
	return 0
}

// integer reads all the digits there are, or exactly width of them if others follow. It also returns the bytes read.
func (r *timeReader) integer(width int) (n int64, length int) {
	text := strings.TrimLeft(r.rest, " \t\n\v\f\r")
	used := integerLength(text)
	if !r.isDelimited && !r.node.fill {
		if used = min(used, width); used < width || !isDigit(text[used-1]) {
			used = 0
		}
	}
	n, err := strconv.ParseInt(text[:used], 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		r.fail(sqlerr.DatetimeFieldOverflow, "value out of range")
	} else if err != nil {
		r.fail(sqlerr.InvalidDatetimeFormat, "invalid value")
	}
	length, r.rest = len(r.rest)-len(text)+used, text[used:]
	return n, length
}

func (r *timeReader) readInto(field *int64, width int) {
	n, _ := r.integer(width)
	r.set(field, n)
}

func (r *timeReader) readNumberPattern() {
	switch name := r.node.name; {
	case name == "Y,YYY":
		r.readYearWithComma()
	case name[len(name)-1] == 'Y' || name == "I":
		r.readYear()
	case fractionDigits[name] != 0:
		r.readFraction()
	case name[0] == 'H':
		r.readInto(&r.hour, 2)
		r.isTwelveHour = r.isTwelveHour || name != "HH24"
	case name == "IDDD":
		r.readInto(&r.yearDay, 3)
	case name == "ID":
		if r.readInto(&r.weekday, 1); r.weekday >= 7 {
			r.weekday = 0
		}
		r.weekday++
	default:
		r.readInto(r.fieldNamed(name), len(name))
	}
	for range r.node.ordinal {
		_, r.rest = cutCharacter(r.rest)
	}
}

// readYear places a year of fewer than four digits near 2020.
func (r *timeReader) readYear() {
	r.yearDigits = len(r.node.name)
	year, length := r.integer(r.yearDigits)
	switch r.set(&r.year, year); {
	case r.yearDigits == 4 || length >= 4:
	case year < 70, year >= 100 && year < 520:
		r.year += 2000
	case year < 100:
		r.year += 1900
	default:
		r.year += 1000
	}
}

func (r *timeReader) readYearWithComma() {
	r.isDelimited = true
	thousands, _ := r.integer(0)
	rest, hasComma := strings.CutPrefix(r.rest, ",")
	length := min(integerLength(rest), 3)
	years, err := strconv.ParseInt(rest[:length], 10, 32)
	if !hasComma || err != nil {
		r.fail(sqlerr.InvalidDatetimeFormat, "invalid value")
	}
	r.set(&r.year, 1000*thousands+years)
	r.rest, r.yearDigits = rest[length:], 4
}

func (r *timeReader) readFraction() {
	field, scale, width := &r.micros, 6, fractionDigits[r.node.name]
	if r.node.name == "MS" {
		field, scale = &r.millis, 3
	} else if r.node.name != "US" {
		r.precision = width
	}
	n, length := r.integer(width)
	r.set(field, n)
	*field *= int64(math.Pow10(max(scale-length, 0)))
}

// word reads the first of some words that fits in any letter case, cut to a length if that is not 0, and returns its index.
func (r *timeReader) word(words []string, length int) int64 {
	for i, word := range words {
		if length > 0 {
			word = word[:length]
		}
		if len(r.rest) >= len(word) && strings.EqualFold(r.rest[:len(word)], word) {
			r.rest = r.rest[len(word):]
			return int64(i)
		}
	}
	r.fail(sqlerr.InvalidDatetimeFormat, "invalid value")
	return 0
}

// romanMonths is in falling order, in which no numeral comes after a prefix of it.
var romanMonths = strings.Fields("XII XI X IX VIII VII VI V IV III II I")

func (r *timeReader) readWordPattern() {
	name := r.node.name
	style, length := strings.Count(name, ".")/2, 0
	if name == "MON" || name == "DY" {
		length = 3
	}
	switch name {
	case "FX":
		r.isExact = true
	case "MONTH", "MON":
		r.set(&r.month, r.word(calendar.MonthNames, length)+1)
	case "RM":
		r.set(&r.month, 12-r.word(romanMonths, 0))
	case "DAY", "DY":
		r.set(&r.weekday, r.word(calendar.DayNames, length))
		r.weekday++
	case "AM", "PM", "A.M.", "P.M.":
		r.set(&r.afternoon, r.word(meridiems[style], 0))
		r.isTwelveHour = true
	case "AD", "BC", "A.D.", "B.C.":
		r.set(&r.beforeChrist, r.word(eras[style], 0))
	case "TZM":
		if r.readInto(&r.offsetMinutes, 2); r.offsetSign == 0 {
			r.offsetSign = 1
		}
	case "TZ":
		if zone, length := pgtypes.AbbreviationAt(r.rest); zone != nil {
			r.zone, r.rest, r.offsetSign = zone, r.rest[length:], 0
			return
		}
		fallthrough
	default:
		r.readOffset()
	}
}

// readOffset also finds a minus sign that was skipped as a separator.
func (r *timeReader) readOffset() {
	read := r.input[:len(r.input)-len(r.rest)]
	var sign string
	r.offsetSign = 1
	if sign, r.rest = cutAny(r.rest, "+", "-", " "); sign == "-" || sign == "" && r.surplus > 0 && strings.HasSuffix(read, "-") {
		r.offsetSign = -1
	}
	if r.readInto(&r.offsetHours, 2); r.node.name != "TZH" && strings.HasPrefix(r.rest, ":") {
		r.rest = r.rest[1:]
		r.readInto(&r.offsetMinutes, 2)
	}
}
