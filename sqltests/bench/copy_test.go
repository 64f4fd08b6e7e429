//go:build bench

package bench

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const (
	copyDimensions = 128
	copyRounds     = 3
	minCopyGain    = 2.0
)

var copyRows = flag.Int("copy-rows", 1_000_000, "rows in each COPY")

// copyData returns rows of an id, a short text and a vector. They are the same in each format.
func copyData(format string) []byte {
	var data []byte
	if format == "binary" {
		data = append([]byte("PGCOPY\n\xff\r\n\x00"), make([]byte, 8)...)
	}
	random, vector := rand.New(rand.NewPCG(1, 1)), make([]float32, copyDimensions)
	for id := range *copyRows {
		for i := range vector {
			vector[i] = float32(random.NormFloat64() / 10)
		}
		switch title := fmt.Sprint("item ", id); format {
		case "text":
			data = append(appendVector(fmt.Appendf(data, "%d\t%s\t", id, title), vector), '\n')
		case "csv":
			data = append(appendVector(fmt.Appendf(data, `%d,%s,"`, id, title), vector), '"', '\n')
		default:
			data = appendBinaryRow(data, id, title, vector)
		}
	}
	return data
}

func appendVector(data []byte, vector []float32) []byte {
	data = append(data, '[')
	for _, x := range vector {
		data = append(strconv.AppendFloat(data, float64(x), 'g', -1, 32), ',')
	}
	return append(data[:len(data)-1], ']')
}

func appendBinaryRow(data []byte, id int, title string, vector []float32) []byte {
	order := binary.BigEndian
	data = order.AppendUint64(order.AppendUint32(order.AppendUint16(data, 3), 8), uint64(id))
	data = append(order.AppendUint32(data, uint32(len(title))), title...)
	data = order.AppendUint32(order.AppendUint32(data, uint32(4+4*len(vector))), uint32(len(vector))<<16)
	for _, x := range vector {
		data = order.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

// timeCopy fills a new table, and returns the seconds until that was committed and a digest of its rows.
func timeCopy(b *testing.B, connection *pgx.Conn, format string, data []byte) (seconds float64, digest string) {
	b.Helper()
	_, err := connection.Exec(b.Context(), fmt.Sprintf("CREATE TABLE items (id bigint, title text, embedding vector(%d))", copyDimensions))
	require.NoError(b, err)
	syscall.Sync()
	start := time.Now()
	tag, err := connection.PgConn().CopyFrom(b.Context(), bytes.NewReader(data), "COPY items FROM STDIN (FORMAT "+format+")")
	seconds = time.Since(start).Seconds()
	require.NoError(b, err)
	require.EqualValues(b, *copyRows, tag.RowsAffected())
	require.NoError(b, connection.QueryRow(b.Context(),
		"SELECT md5(string_agg(id || title || embedding::text, '' ORDER BY id)) FROM items WHERE id % 997 = 0").Scan(&digest))
	_, err = connection.Exec(b.Context(), "DROP TABLE items")
	require.NoError(b, err)
	return seconds, digest
}

func BenchmarkCopy(b *testing.B) {
	// The table and its log fit the buffers, and no checkpoint or vacuum falls into a run.
	postgres := harness.StartPostgres(b, "shared_buffers=2GB", "wal_buffers=64MB", "max_wal_size=16GB", "checkpoint_timeout=1h", "autovacuum=off").Connect(b)
	server, _ := startLancegate(b, b.TempDir())
	gateway := server.Connect(b)
	table := "\n| Format | Sent | Lancegate | PostgreSQL | Times faster |\n|---|---|---|---|---|\n"
	for _, format := range []string{"text", "csv", "binary"} {
		data, ours, theirs := copyData(format), math.Inf(1), math.Inf(1)
		for range copyRounds {
			oursNow, got := timeCopy(b, gateway, format, data)
			theirsNow, want := timeCopy(b, postgres, format, data)
			require.Equal(b, want, got)
			ours, theirs = min(ours, oursNow), min(theirs, theirsNow)
			_, err := postgres.Exec(b.Context(), "CHECKPOINT") // lets the next run reuse the log's files
			require.NoError(b, err)
		}
		table += fmt.Sprintf("| %s | %d MB | %.2f s | %.2f s | %.1f |\n", format, len(data)/1e6, ours, theirs, theirs/ours)
		assert.GreaterOrEqual(b, theirs/ours, minCopyGain, "times faster in %s", format)
	}
	fmt.Println(table)
}
