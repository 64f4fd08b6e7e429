//go:build interop && slow

package hudi

import (
	"archive/zip"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

var keep = flag.Bool("keep-tables", false, "replace the archive of Spark's tables that the other tests read")

func spark(t *testing.T, script, hudiVersion string, args ...string) {
	t.Helper()
	args = append([]string{"-B", script, harness.Peer(t, "hudi/hudi-spark3.5-bundle_2.12-"+hudiVersion+".jar")}, args...)
	harness.Run(t, exec.CommandContext(t.Context(), harness.Peer(t, "hudi-spark/bin/python"), args...))
}

func TestSparkMakesTables(t *testing.T) {
	lake := t.TempDir()
	spark(t, "make_tables.py", "0.15.0", "6", lake, "event_time", "commit_time", "archived", "pending_compaction", "clustered")
	spark(t, "make_tables.py", "1.2.0", "8", lake, "commit_time")
	spark(t, "make_tables.py", "1.2.0", "9", lake,
		"event_time", "evolved", "vectors", "archived", "merged_in_part", "pending_compaction", "clustered", "log_only", "dropped_partition_column")
	if huditest.CheckRecorded(t, lake); !*keep || t.Failed() {
		return
	}
	require.NoError(t, filepath.WalkDir(lake, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".crc") {
			err = os.Remove(path)
		}
		return err
	}))
	file, err := os.Create(harness.Root("sqltests", "testdata", "hudi", "spark.zip"))
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(lake)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func TestSparkReadsAndTakesOverOurTables(t *testing.T) {
	lake := t.TempDir()
	connection := harness.StartGateway(t, lake).Connect(t)
	for _, mode := range []string{"all", "commit_time_only"} {
		for _, statement := range []string{
			"CREATE TABLE T (id int NOT NULL, n smallint, price numeric(8, 2), day date, v vector(2), tags text[], city text) " +
				"PARTITION BY LIST (city) USING hudi WITH (record_key = 'id', meta_fields = '" + mode + "')",
			"INSERT INTO T VALUES (1, 2, 1.5, '2025-01-02', '[1,2]', '{a,NULL}', 'a/b')",
			"INSERT INTO T (id, city) VALUES (2, 'Oslo')",
		} {
			_, err := connection.Exec(t.Context(), strings.Replace(statement, " T ", " t_"+mode+" ", 1))
			require.NoError(t, err)
		}
	}
	spark(t, "take_over.py", "1.2.0", lake)
	rows, err := huditest.Rows(t, connection, "SELECT id, n, v::text FROM t_all ORDER BY id")
	require.NoError(t, err)
	assert.Equal(t, []string{`[1,9,"{1,2}"]`, "[2,null,null]"}, rows, "Spark's schema has an array where ours had a vector")
	_, err = connection.Exec(t.Context(), "INSERT INTO t_all (id) VALUES (3)")
	assert.ErrorContains(t, err, "another engine has committed")
}
