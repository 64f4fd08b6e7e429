package session

import (
	"context"
	"log/slog"
	"time"

	"lancegate/internal/headroom"
	"lancegate/internal/tabledef"
)

// briefWork is the time within which a statement is taken not to be the cause of a lack of memory.
const briefWork = 100 * time.Millisecond

// PlannedMemory returns what the cache and the engine may take together.
func (m *Manager) PlannedMemory() int64 { return m.CacheUsage().Capacity + m.engine.MemoryBytes() }

// LimitMemory keeps the process below so many bytes until stop is called.
func (m *Manager) LimitMemory(bytes int64) (stop func()) {
	var logged time.Time
	return headroom.Watch(bytes, m.engine.MemoryBytes(), func(cause error) {
		if m.shedLoad(cause); time.Since(logged) > time.Minute {
			logged = time.Now()
			slog.Warn("out of memory; emptying the cache and ending long statements", "limit", bytes)
		}
	})
}

// shedLoad ends all work that is not brief, because Go cannot tell which goroutine holds the memory.
func (m *Manager) shedLoad(cause error) {
	m.catalog.Cache().Empty()
	for _, found := range m.roster.Range {
		if p := found.(*presence); p.client != nil && time.Since(p.read().StateChanged) > briefWork {
			p.client.Interrupt(cause)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), briefWork)
	defer cancel()
	m.indexer.Yield(ctx, func(tabledef.Name) bool { return true })
}
