package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"lancegate/internal/engine/program"
	"lancegate/internal/sqlerr"
)

// running is a program that callbacks can find by its id. It owns all that they create, so that
// nothing depends on DuckDB to free it.
type running struct {
	id     int64
	engine *Engine
	ctx    context.Context //nolint:containedctx // it ends with the query, which outlives any one call
	cancel context.CancelFunc
	parts  []any

	lock     sync.Mutex
	failures []error
	totals   totals
	// cursors holds the scans that are open.
	cursors map[*cursor]bool
}

var (
	lastID   atomic.Int64
	programs sync.Map
)

func (e *Engine) startRunning(ctx context.Context) *running {
	r := &running{id: lastID.Add(1), engine: e, cursors: map[*cursor]bool{}}
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	programs.Store(r.id, r)
	return r
}

func (r *running) end() {
	programs.Delete(r.id)
	r.lock.Lock()
	r.engine.totalsBytes.Add(-r.totals.bytes)
	open := r.cursors
	r.cursors = map[*cursor]bool{}
	r.lock.Unlock()
	for c := range open {
		c.close()
	}
}

const failureMark = "lancegate failure "

// callback runs the Go side of a call from DuckDB on one of a program's parts. It returns the
// message for DuckDB to fail with, or "".
func callback[P any](reference program.Reference, work func(r *running, part P) error) string {
	id, at := reference.Split()
	found, ok := programs.Load(id)
	if !ok {
		return "the query has ended"
	}
	r := found.(*running)
	err := sqlerr.Guard(func() error {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		return work(r, r.parts[at].(P))
	})
	if err == nil {
		return ""
	}
	// DuckDB passes over some failures, such as of a constant that it tries to fold, so each has a number.
	r.lock.Lock()
	defer r.lock.Unlock()
	r.failures = append(r.failures, err)
	return fmt.Sprint(failureMark, len(r.failures)-1)
}

// failureIn returns the error of a callback that DuckDB's message names, or nil.
func (r *running) failureIn(message string) error {
	r.lock.Lock()
	defer r.lock.Unlock()
	at := -1
	if _, number, ok := strings.Cut(message, failureMark); ok {
		_, _ = fmt.Sscanf(number, "%d", &at) // at stays -1 if there is none
	}
	if at < 0 || at >= len(r.failures) {
		return nil
	}
	return r.failures[at]
}
