//go:build bench

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/tpch"
)

// The most time that all queries together may take, as a multiple of each peer's.
const (
	maxOfDuckDB   = 1.5
	maxOfPostgres = 1.0 / 3
)

// postgresSettings hold all data in memory, let no sort or hash spill, and give a query every processor.
// Compiling is off because it costs more than it gains at this scale.
func postgresSettings() []string {
	return []string{
		"shared_buffers=3GB", "effective_cache_size=8GB", "work_mem=256MB", "maintenance_work_mem=1GB", "random_page_cost=1.1", "jit=off",
		fmt.Sprint("max_parallel_workers_per_gather=", max(runtime.NumCPU(), 2)), fmt.Sprint("max_parallel_workers=", max(runtime.NumCPU(), 8)),
		fmt.Sprint("max_worker_processes=", runtime.NumCPU()+8), "max_wal_size=4GB", "fsync=off",
	}
}

func BenchmarkTPCH(b *testing.B) {
	data := tpch.Generate(b, b.TempDir(), 1)
	postgres := harness.StartPostgres(b, postgresSettings()...).Connect(b)
	data.Load(b, postgres)
	duck := data.OpenDuckDB(b)
	defer duck.Close()
	server, _ := startLancegate(b, data.Lake)
	gateway := server.Connect(b)
	syscall.Sync()

	var ours, duckDB, postgreSQL float64
	fmt.Println("\n| Query | Lancegate | DuckDB | PostgreSQL |\n|---|---|---|---|")
	for _, query := range data.Queries {
		assert.Equal(b, tpch.Answer(b, postgres, query), tpch.Answer(b, gateway, query), "query %d", query.Number)
		duck.Run(b, query.Text)
		times := medians(func() { tpch.Answer(b, gateway, query) }, func() { duck.Run(b, query.Text) }, func() { tpch.Answer(b, postgres, query) })
		fmt.Printf("| %d | %.0f ms | %.0f ms | %.0f ms |\n", query.Number, 1000*times[0], 1000*times[1], 1000*times[2])
		ours, duckDB, postgreSQL = ours+times[0], duckDB+times[1], postgreSQL+times[2]
	}
	fmt.Printf("| All | %.2f s | %.2f s | %.2f s |\n", ours, duckDB, postgreSQL)
	fmt.Printf("\nLancegate takes %.2f times DuckDB's time, and %.2f times PostgreSQL's.\n\n", ours/duckDB, ours/postgreSQL)
	assert.LessOrEqual(b, ours/duckDB, maxOfDuckDB, "of DuckDB's time")
	assert.LessOrEqual(b, ours/postgreSQL, maxOfPostgres, "of PostgreSQL's time")
}

// medians times some runs in turn, so that a passing load on the machine slows them alike, and returns seconds.
func medians(runs ...func()) (seconds []float64) {
	const timedPasses = 3
	times := make([][]float64, len(runs))
	for range timedPasses {
		for i, run := range runs {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start).Seconds())
		}
	}
	for _, passes := range times {
		slices.Sort(passes)
		seconds = append(seconds, passes[len(passes)/2])
	}
	return seconds
}
