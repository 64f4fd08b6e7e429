//go:build bench

package bench

import (
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func BenchmarkFormats(b *testing.B) {
	const files, fileRows, rounds = 1000, 4000, 3
	lake := b.TempDir()
	theirs := strings.Fields(harness.Run(b, exec.CommandContext(b.Context(), harness.Peer(b, "formats/bin/python"),
		"formats_tables.py", lake, strconv.Itoa(files), strconv.Itoa(fileRows))))
	fmt.Print("\n| Format | First look-up | Look-up by `id` | Look-up in a partition | Full scan | Full scan by its writer |\n|---|---|---|---|---|---|\n")
	for i, table := range []string{"parquet", "delta", "iceberg"} {
		server, _ := startLancegate(b, lake)
		connection := server.Connect(b)
		best := func(query string, rounds int) float64 {
			seconds := math.Inf(1)
			for range rounds {
				seconds = min(seconds, execute(b, connection, query))
			}
			return 1e3 * seconds
		}
		lookup := fmt.Sprintf("SELECT note FROM %s WHERE id = %d", table, 7*fileRows)
		seconds, err := strconv.ParseFloat(theirs[i], 64)
		require.NoError(b, err)
		fmt.Printf("| %s | %.0f ms | %.1f ms | %.1f ms | %.0f ms | %.0f ms |\n", table, best(lookup, 1), best(lookup, 5*rounds),
			best(lookup+" AND part = 7", 5*rounds), best("SELECT max(id), max(amount), max(note), max(part) FROM "+table, rounds), 1e3*seconds)
		assert.Equal(b, strconv.Itoa(7*fileRows), valueOf[string](b, connection, lookup))
		assert.Equal(b, files*fileRows, valueOf[int](b, connection, "SELECT count(id) FROM "+table))
	}
	fmt.Println()
}
