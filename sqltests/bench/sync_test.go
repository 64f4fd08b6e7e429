//go:build bench

package bench

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/metastores"
)

// Most of the tables are small, and some have many batches of partitions.
const (
	largeTables, largePartitions = 10, 2030
	smallTables, smallPartitions = 990, 30
)

// partitionedLake holds 1,000 tables of 50,000 partitions, each of which has a copy of one Parquet file.
func partitionedLake(b *testing.B) string {
	b.Helper()
	lake, made := b.TempDir(), b.TempDir()
	execute(b, harness.StartGateway(b, made).Connect(b), `CREATE TABLE t (id bigint, title text, price float8, seen timestamptz, tags text[]) USING hudi;
		INSERT INTO t VALUES (1, 'one', 1.5, now(), '{a}')`)
	files, err := filepath.Glob(made + "/t/*.parquet")
	require.NoError(b, err)
	require.Len(b, files, 1)
	data, err := os.ReadFile(files[0])
	require.NoError(b, err)
	for table := range largeTables + smallTables {
		count := smallPartitions
		if table < largeTables {
			count = largePartitions
		}
		for day := range count {
			folder := fmt.Sprintf("%s/t%03d/day=%s", lake, table, time.Date(2020, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
			require.NoError(b, os.MkdirAll(folder, 0o700))
			require.NoError(b, os.WriteFile(folder+"/0.parquet", data, 0o600))
		}
	}
	return lake
}

// BenchmarkSync pushes a large lake twice with the built program. The first run must fill its batches, and the second write nothing.
func BenchmarkSync(b *testing.B) {
	lake := partitionedLake(b)
	hive := func(start func(testing.TB) string) func(testing.TB) *metastores.Proxy {
		return func(tb testing.TB) *metastores.Proxy { tb.Helper(); return metastores.ProxyHive(tb, start(tb)) }
	}
	report := []string{"| Metastore | Run | Seconds | Lancegate's CPU, s | Reads | Writes | Calls |", "|---|---|---|---|---|---|---|"}
	for _, server := range []struct {
		name  string
		start func(testing.TB) *metastores.Proxy
		add   string
		batch int
	}{
		{"Glue", metastores.StartGlue, "BatchCreatePartition", 100},
		{"Hive2", hive(metastores.StartHive2), "add_partitions_req", 300},
		{"Hive4", hive(metastores.StartHive4), "add_partitions_req", 300},
	} {
		b.Run(server.name, func(b *testing.B) {
			proxy, uri := server.start(b), "glue"
			if server.name != "Glue" {
				uri = "thrift://" + proxy.Address
			}
			for _, run := range []string{"first", "repeat"} {
				command := exec.CommandContext(b.Context(), harness.Root("bin", "lancegate"), "sync", "push", lake, "--metastore", uri, "--database", "bench")
				start := time.Now()
				output := harness.Run(b, command)
				seconds, calls := time.Since(start).Seconds(), proxy.Calls()
				counts, listed := map[bool]int{}, []string(nil)
				for _, call := range slices.Sorted(maps.Keys(calls)) {
					counts[metastores.IsWrite(call)] += calls[call]
					listed = append(listed, fmt.Sprintf("%d `%s`", calls[call], call))
				}
				report = append(report, fmt.Sprintf("| %s | %s | %.1f | %.1f | %d | %d | %s |", server.name, run, seconds,
					(command.ProcessState.UserTime()+command.ProcessState.SystemTime()).Seconds(), counts[false], counts[true], strings.Join(listed, ", ")))
				if run == "first" {
					require.Equal(b, largeTables*((largePartitions+server.batch-1)/server.batch)+smallTables, calls[server.add])
					require.Equal(b, 1+largeTables+smallTables+calls[server.add], counts[true])
				} else {
					require.Equal(b, "1000 tables: 1000 unchanged\n", output)
					require.Zero(b, counts[true])
				}
			}
		})
	}
	fmt.Println(strings.Join(report, "\n"))
}
