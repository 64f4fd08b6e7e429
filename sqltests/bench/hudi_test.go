//go:build bench

package bench

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const (
	hudiColumns = "(id bigint, at timestamptz, kind text, amount float8, note text)"
	hudiRows    = "SELECT n, '2025-01-01'::timestamptz + n * '1 second'::interval, 'kind ' || n %% 20, n %% 9973 / 7.0, md5(n::text) FROM generate_series(%d, %d) n"
	// hudiScan decodes every value, as the hudi package does.
	hudiScan = "SELECT count(*), max(_hoodie_commit_time), max(_hoodie_commit_seqno), max(_hoodie_record_key), max(_hoodie_partition_path), " +
		"max(_hoodie_file_name), max(id), max(at), max(kind), max(amount), max(note) FROM "
)

func valueOf[T any](b *testing.B, connection *pgx.Conn, query string) (value T) {
	b.Helper()
	require.NoError(b, connection.QueryRow(b.Context(), query).Scan(&value))
	return value
}

func BenchmarkHudiLastCommit(b *testing.B) {
	const commits, commitRows, rounds, maxShare = 1000, 1000, 5, 0.02
	lake := b.TempDir()
	server, _ := startLancegate(b, lake)
	connection := server.Connect(b)
	execute(b, connection, "CREATE TABLE t "+hudiColumns+" USING hudi")
	for commit := range commits {
		execute(b, connection, "INSERT INTO t "+fmt.Sprintf(hudiRows, commit*commitRows+1, (commit+1)*commitRows))
	}
	best := func(query string, rounds int) float64 {
		seconds := math.Inf(1)
		for range rounds {
			seconds = min(seconds, execute(b, connection, query))
		}
		return seconds
	}
	var (
		rows   int
		theirs float64
	)
	_, err := fmt.Sscan(harness.Python(b, "hudi_scan.py", filepath.Join(lake, "t"), strconv.Itoa(rounds)), &rows, &theirs)
	require.NoError(b, err)
	require.Equal(b, commits*commitRows, rows)
	full := best(hudiScan+"t", rounds)
	fmt.Printf("\n| Read | Time | Of our full scan |\n|---|---|---|\n| Full scan, `hudi` package | %.0f ms | %.0f%% |\n| Full scan | %.0f ms | 100%% |\n", 1e3*theirs, 100*theirs/full, 1e3*full)
	assert.LessOrEqual(b, full, theirs)
	const previous = " FROM commits('t') ORDER BY cursor DESC OFFSET 1 LIMIT 1"
	for _, last := range [][2]string{
		{"`changes()`", "changes('t', '" + valueOf[string](b, connection, "SELECT cursor"+previous) + "')"},
		{"`_hoodie_commit_time`", "t WHERE _hoodie_commit_time > '" + valueOf[string](b, connection, "SELECT commit_time"+previous) + "'"},
	} {
		seconds := best(hudiScan+last[1], 4*rounds)
		fmt.Printf("| Last commit by %s | %.1f ms | %.1f%% |\n", last[0], 1e3*seconds, 100*seconds/full)
		assert.Less(b, seconds/full, maxShare)
		assert.Equal(b, commitRows, valueOf[int](b, connection, "SELECT count(id) FROM "+last[1]))
		plan, _ := connection.Query(b.Context(), "EXPLAIN ANALYZE SELECT * FROM "+last[1]) // CollectRows reports a failure
		lines, err := pgx.CollectRows(plan, pgx.RowTo[string])
		require.NoError(b, err)
		assert.Contains(b, lines, fmt.Sprintf("  Files: read=1 skipped=%d", commits-1))
	}
	fmt.Println()
}

func BenchmarkHudiMetaFields(b *testing.B) {
	const rows = 1_000_000
	server, _ := startLancegate(b, b.TempDir())
	connection, all := server.Connect(b), 0.0
	fmt.Print("\n| `meta_fields` | Data files | Saved |\n|---|---|---|\n")
	for _, mode := range []string{"all", "commit_time_only", "none"} {
		execute(b, connection, fmt.Sprintf("CREATE TABLE t_%s %s USING hudi WITH (meta_fields = '%[1]s')", mode, hudiColumns))
		execute(b, connection, "INSERT INTO t_"+mode+" "+fmt.Sprintf(hudiRows, 1, rows))
		size := valueOf[float64](b, connection, "SELECT pg_relation_size('t_"+mode+"')::float8")
		all = max(all, size)
		fmt.Printf("| `%s` | %.2f MB | %.1f%% |\n", mode, size/1e6, 100-100*size/all)
	}
	fmt.Println()
}
