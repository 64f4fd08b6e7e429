package sqltests

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/engine"
	"lancegate/internal/session"
	"lancegate/sqltests/internal/harness"
)

// A function, and then a scan, hands DuckDB more than its limit.
func TestValuesPastTheEnginesMemoryFailOnlyTheirQuery(t *testing.T) {
	c := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: engine.Options{MemoryBytes: 128 << 20}}).Connect(t)
	wireExec(t, c, "CREATE TABLE wide AS SELECT repeat('x', 150000000) AS body")
	for _, query := range []string{
		"SELECT count(DISTINCT repeat('x', 1000000 + g)) FROM generate_series(1, 2048) g",
		"SELECT count(DISTINCT body) FROM wide",
	} {
		wireFailure(t, c, "53200", query)
	}
	assert.Equal(t, 3, wireValue[int](t, c, "SELECT count(DISTINCT g) FROM generate_series(1, 3) g"))
}

var starveFor = flag.Duration("starve", 5*time.Second, "how long TestStarvedQueriesAreRightOrRefused runs")

// starving holds queries over 60,000 rows of 500 bytes that need memory in different places, with their answers.
var starving = map[string]int64{
	"SELECT count(DISTINCT body) FROM docs":                                                                                        60_000,
	"SELECT count(*) FROM docs a JOIN docs b USING (body)":                                                                         60_000,
	"SELECT count(DISTINCT repeat(body, 8)) FROM docs WHERE id <= 5000":                                                            5000,
	"SELECT sum(length(joined)) FROM (SELECT string_agg(body, '' ORDER BY id) AS joined FROM docs GROUP BY id % 7) s":              30_000_000,
	"SELECT count(earlier) FROM (SELECT lag(body) OVER (ORDER BY body) AS earlier FROM docs) s":                                    59_999,
	"SELECT count(DISTINCT near) FROM (SELECT array_agg(body) OVER (ORDER BY id ROWS 3 PRECEDING) AS near FROM docs) s":            60_000,
	"SELECT count(DISTINCT (id, part)) FROM docs, unnest(ARRAY[body, upper(body) || '.']) part":                                    120_000,
	"SELECT count(mean) FROM (SELECT avg(array_fill(id, ARRAY[100])::vector) AS mean FROM docs GROUP BY id % 20000) s":             20_000,
	"SELECT count(*) FROM (SELECT body FROM docs GROUP BY CUBE (body, id % 3)) s":                                                  120_004,
	"SELECT count(*) FROM (SELECT body || '!' FROM docs EXCEPT SELECT body FROM docs) s":                                           60_000,
	"SELECT count(*) FROM docs a WHERE id = (SELECT max(id) FROM docs b WHERE b.body = a.body)":                                    60_000,
	"WITH RECURSIVE r (n, s) AS (VALUES (1, 'a') UNION ALL SELECT n + 1, s || s FROM r WHERE n < 25) SELECT max(length(s)) FROM r": 1 << 24,
}

// Six clients share the least memory that the engine takes, and cancel a third of their queries at random moments.
func TestStarvedQueriesAreRightOrRefused(t *testing.T) {
	server := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: engine.Options{MemoryBytes: 128 << 20, TempFolder: t.TempDir()}})
	wireExec(t, server.Connect(t), "CREATE TABLE docs AS SELECT g AS id, rpad(md5(g::text), 500, 'x') AS body FROM generate_series(1, 60000) g")
	var (
		clients  sync.WaitGroup
		lock     sync.Mutex
		outcomes = map[string]int{}
	)
	queries, end := slices.Sorted(maps.Keys(starving)), time.Now().Add(*starveFor)
	for client := range uint64(6) {
		c, random := server.Connect(t), rand.New(rand.NewPCG(client, 0))
		clients.Go(func() {
			for time.Now().Before(end) {
				_, _ = c.Exec(t.Context(), fmt.Sprint("SET statement_timeout = ", random.IntN(3)/2*(1+random.IntN(1000)))) // which may itself time out
				var answer int64
				query, outcome := queries[random.IntN(len(queries))], "answered"
				if err := c.QueryRow(t.Context(), query).Scan(&answer); err == nil {
					assert.Equal(t, starving[query], answer, query)
				} else if refusal := (*pgconn.PgError)(nil); assert.ErrorAs(t, err, &refusal, query) {
					outcome = refusal.Code
					assert.Contains(t, []string{"53200", "57014"}, outcome, "%s: %v", query, err)
				}
				lock.Lock()
				outcomes[outcome]++
				lock.Unlock()
			}
		})
	}
	clients.Wait()
	t.Log(outcomes)
	assert.Equal(t, 60_000, wireValue[int](t, server.Connect(t), "SELECT count(DISTINCT body) FROM docs"))
}

