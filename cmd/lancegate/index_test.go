package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/session"
)

const createNear = "CREATE INDEX near ON items USING ivf_rq (v) INCLUDE (id)"

// plannedLake holds table items, in six fragments of 300 rows.
type plannedLake struct {
	*testing.T
	folder string
}

func newPlannedLake(t *testing.T) plannedLake {
	t.Helper()
	l := plannedLake{T: t, folder: t.TempDir()}
	l.sql("CREATE TABLE items (id int, v vector(8))")
	for i := range 6 {
		l.add(300*i+1, 300*i+300)
	}
	return l
}

func (l plannedLake) sql(statements string) string { return query(l.T, l.folder, statements) }

func (l plannedLake) add(first, last int) {
	l.sql(fmt.Sprintf("INSERT INTO items SELECT i, ARRAY[sin(i), cos(i), sin(i * 3), i %% 7, 0, 1, 2, sin(i * i)] FROM generate_series(%d, %d) i", first, last))
}

func (l plannedLake) try(step string, args ...string) (output, notices string, err error) {
	output, notices, err = runWith(l.Context(), nil, append([]string{"index", step, l.folder}, args...)...)
	return strings.TrimSpace(output), notices, err
}

func (l plannedLake) step(step string, args ...string) string {
	output, _, err := l.try(step, args...)
	require.NoError(l, err)
	return output
}

func (l plannedLake) refuses(message, step string, args ...string) {
	_, _, err := l.try(step, args...)
	require.ErrorContains(l, err, message)
}

func (l plannedLake) plan(statement string, flags ...string) (planned session.PlannedIndex) {
	require.NoError(l, json.Unmarshal([]byte(l.step("plan", append(flags, statement)...)), &planned))
	return planned
}

// built returns the id of a plan whose three segments are built.
func (l plannedLake) built(statement string) string {
	planned := l.plan(statement, "--segments", "3")
	for i := range planned.Segments {
		l.step("build", planned.Table, planned.ID, strconv.Itoa(i+1))
	}
	return planned.ID
}

func (l plannedLake) files(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(l.folder, "items.lance", pattern))
	require.NoError(l, err)
	return found
}

// requireExact also takes the number of rows that the index must lack.
func (l plannedLake) requireExact(unindexed int) {
	const search = "SET lancegate.recall = 1; %s SELECT id FROM items ORDER BY (v <-> '[1,0,0,3,0,1,2,0]') %s LIMIT 5000"
	require.Equal(l, l.sql(fmt.Sprintf(search, "", "+ 0")), l.sql(fmt.Sprintf(search, "", "")))
	plan := l.sql(fmt.Sprintf(search, "EXPLAIN", ""))
	if require.Contains(l, plan, "Covered Vector Search using near"); unindexed == 0 {
		require.NotContains(l, plan, "Unindexed")
	} else {
		require.Contains(l, plan, fmt.Sprintf("Unindexed Rows: %d,", unindexed))
	}
}

const indexCommits = "SELECT count(*) FROM commits('items') WHERE operation = 'create_index'"

