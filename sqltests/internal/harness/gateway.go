// Package harness starts a gateway, and its real peers, on loopback for tests and benchmarks.
package harness

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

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
	// Setting is a name=value that connections start with, or empty.
	Setting string
}

// URL returns a connection string that libpq and pgx accept.
func (s Server) URL() string {
	address := "postgres://postgres@" + s.Address + "/postgres?sslmode=disable"
	if s.Setting != "" {
		address += "&options=" + url.QueryEscape("--"+s.Setting)
	}
	return address
}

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
	return StartGatewayWith(tb, folder, Options{})
}

// Options holds a gateway's password and TLS, its limits, and what it does by itself.
type Options struct {
	Wire   pgwire.Options
	Engine engine.Options
	// Builds may be nil for the defaults.
	Builds *session.Builds
	// IndexDelay turns background indexing on, unless it is 0.
	IndexDelay time.Duration
	ReadOnly   bool
	// CacheBytes is 0 for the default, and negative for no cache.
	CacheBytes int64
	Catalog    catalog.Options
	// Prepare, unless nil, runs before the first client is let in.
	Prepare func(*session.Manager)
}

// StartGatewayWith is StartGateway with some options.
func StartGatewayWith(tb testing.TB, folder string, options Options) Server {
	tb.Helper()
	lake, err := store.OpenLocal(folder)
	require.NoError(tb, err)
	return StartGatewayOn(tb, lake, options)
}

// StartGatewayOn is StartGatewayWith for a lake in any store.
func StartGatewayOn(tb testing.TB, lake store.Store, options Options) Server {
	tb.Helper()
	listener := listen(tb)
	names := catalog.NewWith(lake, store.NewCache(cmp.Or(options.CacheBytes, cacheBytes)), options.Catalog)
	sessions, served := session.NewManager(names, options.Engine), make(chan error)
	tb.Cleanup(sessions.Close)
	if options.Builds != nil {
		sessions.SetBuilds(*options.Builds)
	}
	if options.Prepare != nil {
		options.Prepare(sessions)
	}
	if options.ReadOnly {
		sessions.RefuseWrites()
	}
	if options.IndexDelay > 0 {
		tb.Cleanup(sessions.IndexInBackground(tb.Context(), options.IndexDelay))
	}
	go func() {
		served <- pgwire.Serve(tb.Context(), listener, sessions, options.Wire)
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

// BuildProgram builds lancegate into a folder, and returns its path.
func BuildProgram(tb testing.TB, folder string) string {
	tb.Helper()
	program := filepath.Join(folder, "lancegate")
	Run(tb, exec.CommandContext(tb.Context(), "go", "build", "-o", program, "lancegate/cmd/lancegate"))
	return program
}
