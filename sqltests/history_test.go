package sqltests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

func TestVersionsPruneFragmentsAndCombineWithACoveredSearch(t *testing.T) {
	c := hudiClient{t, harness.StartGateway(t, t.TempDir()).Connect(t)}
	c.words("CREATE TABLE t (id int, v vector(2))")
	for batch := range 3 {
		c.words("INSERT INTO t SELECT n, ARRAY[n % 1000, $1::int]::vector FROM generate_series(1000 * $1, 1000 * $1 + 999) n", batch)
	}
	c.words("CREATE INDEX ON t USING ivf_rq (v) INCLUDE (id)")
	c.words("SET lancegate.recall = 1")
	for _, condition := range []string{
		"_row_created_at_version = 4", "_row_last_updated_at_version > 3", "_commit_time > (SELECT committed_at FROM commits('t') WHERE cursor = '3')",
	} {
		search := "SELECT id, _row_created_at_version FROM t WHERE " + condition + " ORDER BY v <-> '[5.1,0]' LIMIT 2"
		assert.Equal(t, "2005 4 2006 4", c.words(search))
		plan := c.words("EXPLAIN ANALYZE " + search)
		for _, part := range []string{"Covered Vector Search", "Fragments: read=1 skipped=2", "Data Files: reads=0"} {
			assert.Contains(t, plan, part, condition)
		}
		assert.Contains(t, c.words("EXPLAIN (ANALYZE, VERBOSE) SELECT count(*) FROM t WHERE "+condition), "Fragments: read=1 skipped=2")
	}
	c.words("RESET lancegate.recall")
	assert.Equal(t, "1005", c.words("SELECT id FROM t WHERE _row_created_at_version = 3 ORDER BY v <-> '[5.1,0]' LIMIT 1"))
	assert.Contains(t, c.words("EXPLAIN ANALYZE SELECT id FROM changes('t', 3)"), "Fragments: read=1 skipped=2")
}

func TestThePollingJobOfTheManual(t *testing.T) {
	manual, err := os.ReadFile(harness.Root("docs", "history.md"))
	require.NoError(t, err)
	_, job, _ := strings.Cut(string(manual), "```sql\n")
	job, _, _ = strings.Cut(job, "```")
	for _, format := range []string{"lance", "hudi"} {
		c := hudiClient{t, harness.StartGateway(t, t.TempDir()).Connect(t)}
		for _, statements := range []string{
			"CREATE TABLE trips (id int, fare int) USING " + format + "; CREATE TABLE copied (id int, fare int); CREATE TABLE watermark AS SELECT NULL::text AS cursor",
			job, "INSERT INTO trips VALUES (1)", "INSERT INTO trips VALUES (2)", job, job, "INSERT INTO trips VALUES (3)", job,
		} {
			_, err := c.connection.Exec(t.Context(), statements)
			require.NoError(t, err, statements)
		}
		assert.Equal(t, "1 2 3", c.words("SELECT id FROM copied ORDER BY id"), format)
	}
}

func TestHudiTimesFollowTheZoneOfTheWriter(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		insert(table, 10, row(10, 1, 0, ""))
		const hour, state = "SELECT to_char(committed_at, 'DD HH24') FROM commits('t')", "SELECT count(*) FROM changes('t', '2024-12-31 20:00+00')"
		assert.Equal(c, "01 00 1", c.words(hour)+" "+c.words(state))
		c.words("SET lancegate.hudi_timezone = 'Asia/Tokyo'")
		assert.Equal(c, "31 15 0", c.words(hour)+" "+c.words(state))
		table.Configure("hoodie.table.timeline.timezone=UTC")
		assert.Equal(c, "01 00 1", c.words(hour)+" "+c.words(state))
	})
}

func TestHudiWritesBesideOthers(t *testing.T) {
	lake := t.TempDir()
	server := harness.StartGateway(t, lake)
	c, rival := hudiClient{t, server.Connect(t)}, hudiClient{t, server.Connect(t)}
	c.words("CREATE TABLE t (id int) USING hudi WITH (meta_fields = 'none')")
	c.words("BEGIN")
	c.words("INSERT INTO t VALUES (0)")
	rival.words("ALTER TABLE t SET (meta_fields = 'commit_time_only')")
	c.fails("COMMIT", "40001")
	properties, err := os.ReadFile(filepath.Join(lake, "t/.hoodie/hoodie.properties"))
	require.NoError(t, err)
	assert.Subset(t, strings.Fields(string(properties)), []string{
		"hoodie.meta.fields.mode=COMMIT_TIME_ONLY", "hoodie.populate.meta.fields=false", "hoodie.meta.fields.commit.time.enabled=true",
		"hoodie.table.version=8", "hoodie.table.timeline.timezone=UTC",
	})

	c.words("BEGIN ISOLATION LEVEL REPEATABLE READ")
	c.words("INSERT INTO t VALUES (1)")
	assert.Equal(t, "1", c.words("SELECT id FROM t"))
	rival.words("INSERT INTO t VALUES (2)")
	assert.Equal(t, "1 2", c.words("SELECT id FROM t")+" "+rival.words("SELECT id FROM t"))
	cursor := rival.words("SELECT max(cursor) FROM commits('t')")
	c.words("COMMIT")
	assert.Equal(t, "1", rival.words("SELECT id FROM changes('t', $1)", cursor), "a commit that began first and finished last")

	// A gateway that dies between its claim and its instant leaves the rest to the next writer.
	last := filepath.Join(lake, "t/.hoodie/timeline", c.words("SELECT commit_time || '_' || cursor FROM commits('t') ORDER BY cursor DESC LIMIT 1")+".commit")
	require.NoError(t, os.Remove(last))
	c.words("INSERT INTO t VALUES (3)")
	assert.Equal(t, "1 2 3", c.words("SELECT id FROM t ORDER BY id"))

	c.words("BEGIN")
	c.words("INSERT INTO t VALUES (4)")
	for _, name := range []string{"20200101000000000_20200101000000001.commit", "29990101000000000_29990101000000001.commit"} {
		foreign := filepath.Join(lake, "t/.hoodie/timeline", name)
		require.NoError(t, os.WriteFile(foreign, []byte("{}"), 0o600))
		rival.fails("INSERT INTO t VALUES (5)", "another engine has committed", "0A000")
		require.NoError(t, os.Rename(foreign, filepath.Join(lake, "moved")))
	}
	require.NoError(t, os.Rename(filepath.Join(lake, "moved"), filepath.Join(lake, "t/.hoodie/timeline/29990101000000000_29990101000000001.commit")))
	c.fails("COMMIT", "another engine has committed")
	assert.Equal(t, "1 2 3", c.words("SELECT id FROM t ORDER BY id"))
	files, err := filepath.Glob(filepath.Join(lake, "t/*.parquet"))
	require.NoError(t, err)
	assert.Len(t, files, 3)

	c.words("ALTER TABLE t RENAME TO u")
	assert.DirExists(t, filepath.Join(lake, "u/.hoodie"))
	c.words("DROP TABLE u")
	assert.NoDirExists(t, filepath.Join(lake, "u"))
	for _, statement := range []string{"BEGIN", "CREATE TABLE u USING hudi AS SELECT 1 AS id", "SELECT id FROM u", "ROLLBACK"} {
		c.words(statement)
	}
	assert.NoDirExists(t, filepath.Join(lake, "u"))
}
