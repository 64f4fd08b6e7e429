// Package harness starts a gateway, and its real peers, on loopback for tests and benchmarks.
package harness

import (
	"context"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/internal/store"
	"lancegate/pgwire"
)

const cacheBytes = 256 << 20

// Server is a running gateway or PostgreSQL.
type Server struct {
	// Address is a loopback host and port.
	Address string
}

// URL returns a connection string that libpq and pgx accept.
func (s Server) URL() string { return "postgres://postgres@" + s.Address + "/postgres?sslmode=disable" }

// Connect opens a connection that closes when the test ends.
func (s Server) Connect(tb testing.TB) *pgx.Conn {
	tb.Helper()
	connection, err := pgx.Connect(tb.Context(), s.URL())
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = connection.Close(context.Background()) })
	return connection
}

// StartGateway serves a folder, with an empty cache, until the test ends. Starting another on the
// same folder is as good as a restart, or a second replica.
func StartGateway(tb testing.TB, folder string) Server {
	tb.Helper()
	return StartGatewayWith(tb, folder, pgwire.Options{})
}

// StartGatewayWith is StartGateway with a password or TLS.
func StartGatewayWith(tb testing.TB, folder string, options pgwire.Options) Server {
	tb.Helper()
	lake, err := store.OpenLocal(folder)
	require.NoError(tb, err)
	listener := listen(tb)
	sessions, served := session.NewManager(catalog.New(lake, store.NewCache(cacheBytes)), engine.Options{}), make(chan error)
	tb.Cleanup(sessions.Close)
	go func() {
		served <- pgwire.Serve(tb.Context(), listener, sessions, options)
	}()
	tb.Cleanup(func() { require.NoError(tb, <-served) })
	return Server{Address: listener.Addr().String()}
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	return listener
}
