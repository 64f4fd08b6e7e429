//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lancegate/sqltests/internal/harness"
)

// smallWrites each change one row of a table whose keys are the even numbers below twice its rows.
var smallWrites = []struct{ name, text string }{
	{"INSERT", "INSERT INTO t VALUES (2 * $1::int + 1, 1)"},
	{"UPDATE", "UPDATE t SET n = n + 1 WHERE k = 2 * $1::int"},
	{"upsert", "INSERT INTO t VALUES ($1, 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1"},
}

const (
	counterRows = 10_000
	// scatter is prime, so that its multiples visit every row, in no useful order.
	scatter = 7919
)

func startCounters(b *testing.B) (server harness.Server, lake string) {
	b.Helper()
	lake = b.TempDir()
	server, _ = startLancegate(b, lake)
	_, err := server.Connect(b).Exec(b.Context(),
		fmt.Sprintf("CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t SELECT 2 * g, 0 FROM generate_series(0, %d) g", counterRows-1))
	require.NoError(b, err)
	return server, lake
}

// added checks that each write counted, and returns how many versions and data files they have made.
func added(b *testing.B, c *pgx.Conn, lake string, writes int) (versions, files int) {
	b.Helper()
	var sum int
	require.NoError(b, c.QueryRow(b.Context(), "SELECT sum(n) FROM t").Scan(&sum))
	require.Equal(b, writes, sum)
	manifests, _ := filepath.Glob(filepath.Join(lake, "t.lance", "_versions", "*.manifest"))
	data, _ := filepath.Glob(filepath.Join(lake, "t.lance", "data", "*"))
	return len(manifests) - 1, len(data) - 1
}

func BenchmarkSharedCommits(b *testing.B) {
	const statements = 640
	fmt.Print("\n| Statement | Connections | Statements a second | Versions | Data files |\n|---|---|---|---|---|\n")
	for _, write := range smallWrites {
		for _, connections := range []int{1, 8, 64} {
			server, lake := startCounters(b)
			clients := make([]*pgx.Conn, connections)
			for i := range clients {
				clients[i] = server.Connect(b)
			}
			var group errgroup.Group
			start := time.Now()
			for first, client := range clients {
				group.Go(func() (err error) {
					for i := first; i < statements && err == nil; i += connections {
						_, err = client.Exec(b.Context(), write.text, i*scatter%counterRows)
					}
					return err
				})
			}
			require.NoError(b, group.Wait())
			rate := statements / time.Since(start).Seconds()
			versions, files := added(b, clients[0], lake, statements)
			fmt.Printf("| %s | %d | %.0f | %d | %d |\n", write.name, connections, rate, versions, files)
			if connections == 64 {
				assert.Less(b, versions, statements/5)
			}
		}
	}
}

func BenchmarkSmallWritesInATransaction(b *testing.B) {
	fmt.Print("\n| 10,000 times | Time | Data files |\n|---|---|---|\n")
	for _, write := range smallWrites {
		server, lake := startCounters(b)
		c, start := server.Connect(b), time.Now()
		require.NoError(b, pgx.BeginFunc(b.Context(), c, func(tx pgx.Tx) (err error) {
			for i := 0; i < counterRows && err == nil; i++ {
				_, err = tx.Exec(b.Context(), write.text, i*scatter%counterRows)
			}
			return err
		}))
		seconds := time.Since(start).Seconds()
		_, files := added(b, c, lake, counterRows)
		fmt.Printf("| %s | %.1f s | %d |\n", write.name, seconds, files)
	}
}
