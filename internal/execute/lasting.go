package execute

import (
	"context"
	"sync/atomic"

	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
)

// OpenLasting is Open for rows that may stay open while other statements run. Cancelling one of those leaves them readable.
func (r *Run) OpenLasting(ctx context.Context) (_ fastpath.Rows, err error) {
	if err := r.Subqueries(ctx); err != nil {
		return nil, err
	} else if !r.isFast(r.Queries.main) {
		return r.open(ctx, r.Queries.main) // the engine gives each query a context of its own
	}
	rows := &lasting{}
	r.Env.Context, rows.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, rows.stop)()
	if rows.Rows, err = r.open(ctx, r.Queries.main); err != nil {
		return nil, err
	}
	rows.watch(ctx)
	return rows, nil
}

// lasting passes a cancellation on to the query's functions only while a caller waits for a row.
type lasting struct {
	fastpath.Rows
	stop context.CancelFunc
	// watched identifies the latest caller's context. Each has its own isWaiting, since it may be told late that it was cancelled.
	watched   <-chan struct{}
	isWaiting *atomic.Bool
	unwatch   func() bool
}

func (l *lasting) watch(ctx context.Context) {
	isWaiting := new(atomic.Bool)
	l.watched, l.isWaiting = ctx.Done(), isWaiting
	l.unwatch = context.AfterFunc(ctx, func() {
		if isWaiting.Load() {
			l.stop()
		}
	})
}

func (l *lasting) Next(ctx context.Context) ([]pgtypes.Value, error) {
	if ctx.Done() != l.watched {
		l.unwatch()
		l.watch(ctx)
	}
	l.isWaiting.Store(true)
	defer l.isWaiting.Store(false)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return l.Rows.Next(ctx)
}

func (l *lasting) Close() {
	l.unwatch()
	l.stop()
	l.Rows.Close()
}
