// Package parallel spreads numbered jobs over the processors. A panic in a job becomes its error.
package parallel

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lancegate/internal/sqlerr"
)

var workers = runtime.GOMAXPROCS(0)

// Workers is the most goroutines that For runs at once.
func Workers() int { return workers }

type limitKey struct{}

// Within returns a context under which For and Ordered run at most so many jobs at once, and at least one.
func Within(ctx context.Context, jobs int) context.Context {
	return context.WithValue(ctx, limitKey{}, max(jobs, 1))
}

func limitOf(ctx context.Context, most int) int {
	if most > 1 {
		if limit, ok := ctx.Value(limitKey{}).(int); ok {
			return min(limit, most)
		}
	}
	return most
}

// ExpectCallbacks prepares for Workers threads of C code that keep calling into Go, by giving the scheduler a spare
// processor. With none idle, its monitor wakes every 20 microseconds to take processors from threads that are in C.
func ExpectCallbacks() { runtime.GOMAXPROCS(workers + 1) }

// For runs job for every i below n, and stops at the first error or when ctx ends.
// Calls with the same worker number never overlap. A single job starts no goroutine.
func For(ctx context.Context, n int, job func(worker, i int) error) error {
	var (
		next  atomic.Int64
		first atomic.Pointer[error]
		group sync.WaitGroup
	)
	work := func(worker int) {
		for first.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			if err := guard(ctx, func() error { return job(worker, i) }); err != nil {
				first.CompareAndSwap(nil, &err)
			}
		}
	}
	for worker, limit := 1, limitOf(ctx, min(n, Workers())); worker < limit; worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// Requests is For with jobs that mostly wait, so many at once whatever the processors. The first error ends the context that they get.
func Requests(ctx context.Context, n, atOnce int, job func(ctx context.Context, i int) error) error {
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return guard(going, func() error { return job(going, i) }) })
	}
	return group.Wait()
}

// Chunks is For over the spans [lo, hi) of at most size items that make up [0, n).
func Chunks(ctx context.Context, n, size int, job func(worker, lo, hi int) error) error {
	return For(ctx, (n+size-1)/size, func(worker, i int) error {
		return job(worker, i*size, min(n, (i+1)*size))
	})
}

func guard(ctx context.Context, job func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return sqlerr.Guard(job)
}

// Ordered yields the results of numbered jobs in order while a few later ones run ahead.
// The look-ahead starts at nothing and grows as results are taken, so a reader that stops
// early has paid for little, and one that stalls holds a bounded number of results.
type Ordered[T any] struct {
	job     func(ctx context.Context, i int) (T, error)
	ahead   context.Context //nolint:containedctx // jobs that run ahead outlive the call that started them
	stop    context.CancelFunc
	pending []chan outcome[T]
	n       int
	started int
	taken   int
}

type outcome[T any] struct {
	value T
	err   error
}

// NewOrdered prepares n jobs. They see the values of ctx, but end only with Close.
func NewOrdered[T any](ctx context.Context, n int, job func(ctx context.Context, i int) (T, error)) *Ordered[T] {
	ahead, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Ordered[T]{job: job, ahead: ahead, stop: stop, n: n}
}

// Next returns the next result, or io.EOF after the last.
func (o *Ordered[T]) Next(ctx context.Context) (T, error) {
	var none T
	if o.taken == o.n {
		return none, io.EOF
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	for o.started < o.n && len(o.pending) < limitOf(ctx, min(o.taken, Workers())+1) {
		o.start()
	}
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case result := <-o.pending[0]:
		o.pending = o.pending[1:]
		o.taken++
		return result.value, result.err
	}
}

func (o *Ordered[T]) start() {
	done, i := make(chan outcome[T], 1), o.started
	o.pending = append(o.pending, done)
	o.started++
	go func() {
		var result outcome[T]
		result.err = guard(o.ahead, func() (err error) {
			result.value, err = o.job(o.ahead, i)
			return err
		})
		done <- result
	}()
}

// Close cancels the jobs that run ahead and waits for them.
func (o *Ordered[T]) Close() {
	o.stop()
	for _, done := range o.pending {
		<-done
	}
	o.pending, o.taken = nil, o.n
}
