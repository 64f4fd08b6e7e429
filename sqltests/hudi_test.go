package sqltests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

// The archive comes from TestSparkMakesTables in the interop tests.
func TestHudiTablesThatSparkMade(t *testing.T) {
	lake := t.TempDir()
	huditest.Unzip(t, "testdata/hudi/spark.zip", ".", lake)
	huditest.CheckRecorded(t, lake)
	c := hudiClient{t, harness.StartGateway(t, lake).Connect(t)}
	assert.Equal(t, "2 1 3", c.words("SELECT id FROM v9_vectors ORDER BY v <-> '[0.5,1.9]' LIMIT 3"))
	assert.Contains(t, c.words("EXPLAIN SELECT id FROM v9_vectors ORDER BY v <-> '[0,0]' LIMIT 1"), "Exact Vector Scan")
	assert.Equal(t, "2", c.words("SELECT id FROM v9_vectors WHERE _hoodie_commit_time > (SELECT min(commit_time) FROM commits('v9_vectors')) ORDER BY v <-> '[1,0]' LIMIT 3"))
	assert.Contains(t, c.words("EXPLAIN ANALYZE SELECT id FROM v9_clustered WHERE part = 'y'"), "Files: read=1 skipped=1")
	for _, table := range []string{"v6_archived", "v9_archived"} {
		assert.Equal(t, "7", c.words("SELECT count(*) FROM commits('"+table+"')"))
		assert.Equal(t, "1 a11", c.words(fmt.Sprintf("SELECT id, name FROM changes('%s', (SELECT min(cursor) FROM commits('%[1]s')))", table)))
	}
	c.fails("INSERT INTO v9_vectors (id) VALUES (9)", "which another engine made", "0A000")
}

type hudiClient struct {
	*testing.T
	connection *pgx.Conn
}

// words returns all values of a statement's result.
func (c hudiClient) words(query string, args ...any) string {
	c.Helper()
	rows, err := huditest.Rows(c, c.connection, query, args...)
	require.NoError(c, err, query)
	return strings.NewReplacer("[", "", "]", "", `"`, "", ",", " ").Replace(strings.Join(rows, " "))
}

func (c hudiClient) fails(query string, parts ...string) {
	c.Helper()
	_, err := huditest.Rows(c, c.connection, query)
	for _, part := range parts {
		assert.ErrorContains(c, err, part, query)
	}
}

var instant = huditest.Instant

func row(at, id, ts int, name string) huditest.Row {
	return huditest.Row{Time: instant(at), ID: int64(id), TS: int64(ts), Name: name}
}

// inEachVersion runs a test on an empty table t.
func inEachVersion(t *testing.T, test func(c hudiClient, table *huditest.Table)) {
	t.Helper()
	for _, version := range []int{6, 8, 9, 10} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			lake := t.TempDir()
			test(hudiClient{t, harness.StartGateway(t, lake).Connect(t)}, huditest.New(t, filepath.Join(lake, "t"), version))
		})
	}
}

// insert commits a new file group, which is requested at n and completes at n+1.
func insert(table *huditest.Table, n int, rows ...huditest.Row) (cursor string) {
	commit := table.Begin(instant(n), "commit")
	commit.Base(fmt.Sprint("g", n), "null", rows...)
	return commit.Complete(instant(n + 1))
}

func TestHudiLogsAreMerged(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		first := insert(table, 10, row(10, 1, 1, "one"), row(10, 2, 5, "kept"), row(10, 3, 5, "deleted"))
		for i, ts := range []int{3, 2} {
			commit := table.Begin(instant(20+2*i), "deltacommit")
			commit.Log("g10", instant(10), commit.Data(row(20+2*i, 1, ts, fmt.Sprint("ts", ts)), row(20+2*i, 2, 4, "late")), commit.Delete(3, 0))
			commit.Log("logs", instant(20), commit.Data(row(20+2*i, 9, ts, "only in logs")), commit.Delete(9, 1))
			commit.Complete(instant(21 + 2*i))
		}
		assert.Equal(c, "1 ts3 2 kept 9 only in logs", c.words("SELECT id, name FROM t ORDER BY id"))
		assert.Equal(c, "1 ts3 9 only in logs", c.words("SELECT id, name FROM changes('t', $1) ORDER BY id", first))
		assert.Equal(c, "1 one 2 kept 3 deleted", c.words("SELECT id, name FROM t_ro ORDER BY id"))
		assert.Empty(c, c.words("SELECT id FROM t WHERE name = 'one'"), "a filter sees the merged row")
		table.Configure("hoodie.record.merge.mode=COMMIT_TIME_ORDERING")
		assert.Equal(c, "1 ts2 2 late", c.words("SELECT id, name FROM t ORDER BY id"))
		table.Configure("hoodie.record.merge.mode=CUSTOM")
		c.fails("SELECT id FROM t", "hoodie.record.merge.mode=CUSTOM", "0A000")
		assert.Equal(c, "3", c.words("SELECT count(*) FROM t_ro"))
	})
}

