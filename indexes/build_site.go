package indexes

import (
	"context"
	"sync"
)

// Site holds what the builds under a context take from their surroundings. The zero value serves.
type Site struct {
	// TempFolder is where a build spills; "" is the system's place for such files.
	TempFolder string
	// MemoryBytes of carried values are held at once, and more are spilled. 0 means 512 MB.
	MemoryBytes int
	// Upkeep divides its rows into segments of at least SegmentRows, and merges none that has half as many.
	// 0 means DefaultSegmentRows.
	SegmentRows int
	// Watch may be nil. A build calls it from any goroutine, one call at a time, and last with Ended.
	Watch func(Progress)
}

// Progress says how far a build is.
type Progress struct {
	Index string
	Phase Phase
	// Done of Total rows have passed the phase. Total is 0 where that cannot be told.
	Done, Total int
}

// Phase is a step of a build.
type Phase string

// The phases, in order. Only a build that spills is ever Sorting.
const (
	Initializing Phase = "initializing"
	Clustering   Phase = "performing k-means"
	Assigning    Phase = "assigning tuples"
	Sorting      Phase = "sorting tuples"
	Loading      Phase = "loading tuples"
	Calibrating  Phase = "measuring recall"
	Ended        Phase = ""
)

type siteKey struct{}

// At returns a context whose builds run at a site.
func At(ctx context.Context, site Site) context.Context {
	return context.WithValue(ctx, siteKey{}, site)
}

func siteOf(ctx context.Context) Site {
	site, _ := ctx.Value(siteKey{}).(Site)
	if site.MemoryBytes == 0 {
		site.MemoryBytes = 512 << 20
	}
	if site.SegmentRows == 0 {
		site.SegmentRows = DefaultSegmentRows
	}
	if site.Watch == nil {
		site.Watch = func(Progress) {}
	}
	return site
}

// meter reports one build's progress. Its methods may run concurrently.
type meter struct {
	watch func(Progress)
	lock  sync.Mutex
	now   Progress
}

func (m *meter) enter(phase Phase, total int) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.now.Phase, m.now.Done, m.now.Total = phase, 0, total
	m.watch(m.now)
}

func (m *meter) advance(rows int) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.now.Done += rows
	m.watch(m.now)
}
