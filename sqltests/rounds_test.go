package sqltests

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// The rows have long runs of equal distances, NULL and zero vectors, and are more than all rounds with a limit take.
func TestJoinsAndGroupsWithoutALimitComeInRounds(t *testing.T) {
	connection := harness.StartGateway(t, t.TempDir()).Connect(t)
	lines := func(query string) []string {
		rows, _ := connection.Query(t.Context(), query, pgx.QueryExecModeSimpleProtocol)
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err, query)
		return texts
	}
	_, err := connection.Exec(t.Context(), `
		CREATE TABLE items AS SELECT i AS id, i % 7 AS kind, CASE WHEN i % 97 > 0 THEN ARRAY[i % 20, i % 23] END::vector(2) AS v FROM generate_series(1, 12000) i;
		CREATE TABLE kinds AS SELECT i / 2 AS kind, i AS part FROM generate_series(0, 9) i`)
	require.NoError(t, err)
	queries := []string{
		"SELECT id || ' ' || part FROM items JOIN kinds USING (kind) ORDER BY v <-> '[3,4]', id, part",
		"SELECT concat(id, ' ', part) FROM items LEFT JOIN kinds USING (kind) ORDER BY 1 - (v <=> '[3,4]') DESC, id DESC, part",
		"SELECT id::text FROM items JOIN kinds USING (kind) WHERE id % 400 = part ORDER BY v <-> '[3,4]' NULLS FIRST, id",
		"SELECT (id % 9000)::text FROM items GROUP BY id % 9000 ORDER BY min(v <-> '[3,4]'), id % 9000",
		"SELECT kind::text FROM items GROUP BY kind HAVING kind > 2 ORDER BY min(v <-> '[3,4]'), kind",
	}
	var want [][]string
	for _, query := range queries {
		want = append(want, lines(query))
		assert.NotContains(t, lines("EXPLAIN " + query)[0], "Search Rounds")
	}
	_, err = connection.Exec(t.Context(), "CREATE INDEX ON items USING ivf_rq (v); CREATE INDEX ON items USING ivf_rq (v vector_cosine_ops)")
	require.NoError(t, err)
	for i, query := range queries {
		assert.Equal(t, want[i], lines(query), query)
		assert.Regexp(t, `^Search Rounds .* rows=[1-9]\d* loops=1`, lines("EXPLAIN ANALYZE " + query)[0], query)
	}
}
