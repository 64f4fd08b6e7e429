package regex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

const (
	octalDigits   = "01234567"
	decimalDigits = "0123456789"
	hexDigits     = "0123456789abcdefABCDEF"
	badEscape     = `invalid escape \ sequence`
)

var (
	escapedCharacters = map[rune]rune{'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	escapedClasses    = map[rune]string{'d': "digit", 's': "space", 'w': "word"}
)

func (p *parser) counted(set charSet) charSet {
	if p.ranges += len(set); p.ranges > maxRanges {
		p.stop(errTooComplex())
	}
	return set
}

func (p *parser) between(first, last rune) charSet {
	if p.ignoreCase {
		return charRange{first, last}.inAnyCase()
	}
	return charSet{{first, last}}
}

func (p *parser) character(c rune) *node { return &node{kind: oneOf, set: p.between(c, c)} }

func (p *parser) anyBut(set charSet) *node {
	if p.newlineStops {
		set = union(set, single('\n'))
	}
	return &node{kind: oneOf, set: set.complement()}
}

// escape reads what follows a backslash outside brackets.
func (p *parser) escape() *node {
	if p.startsWithAny("AZmMyY") {
		return anchorAt(p.next())
	} else if set := p.classEscape(); set != nil {
		return &node{kind: oneOf, set: p.counted(set)}
	} else if group := p.groupNumber(); group > 0 {
		if group > len(p.closed) || p.closed[group-1] == nil || p.lookarounds > 0 {
			p.fail("invalid backreference number")
			return sequenceOf(nil)
		}
		return &node{kind: backReference, group: group, referred: p.closed[group-1], traits: traits{refersBack: true}}
	}
	return p.character(p.characterEscape())
}

func (p *parser) classEscape() charSet {
	if p.startsWithAny("dsw") {
		return classes()[escapedClasses[p.next()]]
	} else if p.startsWithAny("DSW") {
		return classes()[escapedClasses[unicode.ToLower(p.next())]].complement()
	}
	return nil
}

// groupNumber reads a back reference, or returns 0. Several digits are one only if there are that many groups.
func (p *parser) groupNumber() int {
	after := strings.TrimLeft(p.rest, decimalDigits)
	group, err := strconv.Atoi(p.rest[:len(p.rest)-len(after)])
	if err != nil || p.rest[0] == '0' || group > max(len(p.closed), 9) {
		return 0
	}
	p.rest = after
	return group
}

func (p *parser) characterEscape() rune {
	switch {
	case p.take("x"):
		return p.codePoint(hexDigits, 16, 1, maxBound)
	case p.take("u"):
		return p.codePoint(hexDigits, 16, 4, 4)
	case p.take("U"):
		return p.codePoint(hexDigits, 16, 8, 8)
	case p.startsWithAny("0123"):
		return p.codePoint(octalDigits, 8, 1, 3)
	case p.startsWithAny(decimalDigits):
		return p.codePoint(octalDigits, 8, 1, 2) // a third digit would pass 255
	case len(p.rest) > 1 && p.take("c"):
		return p.next() & 0x1f
	case p.rest == "":
		p.fail(badEscape)
	}
	c := p.next()
	if meant, ok := escapedCharacters[c]; ok {
		return meant
	} else if c < utf8.RuneSelf && unicode.IsLetter(c) {
		p.fail(badEscape)
	}
	return c
}

func (p *parser) codePoint(digits string, base, fewest, most int) rune {
	length := min(len(p.rest)-len(strings.TrimLeft(p.rest, digits)), most)
	code, err := strconv.ParseInt(p.rest[:length], base, 32)
	if p.rest = p.rest[length:]; err != nil || length < fewest {
		p.fail(badEscape)
	}
	return rune(min(code, unicode.MaxRune+1))
}

// bracket reads what follows an opening bracket.
func (p *parser) bracket() *node {
	negated := p.take("^")
	var sets []charSet
	for p.err == nil && (len(sets) == 0 || !p.take("]")) {
		if len(sets) > 0 && p.takeRangeDash() {
			p.fail("invalid character range")
		}
		first, set := p.bracketItem()
		if set == nil {
			last := first
			if p.takeRangeDash() {
				if last, set = p.bracketItem(); set != nil || last < first {
					p.fail("invalid character range")
				}
			}
			set = p.between(first, last)
		}
		sets = append(sets, p.counted(set))
	}
	if negated {
		return p.anyBut(union(sets...))
	}
	return &node{kind: oneOf, set: union(sets...)}
}

func (p *parser) takeRangeDash() bool { return !strings.HasPrefix(p.rest, "-]") && p.take("-") }

// bracketItem returns a character, which may bound a range, or else a set.
func (p *parser) bracketItem() (rune, charSet) {
	switch {
	case p.rest == "":
		p.fail("brackets [] not balanced")
	case p.take("[:"):
		name := p.until(":]")
		if p.ignoreCase && (name == "lower" || name == "upper") {
			name = "alpha"
		}
		if classes()[name] == nil {
			p.fail("invalid character class")
		}
		return 0, classes()[name]
	case p.take("[."):
		return p.collatingElement(".]"), nil
	case p.take("[="):
		c := p.collatingElement("=]")
		return 0, p.between(c, c)
	case p.take(`\`):
		if set := p.classEscape(); set != nil {
			return 0, set
		} else if p.groupNumber() > 0 {
			p.fail(badEscape)
		}
		return p.characterEscape(), nil
	}
	return p.next(), nil
}

func (p *parser) until(end string) string {
	before, after, found := strings.Cut(p.rest, end)
	if p.rest = after; !found {
		p.fail("brackets [] not balanced")
	}
	return before
}

func (p *parser) collatingElement(end string) rune {
	name := p.until(end)
	c, size := utf8.DecodeRuneInString(name)
	if name == "" {
		p.fail("invalid collating element")
	} else if size < len(name) {
		p.stop(sqlerr.Unsupported("named collating elements such as [.%s.] are not supported in regular expressions", name))
	}
	return c
}
