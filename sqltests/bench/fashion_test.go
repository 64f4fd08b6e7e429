//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/sqltests/internal/harness"
)

const (
	dimension    = 784
	k            = 10
	targetRecall = 0.95
	timedPasses  = 3
	search       = "SELECT id, title FROM items ORDER BY embedding <-> $1 LIMIT 10"
)

// result is one index at one setting. Times are in seconds.
type result struct {
	Name, Setting         string
	Recall, Median, Build float64
}

// workload holds each query in vector's binary form, with its true neighbours.
type workload struct {
	queries [][]byte
	truth   [][]int64
}

func loadWorkload(b *testing.B, work string) workload {
	b.Helper()
	var w workload
	queries, err := os.ReadFile(filepath.Join(work, "queries"))
	require.NoError(b, err)
	truth, err := os.ReadFile(filepath.Join(work, "truth"))
	require.NoError(b, err)
	for vector := range slices.Chunk(columnar.View[float32](queries), dimension) {
		encoded := binary.BigEndian.AppendUint32(nil, dimension<<16)
		for _, x := range vector {
			encoded = binary.BigEndian.AppendUint32(encoded, math.Float32bits(x))
		}
		w.queries = append(w.queries, encoded)
	}
	w.truth = slices.Collect(slices.Chunk(columnar.View[int64](truth), k))
	return w
}

// run sends every query once as a prepared statement, and returns the recall and each one's time.
func (w workload) run(b *testing.B, connection *pgx.Conn) (recall float64, times []float64) {
	b.Helper()
	statement, err := connection.Prepare(b.Context(), "search", search)
	require.NoError(b, err)
	inBinary, found := []int16{pgx.BinaryFormatCode}, 0
	for i, query := range w.queries {
		start := time.Now()
		// A context that cannot end spares the client a watcher for each query.
		rows := connection.PgConn().ExecStatement(context.WithoutCancel(b.Context()), statement, [][]byte{query}, inBinary, inBinary).Read()
		times = append(times, time.Since(start).Seconds())
		require.NoError(b, rows.Err)
		for _, row := range rows.Rows {
			if slices.Contains(w.truth[i], int64(binary.BigEndian.Uint64(row[0]))) {
				found++
			}
		}
	}
	return float64(found) / float64(k*len(w.queries)), times
}

// fastest tries ever costlier values of a setting, and times the first with enough recall. The pass that finds it is the warm-up.
func (w workload) fastest(b *testing.B, connection *pgx.Conn, index result, setting string, values []string) result {
	b.Helper()
	for _, value := range values {
		index.Setting = setting + " = " + value
		execute(b, connection, "SET "+index.Setting)
		if index.Recall, _ = w.run(b, connection); index.Recall < targetRecall {
			continue
		}
		var times []float64
		for range timedPasses {
			_, pass := w.run(b, connection)
			times = append(times, pass...)
		}
		slices.Sort(times)
		index.Median = times[len(times)/2]
		return index
	}
	b.Fatalf("%s never reaches recall %v", index.Name, targetRecall)
	return index
}

func execute(b *testing.B, connection *pgx.Conn, statement string) (seconds float64) {
	b.Helper()
	start := time.Now()
	_, err := connection.Exec(b.Context(), statement)
	require.NoError(b, err)
	return time.Since(start).Seconds()
}

func counting(from, to int) (values []string) {
	for n := from; n <= to; n++ {
		values = append(values, strconv.Itoa(n))
	}
	return values
}

// copyTable gives PostgreSQL the gateway's rows. Plain storage keeps its vectors out of TOAST, which is faster.
func copyTable(b *testing.B, gateway, postgres *pgx.Conn) {
	b.Helper()
	execute(b, postgres, fmt.Sprintf("CREATE TABLE items (id bigint, title text, embedding vector(%d) STORAGE PLAIN)", dimension))
	rows, err := gateway.Query(b.Context(), "SELECT id, title, embedding FROM items", pgx.QueryResultFormats{pgx.BinaryFormatCode})
	require.NoError(b, err)
	data := []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00")
	for rows.Next() {
		data = binary.BigEndian.AppendUint16(data, 3)
		for _, value := range rows.RawValues() {
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(value))), value...)
		}
	}
	require.NoError(b, rows.Err())
	_, err = postgres.PgConn().CopyFrom(b.Context(), bytes.NewReader(data), "COPY items FROM STDIN (FORMAT binary)")
	require.NoError(b, err)
	execute(b, postgres, "VACUUM ANALYZE items")
	execute(b, postgres, "CHECKPOINT")
}

func BenchmarkFashionMNIST(b *testing.B) {
	work := b.TempDir()
	harness.Python(b, "fashion.py", "prepare", harness.Peer(b, "fashion-mnist/usr/share/datasets/fashion-mnist"), work)
	w := loadWorkload(b, work)
	var lanceDB []result
	require.NoError(b, json.Unmarshal([]byte(harness.Python(b, "fashion.py", "lancedb", work)), &lanceDB))
	syscall.Sync() // so that no build waits for an earlier one's writes

	server, _ := startLancegate(b, filepath.Join(work, "lake"))
	gateway := server.Connect(b)
	ours := result{Name: "Lancegate ivf_rq", Build: execute(b, gateway, "CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)")}
	untuned := w.fastest(b, gateway, ours, "lancegate.recall", []string{"DEFAULT"})
	ours = w.fastest(b, gateway, ours, "lancegate.probes", counting(1, 50))

	postgres := harness.StartPostgres(b, "shared_buffers=2GB", "maintenance_work_mem=2GB", "max_wal_size=4GB", "jit=off").Connect(b)
	copyTable(b, gateway, postgres)
	pgvector := result{Name: "pgvector HNSW", Build: execute(b, postgres, "CREATE INDEX ON items USING hnsw (embedding vector_l2_ops)")}
	execute(b, postgres, "CHECKPOINT")
	pgvector = w.fastest(b, postgres, pgvector, "hnsw.ef_search", counting(k, 100))

	slices.SortFunc(lanceDB, func(x, y result) int { return cmp.Compare(x.Median, y.Median) })
	fmt.Println("\n| Index | Setting | Recall@10 | Median | Times ours | Build | Times ours |\n|---|---|---|---|---|---|---|")
	for _, r := range append([]result{ours, untuned, pgvector}, lanceDB...) {
		fmt.Printf("| %s | `%s` | %.3f | %.3f ms | %.1f | %.1f s | %.1f |\n",
			r.Name, r.Setting, r.Recall, 1000*r.Median, r.Median/ours.Median, r.Build, r.Build/ours.Build)
	}
	fmt.Println()
}
