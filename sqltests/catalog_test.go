package sqltests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// lakeWithSchemas has the folders sales and empty, and runs some statements.
func lakeWithSchemas(t *testing.T, statements string) (folder string, connection *pgx.Conn) {
	t.Helper()
	folder = t.TempDir()
	for _, schema := range []string{"sales", "empty"} {
		require.NoError(t, os.Mkdir(filepath.Join(folder, schema), 0o700))
	}
	connection = harness.StartGateway(t, folder).Connect(t)
	_, err := connection.Exec(t.Context(), statements)
	require.NoError(t, err)
	return folder, connection
}

func texts(t *testing.T, connection *pgx.Conn, query string) []string {
	t.Helper()
	rows, _ := connection.Query(t.Context(), query)
	collected, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err, query)
	return collected
}

func TestReplicasAgreeOnOIDs(t *testing.T) {
	folder, first := lakeWithSchemas(t, `CREATE TABLE t (a int, v vector(2)); CREATE TABLE sales.t (a int); CREATE INDEX ON t USING ivf_rq (v)`)
	const list = `SELECT concat_ws(' ', oid, relnamespace, relname) FROM pg_class WHERE oid > 16383 AND relname <> 'other' ORDER BY 1`
	before := texts(t, first, list)
	require.Len(t, before, 3)
	_, err := first.Exec(t.Context(), "INSERT INTO t VALUES (1); CREATE TABLE other (a int)")
	require.NoError(t, err)

	// The replica describes a result before it has read its catalog.
	replica := harness.StartGateway(t, folder).Connect(t)
	described, err := replica.Prepare(t.Context(), "", `SELECT v, a + 1, a AS renamed FROM "t@1"`)
	require.NoError(t, err)
	var oid uint32
	require.NoError(t, first.QueryRow(t.Context(), "SELECT 't'::regclass::oid").Scan(&oid))
	for i, want := range [][2]uint32{{oid, 2}, {0, 0}, {oid, 1}} {
		assert.Equal(t, want, [2]uint32{described.Fields[i].TableOID, uint32(described.Fields[i].TableAttributeNumber)})
	}
	assert.Equal(t, before, texts(t, replica, list))
}

