package sqltests

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/engine"
	"lancegate/sqltests/internal/harness"
)

// bigRows is enough for several threads to share a scan.
const bigRows = 200_000

func loadBig(t *testing.T, c *pgx.Conn) {
	t.Helper()
	var data strings.Builder
	for i := range bigRows {
		note := fmt.Sprintf("note %0*d", i%20, i)
		if i%7 == 0 {
			note = `\N`
		}
		fmt.Fprintf(&data, "%d\t%d\t%d.%02d\t%d.5\t%s\n", i, i%10, i/100, i%100, i, note)
	}
	wireExec(t, c, "CREATE TABLE big (id int, shelf smallint, price numeric(9,2), weight numeric, note text)")
	_, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader(data.String()), "COPY big FROM STDIN")
	require.NoError(t, err)
}

func TestEngineOverALargeTable(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	c := server.Connect(t)
	loadBig(t, c)

	t.Run("threads share a scan", func(t *testing.T) {
		assert.Equal(t, "(200000,19999900000,199999000.00,20000000000.0,171428)",
			wireValue[string](t, c, "SELECT ROW(count(*), sum(id), sum(price), sum(weight), count(DISTINCT note))::text FROM big"))
		assert.Equal(t, 171428, wireValue[int](t, c, "SELECT count(*) FROM big a JOIN big b ON a.note = b.note AND substr(b.note, 6)::int = a.id"))
		assert.Equal(t, bigRows, wireValue[int](t, c, "SELECT count(*) FROM (SELECT id, sum(weight) total FROM big GROUP BY id) s WHERE total = id + 0.5"))
		assert.Equal(t, bigRows, wireValue[int](t, c, `SELECT count(*) FROM (SELECT id, sum(weight) OVER (ORDER BY id) running,
			sum(weight) OVER (PARTITION BY shelf) total FROM big) s WHERE running = (id + 1.0) * (id + 1) / 2 AND total = 1999910000 + id % 10 * 20000`))
	})
	t.Run("an aggregate sees a subquery's order", func(t *testing.T) {
		assert.True(t, wireValue[bool](t, c, "SELECT array_agg(id) = ARRAY(SELECT generate_series(199999, 0, -1)) FROM (SELECT id FROM big ORDER BY price DESC) s"))
	})
	t.Run("pages over ties do not overlap", func(t *testing.T) {
		for _, offset := range []int{9990, 10010, 20000} {
			assert.Equal(t, offset%20000*10+offset/20000, wireValue[int](t, c, "SELECT id FROM big ORDER BY shelf LIMIT 1 OFFSET $1", offset))
		}
	})
	t.Run("an error after many rows is not a short result", func(t *testing.T) {
		wireFailure(t, c, "22012", "SELECT 1 / (id - 190000) FROM (SELECT id FROM big OFFSET 0) s")
		wireFailure(t, c, "22012", "SELECT id FROM (SELECT id FROM big WHERE 1 / (id - 190000) = 0 OFFSET 0) s")
	})
	t.Run("cursors run side by side, and outlive a commit", func(t *testing.T) {
		wireExec(t, c, `BEGIN; DECLARE up CURSOR WITH HOLD FOR SELECT id FROM (SELECT id FROM big OFFSET 0) s;
			DECLARE down CURSOR FOR SELECT id FROM big ORDER BY price DESC; MOVE 5000 IN up; MOVE 5000 IN down`)
		assert.Equal(t, 194999, wireValue[int](t, c, "FETCH down"))
		wireExec(t, c, "COMMIT; MOVE 150000 IN up")
		assert.Equal(t, 155000, wireValue[int](t, c, "FETCH up"))
		wireExec(t, c, "CLOSE up")
	})
	t.Run("sessions run at once", func(t *testing.T) {
		var group sync.WaitGroup
		for shelf := range 6 {
			other := server.Connect(t)
			group.Go(func() {
				var total int
				err := other.QueryRow(t.Context(), "SELECT sum(a.shelf) FROM big a JOIN big b USING (weight) WHERE a.shelf = $1", shelf).Scan(&total)
				assert.NoError(t, err)
				assert.Equal(t, shelf*bigRows/10, total)
			})
		}
		group.Wait()
	})
	t.Run("a query that ends early leaves nothing running", func(t *testing.T) {
		before := runtime.NumGoroutine()
		for range 20 {
			assert.Equal(t, 1, wireValue[int](t, c, "SELECT g FROM generate_series(1, 1e12::bigint) g UNION ALL SELECT id FROM big LIMIT 1"))
			wireFailure(t, c, "22012", "SELECT sum(1 / id) FROM big, generate_series(1, 3)")
		}
		assert.Eventually(t, func() bool { return runtime.NumGoroutine() < before+10 }, 10*time.Second, 10*time.Millisecond)
	})
}

