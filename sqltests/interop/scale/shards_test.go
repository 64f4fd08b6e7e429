//go:build interop

package scale

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	exactly = "--set=lancegate.recall=1"
	topTen  = "SELECT id, distance FROM lake_shards.items_v($1, 10)"
)

// requireEqualAnswers compares the shards with a sort on one gateway, and with PostgreSQL's own distances.
func (c *cluster) requireEqualAnswers() {
	for near := range 2 {
		vector := c.vector(near)
		for sharded, whole := range map[string]string{
			topTen: "SELECT id, v <-> $1 FROM items ORDER BY (v <-> $1) + 0 LIMIT 10",
			"SELECT id, title FROM lake_shards.items_v($1::vector, 300)":                                                              "SELECT id, title FROM items ORDER BY (v <-> $1) + 0 LIMIT 300",
			"SELECT id FROM lake_shards.items_v WHERE query = $1 AND k = 20 AND shelf = 7 ORDER BY distance, id LIMIT 20":             "SELECT id FROM items WHERE shelf = 7 ORDER BY (v <-> $1) + 0, id LIMIT 20",
			"SELECT id FROM lake_shards.items_v WHERE query = $1 AND k = 5 AND title LIKE '%77' ORDER BY distance, id LIMIT 5":        "SELECT id FROM items WHERE title LIKE '%77' ORDER BY (v <-> $1) + 0, id LIMIT 5",
			"SELECT id FROM lake_shards.items_v WHERE query_vector = $1 AND k = 9 AND metric = 'cosine' ORDER BY distance LIMIT 9":    "SELECT id FROM items ORDER BY (v <=> $1) + 0 LIMIT 9",
			"SELECT count(*), count(DISTINCT id), count(distance), sum(id) FROM lake_shards.items_v WHERE query = $1 AND k = 1000000": "SELECT count(*), count(id), count(v <-> $1), sum(id) FROM items",
		} {
			require.Equal(c, c.lake.query(whole, vector), c.local.query(sharded, vector), sharded)
		}
	}
	vector := c.vector(5)
	require.Equal(c, c.local.query("SELECT id FROM (SELECT id, v FROM lake.items OFFSET 0) pulled ORDER BY v <-> $1 LIMIT 10", vector),
		c.local.query("SELECT id FROM lake_shards.items_v($1, 10)", vector))
}

func equalAnswers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 48, "--s3-delay=0")
	c.attach(exactly)
	require.Empty(t, c.local.query(topTen, c.vector(0)))
	for _, step := range []struct {
		added     int
		statement string
	}{
		{3000, "SELECT 'no index'"},
		{0, createNear},
		{200, "SELECT 'fresh rows'"},
		{0, "UPDATE items SET title = 'moved', v = v + v WHERE id % 11 = 0; DELETE FROM items WHERE id % 7 = 0"},
		{1100, "OPTIMIZE"},
		{0, "OPTIMIZE FULL"},
	} {
		c.add(step.added)
		c.lake.run(step.statement)
		t.Log(step.statement)
		c.requireEqualAnswers()
	}

	// The sixth run of a statement may take a generic plan, and LATERAL runs it for each row.
	c.local.run("SET plan_cache_mode = force_generic_plan; PREPARE nearest(text, int) AS SELECT id FROM lake_shards.items_v($1, $2)")
	c.local.run("CREATE TABLE asked AS SELECT id, v FROM lake.items WHERE id IN (1, 2, 3)")
	require.Equal(t, []string{"1"}, c.local.query("EXECUTE nearest('"+c.lake.query("SELECT v FROM items WHERE id = 1")[0]+"', 1)"))
	require.Equal(t,
		c.lake.query("SELECT a.id, n.id FROM items a, LATERAL (SELECT id FROM items ORDER BY (v <-> a.v) + 0 LIMIT 4) n WHERE a.id <= 3 ORDER BY 1, 2"),
		c.local.query("SELECT a.id, n.id FROM asked a, lake_shards.items_v(a.v, 4) n ORDER BY 1, 2"))
}

