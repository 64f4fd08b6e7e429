package store

import (
	"context"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

type staleKey struct{}

// AllowStale returns a context under which a store may reuse a listing or an identity for as long as
// its delay, and so miss what others have changed. What the store itself changed is always seen.
func AllowStale(ctx context.Context) context.Context {
	return context.WithValue(ctx, staleKey{}, true)
}

// AllowsStale reports whether a context comes from AllowStale.
func AllowsStale(ctx context.Context) bool { return ctx.Value(staleKey{}) != nil }

// Fresh undoes AllowStale.
func Fresh(ctx context.Context) context.Context { return context.WithValue(ctx, staleKey{}, nil) }

// recent remembers what an object store said about keys and folders.
type recent struct {
	delay   time.Duration
	answers *otter.Cache[question, answer]
	seed    maphash.Seed
	// changes counts our own changes at or below each key. Keys share counters, at the cost of a needless request.
	changes [4096]atomic.Uint64
}

// question asks for so many entries of a folder, or with none for an object's identity.
type question struct {
	key     string
	entries int
}

// The other questions, in place of a number of entries.
const (
	surveyed = -1 - iota
	dereferenced
)

// answer is dated from before its request, so that it never hides a change that overtook it.
type answer struct {
	value   any
	asked   time.Time
	changes uint64
}

func newRecent(delay time.Duration) *recent {
	return &recent{delay: delay, seed: maphash.MakeSeed(), answers: otter.Must(&otter.Options[question, answer]{
		MaximumWeight: maxListedEntries,
		Weigher: func(_ question, a answer) uint32 {
			const entriesPerAnswer = 8 // an answer takes about as much memory as this many entries
			entries, _ := a.value.([]Entry)
			files, _ := a.value.([]Identity)
			return uint32(len(entries) + 2*len(files) + entriesPerAnswer)
		},
	})}
}

func (r *recent) counter(key string) *atomic.Uint64 {
	return &r.changes[maphash.String(r.seed, key)%uint64(len(r.changes))]
}

// changed voids the answers about a key and the folders above it. It follows every attempt at a change.
func (r *recent) changed(key string) {
	for r.counter(key).Add(1); key != ""; r.counter(key).Add(1) {
		key = key[:max(strings.LastIndexByte(key, '/'), 0)]
	}
}

// known returns an answer that the context allows to be reused.
func (r *recent) known(ctx context.Context, q question) (answer, bool) {
	if !AllowsStale(ctx) {
		return answer{}, false
	}
	known, found := r.answers.GetIfPresent(q)
	return known, found && known.changes == r.counter(q.key).Load() && time.Since(known.asked) < r.delay
}

// recall returns a remembered answer if the context allows it, and otherwise asks. Failures are not remembered.
func recall[T any](ctx context.Context, r *recent, q question, ask func() (T, error)) (T, error) {
	if known, found := r.known(ctx, q); found {
		return known.value.(T), nil
	}
	now := answer{asked: time.Now(), changes: r.counter(q.key).Load()}
	value, err := ask()
	if now.value = value; err == nil && r.delay > 0 {
		r.answers.Compute(q, func(known answer, found bool) (answer, otter.ComputeOp) {
			if found && known.asked.After(now.asked) {
				return known, otter.CancelOp
			}
			return now, otter.WriteOp
		})
	}
	return value, err
}
