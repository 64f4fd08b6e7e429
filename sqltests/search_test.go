package sqltests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

var searchOperators = map[string]string{"<->": "l2_ops", "<=>": "cosine_ops", "<#>": "ip_ops"}

// searchLake holds table items (id, title, shelf, embedding), whose vectors lie in overlapping clusters.
type searchLake struct {
	*testing.T
	folder     string
	connection *pgx.Conn
	random     *rand.Rand
	dimension  int
	rows       int
	// huge is an element near the top of what the type holds, or beyond what can be squared.
	huge string
}

func newSearchLake(t *testing.T, vectorType string, dimension int) *searchLake {
	t.Helper()
	l := &searchLake{T: t, folder: t.TempDir(), random: rand.New(rand.NewPCG(uint64(dimension), 1)), dimension: dimension}
	l.huge = map[string]string{"vector": "3e19", "halfvec": "65000"}[vectorType]
	l.restart()
	l.query(fmt.Sprintf("CREATE TABLE items (id bigint, title text, shelf int, embedding %s(%d))", vectorType, dimension))
	return l
}

func (l *searchLake) restart() { l.connection = harness.StartGateway(l, l.folder).Connect(l) }

func (l *searchLake) vector(cluster int) string {
	centre, elements := rand.New(rand.NewPCG(uint64(cluster), 2)), make([]string, l.dimension)
	for i := range elements {
		elements[i] = fmt.Sprintf("%.3f", 0.7*centre.NormFloat64()+l.random.NormFloat64())
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// add copies rows in. A row's shelf is its cluster. With oddities, some vectors are NULL, zero, repeated or huge.
func (l *searchLake) add(n int, oddities bool) {
	var data bytes.Buffer
	vector := ""
	for range n {
		l.rows++
		cluster := l.random.IntN(50)
		switch kind := l.rows % 41; {
		case !oddities || kind > 4 || vector == "":
			vector = l.vector(cluster)
		case kind == 0:
			vector = `\N`
		case kind == 1:
			vector = "[0" + strings.Repeat(",0", l.dimension-1) + "]"
		case kind == 2 && l.rows < 100:
			vector = "[" + l.huge + strings.Repeat(",1", l.dimension-1) + "]"
		}
		fmt.Fprintf(&data, "%d\titem %[1]d\t%d\t%s\n", l.rows, cluster, vector)
	}
	_, err := l.connection.PgConn().CopyFrom(l.Context(), &data, "COPY items FROM STDIN")
	require.NoError(l, err)
}

func (l *searchLake) try(sql string, params ...string) ([]string, error) {
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	result := l.connection.PgConn().ExecParams(l.Context(), sql, values, nil, nil, nil).Read()
	var lines []string
	for _, row := range result.Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return lines, result.Err
}

func (l *searchLake) query(sql string, params ...string) []string {
	lines, err := l.try(sql, params...)
	require.NoError(l, err, sql)
	return lines
}

func (l *searchLake) explain(sql string, params ...string) string {
	return strings.Join(l.query("EXPLAIN ANALYZE "+sql, params...), "\n")
}

// recall compares a query with its exact answer, for fresh vectors.
func (l *searchLake) recall(sql string, k int, target string) float64 {
	const queries = 100
	found := 0
	for i := range queries {
		vector := l.vector(i % 50)
		l.query("SET lancegate.recall = 1")
		exact := l.query(sql, vector)
		l.query("SET lancegate.recall = " + target)
		approximate := l.query(sql, vector)
		require.Len(l, approximate, k, sql)
		found += len(slices.DeleteFunc(approximate, func(row string) bool { return !slices.Contains(exact, row) }))
	}
	return float64(found) / float64(queries*k)
}

// Adding 0 hides a distance from pushdown, so a plain sort over a scan gives the reference.
func TestAnIndexChangesNothingAtFullRecall(t *testing.T) {
	for operator, class := range searchOperators {
		for _, dimension := range []int{1, 3, 8, 50, 128} {
			t.Run(fmt.Sprint(class, dimension), func(t *testing.T) {
				l := newSearchLake(t, "vector", dimension)
				l.add(300, true)
				l.add(300, true)
				vectors := []string{l.vector(3), "[0" + strings.Repeat(",0", dimension-1) + "]"}
				check := func(node string) {
					for _, shape := range []string{
						"SELECT id, title, embedding @ $1 FROM items ORDER BY # LIMIT 7 OFFSET 2",
						"SELECT * FROM items ORDER BY # LIMIT 1000",
						"SELECT id FROM items ORDER BY #",
						"SELECT id FROM items WHERE id % 41 < 6 ORDER BY #, id DESC LIMIT 50",
						"SELECT title FROM items WHERE shelf = 7 OR embedding IS NULL ORDER BY # LIMIT 20",
					} {
						for _, vector := range vectors {
							pushed := strings.NewReplacer("#", "embedding "+operator+" $1", "@", operator).Replace(shape)
							sorted := strings.NewReplacer("#", "(embedding "+operator+" $1) + 0", "@", operator).Replace(shape)
							require.Equal(t, l.query(sorted, vector), l.query(pushed, vector), pushed)
							require.Contains(t, l.explain(pushed, vector), node)
						}
					}
				}
				check("Exact Vector Scan")
				l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_" + class + ") INCLUDE (id, title)")
				l.query("SET lancegate.recall = 1")
				check("Vector Search using")
				l.add(60, true)
				check("Unindexed Rows: 60")
				l.query("UPDATE items SET title = 'changed', embedding = $1 WHERE id % 20 = 0 AND id <= 600", vectors[0])
				l.query("DELETE FROM items WHERE id % 20 = 1 AND id <= 600")
				check("Unindexed Rows: 90")
			})
		}
	}
}

// A join or a subquery may reject any share of the nearest rows, and still k come back whenever k match.
func TestASearchInAJoinIsComplete(t *testing.T) {
	l := newSearchLake(t, "vector", 3)
	l.add(2000, true)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id)")
	l.query("SET lancegate.recall = 1")
	for _, every := range []int{1, 9, 150, 900} {
		wanted := fmt.Sprintf("(SELECT g / 2 AS id, g FROM generate_series(0, 4000) g WHERE g / 2 %% %d = 0) w", every)
		for _, shape := range []string{
			"SELECT id, g, title FROM items JOIN @ USING (id) ORDER BY #, id DESC, g LIMIT 7 OFFSET 2",
			"SELECT id, g FROM items LEFT JOIN @ USING (id) WHERE shelf < 5 ORDER BY #, id DESC, g LIMIT 30",
			"SELECT id, g FROM @ RIGHT JOIN items USING (id) WHERE g IS NOT NULL ORDER BY #, id, g LIMIT 5",
			"SELECT id FROM items WHERE id IN (SELECT id FROM @) ORDER BY # LIMIT 10",
		} {
			for _, vector := range []string{l.vector(3), "[0,0,0]"} {
				pushed := strings.NewReplacer("#", "embedding <-> $1", "@", wanted).Replace(shape)
				sorted := strings.NewReplacer("#", "(embedding <-> $1) + 0", "@", wanted).Replace(shape)
				require.Equal(t, l.query(sorted, vector), l.query(pushed, vector), pushed)
				if every == 1 {
					require.Contains(t, l.explain(pushed, vector), "Vector Search using", "the first shortlist is enough")
				}
			}
		}
	}
}

