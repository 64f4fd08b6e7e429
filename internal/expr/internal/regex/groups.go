package regex

import (
	"strings"
	"unicode/utf8"
)

// forget clears the groups of a part. Those that no part holds, as in (a){0}, are cleared with the root.
func (m *matcher) forget(p *part) {
	if m.steps++; p == m.root {
		for i := 2; i < len(m.spans); i++ {
			m.spans[i] = -1
		}
		return
	} else if p.node.kind == capture {
		m.spans[2*p.node.group], m.spans[2*p.node.group+1] = -1, -1
	}
	for _, child := range p.children {
		m.forget(child)
	}
}

// assign shares out a stretch that a part's automaton accepts. Only a back reference can make it fail.
func (m *matcher) assign(p *part, from, to int) bool {
	switch n := p.node; {
	case n.kind == backReference:
		return m.repeatsGroup(n.group, 1, 1, m.text[from:to])
	case len(p.children) == 0:
		return true
	case n.kind == capture:
		m.spans[2*n.group], m.spans[2*n.group+1] = from, to
		return m.assign(p.children[0], from, to)
	case n.kind == alternation:
		for _, branch := range p.children {
			if m.covers(branch.fragment, from, to) && m.assign(branch, from, to) {
				return true
			}
			m.forget(branch)
		}
		return false
	case n.kind == repetition && n.children[0].kind == backReference:
		return m.repeatsGroup(n.children[0].group, n.min, n.max, m.text[from:to])
	case n.kind == repetition:
		return m.assignRounds(p, from, to)
	}
	left, right := p.children[0], p.children[1]
	var room [32]int
	middles := m.ends(left, from, to, room[:0])
	for i, middle := range middles {
		isCertain := i == len(middles)-1 && !m.traits.refersBack
		if (isCertain || m.traits.refersBack && right.checksItself() || m.covers(right.fragment, middle, to)) && m.assign(left, from, middle) && m.assign(right, middle, to) {
			return true
		}
		if m.forget(p); m.err != nil {
			break
		}
	}
	return false
}

// checksItself reports whether, in a pattern with back references, assign fails on a stretch that the
// automaton would not accept. It then does so much sooner.
func (p *part) checksItself() bool {
	n := p.node
	return n.kind == backReference || n.kind == repetition && n.children[0].kind == backReference || n.kind == sequence && len(p.children) > 0
}

// assignRounds cuts a stretch into rounds of a repetition, by the preference of what is repeated.
// The groups keep the last round.
func (m *matcher) assignRounds(p *part, from, to int) bool {
	atom, fewest := p.children[0], max(p.node.min, 1)
	mayBeSkipped := from == to && p.node.min == 0
	if mayBeSkipped && atom.node.prefers == shorter {
		return true
	}
	type attempt struct{ start, end int }
	// Without a bound or a back reference, an offset that has been tried cannot do better a second time.
	tried, forgetful := map[int]bool{}, p.node.max != unbounded || p.node.refersBack
	for rounds := []attempt{{from, -1}}; len(rounds) > 0 && m.spend(1); {
		count, last := len(rounds), &rounds[len(rounds)-1]
		if last.end = m.nextEnd(atom, last.start, to, last.end); last.end < 0 {
			rounds = rounds[:count-1]
			continue
		}
		start, end := last.start, last.end
		isDone := end == to && count >= fewest
		// A round may be empty only where the rest of the text is too short for the rounds still due.
		isIdle := start == end && (count >= fewest || fewest-count < utf8.RuneCountInString(m.text[end:to]))
		if !isDone && (isIdle || count == p.node.max || tried[end]) {
			continue
		}
		if isDone || p.node.refersBack {
			if m.forget(atom); !m.assign(atom, start, end) {
				continue
			} else if isDone {
				return true
			}
		}
		if rounds = append(rounds, attempt{end, -1}); !forgetful {
			tried[end] = true
		}
	}
	m.forget(atom)
	return mayBeSkipped
}

// repeatsGroup reports whether a text is a group's text, some number of times.
func (m *matcher) repeatsGroup(group, fewest, most int, text string) bool {
	if m.spans[2*group] < 0 || !m.spend(1) {
		return false
	}
	captured := m.text[m.spans[2*group]:m.spans[2*group+1]]
	if captured == "" {
		return text == ""
	}
	count := 0
	for ; len(text) >= len(captured) && m.spend(len(captured)); count++ {
		if next := text[:len(captured)]; next != captured && (!m.ignoreCase || !strings.EqualFold(next, captured)) {
			return false
		}
		text = text[len(captured):]
	}
	return text == "" && count >= fewest && (count <= most || most == unbounded)
}
