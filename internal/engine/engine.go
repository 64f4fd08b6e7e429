// Package engine runs general queries on an embedded DuckDB. It is the only package that touches it.
//
// DuckDB holds no tables, opens no file but its own for spilling, and sees only the SQL that package
// program prints. Rows and functions reach it through callbacks into Go.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

const (
	defaultMemoryBytes = 2 << 30
	minMemoryBytes     = 128 << 20
	// shareWait bounds the wait for a share, because a session may hold all of them itself, in cursors.
	shareWait = time.Minute
)

// Options holds the engine's limits. Zero values mean defaults.
type Options struct {
	// MemoryBytes is what all running queries share before they spill.
	MemoryBytes int64
	// EachQueryBytes, unless 0, cuts that into shares of this size. A query waits for a share, and has it alone.
	EachQueryBytes int64
	// TempFolder is where they spill.
	TempFolder string
}

func (o Options) shared() int64 { return cmp.Or(o.MemoryBytes, defaultMemoryBytes) }

// Check reports a mistake that would otherwise show only at the first general query.
func (o Options) Check() error {
	if o.MemoryBytes < minMemoryBytes {
		return fmt.Errorf("the memory for queries must be at least %d MiB", minMemoryBytes>>20)
	} else if o.EachQueryBytes != 0 && (o.EachQueryBytes < minMemoryBytes || o.EachQueryBytes > o.MemoryBytes) {
		return fmt.Errorf("the memory for one query must be between %d MiB and that for all", minMemoryBytes>>20)
	} else if info, err := os.Stat(cmp.Or(o.TempFolder, os.TempDir())); err != nil || !info.IsDir() {
		return fmt.Errorf("the place for temporary files, %s, is not a folder", cmp.Or(o.TempFolder, os.TempDir()))
	}
	return nil
}

// Engine runs queries. It may be shared.
type Engine struct {
	options Options
	// instances holds one for each share, since DuckDB's limit on memory is that of a whole database.
	instances []*instance
	// free is nil if all queries use the only instance at once.
	free chan *instance
	// totalsBytes is the size of the totals of all running programs.
	totalsBytes atomic.Int64
}

// New returns an engine, which must be closed.
func New(options Options) *Engine {
	e, bytes := &Engine{options: options}, cmp.Or(options.EachQueryBytes, options.shared())
	for range max(options.shared()/bytes, 1) {
		e.instances = append(e.instances, &instance{memoryBytes: bytes, tempParent: options.TempFolder})
	}
	if options.EachQueryBytes > 0 {
		e.free = make(chan *instance, len(e.instances))
		for _, share := range e.instances {
			e.free <- share
		}
	}
	return e
}

// MemoryBytes returns what all queries may take in DuckDB.
func (e *Engine) MemoryBytes() int64 { return e.options.shared() }

// Close must not be called while a query is open.
func (e *Engine) Close() {
	for _, in := range e.instances {
		in.stop()
	}
}

// take returns the instance for a query, which must give it back.
func (e *Engine) take(ctx context.Context) (*instance, error) {
	if e.free == nil {
		return e.instances[0], nil
	}
	select {
	case share := <-e.free:
		return share, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(shareWait):
		return nil, errOutOfMemory().WithDetail("All %d shares of the memory for queries have been in use for %s.", len(e.instances), shareWait)
	}
}

func (e *Engine) giveBack(in *instance) {
	if e.free != nil {
		e.free <- in
	}
}