func TestStepsThatRunTwiceOrLateDoNoHarm(t *testing.T) {
	l := newPlannedLake(t)
	planned := l.plan(createNear, "--segment-rows", "700")
	require.Equal(t, session.PlannedIndex{ID: planned.ID, Table: "public.items", Index: "near", Version: 7, Segments: 3, Rows: []int{600, 600, 600}}, planned)
	require.Equal(t, "built segment 2", l.step("build", "items", planned.ID, "2"))
	require.Equal(t, "segment 2 was already built", l.step("build", "items", planned.ID, "2"))
	l.refuses("Missing: 1 3.", "commit", "items", planned.ID)

	atOnce := func(step string, args ...string) (outputs []string) {
		var twins sync.WaitGroup
		outputs = make([]string, 4)
		for i := range outputs {
			twins.Go(func() {
				var err error
				outputs[i], _, err = l.try(step, args...)
				assert.NoError(t, err)
			})
		}
		twins.Wait()
		return outputs
	}
	for _, number := range []string{"1", "3"} {
		require.Equal(t, 3, strings.Count(strings.Join(atOnce("build", "items", planned.ID, number), "\n"), "already"))
	}
	require.Len(t, l.files("_indices/*"), 3)
	require.Equal(t, "count\n0\n", l.sql(indexCommits))
	require.Contains(t, atOnce("commit", "items", planned.ID), "committed 3 segments")
	require.Equal(t, "count\n1\n", l.sql(indexCommits))
	l.requireExact(0)

	l.sql("DROP INDEX near")
	require.Equal(t, "segment 1 was already built", l.step("build", "items", planned.ID, "1"))
	require.Equal(t, "the plan was already committed", l.step("commit", "items", planned.ID))
	require.Equal(t, "count\n0\n", l.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'items'"))
	l.sql("VACUUM (OLDER_THAN 0, ORPHANS_OLDER_THAN 0)")
	require.Empty(t, l.files("_ind*/*"))
	l.refuses("has no index plan", "build", "items", planned.ID, "1")
}

func TestACommitTakesInWhatHappenedDuringTheBuild(t *testing.T) {
	for meanwhile, want := range map[string]struct {
		unindexed       int
		warning, reason string
	}{
		"DELETE FROM items WHERE id <= 300 OR id % 5 = 0":                        {},
		"UPDATE items SET v = '[1,0,0,3,0,1,2,0]' WHERE id BETWEEN 700 AND 709":  {unindexed: 10},
		"ALTER TABLE items ADD COLUMN note text; VACUUM":                         {},
		"ALTER TABLE items RENAME TO t; COMMIT; ALTER TABLE t RENAME TO items":   {},
		"CALL restore('items', 7)":                                               {unindexed: 600, warning: "segment 3 was left out"},
		"OPTIMIZE":                                                               {reason: "compacted, replaced or restored"},
		"TRUNCATE items":                                                         {reason: "compacted, replaced or restored"},
		"DROP TABLE items; CREATE TABLE items (id int, v vector(8))":             {reason: "compacted, replaced or restored"},
		"DROP TABLE items; COMMIT; CREATE TABLE items (id int, v vector(8))":     {reason: "has no index plan"},
		"ALTER TABLE items DROP COLUMN id":                                       {reason: "was dropped"},
		"INSERT INTO items VALUES (0); VACUUM (OLDER_THAN 0)":                    {reason: "is gone"},
		"VACUUM (ORPHANS_OLDER_THAN 0)":                                          {reason: "has no index plan"},
		"CREATE INDEX near ON items USING ivf_rq (v vector_ip_ops) INCLUDE (id)": {reason: "already exists"},
	} {
		t.Run(meanwhile, func(t *testing.T) {
			t.Parallel()
			l := newPlannedLake(t)
			l.sql("DELETE FROM items WHERE id = 1800")
			id := l.built(createNear)
			if l.sql(meanwhile); want.reason != "" {
				l.refuses(want.reason, "commit", "items", id)
				return
			}
			_, notices, err := l.try("commit", "items", id)
			require.NoError(t, err)
			require.Contains(t, notices, want.warning)
			l.requireExact(want.unindexed)
			l.sql("OPTIMIZE")
			l.requireExact(0)
		})
	}
}

func TestAPlanCanReplaceAnIndexThatIsKeptUpMeanwhile(t *testing.T) {
	l := newPlannedLake(t)
	l.step("commit", "items", l.built(createNear))
	again, late := l.built("REINDEX INDEX near"), l.built("REINDEX INDEX near")
	l.add(2001, 2010)
	l.add(2011, 2020)
	l.sql("OPTIMIZE")
	l.requireExact(0)
	l.refuses("compacted", "commit", "items", again)

	again = l.built("REINDEX INDEX near")
	l.add(3001, 3010)
	l.sql("REINDEX INDEX near")
	require.Equal(t, "committed 3 segments", l.step("commit", "items", again))
	l.requireExact(10)
	l.sql("DROP INDEX near")
	l.refuses("dropped or defined anew", "commit", "items", late)
}

func TestStepsRefuseBadInput(t *testing.T) {
	l := newPlannedLake(t)
	l.sql(`CREATE SCHEMA "a b"; CREATE TABLE "a b"."Empty" (v vector(3)); CREATE INDEX by_id ON items (id)`)
	empty := l.plan(`CREATE INDEX ON "a b"."Empty" USING hnsw (v vector_cosine_ops)`, "--segments", "5")
	require.Equal(t, []int{0}, empty.Rows)
	l.step("build", empty.Table, empty.ID, "1")
	require.Equal(t, "committed 1 segment", l.step("commit", empty.Table, empty.ID))
	require.Zero(t, l.plan("CREATE INDEX IF NOT EXISTS by_id ON items USING ivf_rq (v)").Segments)

	for statement, message := range map[string]string{
		"": "one statement", createNear + "; DROP TABLE items": "one statement", "DROP TABLE items": "only CREATE INDEX", "REINDEX TABLE items": "only CREATE INDEX",
		"CREATE INDEX ON items (id)": "only CREATE INDEX", "REINDEX INDEX by_id": "not a vector index", "REINDEX INDEX none": "does not exist",
		"CREATE INDEX by_id ON items USING ivf_rq (v)": "already exists", `CREATE INDEX ON "items@3" USING ivf_rq (v)`: "earlier version",
	} {
		l.refuses(message, "plan", statement)
	}
	l.refuses("at least 1", "plan", createNear, "--segments", "0")
	require.Empty(t, l.files("_index_plans/*"))

	id := l.built(createNear)
	l.refuses("no segment 4", "build", "items", id, "4")
	l.refuses("not the number", "build", "items", id, "first")
	l.refuses("has no index plan", "build", "items", "../_versions/1", "1")
	l.refuses("has no index plan", "commit", empty.Table, id)
	l.refuses("does not exist", "commit", "none", id)
	receipts := l.files("_index_plans/*.[12]")
	require.NoError(t, os.Rename(receipts[0], receipts[1]))
	l.step("build", "items", id, "1")
	l.refuses("is damaged", "commit", "items", id)
	require.NoError(t, os.Remove(receipts[1]))
	l.step("build", "items", id, "2")
	record := l.files("_index_plans/*.plan")[0]
	sound, err := os.ReadFile(record)
	require.NoError(t, err)
	for old, damage := range map[string]string{"{": "", `"key":1`: `"key":0`, "[0,1]": "[0,9]", `"metric":0`: `"metric":7`, `"include":[0]`: `"include":[5]`} {
		require.NoError(t, os.WriteFile(record, []byte(strings.Replace(string(sound), old, damage, 1)), 0o600))
		l.refuses("is damaged", "commit", "items", id)
	}
}
