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
	"time"

	"github.com/xdg-go/scram"

	"lancegate/internal/session"
)

// server holds the connections that a cancel request can name.
type server struct {
	sessions *session.Manager
	options  Options
	verifier *scram.Server

	lock        sync.Mutex
	connections map[uint32]*connection
	lastID      uint32
}

// Serve accepts connections until ctx ends. It then closes the listener, ends every session,
// rolling back what is not committed, and returns.
func Serve(ctx context.Context, listener net.Listener, sessions *session.Manager, options Options) error {
	verifier, err := newVerifier(options.Password)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	s := &server{sessions: sessions, options: options, verifier: verifier, connections: map[uint32]*connection{}}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { s.serve(ctx, socket) })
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
	s.connections[c.id] = c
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
		c.Interrupt(false)
	}
}
