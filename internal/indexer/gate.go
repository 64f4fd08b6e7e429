package indexer

import (
	"context"
	"sync"
)

// gate lets the indexer commit only while nobody holds it. A holder waits for a commit under way, but never for one that waits.
type gate struct {
	lock      sync.Mutex
	holders   int
	isPassing bool
	// changed is closed when someone leaves, and is nil if nobody waits.
	changed chan struct{}
}

// enter waits until try succeeds under the lock.
func (g *gate) enter(ctx context.Context, try func() bool) error {
	for ctx.Err() == nil {
		g.lock.Lock()
		if try() {
			g.lock.Unlock()
			return nil
		} else if g.changed == nil {
			g.changed = make(chan struct{})
		}
		changed := g.changed
		g.lock.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (g *gate) leave(undo func()) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if undo(); g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *gate) hold(ctx context.Context) (release func(), _ error) {
	err := g.enter(ctx, func() bool {
		if !g.isPassing {
			g.holders++
		}
		return !g.isPassing
	})
	if err != nil {
		return nil, err
	}
	return func() { g.leave(func() { g.holders-- }) }, nil
}

// pass is for one goroutine.
func (g *gate) pass(ctx context.Context, commit func() error) error {
	if err := g.enter(ctx, func() bool { g.isPassing = g.holders == 0; return g.isPassing }); err != nil {
		return err
	}
	defer g.leave(func() { g.isPassing = false })
	return commit()
}