func TestCatalogListsAroundDamage(t *testing.T) {
	folder, _ := lakeWithSchemas(t, `CREATE TABLE bad (a int); CREATE TABLE good (a int); INSERT INTO good VALUES (1), (2); CREATE TABLE sales.bare (b text)`)
	manifests, err := filepath.Glob(filepath.Join(folder, "bad.lance", "_versions", "*.manifest"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(manifests[0], []byte("not a manifest"), 0o600))
	require.NoError(t, os.Rename(filepath.Join(folder, "sales", "bare.lance"), filepath.Join(folder, "sales", "bare")))
	for _, stray := range []string{"hollow.lance", ".hidden", "pg_catalog", "sales/notes"} {
		require.NoError(t, os.Mkdir(filepath.Join(folder, stray), 0o700))
	}
	connection := harness.StartGateway(t, folder).Connect(t)
	for query, want := range map[string][]string{
		`SELECT nspname FROM pg_namespace ORDER BY 1`:                                                                   {"empty", "information_schema", "pg_catalog", "public", "sales"},
		`SELECT concat_ws(' ', oid::regclass, reltuples, relnatts) FROM pg_class WHERE oid > 16383 ORDER BY 1`:          {"bad -1 0", "good 2 1", "sales.bare 0 1"},
		`SELECT table_name || '.' || column_name FROM information_schema.columns WHERE is_updatable = 'YES' ORDER BY 1`: {"bare.b", "good.a"},
		`SELECT concat_ws(' ', relname, n_live_tup, pg_table_size(relid) > 0) FROM pg_stat_user_tables ORDER BY 1`:      {"bad f", "bare 0 f", "good 2 t"},
	} {
		assert.Equal(t, want, texts(t, connection, query), query)
	}
	_, err = connection.Exec(t.Context(), "SELECT * FROM bad")
	assert.ErrorContains(t, err, "XX001")
}

func TestCatalogFollowsItsTransaction(t *testing.T) {
	folder, writer := lakeWithSchemas(t, `CREATE TABLE gone (a int); CREATE TABLE t (v vector(2)); CREATE INDEX old ON t USING ivf_rq (v)`)
	reader := harness.StartGateway(t, folder).Connect(t)
	const list = `SELECT concat_ws(' ', relname, reltuples) FROM pg_class WHERE oid > 16383 ORDER BY 1`
	run := func(connection *pgx.Conn, statements string) {
		_, err := connection.Exec(t.Context(), statements)
		require.NoError(t, err)
	}
	before, after := []string{"gone 0", "old 0", "t 0"}, []string{"fresh 0", "new 2", "t 2"}
	run(reader, `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t; SELECT FROM gone`)
	run(writer, `BEGIN; DROP TABLE gone; CREATE TABLE fresh (a int); DROP INDEX old; INSERT INTO t VALUES ('[1,2]');
		CREATE INDEX new ON t USING ivf_rq (v); INSERT INTO t VALUES ('[3,4]'); DECLARE listed CURSOR FOR `+list+`; SAVEPOINT s; DROP TABLE t`)
	assert.Equal(t, after, texts(t, writer, "FETCH ALL listed"))
	assert.Equal(t, []string{"fresh 0"}, texts(t, writer, list))
	assert.Equal(t, before, texts(t, reader, list))
	run(writer, `ROLLBACK TO s; COMMIT`)
	assert.Equal(t, append([]string{"fresh 0"}, before...), texts(t, reader, list))
	run(reader, `COMMIT`)
	assert.Equal(t, after, texts(t, reader, list))
}

func TestIdleTimeoutsEndASession(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	for statements, code := range map[string]string{
		"SET idle_session_timeout = '50ms'; SELECT pg_sleep(0.1)":                               "57P05",
		"SET idle_session_timeout = '1ms'; SET idle_in_transaction_session_timeout = 50; BEGIN": "25P03",
	} {
		connection, start := server.Connect(t).PgConn(), time.Now()
		require.NoError(t, connection.Exec(t.Context(), statements).Close())
		_, err := connection.ReceiveMessage(t.Context())
		assert.ErrorContains(t, err, code)
		assert.GreaterOrEqual(t, time.Since(start), 50*time.Millisecond)
	}
}

func TestSessionsSeeAndStopEachOther(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	watcher, worker := server.Connect(t), server.Connect(t)
	stranger, err := pgx.Connect(t.Context(), strings.Replace(server.URL(), "postgres@", "stranger@", 1))
	require.NoError(t, err)
	defer func() { _ = stranger.Close(t.Context()) }()
	ofWorker := fmt.Sprintf(" FROM pg_stat_activity WHERE pid = %d", worker.PgConn().PID())
	awaitState := func(want ...string) {
		require.Eventually(t, func() bool {
			return slices.Equal(want, texts(t, watcher, "SELECT concat(state, ': ', query)"+ofWorker))
		}, 10*time.Second, time.Millisecond)
	}

	require.NoError(t, worker.PgConn().Exec(t.Context(), "BEGIN").Close())
	awaitState("idle in transaction: BEGIN")
	sleeping := worker.PgConn().Exec(t.Context(), "SELECT pg_sleep(60)")
	awaitState("active: SELECT pg_sleep(60)")
	assert.Equal(t, []string{"<insufficient privilege>"}, texts(t, stranger, "SELECT query"+ofWorker))
	_, err = stranger.Exec(t.Context(), "SELECT pg_terminate_backend(pid)"+ofWorker)
	require.ErrorContains(t, err, "42501")
	assert.Equal(t, []string{"true"}, texts(t, watcher, "SELECT pg_cancel_backend(pid)::text"+ofWorker))
	require.ErrorContains(t, sleeping.Close(), "57014")
	awaitState("idle in transaction (aborted): SELECT pg_sleep(60)")

	assert.Equal(t, []string{"tf"}, texts(t, watcher, "SELECT concat(pg_terminate_backend(pid), pg_cancel_backend(-1))"+ofWorker))
	_, err = worker.PgConn().ReceiveMessage(t.Context())
	require.ErrorContains(t, err, "57P01")
	awaitState()
}
