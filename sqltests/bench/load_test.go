//go:build bench

package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// writeParquet makes rows of an id, a short text and a vector of 128 dimensions.
func writeParquet(b *testing.B, rows int) (path string, size int64) {
	b.Helper()
	path = filepath.Join(b.TempDir(), "items.parquet")
	harness.Python(b, "load.py", "write", path, strconv.Itoa(rows))
	info, err := os.Stat(path)
	require.NoError(b, err)
	syscall.Sync() // or a load's own sync would wait behind this file
	return path, info.Size()
}

// timeLoad runs the built program, and returns its time and the most bytes that it had resident, as Linux counts them.
func timeLoad(b *testing.B, path string, rows int) (seconds float64, peak int64) {
	b.Helper()
	lake := b.TempDir()
	output := harness.Python(b, "peak.py", harness.Root("bin", "lancegate"), "load", lake, "items", path)
	_, figures, isLoaded := strings.Cut(output, fmt.Sprintf("Loaded %d rows into public.items.", rows))
	require.True(b, isLoaded, output)
	_, err := fmt.Sscan(figures, &seconds, &peak)
	require.NoError(b, err)
	require.NoError(b, os.RemoveAll(lake))
	return seconds, peak
}

func BenchmarkLoadParquet(b *testing.B) {
	const rows, rounds, maxRatio = 1_000_000, 3, 1.2
	path, size := writeParquet(b, rows)
	ours, theirs := math.Inf(1), math.Inf(1)
	for range rounds {
		table := b.TempDir()
		official, err := strconv.ParseFloat(strings.TrimSpace(harness.Python(b, "load.py", "time", path, table)), 64)
		require.NoError(b, err)
		require.NoError(b, os.RemoveAll(table))
		seconds, _ := timeLoad(b, path, rows)
		ours, theirs = min(ours, seconds), min(theirs, official)
	}
	fmt.Printf("\n| Parquet | lancegate load | pylance | Ratio |\n|---|---|---|---|\n| %d MB | %.1f s | %.1f s | %.2f |\n\n", size/1e6, ours, theirs, ours/theirs)
	assert.LessOrEqual(b, ours/theirs, maxRatio)
}

func BenchmarkLoadMemory(b *testing.B) {
	const rows, maxPeak = 10_000_000, int64(1e9)
	path, size := writeParquet(b, rows)
	seconds, peak := timeLoad(b, path, rows)
	fmt.Printf("\n| Parquet | Time | Peak memory |\n|---|---|---|\n| %d MB | %.0f s | %d MB |\n\n", size/1e6, seconds, peak/1e6)
	assert.Less(b, peak, maxPeak)
}
