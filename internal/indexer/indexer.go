// Package indexer keeps a lake's vector indexes up to date in the background. It knows nothing of statements.
package indexer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lancegate/internal/catalog"
	"lancegate/internal/parallel"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Indexer works on one table at a time. Its methods may run concurrently, and cost little unless Run does.
type Indexer struct {
	Catalog *catalog.Catalog
	// Site gives the context for the builds on a table.
	Site func(ctx context.Context, table tabledef.Name) context.Context

	gate gate

	lock sync.Mutex
	// schedule is nil except during Run. A message on wake says that it has changed.
	schedule *schedule
	wake     chan struct{}
	current  *visit
}

// visit is the work on one table.
type visit struct {
	table  tabledef.Name
	cancel context.CancelFunc
	ended  chan struct{}
}

// Touch notes that a table may have new rows.
func (x *Indexer) Touch(table tabledef.Name) {
	x.lock.Lock()
	defer x.lock.Unlock()
	if x.schedule != nil && x.schedule.touch(table, time.Now()) {
		select {
		case x.wake <- struct{}{}:
		default:
		}
	}
}

// Hold keeps the indexer from committing until release is called, for a transaction that any new version would fail.
func (x *Indexer) Hold(ctx context.Context) (release func(), _ error) { return x.gate.hold(ctx) }

// Yield gives up the work under way if it is on a table that matches, and waits until its files are gone.
func (x *Indexer) Yield(ctx context.Context, matches func(tabledef.Name) bool) {
	x.lock.Lock()
	current := x.current
	x.lock.Unlock()
	if current != nil && matches(current.table) {
		current.cancel()
		select {
		case <-current.ended:
		case <-ctx.Done():
		}
	}
}

// Run works until ctx ends, and leaves no file of an unfinished build. A table is looked at delay after a write to it.
func (x *Indexer) Run(ctx context.Context, delay time.Duration) {
	x.lock.Lock()
	x.schedule, x.wake = newSchedule(delay), make(chan struct{}, 1)
	x.lock.Unlock()
	defer x.locked(func() { x.schedule = nil })
	for ctx = parallel.Within(ctx, parallel.Workers()/2); ctx.Err() == nil; {
		var next task
		x.locked(func() { next = x.schedule.next(time.Now()) })
		switch {
		case next.wait > 0:
			select {
			case <-ctx.Done():
			case <-x.wake:
			case <-time.After(next.wait):
			}
		case next.isListing:
			x.list(ctx)
		default:
			x.visit(ctx, next.table, delay)
		}
	}
}

func (x *Indexer) locked(work func()) {
	x.lock.Lock()
	defer x.lock.Unlock()
	work()
}

func (x *Indexer) names(ctx context.Context) (*catalog.State, error) {
	draft := x.Catalog.Draft()
	return draft.State(ctx)
}

func (x *Indexer) list(ctx context.Context) {
	var tables []tabledef.Name
	err := sqlerr.Guard(func() error {
		names, err := x.names(ctx)
		if err != nil {
			return err
		}
		listed, err := names.ListOwn(ctx)
		tables = listed.Tables
		return err
	})
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot list the lake for background indexing", "error", err)
	}
	x.locked(func() { x.schedule.listed(tables, err != nil, time.Now()) })
}

func (x *Indexer) visit(ctx context.Context, table tabledef.Name, delay time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current, started := &visit{table: table, cancel: cancel, ended: make(chan struct{})}, time.Now()
	defer close(current.ended)
	x.locked(func() { x.current = current })
	var found outcome
	err := sqlerr.Guard(func() error { return x.catchUp(ctx, table, delay, &found) })
	switch {
	case err == nil:
	case ctx.Err() != nil, sqlerr.Is(err, sqlerr.SerializationFailure):
		found.isOvertaken = true
	default:
		found.hasFailed = true
		// A table that cannot be opened may be none of our business, and a query says why.
		if found.hasIndex {
			slog.WarnContext(ctx, "background indexing failed", "table", table.String(), "error", err)
		}
	}
	x.locked(func() {
		x.current = nil
		x.schedule.visited(table, found, started, time.Now())
	})
}

func (x *Indexer) catchUp(ctx context.Context, table tabledef.Name, delay time.Duration, found *outcome) error {
	names, err := x.names(ctx)
	var source *lance.Source
	if err == nil {
		source, err = names.OpenWritable(ctx, table)
	}
	if source == nil || !source.HasVectorIndex() {
		return err
	}
	found.hasIndex = true
	rows, err := source.CatchUp(x.Site(ctx, table), delay, func(commit func() error) error {
		asked := time.Now()
		defer func() { found.idle += time.Since(asked) }()
		return x.gate.pass(ctx, commit)
	})
	if rows > 0 {
		slog.InfoContext(ctx, "indexed in the background", "table", table.String(), "rows", rows)
	}
	return err
}