// oneVersion has a writer give all rows a new shelf in each commit, while the gateways differ in how late they notice.
func oneVersion(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 8, "--s3-delay=1h")
	c.gateways[0] = startGateway(t, c.location, "--background-indexing=false", "--s3-delay=0")
	c.add(600)
	c.lake.run("UPDATE items SET shelf = 0;" + createNear)
	c.attach(exactly)
	const census = "SELECT count(*), count(DISTINCT id), count(DISTINCT shelf), max(shelf) FROM lake_shards.items_v($1, 1000)"
	var (
		writer sync.WaitGroup
		isDone atomic.Bool
	)
	writer.Go(func() {
		defer isDone.Store(true)
		for round := range 9 {
			_, err := c.lake.Exec(t.Context(), "UPDATE items SET shelf = shelf + 1;"+[]string{"", "OPTIMIZE", "REINDEX INDEX near"}[round%3])
			assert.NoError(t, err)
		}
	})
	for !isDone.Load() {
		rows, err := c.local.try(census, c.vector(0))
		if !assert.NoError(t, err) || !assert.Regexp(t, `^600\|600\|1\|`, rows[0]) {
			break
		}
	}
	writer.Wait()
	require.Equal(t, []string{"600|600|1|9"}, c.local.query(census, c.vector(0)))

	c.local.run("BEGIN")
	c.local.query(census, c.vector(0))
	c.lake.run("UPDATE items SET shelf = 99")
	require.Equal(t, []string{"600|600|1|9"}, c.local.query(census, c.vector(0)), "a transaction keeps its version")
	c.local.run("INSERT INTO lake.items (id) VALUES (-1)")
	_, err := c.local.try(census, c.vector(0))
	require.ErrorContains(t, err, "other gateways cannot see that")
	c.local.run("ROLLBACK")

	// A table that is made anew has the same numbers of versions again.
	for shelf := range 2 {
		c.lake.run("DROP TABLE items")
		c.lake.run(fmt.Sprintf("CREATE TABLE items AS SELECT i::bigint AS id, 'new' AS title, %d AS shelf, ARRAY[i, 0, 0, 0, 0, 0, 0, 0]::vector(8) AS v FROM generate_series(1, 90) i", shelf))
		require.Equal(t, []string{fmt.Sprint("90|90|1|", shelf)}, c.local.query(census, c.vector(0)))
	}

	other := newCluster(t, 8)
	other.add(90)
	c.gateways[2] = other.gateways[2]
	c.attach()
	_, err = c.local.try(census, c.vector(0))
	require.ErrorContains(t, err, "on this gateway", "it serves another lake")
}

// shares counts the bytes that SeaweedFS sends to each gateway, for a table of one fragment and then of one segment.
func shares(t *testing.T) {
	t.Parallel()
	const rows, dimension = 12000, 512
	c := newCluster(t, dimension)
	c.add(rows)
	for _, statement := range []string{"SELECT 'no index'", createNear} {
		c.lake.run(statement)
		c.restart()
		c.attach(exactly)
		c.gateways[0] = startGateway(t, c.location, "--background-indexing=false") // the first has served ANALYZE
		c.local.run(fmt.Sprintf("ALTER SERVER lake_shard1of3 OPTIONS (SET port '%s')", c.gateways[0].Address[len("127.0.0.1:"):]))
		for near := range 12 {
			require.Len(t, c.local.query(topTen, c.vector(near)), 10)
		}
		for i, g := range c.gateways {
			share := float64(g.bytesRead()) / (rows * dimension * 4)
			t.Logf("after %s, gateway %d read %.2f of the vectors' bytes", statement, i+1, share)
			require.InDelta(t, 0.38, share, 0.1)
		}
	}
}

// warm requires that gateways which have what a search needs ask the store nothing.
func warm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 8)
	c.add(2000)
	c.lake.run(createNear)
	c.add(30)
	c.restart("--s3-delay=1h")
	c.attach()
	vector := c.vector(0)
	c.local.query(topTen, vector)
	for _, g := range c.gateways {
		g.before.Store(new(func(r *http.Request) { t.Error("a warm search asks for", r.Method, r.URL) }))
	}
	require.Len(t, c.local.query(topTen, vector), 10)
}

// atOnce holds each gateway's first read of vectors back until all three have asked.
func atOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 256, "--s3-delay=0")
	c.add(3000)
	c.attach()
	const filtered = "SELECT id FROM lake_shards.items_v WHERE query = $1 AND k = 10 AND shelf > 2 ORDER BY distance LIMIT 10"
	for _, search := range []string{topTen, filtered} {
		plan := strings.Join(c.local.query("EXPLAIN VERBOSE "+search, c.vector(0)), "\n")
		require.Equal(t, 3, strings.Count(plan, "Async Foreign Scan"), plan)
		require.Equal(t, 3, strings.Count(plan, "Remote SQL: SELECT id, distance FROM"), plan)

		c.lake.run("UPDATE items SET title = 'in a file that no gateway has read'")
		var (
			waiting atomic.Int64
			met     = make(chan struct{})
		)
		for _, g := range c.gateways {
			wait := sync.OnceFunc(func() {
				if waiting.Add(1) == 3 {
					close(met)
				}
				select {
				case <-met:
				case <-time.After(time.Minute):
					t.Error("the shards are searched one after another")
				}
			})
			g.before.Store(new(func(r *http.Request) {
				if strings.Contains(r.URL.Path, "/data/") {
					wait()
				}
			}))
		}
		require.Len(t, c.local.query(search, c.vector(0)), 10)
		require.EqualValues(t, 3, waiting.Load())
	}
}

func deadShard(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 8, "--s3-delay=0")
	c.add(600)
	c.attach()
	require.Len(t, c.local.query(topTen, c.vector(0)), 10)

	c.add(600)
	dying := c.gateways[2]
	dying.before.Store(new(func(r *http.Request) {
		if strings.Contains(r.URL.Path, "/data/") {
			_ = dying.process.Process.Kill() // a second request finds it gone
		}
	}))
	for _, when := range []string{"during its search", "since"} {
		rows, err := c.local.try(topTen, c.vector(0))
		require.ErrorContains(t, err, "SQLSTATE 08", when)
		require.Empty(t, rows, when)
	}

	c.gateways[2] = startGateway(t, c.location)
	c.attach()
	require.Len(t, c.local.query(topTen, c.vector(0)), 10)
}
