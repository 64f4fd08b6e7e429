package sqltests

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// startWaiting sends a statement that must wait for a lock, and returns once it does. The channel gives its outcome.
func startWaiting(t *testing.T, waiter, observer *pgx.Conn, statement string) <-chan error {
	t.Helper()
	outcome, pid := make(chan error, 1), waiter.PgConn().PID()
	go func() {
		_, err := waiter.Exec(t.Context(), statement)
		outcome <- err
	}()
	require.Eventually(t, func() (waits bool) {
		return observer.QueryRow(t.Context(), "SELECT true FROM pg_locks WHERE pid = $1 AND NOT granted", pid).Scan(&waits) == nil
	}, time.Minute, time.Millisecond)
	return outcome
}

func TestAdvisoryLocksAreGrantedInTurn(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	reader, writer, late := server.Connect(t), server.Connect(t), server.Connect(t)
	wireExec(t, reader, "BEGIN; SELECT pg_advisory_xact_lock_shared(1)")
	assert.True(t, wireValue[bool](t, late, "SELECT pg_try_advisory_xact_lock_shared(1)"))
	writing := startWaiting(t, writer, late, "SELECT pg_advisory_lock(1)")
	assert.False(t, wireValue[bool](t, late, "SELECT pg_try_advisory_lock_shared(1)"), "it must not overtake the writer")
	assert.True(t, wireValue[bool](t, reader, "SELECT pg_try_advisory_xact_lock_shared(1)"), "a holder may")
	wireExec(t, reader, "COMMIT")
	require.NoError(t, <-writing)

	reading := startWaiting(t, late, reader, "SELECT pg_advisory_lock_shared(1)")
	require.NoError(t, writer.Close(t.Context()))
	require.NoError(t, <-reading)
}

func TestAWaitForAnAdvisoryLockCanEnd(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	first, second := server.Connect(t), server.Connect(t)
	wireExec(t, first, "SELECT pg_advisory_lock(1)")
	wireExec(t, second, "SELECT pg_advisory_lock(2)")
	wireFailure(t, second, "55P03", "SET LOCAL lock_timeout = 1; SELECT pg_advisory_lock(1)")

	waiting := startWaiting(t, second, first, "SELECT pg_advisory_lock(1)")
	wireFailure(t, first, "40P01", "SELECT pg_advisory_lock(2)")
	require.NoError(t, second.PgConn().CancelRequest(t.Context()))
	require.ErrorContains(t, <-waiting, "57014")
	assert.Equal(t, 2, wireValue[int](t, first, "SELECT count(*) FROM pg_locks"))

	wireFailure(t, first, "53200", "SELECT count(pg_try_advisory_xact_lock(g)) FROM generate_series(3, 100000) g")
	assert.Equal(t, 2, wireValue[int](t, first, "SELECT count(*) FROM pg_locks"))
}