func TestEngineWorkCanBeStopped(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (v vector(1)); INSERT INTO t VALUES ('[1]'), ('[2]')")
	wireExec(t, c, "SET statement_timeout = '200ms'")
	for _, endless := range []string{
		"SELECT count(*) FROM generate_series(1, 1e15::bigint)",
		"SELECT count(*) FROM generate_series(1, 5000) a, generate_series(1, 5000) b, generate_series(1, 5000) c WHERE a + b + c = 0",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
		"SELECT pg_sleep(1000), count(*) FROM t",
		"SELECT count(*) FROM t WHERE pg_sleep(1000 + vector_norm(v)) IS NULL",
		"SELECT (SELECT v FROM t WHERE pg_sleep(1000) IS NULL ORDER BY v <-> o.v LIMIT 1) FROM t o",
	} {
		wireFailure(t, c, "57014", endless)
	}
}

// spillsUnder returns a connection on which a sort of 200 MB has spilled, and has given the right rows.
func spillsUnder(t *testing.T, limits engine.Options) *pgx.Conn {
	t.Helper()
	temp := t.TempDir()
	limits.TempFolder = temp
	c := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: limits}).Connect(t)
	wireExec(t, c, "BEGIN; DECLARE sorted CURSOR FOR SELECT g, repeat(md5(g::text), 16) FROM generate_series(1, 400000) g ORDER BY g DESC; MOVE 9 IN sorted")
	var spilled int64
	require.NoError(t, filepath.Walk(temp, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			spilled += info.Size()
		}
		return err
	}))
	assert.Positive(t, spilled)
	var (
		g    int
		text string
	)
	wireExec(t, c, "MOVE 399990 IN sorted")
	require.NoError(t, c.QueryRow(t.Context(), "FETCH sorted").Scan(&g, &text))
	assert.Equal(t, 1, g)
	assert.Equal(t, strings.Repeat("c4ca4238a0b923820dcc509a6f75849b", 16), text)
	wireExec(t, c, "COMMIT")
	return c
}

const gathers = "SELECT length(string_agg(repeat('x', 1000 + g % 2), '')) FROM generate_series(1, 400000) g"

// averages holds a total of 16 kB for each group.
const averages = "SELECT count(mean) FROM (SELECT avg(array_fill(g, ARRAY[2000])::vector) AS mean FROM generate_series(1, %d) g GROUP BY g) groups"

func TestEngineSpillsPastItsMemory(t *testing.T) {
	c := spillsUnder(t, engine.Options{MemoryBytes: 128 << 20})
	wireFailure(t, c, "53200", gathers)
	wireFailure(t, c, "53200", fmt.Sprintf(averages, 10_000))
	wireExec(t, c, fmt.Sprintf(averages, 2000)) // the failed query has given back what it held
}

func TestOneQuerySpillsPastItsShare(t *testing.T) {
	c := spillsUnder(t, engine.Options{MemoryBytes: 2 << 30, EachQueryBytes: 128 << 20})
	wireFailure(t, c, "53200", gathers)
	wireFailure(t, c, "53200", fmt.Sprintf(averages, 10_000))
	wireExec(t, c, fmt.Sprintf(averages, 2000))
}