func TestHudiSlowCommitArrivesOnce(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		cursor, arrived := insert(table, 1, row(1, 0, 0, "")), ""
		poll := func() {
			next := c.words("SELECT max(cursor) FROM commits('t')")
			assert.Equal(c, c.words("SELECT id FROM changes('t', $1) ORDER BY id", cursor), c.words("SELECT id FROM changes('t', $1, $2) ORDER BY id", cursor, next))
			cursor, arrived = next, arrived+" "+c.words("SELECT id FROM changes('t', $1, $2)", cursor, next)
		}
		slow := table.Begin(instant(10), "commit")
		slow.Base("slow", "null", row(10, 1, 0, ""))
		quick := insert(table, 12, row(12, 2, 0, ""))
		assert.Equal(c, "0 2", c.words("SELECT id FROM t ORDER BY id"))
		if poll(); table.Version == 6 {
			c.fails(fmt.Sprintf("SELECT id FROM changes('t', NULL, '%s')", quick), instant(10)+" is still pending", "55000")
		}
		slow.Complete(instant(20))
		poll()
		poll()
		assert.ElementsMatch(c, []string{"1", "2"}, strings.Fields(arrived))
		// Rows show requested times, and from version 8 on cursors are completion times.
		assert.Empty(c, c.words("SELECT id FROM t WHERE _hoodie_commit_time > $1", instant(15)))
		assert.Equal(c, map[bool]string{true: "1"}[table.Version > 6], c.words("SELECT id FROM changes('t', $1)", instant(15)))
	})
}

func TestHudiCleanedStateNamesTheOldest(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		cursors, files, previous := []string{}, []string{}, "null"
		for n := 10; n <= 30; n += 10 {
			commit := table.Begin(instant(n), "commit")
			files = append(files, commit.Base("g", previous, row(10, 0, 0, "old"), row(n, 1, n, "")))
			cursors, previous = append(cursors, commit.Complete(instant(n+1))), instant(n)
		}
		assert.Equal(c, "20", c.words("SELECT ts FROM changes('t', $1, $2)", cursors[0], cursors[1]))
		assert.Empty(c, c.words("SELECT ts FROM changes('t', $1)", cursors[2]))
		table.Remove(files[1])
		c.fails(fmt.Sprintf("SELECT ts FROM changes('t', '%s', '%s')", cursors[0], cursors[1]), "cleaned; the oldest readable one is "+cursors[2], "42704")
		c.fails("SELECT ts FROM as_of('t', '20000101')", "no state at 20000101", "42704")
		assert.Equal(c, "30", c.words("SELECT ts FROM changes('t', $1)", cursors[0]))
		// An archive that has been deleted leaves the files of its commits in force.
		insert(table, 40, row(40, 2, 40, ""))
		table.Remove(table.Timeline("202501010000[123]*"))
		assert.Equal(c, "0 30 40", c.words("SELECT ts FROM t ORDER BY ts"))
		assert.Equal(c, "30 40", c.words("SELECT ts FROM changes('t', $1) ORDER BY ts", cursors[0]))
		table.Remove("g40*")
		c.fails("SELECT ts FROM t", "g40", "58P01")
	})
}

