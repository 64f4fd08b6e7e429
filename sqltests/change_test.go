package sqltests

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func TestAutocommitUpdatesOnTwoGatewaysLoseNothing(t *testing.T) {
	const writers, steps = 4, 15
	lake := t.TempDir()
	servers := []harness.Server{harness.StartGateway(t, lake), harness.StartGateway(t, lake)}
	wireExec(t, servers[0].Connect(t), "CREATE TABLE counter AS SELECT 0 AS n")
	var group sync.WaitGroup
	returned := make([]int, writers*steps)
	for writer := range writers {
		c, mode := servers[writer%2].Connect(t), []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol}[writer/2]
		group.Go(func() {
			for step := range steps {
				assert.NoError(t, c.QueryRow(t.Context(), "UPDATE counter SET n = n + 1 RETURNING n", mode).Scan(&returned[writer*steps+step]))
			}
		})
	}
	group.Wait()
	slices.Sort(returned)
	for i, n := range returned {
		require.Equal(t, i+1, n)
	}
	files, err := os.ReadDir(filepath.Join(lake, "counter.lance", "data"))
	require.NoError(t, err)
	assert.Len(t, files, 1+writers*steps, "an attempt that lost leaves no file")
}

func TestOfTwoTransactionsOnOneRowTheSecondFails(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	first, second := server.Connect(t), server.Connect(t)
	wireExec(t, first, "CREATE TABLE t AS SELECT g AS id, 0 AS n FROM generate_series(1, 3) g")
	wireExec(t, first, "BEGIN; UPDATE t SET n = 1 WHERE id = 1")
	wireExec(t, second, "BEGIN; DELETE FROM t WHERE id = 2; COMMIT")
	assert.Equal(t, 2, wireValue[int](t, first, "SELECT count(*) FROM t"), "READ COMMITTED sees the rival under its own changes")
	wireExec(t, second, "BEGIN; UPDATE t SET n = 2")
	wireExec(t, first, "COMMIT")
	wireFailure(t, second, "40001", "COMMIT")
	assert.Equal(t, "1:1 3:0", wireValue[string](t, second, "SELECT string_agg(id || ':' || n, ' ' ORDER BY id) FROM t"))
}

func TestAPipelineOfWritesIsOneTransaction(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (n int NOT NULL)")
	batch := &pgx.Batch{}
	batch.Queue("INSERT INTO t VALUES ($1)", 1)
	batch.Queue("UPDATE t SET n = $1", nil)
	require.ErrorContains(t, c.SendBatch(t.Context(), batch).Close(), "23502")
	assert.Zero(t, wireValue[int](t, c, "SELECT count(*) FROM t"))
}

func TestKeysAndSerialsHoldAcrossGateways(t *testing.T) {
	const writers, steps = 4, 12
	lake := t.TempDir()
	servers := []harness.Server{harness.StartGateway(t, lake), harness.StartGateway(t, lake)}
	c := servers[0].Connect(t)
	wireExec(t, c, "CREATE TABLE tally (word int PRIMARY KEY, n int); CREATE TABLE once (word int UNIQUE); CREATE TABLE log (id serial)")
	var group sync.WaitGroup
	for writer := range writers {
		c := servers[writer%2].Connect(t)
		group.Go(func() {
			for step := range steps {
				for _, text := range []string{
					"INSERT INTO tally VALUES ($1, 1) ON CONFLICT (word) DO UPDATE SET n = tally.n + 1",
					"INSERT INTO once VALUES ($1) ON CONFLICT DO NOTHING",
					"INSERT INTO log SELECT FROM generate_series(0, $1::int % 2)",
				} {
					_, err := c.Exec(t.Context(), text, step)
					assert.NoError(t, err)
				}
			}
		})
	}
	group.Wait()
	assert.Equal(t, "(12,4,4)", wireValue[string](t, c, "SELECT (count(*), min(n), max(n))::text FROM tally"))
	assert.Equal(t, steps, wireValue[int](t, c, "SELECT count(*) FROM once"))
	assert.Equal(t, "(72,72)", wireValue[string](t, c, "SELECT (count(*), count(DISTINCT id))::text FROM log"))
}

func TestACommitChecksKeysAndNumbersAgain(t *testing.T) {
	lake := t.TempDir()
	server := harness.StartGateway(t, lake)
	first, second, remote := server.Connect(t), server.Connect(t), harness.StartGateway(t, lake).Connect(t)
	wireExec(t, first, "CREATE TABLE t (id serial, word text UNIQUE)")

	wireExec(t, first, "BEGIN; INSERT INTO t (word) VALUES ('a')")
	wireExec(t, second, "INSERT INTO t (word) VALUES ('b')")
	wireExec(t, first, "COMMIT")

	wireExec(t, first, "BEGIN; INSERT INTO t (word) VALUES ('c')")
	wireExec(t, second, "INSERT INTO t (word) VALUES ('c')")
	wireFailure(t, first, "40001", "COMMIT")

	// The other server takes 5 as well. A later commit from this one must not hide that.
	wireExec(t, first, "BEGIN; INSERT INTO t (word) VALUES ('d')")
	wireExec(t, remote, "INSERT INTO t (word) VALUES ('e')")
	wireExec(t, second, "INSERT INTO t (word) VALUES ('f')")
	wireFailure(t, first, "40001", "COMMIT")
	assert.Equal(t, "1a 2b 4c 5e 6f", wireValue[string](t, first, "SELECT string_agg(id || word, ' ' ORDER BY id) FROM t"))
}

func TestManyKeyedInsertsInATransactionMakeOneFile(t *testing.T) {
	lake := t.TempDir()
	c := harness.StartGateway(t, lake).Connect(t)
	wireExec(t, c, "CREATE TABLE t (id bigserial PRIMARY KEY, n int UNIQUE)")
	batch := &pgx.Batch{}
	for n := range 10000 {
		batch.Queue("INSERT INTO t (n) VALUES ($1)", n)
	}
	require.NoError(t, c.SendBatch(t.Context(), batch).Close())
	assert.Equal(t, 10000, wireValue[int](t, c, `SELECT count(*) FROM "t@2" WHERE id = n + 1`))
	files, err := os.ReadDir(filepath.Join(lake, "t.lance", "data"))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}
