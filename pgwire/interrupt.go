package pgwire

import (
	"context"
	"sync"
	"time"
)

// interrupts lets a cancel request or a timeout stop the work on the current message. One context
// serves all statements until it is cancelled, so that the usual statement allocates none.
type interrupts struct {
	lock    sync.Mutex
	current context.Context //nolint:containedctx // it spans messages by design
	cancel  context.CancelCauseFunc
	busy    bool
	timer   *time.Timer
}

// begin returns the context for some work, which must end in end.
func (i *interrupts) begin(parent context.Context, timeout time.Duration) context.Context {
	i.lock.Lock()
	defer i.lock.Unlock()
	if i.current == nil || i.current.Err() != nil {
		i.current, i.cancel = context.WithCancelCause(parent)
	}
	if i.busy = true; timeout > 0 {
		var timer *time.Timer
		timer = time.AfterFunc(timeout, func() {
			i.lock.Lock()
			defer i.lock.Unlock()
			if i.timer == timer {
				i.cancel(context.DeadlineExceeded)
			}
		})
		i.timer = timer
	}
	return i.current
}

func (i *interrupts) end() {
	i.lock.Lock()
	defer i.lock.Unlock()
	if i.busy = false; i.timer != nil {
		i.timer.Stop()
		i.timer = nil
	}
}

// interrupt does nothing between messages, as in PostgreSQL.
func (i *interrupts) interrupt(cause error) {
	i.lock.Lock()
	defer i.lock.Unlock()
	if i.busy {
		i.cancel(cause)
	}
}