func TestDamagedSpillFilesFailOnlyTheirQuery(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"cut": func(path string) error { return os.Truncate(path, 1000) },
		"overwritten": func(path string) error {
			info, err := os.Stat(path)
			require.NoError(t, err)
			return os.WriteFile(path, []byte(strings.Repeat("\xa5", int(info.Size()))), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			temp := t.TempDir()
			c := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: engine.Options{MemoryBytes: 128 << 20, TempFolder: temp}}).Connect(t)
			wireExec(t, c, "DECLARE sorted CURSOR WITH HOLD FOR SELECT g, repeat(md5(g::text), 16) FROM generate_series(1, 400000) g ORDER BY g DESC; MOVE 9 IN sorted")
			require.NoError(t, filepath.WalkDir(temp, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				return damage(path)
			}))
			wireFailure(t, c, "58030", "MOVE ALL IN sorted")
			assert.Equal(t, 3, wireValue[int](t, c, "SELECT count(DISTINCT g) FROM generate_series(1, 3) g"))
		})
	}
}

// withRoomFor starts a gateway under a ceiling that leaves it so many bytes. The ceiling is the test process's own.
func withRoomFor(t *testing.T, bytes int64) harness.Server {
	t.Helper()
	debug.FreeOSMemory()
	self, err := procfs.Self()
	require.NoError(t, err)
	stat, err := self.Stat()
	require.NoError(t, err)
	return harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: engine.Options{MemoryBytes: 128 << 20}, Prepare: func(m *session.Manager) {
		t.Cleanup(m.LimitMemory(int64(stat.ResidentMemory()) + bytes))
	}})
}

func TestStatementsFailAtTheCeilingOfMemory(t *testing.T) {
	c := withRoomFor(t, 256<<20).Connect(t)
	for _, query := range []string{
		"SELECT 1" + numbered(30, ", repeat('x', 20000000 + #)"),
		"SELECT cardinality(ARRAY(SELECT repeat('x', 900) FROM generate_series(1, 1000000)))",
		"SELECT 1 IN (1" + strings.Repeat(",1", 1_000_000) + ")",
		"SELECT count(*) FROM generate_series(1, 3) a, generate_series(1, 3) b WHERE true" + numbered(10_000, " AND a + # <> b"),
	} {
		wireFailure(t, c, "53200", query)
		assert.Equal(t, 1_000_000, wireValue[int](t, c, "SELECT length(repeat('x', 1000000))"))
	}
}

func TestASessionCannotHoardPastTheCeiling(t *testing.T) {
	server := withRoomFor(t, 256<<20)
	hoarder, other := server.Connect(t), server.Connect(t)
	var err error
	for i := 0; i < 10_000 && err == nil; i++ {
		_, err = hoarder.Exec(t.Context(), fmt.Sprintf("PREPARE p%d AS SELECT '%s'", i, strings.Repeat("x", 200_000)), pgx.QueryExecModeSimpleProtocol)
	}
	require.ErrorContains(t, err, "53200")
	// An ordinary statement is also ended now if it is not brief, so this one may need another try.
	require.Eventually(t, func() bool {
		_, err := hoarder.Exec(t.Context(), "DEALLOCATE ALL", pgx.QueryExecModeSimpleProtocol)
		return err == nil
	}, time.Minute, time.Millisecond)
	assert.Equal(t, 1_000_000, wireValue[int](t, other, "SELECT length(repeat('x', 1000000))"))
}
