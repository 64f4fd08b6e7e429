package regex

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

const (
	maxBound   = 255 // PostgreSQL's DUPMAX
	maxNesting = 200
	// maxRanges bounds the memory of a pattern's character sets.
	maxRanges = 1 << 20
)

func errTooComplex() error { return invalid("regular expression is too complex") }

// parser keeps its first error and then reads no more, so that its methods need not return one.
type parser struct {
	Options

	rest string
	err  error
	// closed holds each group whose end has been read, and nil for the others.
	closed                     []*node
	depth, lookarounds, ranges int
}

func (p *parser) stop(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *parser) fail(reason string) { p.stop(invalid(reason)) }

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) next() rune {
	c, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return c
}

func (p *parser) startsWithAny(chars string) bool {
	return p.rest != "" && strings.IndexByte(chars, p.rest[0]) >= 0
}

func (p *parser) parse() (*node, error) {
	if len(p.rest) > maxStates {
		return nil, errTooComplex()
	}
	p.prefixes()
	if p.dialect != 0 {
		return nil, sqlerr.Unsupported("the regular expression flag %q is not supported", p.dialect)
	} else if p.literal {
		var items []*node
		for _, c := range p.rest {
			items = append(items, p.character(c))
		}
		return sequenceOf(items), p.err
	}
	tree := p.alternatives()
	if p.rest != "" {
		p.fail("parentheses () not balanced")
	}
	return tree, p.err
}

// prefixes reads ***=, ***: and options such as (?i).
func (p *parser) prefixes() {
	if p.literal || p.take("***=") {
		p.Set('q')
		return
	}
	if p.take("***:") {
		p.dialect = 0
	}
	if len(p.rest) > 2 && unicode.IsLetter(rune(p.rest[2])) && p.take("(?") {
		for p.err == nil && !p.take(")") {
			if !p.Set(p.next()) {
				p.fail("invalid embedded option")
			}
		}
	}
}

// skipBlanks passes what the expanded syntax ignores.
func (p *parser) skipBlanks() {
	for p.expanded {
		if p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace); !p.take("#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) skipComments() {
	for p.skipBlanks(); p.take("(?#"); p.skipBlanks() {
		_, p.rest, _ = strings.Cut(p.rest, ")")
	}
}

func (p *parser) alternatives() *node {
	branches := []*node{p.branch()}
	for p.take("|") {
		branches = append(branches, p.branch())
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return (&node{kind: alternation, traits: traits{prefers: longer}}).over(branches...)
}

func (p *parser) branch() *node {
	var items []*node
	for p.skipComments(); p.rest != "" && !p.startsWithAny("|)"); p.skipComments() {
		item := p.atom()
		if item.kind != anchor && item.kind != lookaround {
			item = p.quantified(item)
		}
		items = append(items, item)
	}
	return sequenceOf(items)
}

func (p *parser) atom() *node {
	switch {
	case p.take("[[:<:]]"):
		return anchorAt('m')
	case p.take("[[:>:]]"):
		return anchorAt('M')
	case p.startsWithAny("*+?") || p.takeBoundStart():
		p.fail("quantifier operand invalid")
	}
	switch c := p.next(); {
	case c == '(':
		return p.parenthesised()
	case c == '[':
		return p.bracket()
	case c == '\\':
		return p.escape()
	case c == '.':
		return p.anyBut(nil)
	case (c == lineStart || c == lineEnd) && p.newlineAnchors:
		return anchorAt(c)
	case c == lineStart:
		return anchorAt('A')
	case c == lineEnd:
		return anchorAt('Z')
	default:
		return p.character(c)
	}
}

func (p *parser) parenthesised() *node {
	if p.depth++; p.depth > maxNesting {
		p.stop(errTooComplex())
	}
	n := &node{kind: sequence}
	switch behind := strings.HasPrefix(p.rest, "?<"); {
	case p.take("?=") || p.take("?<="):
		n = &node{kind: lookaround, behind: behind}
	case p.take("?!") || p.take("?<!"):
		n = &node{kind: lookaround, behind: behind, negated: true}
	case !p.take("?:") && p.lookarounds == 0:
		p.closed = append(p.closed, nil)
		n = &node{kind: capture, group: len(p.closed), traits: traits{captures: true}}
	}
	if n.kind == lookaround {
		p.lookarounds++
		n.children, n.looksLeft = []*node{p.alternatives()}, true
		p.lookarounds--
	} else if n.over(p.alternatives()); n.kind == capture {
		p.closed[n.group-1] = n
	}
	if p.depth--; !p.take(")") {
		p.fail("parentheses () not balanced")
	}
	return n
}

// takeBoundStart takes a brace if a digit follows it. Any other brace is an ordinary character.
func (p *parser) takeBoundStart() bool {
	before := p.rest
	if p.take("{") {
		if p.skipBlanks(); p.startsWithAny(decimalDigits) {
			return true
		}
	}
	p.rest = before
	return false
}

func (p *parser) quantified(atom *node) *node {
	n, hasPreference := &node{kind: repetition, max: unbounded}, true
	switch p.skipComments(); {
	case p.take("*"):
	case p.take("+"):
		n.min = 1
	case p.take("?"):
		n.max = 1
	case p.takeBoundStart():
		n.min = p.bound()
		if hasPreference = p.take(","); !hasPreference {
			n.max = n.min
		} else if p.skipBlanks(); p.startsWithAny(decimalDigits) {
			n.max = p.bound()
		}
		if !p.take("}") || n.max != unbounded && n.max < n.min {
			p.fail("invalid repetition count(s)")
		}
	default:
		return atom
	}
	if isLazy := p.take("?"); hasPreference && isLazy {
		n.prefers = shorter
	} else if hasPreference {
		n.prefers = longer
	}
	if n.max == 0 {
		return sequenceOf(nil)
	}
	return n.over(atom)
}

func (p *parser) bound() (n int) {
	for ; p.startsWithAny(decimalDigits); p.skipBlanks() {
		if n = 10*n + int(p.next()-'0'); n > maxBound {
			p.fail("invalid repetition count(s)")
		}
	}
	return n
}