func TestRecallMeetsItsTarget(t *testing.T) {
	for operator, class := range searchOperators {
		t.Run(class, func(t *testing.T) {
			l := newSearchLake(t, "vector", 64)
			l.add(12000, false)
			l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_" + class + ") INCLUDE (id, shelf)")
			search := "SELECT id FROM items %s ORDER BY embedding " + operator + " $1 LIMIT %d"
			// The margins allow for the chance in a hundred queries.
			require.Greater(t, l.recall(fmt.Sprintf(search, "", 10), 10, "DEFAULT"), 0.95)
			require.Greater(t, l.recall(fmt.Sprintf(search, "", 100), 100, "0.99"), 0.985)
			require.Greater(t, l.recall(fmt.Sprintf(search, "", 400), 400, "0.9"), 0.89)
			for _, filter := range []string{"WHERE id % 2 = 0", "WHERE shelf >= 40", "WHERE title LIKE '%77'"} {
				require.Greater(t, l.recall(fmt.Sprintf(search, filter, 10), 10, "DEFAULT"), 0.95, filter)
			}
			l.query("SET lancegate.probes = 1")
			require.Contains(t, l.explain(fmt.Sprintf(search, "", 1), l.vector(1)), "Lists Probed: 1\n")
			require.Len(t, l.query(fmt.Sprintf(search, "", 5000), l.vector(1)), 5000)
			require.Len(t, l.query(fmt.Sprintf(search, "WHERE id <= 12", 10), l.vector(1)), 10)
		})
	}
}

func TestWideAndHalfPrecisionVectors(t *testing.T) {
	for vectorType, dimensions := range map[string][]int{"vector": {300, 1536, 16000}, "halfvec": {96}} {
		for _, dimension := range dimensions {
			l := newSearchLake(t, vectorType, dimension)
			l.add(150, false)
			l.query("CREATE INDEX ON items USING hnsw (embedding " + vectorType + "_l2_ops) INCLUDE (id)")
			const search = "SELECT id, embedding <-> $1 FROM items ORDER BY 2 LIMIT 1"
			stored := l.query("SELECT embedding FROM items WHERE id = 77")[0]
			require.Equal(t, []string{"77|0"}, l.query(search, stored))
			require.Regexp(t, `(?s)Covered Vector Search.*Rows Re-ranked: \d\n`, l.explain(search, stored))
		}
	}
}

