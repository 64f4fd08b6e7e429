// Package locks lets the sessions of one server wait for each other. Nothing here reaches the lake.
package locks

import (
	"context"
	"slices"
	"sync"

	"lancegate/internal/sqlerr"
)

// Mode says who else may hold a lock: owners with the same mode, unless that is Exclusive.
// A caller may number further modes after Shared.
type Mode uint8

// The modes that every lock has.
const (
	Exclusive Mode = iota
	Shared
)

// Claim is an owner's hold on a key, or its wish for one.
type Claim[K comparable] struct {
	Key   K
	Owner uint32
	Mode  Mode
}

func (c Claim[K]) excludes(other Claim[K]) bool {
	return c.Owner != other.Owner && (c.Mode != other.Mode || c.Mode == Exclusive)
}

// Table holds locks by key. Its zero value is ready for use, and its methods may run concurrently.
type Table[K comparable] struct {
	mutex sync.Mutex
	// queues holds the requests for each key, granted or not, in the order in which they came.
	queues map[K][]*request[K]
	// waiting holds the requests that are not yet granted.
	waiting []*request[K]
}

type request[K comparable] struct {
	Claim[K]
	granted bool
	ready   chan struct{}
}

// blockers returns the owners for which a request must wait. It waits its turn, unless its owner holds the key
// already: those before it may be waiting for that very owner.
func (t *Table[K]) blockers(r *request[K]) (owners []uint32) {
	queue := t.queues[r.Key]
	isAhead := !slices.ContainsFunc(queue, func(other *request[K]) bool { return other.granted && other.Owner == r.Owner })
	for _, other := range queue {
		if isAhead = isAhead && other != r; (other.granted || isAhead) && other.excludes(r.Claim) {
			owners = append(owners, other.Owner)
		}
	}
	return owners
}

// isDeadlocked reports whether those that a request waits for wait, in the end, for its owner.
func (t *Table[K]) isDeadlocked(r *request[K]) bool {
	visited := map[uint32]bool{}
	for owners := t.blockers(r); len(owners) > 0; owners = owners[1:] {
		if owners[0] == r.Owner {
			return true
		}
		for _, other := range t.waiting {
			if other.Owner == owners[0] && !visited[other.Owner] {
				owners = append(owners, t.blockers(other)...)
			}
		}
		visited[owners[0]] = true
	}
	return false
}

// Acquire takes a lock, which each success must Release. Without wait, it reports false where it would have to.
func (t *Table[K]) Acquire(ctx context.Context, claim Claim[K], wait bool) (bool, error) {
	r, err := t.enter(claim, wait)
	if r == nil {
		return false, err
	}
	select {
	case <-r.ready:
		return true, nil
	case <-ctx.Done():
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.remove(r)
		return false, context.Cause(ctx)
	}
}

// enter returns nil if the request can neither be granted nor wait.
func (t *Table[K]) enter(claim Claim[K], wait bool) (*request[K], error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	r := &request[K]{Claim: claim, ready: make(chan struct{})}
	switch {
	case t.blockers(r) == nil:
		r.granted = true
		close(r.ready)
	case !wait:
		return nil, nil
	case t.isDeadlocked(r):
		return nil, sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").WithDetail("The sessions that hold the lock are waiting for this one.")
	default:
		t.waiting = append(t.waiting, r)
	}
	if t.queues == nil {
		t.queues = map[K][]*request[K]{}
	}
	t.queues[r.Key] = append(t.queues[r.Key], r)
	return r, nil
}

// Release gives up a lock that is held.
func (t *Table[K]) Release(claim Claim[K]) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	queue := t.queues[claim.Key]
	t.remove(queue[slices.IndexFunc(queue, func(r *request[K]) bool { return r.granted && r.Claim == claim })])
}

// remove takes a request out of its queue, and grants those that it held up.
func (t *Table[K]) remove(gone *request[K]) {
	queue := slices.DeleteFunc(t.queues[gone.Key], func(r *request[K]) bool { return r == gone })
	if t.queues[gone.Key] = queue; len(queue) == 0 {
		delete(t.queues, gone.Key)
	}
	for _, r := range queue {
		if !r.granted && t.blockers(r) == nil {
			r.granted = true
			close(r.ready)
		}
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(r *request[K]) bool { return r == gone || r.granted })
}

// Claims returns what is held and what is waited for, in no order.
func (t *Table[K]) Claims() (held, awaited []Claim[K]) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, queue := range t.queues {
		for _, r := range queue {
			if r.granted {
				held = append(held, r.Claim)
			} else {
				awaited = append(awaited, r.Claim)
			}
		}
	}
	return held, awaited
}
