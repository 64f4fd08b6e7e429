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
