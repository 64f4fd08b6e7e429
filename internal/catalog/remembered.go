package catalog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"lancegate/internal/sqlerr"
)

// remembered is the answer to one question to a metastore. All who need it share one request, which none of them can cancel.
type remembered[T any] struct {
	ask     func(ctx context.Context) (T, error)
	timeout time.Duration
	latest  atomic.Pointer[answer[T]]

	lock sync.Mutex
	// pending is closed when the request under way ends, and is nil if there is none.
	pending chan struct{}
}

// answer keeps the last value if the request failed.
type answer[T any] struct {
	value        T
	failure      error
	asked, given time.Time
}

// need says which answers will do: any that was asked for since a moment, and a success that is younger than a delay.
type need struct {
	since time.Time
	delay time.Duration
}

func (a *answer[T]) meets(n need) bool {
	return a != nil && (!a.asked.Before(n.since) || a.failure == nil && time.Since(a.given) < n.delay)
}

// get waits for an answer that meets a need.
func (r *remembered[T]) get(ctx context.Context, n need) (value T, _ error) {
	for {
		if latest := r.latest.Load(); latest.meets(n) {
			return latest.value, latest.failure
		}
		select {
		case <-r.refresh(ctx):
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// refresh starts a request, unless one is under way.
func (r *remembered[T]) refresh(ctx context.Context) <-chan struct{} {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.pending == nil {
		r.pending = make(chan struct{})
		go r.request(context.WithoutCancel(ctx))
	}
	return r.pending
}

func (r *remembered[T]) request(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	next := &answer[T]{asked: time.Now()}
	if last := r.latest.Load(); last != nil {
		next.value = last.value
	}
	next.failure = sqlerr.Guard(func() error {
		value, err := r.ask(ctx)
		if err == nil {
			next.value = value
		}
		return err
	})
	next.given = time.Now()
	r.lock.Lock()
	defer r.lock.Unlock()
	r.latest.Store(next)
	close(r.pending)
	r.pending = nil
}
