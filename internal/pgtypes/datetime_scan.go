package pgtypes

import (
	"math"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

// timeTokenKind is what a part of a date, time or interval looks like.
type timeTokenKind uint8

const (
	numberToken timeTokenKind = iota // 12 or 1.5
	clockToken                       // 12:30
	dateToken                        // 2024-01-02, jan-02-2024 or europe/paris
	signedToken                      // -08:00 or +3
	wordToken                        // jan or -infinity
)

type timeToken struct {
	kind timeTokenKind
	text string
}

// maxTimeTokens is PostgreSQL's MAXDATEFIELDS.
const maxTimeTokens = 25

// timeScanner reads the parts of dates, times and intervals. It notes the first mistake instead of stopping.
type timeScanner struct {
	mistake sqlerr.Code
	// outOfRange is the mistake of a number that is too large.
	outOfRange sqlerr.Code
}

func (s *timeScanner) failIf(condition bool, code sqlerr.Code) {
	if condition && s.mistake == "" {
		s.mistake = code
	}
}

func (s *timeScanner) require(wellFormed bool) { s.failIf(!wellFormed, sqlerr.InvalidDatetimeFormat) }

func (s *timeScanner) requireRange(inRange bool) { s.failIf(!inRange, s.outOfRange) }

// Classes of characters for skipRun.
const (
	digitRun = 1 << iota
	letterRun
)

// skipRun returns the end of a run of characters of some classes, or among some others.
func skipRun(text string, at int, classes int, others string) int {
	for ; at < len(text); at++ {
		c := text[at]
		inClass := classes&digitRun != 0 && c-'0' < 10 || classes&letterRun != 0 && c-'a' < 26
		if !inClass && strings.IndexByte(others, c) < 0 {
			break
		}
	}
	return at
}

func byteAt(text string, at int) byte {
	if at < len(text) {
		return text[at]
	}
	return 0
}

// split appends the tokens of a text in lower case, of which all together may have some length.
func (s *timeScanner) split(tokens []timeToken, text string, room int) []timeToken {
	for text != "" && s.mistake == "" {
		var token timeToken
		length := 0
		switch c := text[0]; {
		case c-'0' < 10:
			token.kind, length = numericToken(text)
		case c == '.':
			length = skipRun(text, 1, digitRun, "")
		case c-'a' < 26:
			token.kind, length = alphabeticToken(text)
		case c == '+' || c == '-':
			if rest := strings.TrimLeft(text[1:], spaces); len(rest) < len(text)-1 {
				text = text[:1] + rest
			}
			if token.kind, length = signedToken, skipRun(text, 1, digitRun, ":.-"); byteAt(text, 1)-'0' >= 10 {
				token.kind, length = wordToken, skipRun(text, 1, letterRun, "")
			}
			s.require(length > 1)
		default:
			s.require(c >= ' ' && c < 0x7f || c >= '\t' && c <= '\r')
			text = text[1:]
			continue
		}
		token.text, text, room = text[:length], text[length:], room-length-1
		tokens = append(tokens, token)
		s.require(room >= 0 && len(tokens) <= maxTimeTokens)
	}
	return tokens
}

func numericToken(text string) (kind timeTokenKind, length int) {
	length = skipRun(text, 0, digitRun, "")
	switch byteAt(text, length) {
	case ':':
		return clockToken, skipRun(text, length, digitRun, ":.")
	case '-', '/', '.':
	default:
		return numberToken, length
	}
	separator, second := text[length:length+1], skipRun(text, length+1, digitRun, "")
	switch {
	case second == length+1:
		return dateToken, skipRun(text, length, digitRun|letterRun, separator)
	case byteAt(text, second) == separator[0]:
		return dateToken, skipRun(text, second, digitRun, separator)
	case separator == ".":
		return numberToken, second
	}
	return dateToken, second
}

// alphabeticToken lets digits follow a word directly only if it is a keyword. Otherwise they belong to a zone's name.
func alphabeticToken(text string) (kind timeTokenKind, length int) {
	length = skipRun(text, 0, letterRun, "")
	next := byteAt(text, length)
	if next == '-' || next == '/' || next == '.' || (next == '+' || next-'0' < 10) && timeKeywords[text[:length]].kind == 0 {
		return dateToken, skipRun(text, length, digitRun|letterRun, "+-/_.:")
	}
	return wordToken, length
}

// integer reads any sign and digits with which a text starts. Without digits it is 0 and takes nothing.
func (s *timeScanner) integer(text string, bits int) (n int64, rest string) {
	start := 0
	if c := byteAt(text, 0); c == '-' || c == '+' {
		start = 1
	}
	end := skipRun(text, start, digitRun, "")
	if end == start {
		return 0, text
	}
	n, err := strconv.ParseInt(text[:end], 10, bits)
	s.requireRange(err == nil)
	return n, text[end:]
}

// fraction reads a point and digits, or nothing at all.
func (s *timeScanner) fraction(text string) float64 {
	s.require(text == "" || text[0] == '.' && skipRun(text, 1, digitRun, "") == len(text))
	if len(text) < 2 {
		return 0
	}
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

func (s *timeScanner) fractionOfSecond(text string) int64 {
	return int64(math.RoundToEven(s.fraction(text) * MicrosPerSecond))
}

// clockFields is a time as it was written.
type clockFields struct{ hour, minute, second, micros int64 }

// pastHour returns all but the hours, in microseconds.
func (c clockFields) pastHour() int64 {
	return c.minute*MicrosPerMinute + c.second*MicrosPerSecond + c.micros
}

// clock reads hours:minutes[:seconds]. Two fields are minutes and seconds if they have a fraction, or if the caller says so.
func (s *timeScanner) clock(text string, startsWithMinutes bool) (c clockFields) {
	c.hour, text = s.integer(text, 64)
	text, isClock := strings.CutPrefix(text, ":")
	s.require(isClock)
	c.minute, text = s.integer(text, 32)
	if seconds, found := strings.CutPrefix(text, ":"); found {
		c.second, text = s.integer(seconds, 32)
	} else if text != "" || startsWithMinutes {
		c.hour, c.minute, c.second = 0, c.hour, c.minute
	}
	c.micros = s.fractionOfSecond(text)
	s.requireRange(c.minute >= 0 && c.minute < 60 && c.second >= 0 && c.second <= 60)
	return c
}

// offset reads a sign and then hh, hhmm or hh:mm[:ss], and returns seconds east of Greenwich.
func (s *timeScanner) offset(text string) int64 {
	sign := byteAt(text, 0)
	if s.require(sign == '+' || sign == '-'); s.mistake != "" {
		return 0
	}
	var minutes, seconds int64
	digits := timeScanner{outOfRange: sqlerr.InvalidTimeZoneDisplacement}
	hours, rest := digits.integer(text[1:], 32)
	if byteAt(rest, 0) == ':' {
		if minutes, rest = digits.integer(rest[1:], 32); byteAt(rest, 0) == ':' {
			seconds, rest = digits.integer(rest[1:], 32)
		}
	} else if rest == "" && len(text) > len("+hh") {
		hours, minutes = hours/100, hours%100
	}
	digits.requireRange(min(hours, minutes, seconds) >= 0 && hours < 16 && max(minutes, seconds) < 60)
	digits.require(rest == "")
	if s.mistake, seconds = digits.mistake, 3600*hours+60*minutes+seconds; sign == '-' {
		return -seconds
	}
	return seconds
}
