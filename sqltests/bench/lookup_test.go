//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/sqltests/internal/harness"
)

// BenchmarkNameLookup times what each query does to find its table's newest version.
func BenchmarkNameLookup(b *testing.B) {
	const rounds, lookups = 21, 2000
	report := []string{"| Definitions | Table | First, ms | Warm, µs |", "|---|---|---|---|"}
	for _, c := range []struct {
		definitions int
		table, kind string
	}{{0, "items", "found by path"}, {1000, "items", "found by path"}, {1000, "t7", "defined"}} {
		folder := b.TempDir()
		_, err := harness.StartGateway(b, folder).Connect(b).Exec(b.Context(), "CREATE TABLE items (id int)")
		require.NoError(b, err)
		for i := range c.definitions {
			file := filepath.Join(folder, tabledef.DefinitionsFolder, fmt.Sprintf("t%d.yaml", i))
			require.NoError(b, os.MkdirAll(filepath.Dir(file), 0o700))
			require.NoError(b, os.WriteFile(file, fmt.Appendf(nil, "name: t%d\ntype: lance\npath: items.lance\n", i), 0o600))
		}
		time.Sleep(time.Second) // so that the folders' stamps count
		lake, err := store.OpenLocal(folder)
		require.NoError(b, err)
		tables, ctx := catalog.New(lake, store.NewCache(64<<20)), store.AllowStale(b.Context())
		timed := func(n int) time.Duration {
			start := time.Now()
			for range n {
				names := tables.Draft()
				if table, _, err := names.Open(ctx, tabledef.Name{Schema: "public", Table: c.table}); !table.Exists() {
					b.Fatal(c.table, err)
				}
			}
			return time.Since(start) / time.Duration(n)
		}
		first, warm := timed(1), make([]time.Duration, rounds)
		for i := range warm {
			warm[i] = timed(lookups)
		}
		slices.Sort(warm)
		report = append(report, fmt.Sprintf("| %d | %s | %.1f | %.1f |", c.definitions, c.kind, first.Seconds()*1e3, warm[rounds/2].Seconds()*1e6))
	}
	fmt.Println(strings.Join(report, "\n"))
}
