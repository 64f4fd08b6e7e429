// Package regex is PostgreSQL's advanced regular expressions.
//
// They differ from Go's and Perl's in which match wins. The whole match is the leftmost and then the
// longest, or the shortest if the pattern's first quantifier is non-greedy. Only then is it divided
// among the groups, each part from the left taking as much, or as little, as the rest allows.
// So Go's regexp only says whether and where a pattern matches, and only for the syntax that it shares.
package regex

import (
	"context"
	"regexp"
	"sync"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// Options change what a pattern means.
type Options struct {
	ignoreCase bool
	// literal takes the pattern as plain text, and expanded ignores white space and comments in it.
	literal, expanded bool
	// newlineStops keeps . and [^x] from matching a newline; newlineAnchors lets ^ and $ match beside one.
	newlineStops, newlineAnchors bool
	// dialect is 'b' or 'e' for POSIX's older forms.
	dialect rune
}

// Set applies a flag letter, and reports whether it is one.
func (o *Options) Set(flag rune) bool {
	switch flag {
	case 'i', 'c':
		o.ignoreCase = flag == 'i'
	case 'x', 't':
		o.expanded = flag == 'x'
	case 'n', 'm', 'p', 'w', 's':
		o.newlineStops, o.newlineAnchors = flag != 'w' && flag != 's', flag != 'p' && flag != 's'
	case 'q':
		o.literal, o.dialect = true, 0
	case 'b', 'e':
		o.literal, o.dialect = false, flag
	default:
		return false
	}
	return true
}

// Regexp is a compiled pattern. Several goroutines may use it at once.
type Regexp struct {
	states     []state
	root       *part
	groups     int
	ignoreCase bool
	traits     traits
	// library is the same pattern for Go's regexp, or nil.
	library  *regexp.Regexp
	matchers sync.Pool
}

func invalid(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// Compile reads a pattern.
func Compile(pattern string, options Options) (*Regexp, error) {
	p := parser{rest: pattern, Options: options}
	tree, err := p.parse()
	if err != nil {
		return nil, err
	}
	var b builder
	root := b.divide(tree, b.add(state{}))
	if b.isFull() {
		return nil, errTooComplex()
	}
	re := &Regexp{states: b.states, root: root, groups: len(p.closed), ignoreCase: p.ignoreCase, traits: tree.traits, library: translate(tree, b.states)}
	re.matchers.New = func() any {
		return &matcher{Regexp: re, visited: make([]uint64, len(re.states)), spans: make([]int, 2+2*re.groups)}
	}
	return re, nil
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// libraryServes keeps Go's regexp, which cannot be cancelled, to work that ends within a second.
func (re *Regexp) libraryServes(text string) bool {
	return re.library != nil && len(text)*len(re.states) < 1<<25
}

// Matches reports whether the pattern matches anywhere in a text.
func (re *Regexp) Matches(ctx context.Context, text string) (bool, error) {
	if re.libraryServes(text) {
		return re.library.MatchString(text), nil
	}
	found := false
	err := re.Each(ctx, text, 0, false, func([]int) bool { found = true; return false })
	return found, err
}

// Each yields the matches that start at or after a byte offset, until yield returns false. A match is the
// start and end offsets of the whole and, if withGroups is set, of each group, or -1 for one that took no
// part. The slice is valid during the call.
func (re *Regexp) Each(ctx context.Context, text string, from int, withGroups bool, yield func(spans []int) bool) error {
	m := re.matchers.Get().(*matcher)
	m.begin(text, ctx.Err)
	for from <= len(text) && m.find(from, withGroups) && m.err == nil && yield(m.spans) {
		if from = m.spans[1]; m.spans[0] == from {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += max(size, 1)
		}
	}
	err := m.err
	m.begin("", nil)
	re.matchers.Put(m)
	return err
}
