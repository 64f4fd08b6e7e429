//go:build interop

package interop

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/randomsql"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the random queries and writes")
	seeds     = flag.Uint64("seeds", 8, "number of seeds, each with its own tables and its own statements")
)

// answer returns a result's column names and types, and then its rows.
func answer(t *testing.T, c *pgconn.PgConn, sql string, ordered bool) ([]string, error) {
	t.Helper()
	reader := c.ExecParams(t.Context(), sql, nil, nil, nil, nil)
	lines := []string{""}
	for _, field := range reader.FieldDescriptions() {
		lines[0] += fmt.Sprintf("%s:%d ", field.Name, field.DataTypeOID)
	}
	result := reader.Read()
	for _, row := range result.Rows {
		line := ""
		for _, value := range row {
			line += map[bool]string{true: "NULL ", false: fmt.Sprintf("%q ", value)}[value == nil]
		}
		lines = append(lines, line)
	}
	if !ordered {
		slices.Sort(lines[1:])
	}
	return lines, result.Err
}

// To try other seeds:
//
//	go test -tags interop ./sqltests/interop -run TestRandomQueries -seed 1000 -seeds 100
func TestRandomQueries(t *testing.T) {
	const queries = 250
	oracle := harness.StartPostgres(t, "fsync=off", "jit=off").Connect(t).PgConn()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			gateway := harness.StartGateway(t, t.TempDir()).Connect(t).PgConn()
			generator, script := randomsql.New(seed)
			require.NoError(t, oracle.Exec(t.Context(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public; "+script).Close())
			require.NoError(t, gateway.Exec(t.Context(), script).Close())
			withRows, refused := 0, 0
			for range queries {
				sql, ordered := generator.Query()
				expected, err := answer(t, oracle, sql, ordered)
				if report, ok := errors.AsType[*pgconn.PgError](err); ok && report.Code == "0A000" {
					refused++ // PostgreSQL cannot run every FULL JOIN
					continue
				}
				actual, failure := answer(t, gateway, sql, ordered)
				if assert.NoError(t, err, "PostgreSQL: %s", sql) && assert.NoError(t, failure, "%s", sql) && assert.Equal(t, expected, actual, "%s", sql) && len(actual) > 1 {
					withRows++
				}
			}
			assert.Less(t, refused, queries/10)
			assert.Greater(t, withRows, queries/2)
		})
	}
}
