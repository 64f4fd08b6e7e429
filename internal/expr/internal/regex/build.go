package regex

// maxStates bounds a compiled pattern, in which each repetition is spelled out.
const maxStates = 1 << 16

// state is a state of a nondeterministic automaton. One without a test leads to both next and other.
type state struct {
	// test is a character set, an anchor or a lookaround.
	test        *node
	next, other int32
	// inner is the pattern of a lookaround.
	inner fragment
}

// fragment is the states on the ways from entry to exit. The exit belongs to what follows.
type fragment struct{ entry, exit int32 }

// part is a piece of a pattern that gets its own stretch of a match. A sequence has two children, or
// none if nothing inside it captures.
type part struct {
	fragment

	node     *node
	children []*part
}

type builder struct {
	states []state
	// references counts the back references being compiled.
	references int
}

func (b *builder) isFull() bool { return len(b.states) > maxStates }

func (b *builder) add(s state) int32 {
	b.states = append(b.states, s)
	return int32(len(b.states) - 1)
}

func (b *builder) either(one, other int32) int32 { return b.add(state{next: one, other: other}) }

// compile adds the states that match a node and then lead to exit, and returns the first.
func (b *builder) compile(n *node, exit int32) int32 {
	if b.isFull() || b.references > 0 && (n.kind == anchor || n.kind == lookaround) {
		return exit
	}
	switch n.kind {
	case oneOf, anchor:
		return b.add(state{test: n, next: exit})
	case lookaround:
		end := b.add(state{})
		return b.add(state{test: n, next: exit, inner: fragment{b.compile(n.children[0], end), end}})
	case backReference:
		// The automaton accepts whatever the group could match anywhere. The text is compared when a match is divided.
		b.references++
		entry := b.compile(n.referred, exit)
		b.references--
		return entry
	case alternation:
		entry := b.compile(n.children[0], exit)
		for _, branch := range n.children[1:] {
			entry = b.either(entry, b.compile(branch, exit))
		}
		return entry
	case repetition:
		return b.repeat(n.children[0], n.min, n.max, exit)
	default:
		entry := b.either(exit, exit) // so that even an empty node counts towards the limit
		for i := len(n.children) - 1; i >= 0; i-- {
			entry = b.compile(n.children[i], entry)
		}
		return entry
	}
}

func (b *builder) repeat(n *node, fewest, most int, exit int32) int32 {
	entry := exit
	if most == unbounded {
		entry = b.either(exit, exit)
		again := b.compile(n, entry)
		b.states[entry].other = again
	}
	for range most - fewest {
		entry = b.either(b.compile(n, entry), exit)
	}
	for range fewest {
		entry = b.compile(n, entry)
	}
	return entry
}

func (b *builder) whole(n *node, exit int32) *part {
	return &part{fragment: fragment{b.compile(n, exit), exit}, node: n}
}

func joined(n *node, left, right *part) *part {
	return &part{fragment: fragment{left.entry, right.exit}, node: &node{traits: n.traits}, children: []*part{left, right}}
}

// divide compiles a node into the parts among which PostgreSQL shares out a match.
func (b *builder) divide(n *node, exit int32) *part {
	if !n.captures && !n.refersBack || n.kind == backReference || b.isFull() {
		return b.whole(n, exit)
	}
	switch n.kind {
	case sequence:
		return b.divideSequence(n, exit)
	case repetition:
		return b.divideRepetition(n, exit)
	default:
		p := &part{fragment: fragment{exit: exit}, node: n}
		for i, child := range n.children {
			if p.children = append(p.children, b.divide(child, exit)); i == 0 {
				p.entry = p.children[0].entry
			} else {
				p.entry = b.either(p.entry, p.children[i].entry)
			}
		}
		return p
	}
}

// divideSequence keeps neighbours together as long as they capture nothing and agree in preference.
func (b *builder) divideSequence(n *node, exit int32) *part {
	var pieces []*node
	for items := n.children; len(items) > 0; {
		plain := 0
		for seen := (traits{}); plain < len(items); plain++ {
			if seen = seen.followedBy(items[plain].traits); seen.mixed || seen.captures || seen.refersBack {
				break
			}
		}
		if plain > 0 {
			pieces = append(pieces, sequenceOf(items[:plain]))
		}
		if items = items[plain:]; len(items) > 0 {
			pieces, items = append(pieces, items[0]), items[1:]
		}
	}
	rest := b.divide(pieces[len(pieces)-1], exit)
	for i := len(pieces) - 2; i >= 0; i-- {
		rest = joined(n, b.divide(pieces[i], b.either(rest.entry, rest.entry)), rest)
	}
	return rest
}

func (b *builder) divideRepetition(n *node, exit int32) *part {
	atom := n.children[0]
	if n.min > 0 && !n.refersBack {
		// Only the last round captures, so the earlier ones need no dividing.
		last := b.divide(atom, exit)
		earlier := &node{kind: repetition, children: n.children, min: n.min - 1, max: max(n.max-1, unbounded), traits: traits{prefers: n.prefers}}
		return joined(n, b.whole(earlier, b.either(last.entry, last.entry)), last)
	}
	p := b.whole(n, exit)
	p.children = []*part{b.divide(atom, b.add(state{}))}
	return p
}
