// Package pgwire serves sessions over PostgreSQL's frontend/backend protocol, version 3.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"lancegate/internal/access"
	"lancegate/internal/session"
)

// server holds the connections that a cancel request can name.
type server struct {
	sessions *session.Manager
	options  Options
	// verifier is that of options.Password, or nil.
	verifier   *access.Verifier
	isDraining atomic.Bool
	// loggingIn counts the connections that have no session yet.
	loggingIn atomic.Int64

	lock        sync.Mutex
	connections map[uint32]*connection
	lastID      uint32
}

// maxLoggingIn bounds what strangers can make the server hold.
const maxLoggingIn = 4096

// Serve accepts connections until ctx ends. It then closes the listener, gives open transactions the time
// of options.Drain, ends every session, rolling back what is not committed, and returns.
func Serve(ctx context.Context, listener net.Listener, sessions *session.Manager, options Options) error {
	s := &server{sessions: sessions, options: options, connections: map[uint32]*connection{}}
	if options.Password != "" {
		verifier, err := access.NewVerifier(options.Password)
		if s.verifier = &verifier; err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	var running sync.WaitGroup
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		s.drain()
		deadline := time.AfterFunc(options.Drain, end)
		running.Wait()
		deadline.Stop()
		end()
	}()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil && s.loggingIn.Load() >= maxLoggingIn:
			_ = socket.Close()
		case err == nil:
			s.loggingIn.Add(1)
			running.Go(func() { s.serve(life, socket) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Most often the process is out of file descriptors, which passes.
			slog.WarnContext(ctx, "cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *server) register(c *connection) {
	s.lock.Lock()
	defer s.lock.Unlock()
	for c.id == 0 || s.connections[c.id] != nil {
		s.lastID = (s.lastID + 1) & 0x7fffffff
		c.id = s.lastID
	}
	_, _ = rand.Read(c.secret[:]) // it cannot fail
	if s.connections[c.id] = c; s.isDraining.Load() {
		c.dismissIfResting()
	}
}

func (s *server) unregister(c *connection) {
	s.lock.Lock()
	defer s.lock.Unlock()
	delete(s.connections, c.id)
}

func (s *server) cancel(id uint32, secret []byte) {
	s.lock.Lock()
	c := s.connections[id]
	s.lock.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret[:], secret) == 1 {
		c.Interrupt(context.Canceled)
	}
}
