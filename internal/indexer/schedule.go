package indexer

import (
	"math/rand/v2"
	"slices"
	"time"

	"lancegate/internal/tabledef"
)

// Every period is a multiple of the delay. The comments give them for a delay of 10 seconds.
const (
	// roundDelays (a minute) at least lie between listings, and between looks at an indexed table that nobody here writes to.
	roundDelays = 6
	// looksPerDelay (one a second) bounds both the looks at listed tables and those at indexed ones, however many there are.
	looksPerDelay = 10
	// maxDoublings (43 minutes) bounds the wait after failures.
	maxDoublings = 8
)

// schedule says what to do when. It reads no clock, and one goroutine at a time may use it.
type schedule struct {
	delay time.Duration
	// tables holds those that have been written to, have an index, or have failed.
	tables map[tabledef.Name]*appointment
	// unseen holds what is left of the last listing.
	unseen                []tabledef.Name
	nextListing, nextLook time.Time
	listingFailures       int
	restUntil             time.Time
}

type appointment struct {
	// due is zero during a visit, unless the table is written to meanwhile.
	due      time.Time
	failures int
}

// task is a wait, a listing or else a visit.
type task struct {
	wait      time.Duration
	isListing bool
	table     tabledef.Name
}

// outcome is what a visit found.
type outcome struct {
	hasIndex, hasFailed, isOvertaken bool
	// idle is the part of the visit in which it built nothing.
	idle time.Duration
}

func newSchedule(delay time.Duration) *schedule {
	return &schedule{delay: delay, tables: map[tabledef.Name]*appointment{}}
}

// touch reports whether the table's visit has come nearer. Further writes do not put it off.
func (s *schedule) touch(table tabledef.Name, now time.Time) bool {
	due, a := now.Add(s.delay), s.tables[table]
	if a == nil {
		s.tables[table] = &appointment{due: due}
	} else if a.failures == 0 && (a.due.IsZero() || a.due.After(due)) {
		a.due = due
	} else {
		return false
	}
	return true
}

func (s *schedule) next(now time.Time) task {
	if now.Before(s.restUntil) {
		return task{wait: s.restUntil.Sub(now)}
	}
	for len(s.unseen) > 0 && s.tables[s.unseen[0]] != nil {
		s.unseen = s.unseen[1:]
	}
	first, due := task{isListing: true}, s.nextListing
	if len(s.unseen) > 0 {
		first, due = task{table: s.unseen[0]}, s.nextLook
	}
	for table, a := range s.tables {
		if a.due.Before(due) {
			first, due = task{table: table}, a.due
		}
	}
	switch {
	case now.Before(due):
		return task{wait: due.Sub(now)}
	case first.isListing:
	case s.tables[first.table] == nil:
		s.tables[first.table], s.unseen, s.nextLook = &appointment{}, s.unseen[1:], now.Add(s.delay/looksPerDelay)
	default:
		s.tables[first.table].due = time.Time{}
	}
	return first
}

func (s *schedule) listed(tables []tabledef.Name, hasFailed bool, now time.Time) {
	if s.listingFailures++; !hasFailed {
		s.listingFailures = 0
	}
	slices.SortFunc(tables, tabledef.Name.Compare)
	s.unseen, s.nextLook = slices.Compact(tables), now
	s.nextListing = now.Add(max(s.round(len(s.unseen)), s.backoff(s.listingFailures)))
}

// visited also rests for as long as the visit worked, so that the indexer is busy half of the time at most.
func (s *schedule) visited(table tabledef.Name, found outcome, started, now time.Time) {
	s.restUntil = now.Add(now.Sub(started) - found.idle)
	a := s.tables[table]
	switch {
	case found.hasFailed, found.isOvertaken:
		a.failures++
		a.due = now.Add(s.backoff(a.failures))
	case !a.due.IsZero():
		a.failures = 0
	case found.hasIndex:
		a.failures, a.due = 0, now.Add(s.round(len(s.tables)))
	default:
		delete(s.tables, table)
	}
}

func (s *schedule) round(tables int) time.Duration {
	return max(roundDelays*s.delay, time.Duration(tables)*s.delay/looksPerDelay)
}

// backoff is partly random, so that gateways which met at a table part.
func (s *schedule) backoff(failures int) time.Duration {
	wait := s.delay << min(failures, maxDoublings)
	return wait - rand.N(wait/2+1)
}
