package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

const patience, poll = time.Minute, 5 * time.Millisecond

// serving is a run of serve, which lasts until stop is called or the test ends.
type serving struct {
	*testing.T
	lake, logFile, address string
	stop                   context.CancelFunc
	// wait returns what the command returned.
	wait func() error
}

func startServing(t *testing.T, flags ...string) *serving {
	t.Helper()
	s := &serving{T: t, lake: t.TempDir(), logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(s.logFile)
	require.NoError(t, err)
	command, ended, earlier := rootCommand(), make(chan error, 1), slog.Default()
	command.SetArgs(append([]string{"serve", s.lake, "--listen", "127.0.0.1:0"}, flags...))
	command.SetErr(log)
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- command.ExecuteContext(ctx) }()
	s.stop, s.wait = stop, sync.OnceValue(func() error { return <-ended })
	t.Cleanup(func() {
		require.NoError(t, s.wait())
		slog.SetDefault(earlier)
		require.NoError(t, log.Close())
	})
	s.address = s.awaitLog(`listening\W+address\W+([\d.:]+)`)[1]
	return s
}

func (s *serving) log() string {
	text, err := os.ReadFile(s.logFile)
	require.NoError(s, err)
	return string(text)
}

func (s *serving) awaitLog(pattern string) (match []string) {
	s.Helper()
	require.Eventually(s, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.log())
		return match != nil
	}, patience, poll, pattern)
	return match
}

// logIn takes "user" or "user:password".
func (s *serving) logIn(user, sslMode string) (*pgconn.PgConn, error) {
	connection, err := pgconn.Connect(s.Context(), "postgres://"+user+"@"+s.address+"/lake?sslmode="+sslMode)
	if err == nil {
		s.Cleanup(func() { _ = connection.Close(context.Background()) })
	}
	return connection, err
}

func (s *serving) as(user string) *pgconn.PgConn {
	s.Helper()
	connection, err := s.logIn(user, "disable")
	require.NoError(s, err)
	return connection
}

func (s *serving) execute(connection *pgconn.PgConn, statements string) error {
	_, err := connection.Exec(s.Context(), statements).ReadAll()
	return err
}

// requireEnd waits for the error with which the server ends a session.
func (s *serving) requireEnd(connection *pgconn.PgConn, code string) {
	s.Helper()
	_, err := connection.ReceiveMessage(s.Context())
	require.ErrorContains(s, err, code)
}

func (s *serving) get(path string) (status int, body string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, s.awaitLog(`http://[\d.:]+`)[0]+path, nil)
	require.NoError(s, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer func() { require.NoError(s, reply.Body.Close()) }()
	text, err := io.ReadAll(reply.Body)
	require.NoError(s, err)
	return reply.StatusCode, string(text)
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
