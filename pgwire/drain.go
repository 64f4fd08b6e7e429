package pgwire

import "sync/atomic"

// duty tells a server that is shutting down which connections it can end without taking anything from their clients.
type duty struct{ state atomic.Int32 }

const (
	// resting is a connection that has not logged in, or that waits outside a transaction.
	resting = iota
	working
	dismissed
)

func (d *duty) rest() { d.state.CompareAndSwap(working, resting) }

// resume reports false if the connection has been dismissed, and must not start on a message.
func (d *duty) resume() bool { return d.state.CompareAndSwap(resting, working) }

func (c *connection) dismissIfResting() {
	if c.duty.state.CompareAndSwap(resting, dismissed) {
		c.terminate()
	}
}

// drain ends the connections that rest. The others end themselves when they next do.
func (s *server) drain() {
	s.isDraining.Store(true)
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, c := range s.connections {
		c.dismissIfResting()
	}
}