func TestHudiReplacedAndUncommittedFilesDoNotCount(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		first := insert(table, 2, row(2, 0, 0, "overwritten"))
		insert(table, 10, row(10, 1, 0, "clustered"))
		cluster := table.Begin(instant(20), "replacecommit")
		cluster.Operation, cluster.Replaced = "CLUSTER", []string{"g10"}
		moved := cluster.Base("moved", "null", row(10, 1, 0, "clustered"))
		clustered := cluster.Complete(instant(21))
		overwrite := table.Begin(instant(30), "replacecommit")
		overwrite.Operation, overwrite.Replaced = "INSERT_OVERWRITE", []string{"g2"}
		overwrite.Base("new", "null", row(30, 2, 0, "new"))
		overwrite.Complete(instant(31))
		copied, err := os.ReadFile(filepath.Join(table.Folder, moved))
		require.NoError(c, err)
		table.Put("retried_1-0-1_"+instant(20)+".parquet", copied)
		failed := table.Begin(instant(40), "deltacommit")
		failed.Base("failed", "null", row(40, 3, 0, "uncommitted"))
		failed.Log("moved", instant(20), failed.Delete(1, 0), failed.Delete(1, 0)[:30])
		for _, from := range []string{"t", "changes('t', NULL)", "changes('t', '" + first + "')", "t WHERE _hoodie_commit_time > '" + instant(2) + "'"} {
			assert.Equal(c, "1 2", c.words("SELECT id FROM "+from+" ORDER BY id"), from)
		}
		assert.Equal(c, "1", c.words("SELECT id FROM t WHERE _hoodie_commit_time = $1", instant(10)))
		assert.Equal(c, "0 1", c.words(`SELECT id FROM "t@`+clustered+`" ORDER BY id`))
	})
}

func TestHudiCommitTimesSkipFiles(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		table.GroupRows = 1
		for n := 10; n <= 50; n += 10 {
			insert(table, n, row(n, n, 0, ""), row(n, n+1, 0, ""))
		}
		c.words("CREATE TABLE mark AS SELECT 'job' AS job, $1::text AS at UNION SELECT 'other', '0'", instant(40))
		for query, want := range map[string][2]string{
			"t WHERE _hoodie_commit_time > '40'":                                                           {"read=1 skipped=4", "50 51"},
			"t WHERE '40' <= _hoodie_commit_time":                                                          {"read=2 skipped=3", "40 41 50 51"},
			"t WHERE _hoodie_commit_time BETWEEN '20' AND '30'":                                            {"read=2 skipped=3", "20 21 30 31"},
			"t WHERE _hoodie_commit_time IN ('10', '30')":                                                  {"read=2 skipped=3", "10 11 30 31"},
			"t WHERE _hoodie_commit_time < '20' OR id = 51":                                                {"read=2 skipped=3", "10 11 51"},
			"t WHERE _hoodie_commit_time > (SELECT max(at) FROM mark)":                                     {"read=1 skipped=4", "50 51"},
			"t WHERE _hoodie_commit_time IN (SELECT at FROM mark)":                                         {"read=1 skipped=4", "40 41"},
			"t JOIN mark ON _hoodie_commit_time = at":                                                      {"read=1 skipped=4", "40 41"},
			"t, mark WHERE job = 'job' AND at < _hoodie_commit_time":                                       {"read=1 skipped=4", "50 51"},
			"t JOIN mark ON _hoodie_commit_time > at WHERE job = 'job'":                                    {"read=1 skipped=4", "50 51"},
			"t JOIN commits('t') ON _hoodie_commit_time = commit_time AND cursor >= '50'":                  {"read=1 skipped=4", "50 51"},
			"t LEFT JOIN mark ON job = 'none' WHERE _hoodie_commit_time > coalesce(at, '40')":              {"read=5 skipped=0", "50 51"},
			"(WITH m AS (SELECT max(at) FROM mark) SELECT id FROM t, m WHERE _hoodie_commit_time > max) s": {"read=1 skipped=4", "50 51"},
			"changes('t', '45')": {"read=1 skipped=4", "50 51"},
			"t WHERE id = 21":    {"Row Groups: read=1 skipped=9", "21"},
		} {
			for n := 10; n <= 50; n += 5 {
				query = strings.ReplaceAll(query, fmt.Sprintf("'%d'", n), "'"+instant(n)+"'")
			}
			assert.Equal(c, want[1], c.words("SELECT id FROM "+query+" ORDER BY id"), query)
			assert.Contains(c, c.words("EXPLAIN ANALYZE SELECT id FROM "+query), want[0], query)
		}
		// A file that is skipped is not even opened.
		for _, n := range []int{10, 20, 40} {
			table.Put(fmt.Sprintf("g%d_0-0-0_%s.parquet", n, instant(n)), []byte("damaged"))
		}
		assert.Equal(c, "4", c.words("SELECT count(*) FROM t WHERE _hoodie_commit_time IN ($1, $2)", instant(30), instant(50)))
		c.fails("SELECT count(*) FROM t", "XX001")
	})
}

