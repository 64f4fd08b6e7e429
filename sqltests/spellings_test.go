package sqltests

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spellings holds queries that an index serves. <D> marks a distance from $1, which the reference hides from pushdown.
var spellings = map[string][]string{
	"vector_cosine_ops": {
		"SELECT id, 1 - <embedding <=> $1> AS similarity FROM items ORDER BY similarity DESC, id LIMIT 60",
		"SELECT id FROM items ORDER BY 1 - <embedding <=> $1> DESC NULLS LAST, id LIMIT 40",
		"SELECT id FROM items WHERE embedding IS NOT NULL AND shelf < 25 ORDER BY 1 - <cosine_distance($1, embedding)> DESC, id DESC LIMIT 30 OFFSET 3",
		"SELECT id FROM items ORDER BY <embedding <=> $1> NULLS FIRST, id LIMIT 45",
		"SELECT id, title FROM items ORDER BY 1 - <embedding <=> $1> DESC, id",
		"SELECT id FROM items ORDER BY round((100 * (1 - <embedding <=> $1> / 2))::numeric) DESC NULLS LAST, id LIMIT 50",
		"SELECT id FROM items WHERE 1 - <embedding <=> $1> > 0.35",
		"SELECT id FROM items WHERE 1 - <embedding <=> $1> >= 0.35 ORDER BY 1 - <embedding <=> $1> DESC, id LIMIT 500",
		"SELECT count(*), min(id) FROM items WHERE <embedding <=> $1> BETWEEN 0.6 AND 0.7 AND shelf % 2 = 1",
		"SELECT shelf, max(1 - <embedding <=> $1>) FROM items WHERE id % 41 > 1 GROUP BY shelf ORDER BY 2 DESC, 1 LIMIT 4",
		"SELECT shelf, max(1 - <embedding <=> $1>) FROM items GROUP BY shelf ORDER BY 2 DESC, 1 LIMIT 30",
	},
	"vector_l2_ops": {
		"SELECT id FROM items ORDER BY <$1 <-> embedding::vector>, id LIMIT 9",
		"SELECT id FROM items ORDER BY 1 / (1 + <l2_distance(embedding, $1)>) DESC NULLS LAST, id LIMIT 9",
		"SELECT id FROM items ORDER BY <embedding <-> $1>::real, id DESC LIMIT 9",
		"SELECT id FROM items ORDER BY round(<embedding <-> $1>), id DESC LIMIT 25",
		"SELECT id FROM items ORDER BY round(<embedding <-> $1> / 1000), id DESC LIMIT 5",
		"SELECT id FROM items WHERE shelf <> 3 ORDER BY round(<embedding <-> $1>), id DESC OFFSET 2",
		"SELECT id, <embedding <-> $1> FROM items WHERE id % 41 IN (1, 2, 3) ORDER BY 2 FETCH FIRST 3 ROWS WITH TIES",
		"SELECT id, <embedding <-> $1> FROM items WHERE 9.5 > <embedding <-> $1> ORDER BY 2, 1",
		"SELECT id FROM items WHERE <embedding <-> $1> <= 9.5 LIMIT 7",
		"SELECT shelf, count(*) FROM items JOIN generate_series(1, 9) s (shelf) USING (shelf) WHERE <embedding <-> $1> < 10 GROUP BY 1 ORDER BY 1",
		"SELECT shelf, min(<embedding <-> $1>) FROM items GROUP BY shelf ORDER BY 2, 1 LIMIT 12 OFFSET 1",
		"SELECT id % 2, min(<embedding <-> $1>) FROM items GROUP BY 1 ORDER BY 2, 1 LIMIT 5",
		"WITH best AS (SELECT shelf, min(<embedding <-> $1>) d FROM items GROUP BY 1 ORDER BY d, 1 LIMIT 3) SELECT s, d FROM best JOIN generate_series(0, 49) s ON s = shelf ORDER BY 1",
		"SELECT s / 2, min(<embedding <-> $1>) FROM items JOIN generate_series(0, 40) s ON s = shelf GROUP BY 1 HAVING s / 2 <> 1 ORDER BY 2, 1 LIMIT 3",
		"SELECT n, id, score FROM generate_series(1, 2) n, LATERAL (SELECT id, -<embedding <-> $1> AS score FROM items WHERE shelf > n ORDER BY 2 DESC NULLS LAST, 1 LIMIT 2) s ORDER BY 1, 2",
	},
	"vector_ip_ops": {
		"SELECT id, <inner_product(embedding, $1)> FROM items ORDER BY 2 DESC NULLS LAST, 1 LIMIT 9",
		"SELECT id, <embedding <#> $1> * -1 FROM items ORDER BY 2 DESC, 1 LIMIT 50",
		"SELECT id FROM items WHERE <inner_product(embedding, $1)> > 25 ORDER BY <embedding <#> $1>, id",
	},
}

var markedDistance = regexp.MustCompile(`<((?:embedding|\$1) <.> [\w$:]+|\w+\([^)]*\))>`)

