package regex

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

type kind uint8

const (
	sequence      kind = iota // all children in turn
	alternation               // any child
	repetition                // the child, from min to max times
	capture                   // the child, as group
	oneOf                     // a character of set
	anchor                    // no text, where the escape letter in place holds
	lookaround                // no text, where the child matches ahead or behind
	backReference             // the text of group
)

const unbounded = -1

// Line anchors have no escape letter.
const (
	lineStart = '^'
	lineEnd   = '$'
)

// preference is whether a part of a pattern wants much text or little.
type preference uint8

const (
	longer preference = iota + 1
	shorter
)

// traits sums up a node and all below it.
type traits struct {
	// prefers is the first preference, or 0; mixed says that a later one differs.
	prefers preference
	mixed   bool

	captures, refersBack bool
	// looksLeft is set if a match depends on the text before it.
	looksLeft bool
}

func (t traits) followedBy(next traits) traits {
	return traits{
		prefers:    cmp.Or(t.prefers, next.prefers),
		mixed:      t.mixed || next.mixed || t.prefers|next.prefers == longer|shorter,
		captures:   t.captures || next.captures,
		refersBack: t.refersBack || next.refersBack,
		looksLeft:  t.looksLeft || next.looksLeft,
	}
}

type node struct {
	kind     kind
	children []*node
	traits

	set      charSet
	min, max int
	group    int
	// referred is the capture that a back reference names.
	referred        *node
	place           rune
	behind, negated bool
}

// over gives a node its children, whose traits follow its own.
func (n *node) over(children ...*node) *node {
	n.children = children
	for _, child := range children {
		n.traits = n.followedBy(child.traits)
	}
	return n
}

func sequenceOf(items []*node) *node { return new(node).over(items...) }

func anchorAt(place rune) *node {
	return &node{kind: anchor, place: place, traits: traits{looksLeft: place != 'Z' && place != lineEnd}}
}

// translate returns a pattern for Go that finds the same longest matches, or nil if there is none.
func translate(tree *node, states []state) *regexp.Regexp {
	const maxRanges = 1 << 15 // Go may copy a set for each state, and a Unicode class has hundreds of ranges
	ranges := 0
	for _, s := range states {
		if s.test != nil {
			ranges += len(s.test.set)
		}
	}
	var pattern strings.Builder
	if ranges > maxRanges || !writeForGo(&pattern, tree) {
		return nil
	}
	translated, err := regexp.Compile(pattern.String())
	if err != nil {
		return nil // Go's limits on repetition are tighter
	}
	translated.Longest()
	return translated
}

var anchorsInGo = map[rune]string{'A': `\A`, 'Z': `\z`, lineStart: `(?m:^)`, lineEnd: `(?m:$)`}

func writeForGo(out *strings.Builder, n *node) bool {
	switch {
	case n.kind == lookaround, n.kind == backReference, n.kind == oneOf && len(n.set) == 0:
		return false
	case n.kind == anchor:
		out.WriteString(anchorsInGo[n.place])
		return anchorsInGo[n.place] != ""
	case n.kind == oneOf:
		out.WriteByte('[')
		for _, r := range n.set {
			fmt.Fprintf(out, `\x{%x}-\x{%x}`, r.first, r.last)
		}
		out.WriteByte(']')
		return true
	}
	out.WriteString("(?:")
	for i, child := range n.children {
		if i > 0 && n.kind == alternation {
			out.WriteByte('|')
		}
		if !writeForGo(out, child) {
			return false
		}
	}
	out.WriteByte(')')
	if n.kind == repetition && n.max == unbounded {
		fmt.Fprintf(out, "{%d,}", n.min)
	} else if n.kind == repetition {
		fmt.Fprintf(out, "{%d,%d}", n.min, n.max)
	}
	return true
}
