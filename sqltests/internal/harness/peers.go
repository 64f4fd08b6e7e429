package harness

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Root returns a path below the module's root.
func Root(elements ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(here), "..", "..", ".."}, elements...)...)
}

// Peer returns the path of something that `make peers` installs, and fails the test if it is missing.
func Peer(tb testing.TB, path string) string {
	tb.Helper()
	path = Root(".peers", path)
	_, err := os.Stat(path)
	require.NoError(tb, err, "run `make peers`")
	return path
}

// Run runs a command to its end and returns its standard output. A failure shows its standard error.
func Run(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(tb, err, "%s\n%s%s", command, output, &stderr)
	return string(output)
}

// Python runs a script where pylance, LanceDB, psycopg and pgvector are installed, and returns its output.
func Python(tb testing.TB, script string, args ...string) string {
	tb.Helper()
	return Run(tb, exec.CommandContext(tb.Context(), Peer(tb, "python/bin/python"), append([]string{script}, args...)...))
}

// FreeAddress returns a loopback address on which nothing listens now.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener := listen(tb)
	require.NoError(tb, listener.Close())
	return listener.Addr().String()
}

// StartProcess starts a server, waits until it accepts connections, and stops it when the test ends.
func StartProcess(tb testing.TB, command *exec.Cmd, address string) Server {
	tb.Helper()
	var log bytes.Buffer
	command.Stderr, command.Cancel = &log, func() error { return command.Process.Signal(syscall.SIGINT) }
	require.NoError(tb, command.Start())
	tb.Cleanup(func() {
		if _ = command.Wait(); tb.Failed() {
			tb.Logf("%s said, at the last:\n%s", command.Path, log.Bytes()[max(log.Len()-2000, 0):])
		}
	})
	server := Server{Address: address}
	require.Eventually(tb, func() bool {
		connection, err := pgx.Connect(tb.Context(), server.URL())
		return err == nil && connection.Close(context.Background()) == nil
	}, time.Minute, 50*time.Millisecond, "%s did not start", command.Path)
	return server
}

// StartPostgres starts a new PostgreSQL with pgvector installed, in UTF8, the C collation and UTC.
// Each setting is name=value.
func StartPostgres(tb testing.TB, settings ...string) Server {
	tb.Helper()
	return startPostgres(tb, "postgres", settings)
}

// StartPostgres17 is StartPostgres for the release whose catalog the gateway has.
func StartPostgres17(tb testing.TB, settings ...string) Server {
	tb.Helper()
	return startPostgres(tb, "postgres17", settings)
}

// ResumePostgres is StartPostgres with the data that an earlier call left in a folder, which all users can reach.
func ResumePostgres(tb testing.TB, folder string, settings ...string) Server {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(folder, 0o700))
	return startPostgresIn(tb, folder, "postgres", settings)
}

func startPostgres(tb testing.TB, peer string, settings []string) Server {
	tb.Helper()
	folder, err := os.MkdirTemp("", "postgres") //nolint:usetesting // a test's own folder is private
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(folder)) })
	return startPostgresIn(tb, folder, peer, settings)
}

func startPostgresIn(tb testing.TB, folder, peer string, settings []string) Server {
	tb.Helper()
	// PostgreSQL refuses to run as root, and another user may not be able to enter the checkout.
	// So it runs from a copy in a folder that all can enter.
	programs, attributes := Peer(tb, peer), &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		require.NoError(tb, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		require.NoError(tb, os.Chown(folder, uid, gid))
		attributes.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		Run(tb, exec.CommandContext(tb.Context(), "cp", "-a", programs+"/.", filepath.Join(folder, "programs")))
		programs = filepath.Join(folder, "programs")
	}
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(tb.Context(), filepath.Join(programs, "bin", name), append(args, "-D", "data")...)
		c.Dir, c.SysProcAttr = folder, attributes
		return c
	}
	if _, err := os.Stat(filepath.Join(folder, "data")); err != nil {
		Run(tb, command("initdb", "--no-sync", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C"))
	}
	address := FreeAddress(tb)
	host, port, _ := net.SplitHostPort(address)
	args := []string{"-h", host, "-p", port, "-k", "", "-c", "TimeZone=UTC"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	server := StartProcess(tb, command("postgres", args...), address)
	_, err := server.Connect(tb).Exec(tb.Context(), "CREATE EXTENSION IF NOT EXISTS vector")
	require.NoError(tb, err)
	return server
}
