package sqltests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// A transaction's small writes are merged as it goes, and fragments vanish with their last row.
func TestCtidOfARowLastsThroughItsTransaction(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	connection, random := server.Connect(t), rand.New(rand.NewPCG(6, 6))
	run := func(on *pgx.Conn, format string, args ...any) int64 {
		tag, err := on.Exec(t.Context(), fmt.Sprintf(format, args...))
		require.NoError(t, err)
		return tag.RowsAffected()
	}
	read := func() map[int]string {
		found, id, ctid := map[int]string{}, 0, ""
		rows, _ := connection.Query(t.Context(), "SELECT id, ctid::text FROM t")
		_, err := pgx.ForEachRow(rows, []any{&id, &ctid}, func() error { found[id] = ctid; return nil })
		require.NoError(t, err)
		return found
	}
	run(connection, "CREATE TABLE t AS SELECT i AS id, 0 AS changes FROM generate_series(0, 9) i")
	for id := 10; id < 20; id++ {
		run(connection, "INSERT INTO t VALUES (%d, 0)", id)
	}
	run(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	known, next := read(), 20
	run(server.Connect(t), "INSERT INTO t VALUES (-1, 0)")
	for range 300 {
		id := random.IntN(next)
		ctid, exists := known[id]
		switch action := random.IntN(5); {
		case !exists:
			run(connection, "INSERT INTO t SELECT i, 0 FROM generate_series(%d, %d) i", next, next+2)
			next += 3
		case action == 0:
			run(connection, "SAVEPOINT s; UPDATE t SET changes = -1 WHERE id %% 2 = 0; ROLLBACK TO s; RELEASE s")
		case action == 1:
			require.EqualValues(t, 1, run(connection, "DELETE FROM t WHERE ctid = '%s' AND id = %d", ctid, id))
			delete(known, id)
		default:
			require.EqualValues(t, 1, run(connection, "UPDATE t SET changes = changes + 1 WHERE ctid = '%s' AND id = %d", ctid, id))
			require.Zero(t, run(connection, "DELETE FROM t WHERE ctid = '%s'", ctid), "the old version is gone")
			delete(known, id)
		}
		now := read()
		for id, ctid := range known {
			require.Equal(t, ctid, now[id], "row %d", id)
		}
		known = now
	}
	run(connection, "COMMIT")
	require.Len(t, read(), len(known)+1)
}
