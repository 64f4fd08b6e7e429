package sqltests

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// costLine is what postgres_fdw reads from the end of a plan's first line.
var costLine = regexp.MustCompile(`\(cost=\d+\.\d\d\.\.(\d+\.\d\d) rows=(\d+) width=\d+\)$`)

func TestExplainEstimatesRowsAndCosts(t *testing.T) {
	connection := harness.StartGateway(t, t.TempDir()).Connect(t)
	run := func(statements string) {
		_, err := connection.Exec(t.Context(), statements)
		require.NoError(t, err)
	}
	explain := func(query string) (cost, rows float64) {
		var line string
		require.NoError(t, connection.QueryRow(t.Context(), "EXPLAIN "+query).Scan(&line), query)
		parts := costLine.FindStringSubmatch(line)
		require.NotNil(t, parts, line)
		cost, _ = strconv.ParseFloat(parts[1], 64)
		rows, _ = strconv.ParseFloat(parts[2], 64)
		return cost, rows
	}
	expect := func(query string, want float64) {
		_, rows := explain(query)
		assert.InDelta(t, 1, max(rows/want, want/rows), 1, "%s: %v rows", query, rows)
	}
	run(`CREATE TABLE items AS SELECT i AS id, i % 50 AS kind, i / 10 AS doc, 'item ' || i AS title, ARRAY[i % 317, i % 101]::vector(2) AS v FROM generate_series(1, 50000) i;
		CREATE TABLE kinds AS SELECT i AS kind, 'kind ' || i AS name FROM generate_series(0, 49) i;
		CREATE TABLE nothing (id int)`)
	const unknown = "((SELECT null::integer)::integer)"
	for query, want := range map[string]float64{
		"SELECT * FROM items":                                               50000,
		"SELECT * FROM nothing WHERE id = 1":                                1,
		"SELECT * FROM items WHERE kind = 7":                                1000,
		"SELECT * FROM items WHERE id = 7":                                  1,
		"SELECT * FROM items WHERE id = ANY ('{1,2,3,4}')":                  4,
		"SELECT * FROM items WHERE doc = 7":                                 10,
		"SELECT * FROM items WHERE id < 1000":                               1000,
		"SELECT * FROM items WHERE title LIKE '%7' AND kind < 25":           2000,
		"SELECT * FROM items WHERE v IS NOT NULL":                           50000,
		"SELECT * FROM items WHERE id = " + unknown:                         1,
		"SELECT ctid FROM items WHERE kind = " + unknown:                    1000,
		"SELECT * FROM items WHERE kind = 7 ORDER BY v <-> '[0,0]'":         1000,
		"SELECT * FROM items ORDER BY v <-> '[0,0]' LIMIT 10":               10,
		`SELECT * FROM "items/v" WHERE query = '[0,0]' AND k = 25`:          25,
		"SELECT * FROM items JOIN kinds USING (kind)":                       50000,
		"SELECT * FROM items a, items b WHERE a.doc = b.doc":                500000,
		"SELECT * FROM items JOIN kinds USING (kind) WHERE name = 'kind 7'": 1000,
		"SELECT kind FROM items GROUP BY 1":                                 50,
		"SELECT doc FROM items GROUP BY 1":                                  5000,
		"SELECT id / 1000 FROM items GROUP BY 1":                            50,
	} {
		expect(query, want)
	}

	lookup := "SELECT title FROM items WHERE id = " + unknown
	scanCost, _ := explain(lookup)
	run("CREATE INDEX ON items (id); DELETE FROM items WHERE kind BETWEEN 1 AND 25")
	indexCost, _ := explain(lookup)
	assert.Less(t, indexCost, scanCost/100)
	expect("SELECT * FROM items WHERE kind < 30", 5000)
}
