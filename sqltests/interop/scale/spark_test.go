//go:build interop

package scale

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// submit runs a job on two executors, each a process of its own.
func submit(t *testing.T, args ...string) string {
	t.Helper()
	homes, err := filepath.Glob(harness.Peer(t, "spark") + "/lib/python*/site-packages/pyspark")
	require.NoError(t, err)
	require.Len(t, homes, 1)
	folder := t.TempDir()
	command := exec.CommandContext(t.Context(), homes[0]+"/bin/spark-submit", append([]string{
		"--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1",
		"--conf", "spark.scheduler.minRegisteredResourcesRatio=1", "--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=5min",
		"--conf", "spark.cores.max=2", "--conf", "spark.local.dir=" + folder,
	}, args...)...)
	command.Dir, command.Env = folder, append(os.Environ(), "SPARK_HOME="+homes[0], "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_IP=127.0.0.1",
		"SPARK_LOCAL_HOSTNAME=127.0.0.1", "PYSPARK_PYTHON="+harness.Peer(t, "spark/bin/python"), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return harness.Run(t, command)
}

// unreliable stands before the program. It notes the executor of each build, and fails the first attempts at
// two segments: one before it has started, and one after it has done all its work.
const unreliable = `#!/bin/sh
for segment; do :; done
[ "$2" = build ] || exec %[1]s "$@"
pwd >> %[2]s/executors
[ "$segment" = 1 ] && mkdir %[2]s/1 2>/dev/null && exit 1
%[1]s "$@" || exit
[ "$segment" = 2 ] && mkdir %[2]s/2 2>/dev/null && kill -9 $$
exit 0
`

func spark(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 48, "--s3-delay=0")
	for range 12 {
		c.add(400)
	}
	c.lake.run("DELETE FROM items WHERE id % 50 = 0")
	version := c.lake.query("SELECT max(cursor::int) FROM commits('items')")[0]
	totals := c.lake.query("SELECT count(*), count(v), sum(id), sum(length(title)), sum(length(v::text)) FROM items")[0]
	c.lake.run("DELETE FROM items WHERE id % 3 = 0")
	notes := t.TempDir()
	script := filepath.Join(notes, "unreliable")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, unreliable, program, notes), 0o700)) //nolint:gosec // it is a program
	output := submit(t, "--files", script, "--jars", harness.Peer(t, "jdbc/postgresql.jar"), harness.Root("sqltests/interop/scale/spark_jobs.py"), c.gateways[0].Address, version,
		harness.Root("indexes/spark/build_index.py"), c.location, createNear, "--segments", "6", "--program", "unreliable")
	require.Contains(t, output, "totals "+totals+"\npartitions [1176, 1176, 1176, 1176]\nexecutors 2\nfiltered [(7, 'item 7')]\n")
	require.Contains(t, output, "built segment 1\nsegment 2 was already built\nbuilt segment 3\n")
	require.Contains(t, output, "committed 6 segments")
	executors, err := os.ReadFile(filepath.Join(notes, "executors"))
	require.NoError(t, err)
	attempts := strings.Fields(string(executors))
	require.Len(t, attempts, 8)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(attempts))), 2, "each executor has a folder of its own")
	require.Equal(t, "1", c.indexCommits())
	require.Equal(t, 6, c.segmentFiles())
	require.True(t, c.isCovered())
	c.attach(exactly)
	c.requireEqualAnswers()
}

// pylance has official Lance search an index of several segments, and shards search one of its own.
func pylance(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PROGRAM", program)
	t.Log(harness.Python(t, "-B", "../lance_scale.py", harness.StartGateway(t, folder).URL(), folder))
}
