package regex

import (
	"slices"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// A search may take this many steps, and some more for each byte of its text. Back references can make
// the work exponential, and groups quadratic.
const (
	baseSteps    = 1 << 27
	stepsPerByte = 1 << 10
	// stepsPerCheck is how often a search asks whether it was cancelled.
	stepsPerCheck = 1 << 16
)

// thread is a state that waits for a character, and where its match began.
type thread struct {
	state int32
	start int
}

// matcher is the memory of one search. After an error nothing matches, so that every loop ends.
type matcher struct {
	*Regexp

	text             string
	spans            []int
	cancelled        func() error
	err              error
	steps, nextCheck int
	// visited holds for each state the last round that reached it.
	visited []uint64
	rounds  uint64
	// spare holds thread lists for reuse.
	spare [][]thread
	// endsBehind caches for each lookbehind the offsets at which its pattern ends.
	endsBehind map[fragment][]bool
}

func (m *matcher) begin(text string, cancelled func() error) {
	m.text, m.cancelled, m.err, m.steps, m.nextCheck, m.endsBehind = text, cancelled, nil, 0, stepsPerCheck, nil
}

func (m *matcher) spend(steps int) bool {
	if m.steps += steps; m.steps >= m.nextCheck && m.err == nil {
		m.err, m.nextCheck = m.cancelled(), m.steps+stepsPerCheck
		if m.steps > baseSteps+stepsPerByte*len(m.text) {
			m.err = sqlerr.New(sqlerr.ProgramLimitExceeded, "the regular expression takes too many steps on this text")
		}
	}
	return m.err == nil
}

// find sets spans to the first match at or after an offset.
func (m *matcher) find(from int, withGroups bool) bool {
	for from <= len(m.text) && m.spend(1) {
		start, longest := m.leftmost(from)
		if start < 0 {
			return false
		}
		ends := []int{longest}
		if m.traits.refersBack {
			ends = m.ends(m.root, start, len(m.text), ends[:0])
		} else if longest < 0 || m.traits.prefers == shorter {
			ends[0] = m.nextEnd(m.root, start, len(m.text), -1)
		}
		for _, end := range ends {
			if m.err != nil {
				return false
			}
			m.forget(m.root)
			m.spans[0], m.spans[1] = start, end
			if !withGroups && !m.traits.refersBack || m.assign(m.root, start, end) {
				return true
			}
		}
		_, size := utf8.DecodeRuneInString(m.text[start:])
		from = start + max(size, 1)
	}
	return false
}

// leftmost returns where the first match starts, or -1, and its longest end if that comes for free, or -1.
func (m *matcher) leftmost(from int) (start, longest int) {
	if rest := m.text[from:]; m.libraryServes(rest) && (from == 0 || !m.traits.looksLeft) {
		if span := m.library.FindStringIndex(rest); span != nil && m.spend(span[1]) {
			return from + span[0], from + span[1]
		}
		return -1, -1
	}
	start = -1
	m.run(m.root.fragment, from, len(m.text), true, func(began, _ int) int {
		start = began
		return began - 1
	})
	return start, -1
}

// ends appends the offsets up to limit at which a part that starts at from can end, the preferred first.
func (m *matcher) ends(p *part, from, limit int, found []int) []int {
	m.run(p.fragment, from, limit, false, func(_, end int) int {
		found = append(found, end)
		return from
	})
	if p.node.prefers != shorter {
		slices.Reverse(found)
	}
	return found
}

// nextEnd returns the one of those offsets that follows previous, or the first if that is -1, or else -1.
func (m *matcher) nextEnd(p *part, from, limit, previous int) int {
	next, wantsLittle := -1, p.node.prefers == shorter
	m.run(p.fragment, from, limit, false, func(_, end int) int {
		if end == previous && !wantsLittle {
			return -1
		} else if end <= previous && wantsLittle {
			return from
		}
		if next = end; wantsLittle {
			return -1
		}
		return from
	})
	return next
}

func (m *matcher) covers(f fragment, from, to int) (matches bool) {
	m.run(f, from, to, false, func(_, end int) int {
		matches = end == to
		return from
	})
	return matches
}

// run follows all ways through a fragment at once, from one offset or, if floating, from every later one
// too. At each offset where some reach the exit, it reports the earliest start among them. accept returns
// the latest start that is still of interest.
func (m *matcher) run(f fragment, from, limit int, floating bool, accept func(start, end int) int) {
	current, next, latest := m.borrow(), m.borrow(), from
	if floating {
		latest = limit
	}
	var c rune
	for at := from; m.spend(len(current) + 1); {
		m.rounds++
		r := round{exit: f.exit, number: m.rounds, at: at, reached: -1, threads: next[:0]}
		for _, t := range current {
			if s := &m.states[t.state]; t.start <= latest && s.test.set.has(c) {
				m.follow(&r, s.next, t.start)
			}
		}
		if at <= latest {
			m.follow(&r, f.entry, at)
		}
		if current, next = r.threads, current; r.reached >= 0 {
			latest = accept(r.reached, at)
		}
		if at >= limit || at >= latest && (len(current) == 0 || current[0].start > latest) {
			break
		}
		var size int
		c, size = utf8.DecodeRuneInString(m.text[at:])
		at += size
	}
	m.spare = append(m.spare, current[:0], next[:0])
}

func (m *matcher) borrow() (threads []thread) {
	if last := len(m.spare) - 1; last >= 0 {
		threads, m.spare = m.spare[last], m.spare[:last]
	}
	return threads
}

// round gathers the threads at one offset, in the order of their starts.
type round struct {
	exit    int32
	number  uint64
	at      int
	threads []thread
	// reached is the start of the first thread to come to the exit, or -1.
	reached int
}

// follow adds the threads that a state leads to without reading a character.
func (m *matcher) follow(r *round, index int32, start int) {
	for m.visited[index] != r.number {
		m.visited[index] = r.number
		m.steps++
		s := &m.states[index]
		switch {
		case index == r.exit:
			r.reached = start
			return
		case s.test == nil:
			m.follow(r, s.other, start)
		case s.test.kind == oneOf:
			r.threads = append(r.threads, thread{state: index, start: start})
			return
		case !m.holds(s, r.at):
			return
		}
		index = s.next
	}
}

func (m *matcher) holds(s *state, at int) bool {
	if s.test.kind == lookaround {
		return m.sees(s.inner, s.test.behind, at) != s.test.negated
	}
	switch s.test.place {
	case 'A':
		return at == 0
	case 'Z':
		return at == len(m.text)
	case lineStart:
		return at == 0 || m.text[at-1] == '\n'
	case lineEnd:
		return at == len(m.text) || m.text[at] == '\n'
	}
	before, _ := utf8.DecodeLastRuneInString(m.text[:at])
	after, _ := utf8.DecodeRuneInString(m.text[at:])
	word := classes()["word"]
	wordBefore, wordAfter := word.has(before), word.has(after)
	switch s.test.place {
	case 'm':
		return !wordBefore && wordAfter
	case 'M':
		return wordBefore && !wordAfter
	default:
		return (wordBefore != wordAfter) == (s.test.place == 'y')
	}
}

func (m *matcher) sees(f fragment, behind bool, at int) (found bool) {
	if !behind {
		m.run(f, at, len(m.text), false, func(_, _ int) int { found = true; return -1 })
		return found
	}
	if m.endsBehind[f] == nil {
		ends := make([]bool, len(m.text)+1)
		m.run(f, 0, len(m.text), true, func(_, end int) int { ends[end] = true; return len(m.text) })
		if m.endsBehind == nil {
			m.endsBehind = map[fragment][]bool{}
		}
		m.endsBehind[f] = ends
	}
	return m.endsBehind[f][at]
}