func TestCoveredSearchNeedsNoDataFile(t *testing.T) {
	l := newSearchLake(t, "vector", 40)
	l.add(3000, true)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_cosine_ops) INCLUDE (id, title)")
	vector, answers := l.vector(5), map[string][]string{}
	for _, search := range []string{
		"SELECT id, title FROM items ORDER BY embedding <=> $1 LIMIT 10",
		"SELECT embedding, 1 - (embedding <=> $1) FROM items WHERE id > 2900 ORDER BY embedding <=> $1 LIMIT 100",
		"SELECT id FROM items ORDER BY embedding <=> $1",
	} {
		answers[search] = l.query(search, vector)
		require.NotEmpty(t, answers[search])
	}
	const uncovered = "SELECT id, shelf FROM items ORDER BY embedding <=> $1 LIMIT 10"
	require.Regexp(t, `(?s)->  Vector Search.*Read From Table: shelf.*Data Files: reads=[1-9]`, l.explain(uncovered, vector))

	require.NoError(t, os.Rename(filepath.Join(l.folder, "items.lance", "data"), filepath.Join(t.TempDir(), "data")))
	for search, answer := range answers {
		l.restart()
		require.Regexp(t, `(?s)Covered Vector Search.*Index Files: reads=[1-9].*Data Files: reads=0 bytes=0`, l.explain(search, vector))
		require.Equal(t, answer, l.query(search, vector))
	}
	_, err := l.try(uncovered, vector)
	require.ErrorContains(t, err, "58P01")
}

func TestADamagedIndexCostsOnlyItsSearches(t *testing.T) {
	const search = "SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 10"
	for _, name := range []string{"index.idx", "auxiliary.idx"} {
		l := newSearchLake(t, "vector", 40)
		l.add(500, false)
		vector := l.vector(1)
		exact := l.query(search, vector)
		l.query("CREATE INDEX broken ON items USING ivf_rq (embedding)")
		files, err := filepath.Glob(filepath.Join(l.folder, "items.lance", "_indices", "*", name))
		require.NoError(t, err)
		require.NoError(t, os.Truncate(files[0], 1000))
		l.restart()
		var failure *pgconn.PgError
		_, err = l.try(search, vector)
		require.ErrorAs(t, err, &failure)
		require.Equal(t, "XX001", failure.Code)
		require.Contains(t, failure.Message, `index "broken"`)
		require.Equal(t, []string{"500"}, l.query("SELECT count(*) FROM items"))
		l.query("DROP INDEX broken")
		require.Equal(t, exact, l.query(search, vector))
	}
}

func TestAnIndexHoldsItsTransactionsRows(t *testing.T) {
	const search = "SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 1"
	l := newSearchLake(t, "vector", 40)
	l.add(100, false)
	rival := harness.StartGateway(t, l.folder).Connect(t)
	for _, contested := range []bool{true, false} {
		l.query("BEGIN")
		l.add(100, false)
		l.query("CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)")
		if contested {
			// The rival takes the row ids that the index has recorded.
			_, err := rival.Exec(t.Context(), "INSERT INTO items (id) VALUES (0)")
			require.NoError(t, err)
			_, err = l.try("COMMIT")
			require.ErrorContains(t, err, "40001")
			require.Equal(t, []string{"101"}, l.query("SELECT count(*) FROM items"))
		} else {
			l.query("COMMIT")
		}
	}
	l.restart()
	stored := l.query("SELECT embedding FROM items WHERE id = 250")[0]
	require.Equal(t, []string{"250"}, l.query(search, stored))
	require.Regexp(t, `(?s)Covered Vector Search.*Data Files: reads=0`, l.explain(search, stored))
}

func TestIndexesOverOddTables(t *testing.T) {
	const search = "SELECT id FROM items ORDER BY embedding <=> '[1,1,1,1,1,1,1,1]' LIMIT 3"
	for values, expected := range map[string][]string{
		"":                     nil,
		"(1, NULL), (2, NULL)": {"1", "2"},
		"(1, NULL), (2, '[0,0,0,0,0,0,0,0]'), (3, '[1,2,3,4,5,6,7,8]')":                 {"3", "2", "1"},
		"(0, '[1,2,3,4,5,6,7,8]')" + strings.Repeat(", (1, '[1,1,1,1,1,1,1,1]')", 2000): {"1", "1", "1"},
	} {
		l := newSearchLake(t, "vector", 8)
		l.query("BEGIN")
		l.query("DROP TABLE items")
		l.query("CREATE TABLE items (id int, embedding vector(8))")
		if values != "" {
			l.query("INSERT INTO items VALUES " + values)
		}
		l.query("CREATE INDEX ON items USING ivf_rq (embedding vector_cosine_ops) INCLUDE (id)")
		require.Equal(t, expected, l.query(search))
		l.query("COMMIT")
		l.restart()
		require.Equal(t, expected, l.query(search))
		require.Equal(t, values != "", strings.Contains(l.explain(search), "Covered Vector Search"))
	}
}
