package sqltests

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/sqltests/internal/harness"
)

// listening is through, with a list to which the server's notices are added.
func (l *searchLake) listening(server harness.Server) (_ *searchLake, notices *[]string) {
	config, err := pgx.ParseConfig(server.URL())
	require.NoError(l, err)
	other, notices := *l, new([]string)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { *notices = append(*notices, notice.Message) }
	other.connection, err = pgx.ConnectConfig(l.Context(), config)
	require.NoError(l, err)
	return &other, notices
}

func TestABuildThatSpillsWritesTheSameIndexAndReportsItsPhases(t *testing.T) {
	for _, vectorType := range []string{"vector", "halfvec"} {
		l := newSearchLake(t, vectorType, 24)
		l.add(2000, true)
		l.add(1000, true)
		l.query("ALTER TABLE items ADD COLUMN tags text[], ADD COLUMN price numeric(9, 2), ADD COLUMN sold bool")
		l.query("UPDATE items SET tags = ARRAY[title, NULL], price = id / 7.0, sold = id % 2 = 0 WHERE id % 3 = 0")
		temp := t.TempDir()
		spilling, notices := l.listening(harness.StartGatewayWith(t, l.folder, harness.Options{
			Builds: &session.Builds{MemoryBytes: 100 << 10}, Engine: engine.Options{TempFolder: temp},
		}))
		const create = "CREATE INDEX near ON items USING ivf_rq (embedding) INCLUDE (id, title, shelf, tags, price, sold)"
		const search = "SELECT * FROM items ORDER BY (embedding <-> $1)%s, id LIMIT %d"
		var guesses [][]string
		vector := l.vector(1)
		for _, builder := range []*searchLake{l, spilling} {
			builder.query(create)
			builder.query("SET lancegate.probes = 1")
			require.Contains(t, builder.explain(fmt.Sprintf(search, "", 3000), vector), "Covered Vector Search")
			require.Equal(t, builder.query(fmt.Sprintf(search, " + 0", 3000), vector), builder.query(fmt.Sprintf(search, "", 3000), vector))
			guesses = append(guesses, builder.query(fmt.Sprintf(search, "", 30), vector))
			builder.query("DROP INDEX near")
		}
		assert.Equal(t, guesses[0], guesses[1], "the lists are the same")
		assert.Subset(t, *notices, []string{
			`index "near": performing k-means`, `index "near": assigning tuples, 3000 of 3000`,
			`index "near": sorting tuples, 3000 of 3000`, `index "near": loading tuples, 3000 of 3000`,
		})
		left, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestOtherSessionsSeeABuildAndCanCancelIt(t *testing.T) {
	l := newSearchLake(t, "vector", 8)
	l.add(500, true)
	lake, reached, _ := paused(l.local())
	server := harness.StartGatewayOn(t, lake, harness.Options{})
	builder, watcher, failed := l.through(server), l.through(server), make(chan error)
	go func() {
		_, err := builder.try("CREATE INDEX ON items USING ivf_rq (embedding)")
		failed <- err
	}()
	<-reached
	require.Equal(t, []string{"items|0|CREATE INDEX|t"}, watcher.query("SELECT relid::regclass, index_relid, command, pg_cancel_backend(pid) FROM pg_stat_progress_create_index"))
	require.ErrorContains(t, <-failed, "57014")
	require.Empty(t, watcher.query("SELECT pid FROM pg_stat_progress_create_index"))
	l.requireNoOrphans()
}

func TestAPrewarmedSearchReadsNothing(t *testing.T) {
	l := newSearchLake(t, "vector", 64)
	l.add(4000, true)
	l.query("CREATE EXTENSION pg_prewarm")
	l.query("CREATE INDEX near ON items USING ivf_rq (embedding vector_cosine_ops) INCLUDE (id, title)")
	l.add(1100, true)
	l.query("DELETE FROM items WHERE id % 100 = 0")
	l.query("OPTIMIZE items")
	const search = "SELECT id, title, embedding FROM items WHERE id % 2 = 0 ORDER BY embedding <=> $1 LIMIT 3000"
	l.restart()
	require.Regexp(t, `Index Files: reads=[1-9]`, l.explain(search, l.vector(1)))
	var whole int
	for _, relation := range []string{"near", "items"} {
		l.restart()
		whole, _ = strconv.Atoi(l.query("SELECT pg_prewarm($1)", relation)[0])
		assert.InEpsilon(t, 5000*64*4/8192, whole, 0.6)
		assert.NotRegexp(t, `reads=[1-9]`, l.explain(search, l.vector(1)))
	}

	small, warnings := l.listening(harness.StartGatewayWith(t, l.folder, harness.Options{CacheBytes: 1 << 20}))
	part, _ := strconv.Atoi(small.query("SELECT pg_prewarm('near', mode => 'read')")[0])
	assert.True(t, part > 100 && part <= 128, part)
	assert.Contains(t, strings.Join(*warnings, "\n"), "does not fit in the cache")
	assert.Equal(t, []string{"0"}, l.through(harness.StartGatewayWith(t, l.folder, harness.Options{CacheBytes: -1})).query("SELECT pg_prewarm('items')"))

	l.query("DROP INDEX near")
	l.restart()
	l.query("SELECT pg_prewarm('items')")
	assert.NotRegexp(t, `reads=[1-9]`, l.explain("SELECT embedding <-> $1 FROM items ORDER BY 1 LIMIT 5", l.vector(1)))

	l.query("CREATE VIEW v AS SELECT 1")
	for arguments, code := range map[string]string{
		"'v'": "42809", "'missing'": "42P01", "NULL": "22023", "'items', 'hot'": "22023", "'items', fork => 'vm'": "22023", "'items', last_block => 3": "0A000",
	} {
		_, err := l.try("SELECT pg_prewarm(" + arguments + ")")
		assert.ErrorContains(t, err, code, arguments)
	}
}