func TestAQueryWaitsForAShare(t *testing.T) {
	server := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Engine: engine.Options{MemoryBytes: 256 << 20, EachQueryBytes: 128 << 20}})
	holder, waiter := server.Connect(t), server.Connect(t)
	const sorts = "SELECT g FROM generate_series(1, 5000) g GROUP BY g ORDER BY g DESC"
	wireExec(t, holder, "BEGIN; DECLARE a CURSOR FOR "+sorts+"; FETCH a; DECLARE b CURSOR FOR "+sorts+"; FETCH b")
	wireExec(t, waiter, "SET statement_timeout = 200")
	wireFailure(t, waiter, "57014", sorts)
	wireExec(t, waiter, "RESET statement_timeout")
	wireExec(t, holder, "CLOSE a")
	wireExec(t, waiter, sorts)
}

// No name or text of the user's reaches DuckDB as SQL, and none of its functions or tables can be named.
func TestEngineSeesNoUserSQL(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, `CREATE TABLE "a""; b" ("c1" text, "C1" text, "x""--" text)`)
	for _, text := range []string{`'`, `''; SELECT 1 --`, `\'`, `$$`, `"`, "/* \u00a0 \u2003", "lancegate failure 0", "\n", `%`} {
		wireExec(t, c, "BEGIN")
		_, err := c.Exec(t.Context(), `INSERT INTO "a""; b" VALUES ($1, 'upper', $1)`, text)
		require.NoError(t, err)
		assert.Equal(t, text+"upper"+text, wireValue[string](t, c, `SELECT max("c1" || "C1") || $1 FROM "a""; b" GROUP BY "x""--" HAVING "x""--" = $1`, text))
		wireExec(t, c, "ROLLBACK")
	}
	wireFailure(t, c, "42883", "SELECT * FROM read_csv('rows.csv')")
	wireFailure(t, c, "42883", "SELECT * FROM duckdb_settings()")
	wireFailure(t, c, "42883", "SELECT * FROM go_scan(16777216)")
	wireFailure(t, c, "42P01", `SELECT count(*) FROM "rows.csv"`)
}

