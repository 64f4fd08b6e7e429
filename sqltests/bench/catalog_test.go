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

	"lancegate/sqltests/internal/harness"
)

// BenchmarkCatalog lists a lake of 1,000 tables, each with 20 columns and an index, as tools do.
func BenchmarkCatalog(b *testing.B) {
	const tables, columns, runs = 1000, 20, 9
	lake, definition := b.TempDir(), "v vector(4)"
	for i := 1; i < columns; i++ {
		definition += fmt.Sprintf(", c%d %s", i, []string{"bigint", "text", "timestamptz"}[i%3])
	}
	_, err := harness.StartGateway(b, lake).Connect(b).Exec(b.Context(),
		"CREATE TABLE t0 ("+definition+"); INSERT INTO t0 VALUES ('[1,2,3,4]'); CREATE INDEX ON t0 USING ivf_rq (v)")
	require.NoError(b, err)
	for i := 1; i < tables; i++ {
		require.NoError(b, os.CopyFS(filepath.Join(lake, fmt.Sprintf("t%d.lance", i)), os.DirFS(filepath.Join(lake, "t0.lance"))))
	}
	const classes = " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
	report := []string{"| Listing | Rows | First, ms | Warm, ms |", "|---|---|---|---|"}
	for _, listing := range []struct {
		name, query string
		rows        int
	}{
		{"tables", "SELECT nspname, relname" + classes + "WHERE relkind = 'r' AND nspname !~ '^pg_' AND pg_table_is_visible(c.oid) ORDER BY 1, 2", tables},
		{"tables with sizes", "SELECT relname, reltuples, pg_size_pretty(pg_table_size(c.oid))" + classes + "WHERE relkind = 'r' AND nspname = 'public'", tables},
		{"indexes", "SELECT * FROM pg_indexes", tables},
		{"columns of one table", "SELECT * FROM information_schema.columns WHERE table_name = 't500'", columns},
		{"all of pg_attribute", "SELECT relname, attname, format_type(atttypid, atttypmod)" + classes +
			"JOIN pg_attribute ON attrelid = c.oid WHERE relkind = 'r' AND nspname = 'public' ORDER BY 1, attnum", tables * columns},
		{"all of information_schema.columns", "SELECT * FROM information_schema.columns WHERE table_schema = 'public'", tables * columns},
	} {
		connection := harness.StartGateway(b, lake).Connect(b).PgConn()
		times := make([]time.Duration, 1+runs)
		for i := range times {
			start := time.Now()
			results, err := connection.Exec(b.Context(), listing.query).ReadAll()
			times[i] = time.Since(start)
			require.NoError(b, err)
			require.Len(b, results[0].Rows, listing.rows)
		}
		warm := slices.Sorted(slices.Values(times[1:]))[runs/2]
		report = append(report, fmt.Sprintf("| %s | %d | %d | %d |", listing.name, listing.rows, times[0].Milliseconds(), warm.Milliseconds()))
		require.Less(b, warm, time.Second, listing.name)
	}
	fmt.Println(strings.Join(report, "\n"))
}