func TestHudiMetaFieldModes(t *testing.T) {
	const populate, timeOnly, mode = "hoodie.populate.meta.fields=", "hoodie.meta.fields.commit.time.enabled=", "hoodie.meta.fields.mode="
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		first := insert(table, 10, row(10, 1, 0, ""))
		insert(table, 20, row(20, 2, 0, ""))
		queries := []string{
			"SELECT id FROM t WHERE _hoodie_commit_time > '" + first + "'", "SELECT id FROM changes('t', '" + first + "')",
			"SELECT id FROM (SELECT * FROM t) s JOIN (VALUES ('" + first + "')) v (at) ON _hoodie_commit_time > at",
		}
		for properties, isAllowed := range map[string]bool{
			"": true, populate + "false": false, populate + "false\n" + timeOnly + "true": true, populate + "true\n" + timeOnly + "true": true,
			mode + "ALL": true, mode + "NONE": false, mode + "FILE_NAME_ONLY": false,
			populate + "false\n" + mode + " commit_time_only": true, populate + "false\n" + mode + "COMMIT_TIME_AND_FILE_NAME": true,
		} {
			table.Configure(properties)
			for _, query := range queries {
				if isAllowed {
					assert.Equal(c, "2", c.words(query), properties)
				} else {
					c.fails(query, populate+"false", "55000")
				}
			}
			assert.Equal(c, "1", c.words("SELECT id FROM as_of('t', $1) WHERE _hoodie_commit_time IS NOT NULL", first))
		}
		table.Configure(mode + "SOME")
		c.fails("SELECT id FROM t", mode+"SOME", "0A000")
	})
}

func TestHudiRowsWithoutCommitTimeAreNotDropped(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		table.Configure("hoodie.populate.meta.fields=false", "hoodie.meta.fields.commit.time.enabled=true")
		start := insert(table, 2, row(2, 0, 0, ""))
		unstamped := insert(table, 10, huditest.Row{ID: 1})
		logged := table.Begin(instant(20), "deltacommit")
		logged.Log("g2", instant(2), logged.Data(huditest.Row{ID: 2}))
		logged.Complete(instant(21))
		assert.Equal(c, "2 "+instant(20), c.words("SELECT id, _hoodie_commit_time FROM t WHERE _hoodie_commit_time > $1", unstamped))
		assert.Equal(c, "1 2", c.words("SELECT id FROM changes('t', $1) ORDER BY id", start), "the commit that began a file group wrote all of it")
		assert.Equal(c, "1", c.words("SELECT id FROM t WHERE _hoodie_commit_time IS NULL"))
		c.fails("SELECT id FROM t WHERE _hoodie_commit_time > '"+start+"'", "rows without a commit time", "55000")
		rewrite := table.Begin(instant(30), "commit")
		rewrite.Base("g10", instant(10), huditest.Row{ID: 1}, row(30, 3, 0, ""))
		rewrite.Complete(instant(31))
		c.fails("SELECT id FROM changes('t', '"+unstamped+"')", "rows without a commit time", "55000")
	})
}

func TestHudiRefusesByName(t *testing.T) {
	inEachVersion(t, func(c hudiClient, table *huditest.Table) {
		insert(table, 10, row(10, 1, 0, ""))
		for _, property := range []string{"hoodie.table.base.file.format=ORC", "hoodie.table.storage.layout=lsm_tree", "hoodie.bootstrap.base.path=/data"} {
			table.Configure(property)
			c.fails("SELECT id FROM t", property, "0A000")
		}
		table.Configure("hoodie.table.version=5")
		c.fails("SELECT id FROM t", "table version 5", "0A000")
		table.Configure()
		commit := table.Begin(instant(20), "deltacommit")
		log := commit.Log("g10", instant(10), commit.Data(row(20, 1, 1, "")))
		commit.Complete(instant(21))
		for want, contents := range map[string][]byte{
			"HFile blocks": commit.Block(4, nil, nil), "hold Java objects": commit.Block(1, nil, []byte{0, 0, 0, 2}),
			"XX001": commit.Data(row(20, 1, 1, ""))[:90],
		} {
			table.Put(log, contents)
			c.fails("SELECT id FROM t", want)
		}
		if table.Version == 10 {
			table.Put(log, commit.Data(row(20, 1, 1, "")))
			table.Put("g10_0-0-0_"+instant(30)+"_1.log.parquet", nil)
			table.Begin(instant(30), "deltacommit").Complete(instant(31))
			c.fails("SELECT id FROM t", "native log files", "0A000")
		}
	})
}
