package sqltests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

func (l *searchLake) version() string {
	return l.query("SELECT max(cursor::int) FROM commits('items')")[0]
}

// segments removes all earlier versions, and counts the folders that the index then has.
func (l *searchLake) segments() []string {
	l.query("VACUUM (OLDER_THAN 0) items")
	folders, err := filepath.Glob(filepath.Join(l.folder, "items.lance", "_indices", "*"))
	require.NoError(l, err)
	return folders
}

// optimize requires that the index then covers every row, and that a second run finds nothing to do.
func (l *searchLake) optimize() {
	l.query("OPTIMIZE items")
	version := l.version()
	l.query("OPTIMIZE items")
	require.Equal(l, version, l.version())
	l.query("SET lancegate.recall = 1")
	const search = "SELECT id, title, embedding FROM items ORDER BY (embedding <-> $1)%s, id LIMIT 40"
	vector := l.vector(3)
	require.Equal(l, l.query(fmt.Sprintf(search, " + 0"), vector), l.query(fmt.Sprintf(search, ""), vector))
	plan := l.explain(fmt.Sprintf(search, ""), vector)
	require.Contains(l, plan, "Covered Vector Search")
	require.NotContains(l, plan, "Unindexed")
}

func TestOptimizeKeepsAnIndexTruthfulThroughAnyChanges(t *testing.T) {
	l := newSearchLake(t, "vector", 8)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)")
	l.add(9000, true)
	for step := range 25 {
		share := fmt.Sprintf("id %% %d = 1", 2+l.random.IntN(1<<l.random.IntN(8)))
		switch l.random.IntN(5) {
		case 0:
			l.query("DELETE FROM items WHERE " + share)
		case 1:
			l.query("UPDATE items SET embedding = $1 WHERE "+share, l.vector(3))
		case 2:
			l.query(fmt.Sprintf("UPDATE items SET title = 'step %d' WHERE %s", step, share))
		default:
			l.add(1+l.random.IntN(1500), true)
		}
		if l.random.IntN(3) > 0 {
			l.optimize()
		}
	}
}

func TestSegmentsAreAddedMergedAndRebuilt(t *testing.T) {
	l := newSearchLake(t, "vector", 64)
	l.add(8000, false)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)")
	first := l.segments()[0]
	for _, rows := range []int{10, 10, 1200} {
		l.add(rows, false)
		l.optimize()
		require.Len(t, l.segments(), 2, "a small segment takes in a tiny one")
		require.Contains(t, l.segments(), first)
	}
	require.GreaterOrEqual(t, l.recall("SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 10", 10, "0.97"), 0.96)

	l.query("DELETE FROM items WHERE id % 3 = 0")
	l.optimize()
	require.Contains(t, l.segments(), first, "it follows its rows through a compaction")
	l.query("DELETE FROM items WHERE id % 3 = 1")
	l.optimize()
	require.NotContains(t, l.segments(), first, "it is mostly dead")

	l.query("TRUNCATE items")
	l.query("OPTIMIZE items")
	version := l.version()
	l.query("OPTIMIZE FULL items")
	require.Equal(t, version, l.version())
	require.Len(t, l.segments(), 1, "the index outlives its rows")
}

func TestReindexMendsADamagedIndexAndKeepsItsOption(t *testing.T) {
	l := newSearchLake(t, "vector", 8)
	l.add(2000, false)
	l.query("CREATE INDEX near ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title) WITH (lists = 5)")
	l.query("REINDEX TABLE items")
	const search = "SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 1"
	require.Contains(t, l.explain(search, l.vector(0)), "of 5 lists")

	require.NoError(t, os.Truncate(filepath.Join(l.segments()[0], "auxiliary.idx"), 100))
	l.restart()
	require.Contains(t, wireFailure(t, l.connection, "XX001", "OPTIMIZE items").Hint, "REINDEX")
	l.query("REINDEX INDEX near")
	l.optimize()
}

func TestUpkeepRunsBesideWriters(t *testing.T) {
	const writers, steps = 3, 25
	lake := t.TempDir()
	servers := []harness.Server{harness.StartGateway(t, lake), harness.StartGateway(t, lake)}
	c := servers[0].Connect(t)
	wireExec(t, c, `CREATE TABLE t AS SELECT g AS id, 0 AS n, ARRAY[g, 0]::vector(2) AS v FROM generate_series(0, 9) g;
		CREATE INDEX ON t USING ivf_rq (v) INCLUDE (n)`)
	var writing, tending sync.WaitGroup
	done := make(chan struct{})
	for writer := range writers {
		c := servers[writer%2].Connect(t)
		writing.Go(func() {
			for step := range steps {
				_, err := c.Exec(t.Context(), "UPDATE t SET n = n + 1 WHERE id = $1", step%10)
				assert.NoError(t, err)
				_, err = c.Exec(t.Context(), "INSERT INTO t VALUES (100, 0, '[1,1]')")
				assert.NoError(t, err)
			}
		})
	}
	for _, server := range servers {
		c := server.Connect(t)
		tending.Go(func() {
			for isLast := false; !isLast; {
				select {
				case <-done:
					isLast = true
				default:
				}
				if _, err := c.Exec(t.Context(), "OPTIMIZE t; VACUUM t"); err != nil {
					assert.ErrorContains(t, err, "40001", "only a long run of bad luck may fail it")
				}
			}
		})
	}
	writing.Wait()
	close(done)
	tending.Wait()
	for _, rows := range []string{"t", "(SELECT n FROM t ORDER BY v <-> '[0,0]' LIMIT 1000) s"} {
		assert.Equal(t, fmt.Sprint(10+writers*steps, " ", writers*steps), wireValue[string](t, c, "SELECT count(*) || ' ' || sum(n) FROM "+rows))
	}
}

// stalling holds up the first file that is created in a kind of folder, until its statement is cancelled.
type stalling struct {
	store.Store
	folder  string
	reached chan struct{}
}

func (s *stalling) Create(ctx context.Context, key string) (store.Upload, error) {
	if strings.Contains(key, s.folder) {
		close(s.reached)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Store.Create(ctx, key)
}

func TestACancelledOptimizeLeavesNoFile(t *testing.T) {
	for folder, versions := range map[string]int{"/data/": 4, "/auxiliary.idx": 5} {
		l := newSearchLake(t, "vector", 8)
		l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops)")
		l.add(100, false)
		l.add(100, false)
		local, err := store.OpenLocal(l.folder)
		require.NoError(t, err)
		lake := &stalling{Store: local, folder: folder, reached: make(chan struct{})}
		c := harness.StartGatewayOn(t, lake, harness.Options{}).Connect(t)
		var cancelling sync.WaitGroup
		cancelling.Go(func() {
			<-lake.reached
			assert.NoError(t, c.PgConn().CancelRequest(t.Context()))
		})
		_, err = c.Exec(t.Context(), "OPTIMIZE items", pgx.QueryExecModeDescribeExec)
		cancelling.Wait()
		require.ErrorContains(t, err, "57014")
		require.Equal(t, fmt.Sprint(versions), l.version())
		before, err := local.Inventory(t.Context(), "")
		require.NoError(t, err)
		l.query("VACUUM (ORPHANS_OLDER_THAN 0)")
		after, err := local.Inventory(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, before, after)
	}
}