// Each shape either answers or is refused as too complex, and none takes the server down.
func TestEngineTakesLongAndDeepQueries(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (x int); INSERT INTO t VALUES (1)")
	nested := func(n int, before, core, after string) string {
		return strings.Repeat(before, n) + core + strings.Repeat(after, n)
	}
	joins := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf(" JOIN t t%d USING (x)", i)
		}
		return text
	}
	ctes := func(n int, body string) string {
		text := "WITH w0 AS (SELECT x FROM t)"
		for i := range n {
			text += fmt.Sprintf(", w%d AS (%s)", i+1, strings.ReplaceAll(body, "#", fmt.Sprint("w", i)))
		}
		return fmt.Sprintf("%s SELECT count(x) FROM w%d", text, n)
	}
	for query, expected := range map[string]int{
		"SELECT sum(x" + strings.Repeat(" + x", 899) + ") FROM t":                                              900,
		"SELECT count(*) FROM t HAVING false" + strings.Repeat(" OR max(x) = 2", 3000) + " OR max(x) = 1":      1,
		"SELECT count(*) FROM (SELECT x FROM t" + strings.Repeat(" UNION ALL SELECT 1", 499) + ") s":           500,
		"SELECT count(*) FROM (VALUES (0)" + strings.Repeat(", (1)", 19999) + ") v":                            20000,
		"SELECT max(x) FROM " + nested(20, "(SELECT x + x AS x FROM ", "t", ") s"):                             1 << 20,
		"SELECT max(x) FROM " + nested(20, "(SELECT x + x AS x FROM ", "t", " GROUP BY x) s") + " WHERE x > 0": 1 << 20,
		"SELECT " + nested(10, "(SELECT max(x) + o.x FROM t WHERE x <= ", "o.x", ")") + " FROM t o":            2,
		"SELECT CASE" + strings.Repeat(" WHEN max(x) = 2 THEN 0", 600) + " ELSE 7 END FROM t":                  7,
		"SELECT count(*) FROM t" + strings.Repeat(", LATERAL (SELECT x + 1)", 60):                              1,
		"SELECT " + nested(40, "(SELECT count(*) OVER w * rank() OVER w WINDOW w AS (ORDER BY ", "1", "))"):    1,
		"SELECT count(*) FROM t" + joins(40):                                                                   1,
		"SELECT count(*) FROM t a, t b WHERE (a.x, b.x) IN ((1, 1)" + numbered(60_000, ", (#, 0)") + ")":       1,
		ctes(30, "SELECT a.x FROM # a JOIN # b USING (x)"):                                                     1,
	} {
		assert.Equal(t, expected, wireValue[int](t, c, query), "%.100s", query)
	}
	for _, query := range []string{
		"SELECT max(x) FROM " + nested(300, "(SELECT x FROM ", "t", " GROUP BY x) s"),
		"SELECT " + nested(200, "(SELECT o.x + ", "1", " FROM t)") + " FROM t o",
		"SELECT count(*) FROM t" + joins(400),
		"SELECT count(*) FROM t o" + strings.Repeat(", LATERAL (SELECT FROM t WHERE x = o.x)", 40),
		"SELECT ARRAY[0" + numbered(200, ", (SELECT x + # FROM t WHERE x = o.x)") + "] FROM t o",
		"SELECT ARRAY[0" + numbered(2000, ", sum(x + #)") + "] FROM t",
		"SELECT ARRAY[0" + numbered(2000, ", generate_series(#, #)") + "]",
		"SELECT count(*) FROM t a, t b WHERE true" + numbered(50_000, " AND a.x + # <> b.x"),
		"SELECT count(*) FROM (TABLE t" + strings.Repeat(" UNION ALL (TABLE t"+strings.Repeat(" UNION ALL TABLE t", 100)+")", 50) + ") s",
		ctes(5000, "SELECT x FROM # GROUP BY x"),
		ctes(5000, "SELECT a.x FROM # a JOIN # b USING (x)"),
	} {
		wireFailure(t, c, "54001", query)
	}
}

// numbered repeats a text, with a new number in place of each #.
func numbered(times int, text string) string {
	var all strings.Builder
	for i := range times {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func TestEngineTakesParameters(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (id bigint, price numeric(5,2), born date, v vector(1)); INSERT INTO t VALUES (1, 2.5, '2024-01-01', '[1]')")
	for query, types := range map[string]string{
		"SELECT a.id FROM t a JOIN t b ON a.id = b.id + $1 WHERE b.born > $2 GROUP BY 1 HAVING sum(a.price) > $3 LIMIT $4": "{bigint,date,numeric,bigint}",
		"SELECT $1, count(*) FROM t GROUP BY 1 UNION SELECT $2, $3":                                                        "{text,text,bigint}",
		"SELECT lag(price, $1, $2) OVER (ORDER BY id ROWS $3 PRECEDING) FROM t WHERE $4 IN (SELECT born FROM t)":           "{integer,numeric,bigint,date}",
		"SELECT * FROM t, LATERAL (SELECT 1 FROM t i WHERE i.id = ANY ($1) ORDER BY i.v <-> $2 LIMIT $3) s":                "{bigint[],vector,bigint}",
		"SELECT * FROM (VALUES ($1, 1), (2.5, $2)) v, generate_series(1, $3)":                                              "{numeric,integer,integer}",
	} {
		wireExec(t, c, "PREPARE p AS "+query)
		assert.Equal(t, types, wireValue[string](t, c, "SELECT parameter_types::text FROM pg_prepared_statements WHERE name = 'p'"), query)
		wireExec(t, c, "DEALLOCATE p")
	}
	for _, price := range []string{"1", "1.000", "NaN"} {
		expected := map[string]string{"1": "3.50", "1.000": "3.500", "NaN": "NaN"}[price]
		assert.Equal(t, expected, wireValue[string](t, c, "SELECT sum(price + $1)::text FROM t", price))
	}
}