func TestEverySpellingUsesTheIndexAndChangesNothing(t *testing.T) {
	for class, queries := range spellings {
		t.Run(class, func(t *testing.T) {
			l := newSearchLake(t, "vector", 48)
			l.add(1500, true)
			l.query("CREATE INDEX ON items USING ivf_rq (embedding " + class + ") INCLUDE (id, shelf)")
			l.query("DELETE FROM items WHERE id % 13 = 0")
			l.add(60, true)
			for _, marked := range queries {
				query, reference := markedDistance.ReplaceAllString(marked, "($1)"), markedDistance.ReplaceAllString(marked, "(($1) + 0)")
				for _, vector := range []string{l.vector(3), l.vector(8)} {
					require.Contains(t, l.explain(query, vector), "Vector Search using", query)
					require.NotContains(t, l.explain(reference, vector), "Vector Search using", reference)
					want := l.query(reference, vector)
					require.NotEmpty(t, want, query)
					for _, settings := range []string{"lancegate.recall = 1", "lancegate.fast_path = off"} {
						l.query("SET " + settings)
						if strings.Contains(query, "WITH TIES") {
							require.ElementsMatch(t, want, l.query(query, vector), query)
						} else {
							require.Equal(t, want, l.query(query, vector), "%s with %s", query, settings)
						}
					}
					l.query("RESET ALL")
					if l.query("SET lancegate.probes = 1"); !strings.Contains(query, "LIMIT") && !strings.Contains(query, "FETCH") {
						require.Equal(t, want, l.query(query, vector), "%s is complete under any setting", query)
					} else if !strings.Contains(query, "FETCH") {
						require.Len(t, l.query(query, vector), len(want), query)
					}
					l.query("RESET ALL")
				}
			}
		})
	}
}

func TestACastToHalvesUsesTheIndexUnlessExact(t *testing.T) {
	l := newSearchLake(t, "vector", 48)
	l.add(3000, false)
	l.query("CREATE INDEX ON items USING hnsw ((embedding::halfvec(48)) halfvec_l2_ops)")
	const query = "SELECT id, embedding::halfvec(48) <-> $1 FROM items ORDER BY 2 LIMIT 10"
	assert.Contains(t, l.explain(query, l.vector(1)), "Vector Search using")
	assert.GreaterOrEqual(t, l.recall(query, 10, "0.97"), 0.95)
	l.query("SET lancegate.recall = 1")
	assert.Contains(t, l.explain(query, l.vector(1)), "Reason: an index on floats cannot give the exact order")
}

func reranked(t *testing.T, plan string) int {
	t.Helper()
	match := regexp.MustCompile(`Rows Re-ranked: (\d+)`).FindStringSubmatch(plan)
	require.NotNil(t, match, plan)
	rows, _ := strconv.Atoi(match[1])
	return rows
}

func TestCompleteSearchesPassOverFarClusters(t *testing.T) {
	for _, dimension := range []int{4, 96} {
		l := newSearchLake(t, "vector", dimension)
		l.query(fmt.Sprintf(`INSERT INTO items SELECT i, '', i %% 40, ARRAY(SELECT 5 * sin(i %% 40 * d * d) + sin(i * d) / 2 FROM generate_series(1, %d) d)
			FROM generate_series(1, 8000) i`, dimension))
		l.query("CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)")
		vector := l.query("SELECT embedding FROM items WHERE id = 77")[0]
		radius := l.query("SELECT embedding <-> $1 FROM items ORDER BY (embedding <-> $1) + 0 LIMIT 1 OFFSET 50", vector)[0]
		within := "SELECT id FROM items WHERE embedding <-> $1 <= " + radius
		assert.Len(t, l.query(within, vector), 51)
		assert.Less(t, reranked(t, l.explain(within, vector)), 2000)

		all := l.query("SELECT id FROM items ORDER BY (embedding <-> $1) + 0", vector)
		l.query("BEGIN")
		l.query(fmt.Sprintf("DECLARE c CURSOR FOR SELECT id FROM items ORDER BY embedding <-> '%s'", vector))
		assert.Equal(t, all[:100], l.query("FETCH 100 FROM c"))
		assert.Equal(t, all[100:], l.query("FETCH ALL FROM c"))
		l.query("COMMIT")
		l.query("SET lancegate.recall = 1")
		assert.Less(t, reranked(t, l.explain("SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 128", vector)), 2000, "which is a cursor's first round")
	}
}

func TestAnApproximateCursorIsSortedAndRepeatsNothing(t *testing.T) {
	l := newSearchLake(t, "vector", 48)
	l.add(6000, false)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)")
	l.query("SET lancegate.recall = 0.8")
	const query = "SELECT embedding <-> $1, id FROM items ORDER BY 1"
	vector := l.vector(5)
	complete := l.query(query, vector)
	require.Len(t, complete, 6000)
	l.query("SET lancegate.approximate_cursors = on")
	found := l.query(query, vector)
	assert.Less(t, len(found), len(complete))
	assert.Greater(t, len(found), len(complete)*8/10)
	for _, row := range complete {
		if len(found) > 0 && found[0] == row {
			found = found[1:]
		}
	}
	assert.Empty(t, found, "its rows are some of the complete order's, in that order")
}
