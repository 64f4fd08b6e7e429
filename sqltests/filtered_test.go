package sqltests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFilteredSearchesChooseTheirWayAndKeepRecall(t *testing.T) {
	const scored, masked, tested = "exact scoring", "masked probing", "testing candidates"
	l := newSearchLake(t, "vector", 48)
	l.add(20000, false)
	l.query("ALTER TABLE items RENAME TO loaded")
	l.query("CREATE TABLE items AS SELECT *, id % 1000 AS slot FROM loaded")
	l.query("DELETE FROM items WHERE id % 37 = 0")
	filters := []string{"slot < 500", "slot < 10", "slot = 1", "shelf <> %d", "slot < 100", "shelf % 4 = 1"}
	for _, layout := range []struct {
		include, scalar string
		ways            []string
	}{
		{include: "id, shelf, slot", ways: []string{masked, scored, scored, masked}},
		{include: "id", ways: []string{tested, scored, scored}},
		{include: "id", scalar: "CREATE INDEX ON items (slot)", ways: []string{tested, scored, scored}},
	} {
		l.query("DROP INDEX IF EXISTS near")
		l.query("CREATE INDEX near ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (" + layout.include + ")")
		l.query(layout.scalar)
		l.restart()
		for i, filter := range filters {
			const queries, k = 50, 10
			found, plan := 0, ""
			for cluster := range queries {
				condition, vector := filter, l.vector(cluster)
				if filter == "shelf <> %d" {
					condition = fmt.Sprintf(filter, cluster)
				}
				sql := "SELECT id FROM items WHERE " + condition + " ORDER BY embedding <-> $1 LIMIT 10"
				if cluster == 0 {
					plan = l.explain(sql, vector)
				}
				approximate := l.query(sql, vector)
				require.Len(t, approximate, k, sql)
				exact := l.query("SELECT id FROM items WHERE "+condition+" ORDER BY (embedding <-> $1) + 0 LIMIT 10", vector)
				found += len(slices.DeleteFunc(approximate, func(row string) bool { return !slices.Contains(exact, row) }))
			}
			require.GreaterOrEqual(t, float64(found)/(queries*k), 0.95, "%s\n%s", filter, plan)
			if i < len(layout.ways) {
				require.Contains(t, plan, "Filtered By: "+layout.ways[i])
			}
			if layout.include != "id" {
				require.Contains(t, plan, "Data Files: reads=0 ")
			} else if layout.scalar != "" && i < len(layout.ways) && layout.ways[i] == scored {
				require.Contains(t, plan, "Bitmap Index Scan: items_slot_idx")
			}
		}
	}
}
