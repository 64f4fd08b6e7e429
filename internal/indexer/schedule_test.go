package indexer

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lancegate/internal/tabledef"
)

// simulate runs a schedule for an hour of its own time, in steps of at most a second.
func simulate(tables int, found outcome, work time.Duration, isWritten bool) (listings, visits int) {
	var names []tabledef.Name
	for i := range tables {
		names = append(names, tabledef.Name{Table: fmt.Sprint(i)})
	}
	s, start := newSchedule(10*time.Second), time.Unix(1e9, 0)
	for now := start; now.Sub(start) < time.Hour; {
		if isWritten {
			s.touch(names[0], now)
		}
		switch next := s.next(now); {
		case next.wait > 0:
			now = now.Add(min(next.wait, time.Second))
		case next.isListing:
			s.listed(names, false, now)
			listings++
		default:
			s.visited(next.table, found, now, now.Add(work))
			now, visits = now.Add(work), visits+1
		}
	}
	return listings, visits
}

func TestTheScheduleBoundsItsWork(t *testing.T) {
	listings, visits := simulate(1, outcome{hasIndex: true}, 0, false)
	assert.Equal(t, []int{60, 60}, []int{listings, visits}, "a quiet table is looked at once a minute")

	_, visits = simulate(1, outcome{hasIndex: true}, 0, true)
	assert.InDelta(t, 360, visits, 1, "steady writes neither hasten nor put off a look")

	listings, visits = simulate(100_000, outcome{}, 0, false)
	assert.Equal(t, []int{1, 3600}, []int{listings, visits}, "a big lake is walked slowly")

	_, visits = simulate(1, outcome{hasIndex: true}, 5*time.Minute, true)
	assert.Equal(t, 6, visits, "half of the time is rest")

	_, visits = simulate(1, outcome{hasFailed: true}, 0, true)
	assert.InDelta(t, 9, visits, 1, "failures double the wait, whatever is written")
}
