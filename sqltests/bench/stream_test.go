//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const (
	streamedRows = 20_000_000
	maxMemory    = 500_000_000
	// The client stalls after its first row, long enough for a server without back-pressure to run far
	// ahead, and then pauses again and again.
	firstStall = 5 * time.Second
	pause      = 50 * time.Millisecond
	pauseRows  = 100_000
)

// Each query's first column takes every value below streamedRows once.
var streamed = [][2]string{
	{"scan", "SELECT id, kind, amount, note FROM events"},
	{"join", "SELECT e.id, k.name, e.amount, e.note FROM events e JOIN kinds k USING (kind)"},
	{"window", "SELECT id, note, amount - lag(amount) OVER () FROM events"},
}

func BenchmarkSlowClient(b *testing.B) {
	lake := b.TempDir()
	harness.Python(b, "events.py", lake, strconv.Itoa(streamedRows))
	table := "\n| Query | First row | All rows | Sent | Peak memory |\n|---|---|---|---|---|\n"
	for _, query := range streamed {
		server, process := startLancegate(b, lake)
		first, all, sent := readSlowly(b, server.Connect(b), query[1])
		peak := peakMemory(b, process)
		table += fmt.Sprintf("| %s | %d ms | %.0f s | %d MB | %d MB |\n", query[0], first.Milliseconds(), all.Seconds(), sent/1e6, peak/1e6)
		assert.Less(b, peak, maxMemory, "bytes of memory for the %s", query[0])
	}
	fmt.Println(table)
}

// readSlowly checks the rows, and returns the time until the first and the last, and the bytes in their values.
func readSlowly(b *testing.B, connection *pgx.Conn, query string) (first, all time.Duration, sent int) {
	b.Helper()
	start, seen, rows := time.Now(), make([]bool, streamedRows), 0
	result := connection.PgConn().ExecParams(b.Context(), query, nil, nil, nil, nil)
	for ; result.NextRow(); rows++ {
		if rows == 0 {
			first = time.Since(start)
			time.Sleep(firstStall)
		} else if rows%pauseRows == 0 {
			time.Sleep(pause)
		}
		id, err := strconv.Atoi(string(result.Values()[0]))
		if err != nil || id < 0 || id >= len(seen) || seen[id] {
			b.Fatalf("row %d of %q has id %q", rows, query, result.Values()[0])
		}
		seen[id] = true
		for _, value := range result.Values() {
			sent += len(value)
		}
	}
	_, err := result.Close()
	require.NoError(b, err)
	require.Equal(b, streamedRows, rows)
	return first, time.Since(start), sent
}
