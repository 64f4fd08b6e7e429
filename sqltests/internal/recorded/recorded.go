// Package recorded holds a gateway to what other programs have read from the Parquet, Delta and Iceberg tables that they wrote.
package recorded

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// check is a query with its rows, a part of its plan, or its error.
type check struct {
	SQL, Plan, Code, Cause string
	Rows                   []json.RawMessage
}

// Check runs what interop/formats/record.py has noted in a lake, and tries the pruning of each table that can be read.
func Check(t *testing.T, lake string) {
	t.Helper()
	checkOn(t, harness.StartGateway(t, lake), lake, true)
}

// CheckCopy runs only what is noted, on a gateway that serves a copy of the folder.
func CheckCopy(t *testing.T, server harness.Server, folder string) {
	t.Helper()
	checkOn(t, server, folder, false)
}

func checkOn(t *testing.T, server harness.Server, folder string, withPruning bool) {
	t.Helper()
	records, err := filepath.Glob(filepath.Join(folder, "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, records)
	for _, record := range records {
		table := strings.TrimSuffix(filepath.Base(record), ".json")
		t.Run(table, func(t *testing.T) {
			var checks []check
			data, err := os.ReadFile(record)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &checks))
			connection := server.Connect(t)
			for _, c := range checks {
				if c.run(t, connection); withPruning && c.SQL == "SELECT * FROM "+table && c.Code == "" && !t.Failed() {
					checkPruning(t, connection, table)
				}
			}
		})
	}
}

// Texts returns a query's one column.
func Texts(tb testing.TB, connection *pgx.Conn, query string) ([]string, error) {
	tb.Helper()
	rows, _ := connection.Query(tb.Context(), query, pgx.QueryExecModeSimpleProtocol) // CollectRows reports a failure
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) { return string(row.RawValues()[0]), nil })
}

func (c check) run(t *testing.T, connection *pgx.Conn) {
	t.Helper()
	query := c.SQL
	if c.Plan == "" && c.Code == "" {
		query = "SELECT to_jsonb(r) FROM (" + query + ") r"
	}
	got, err := Texts(t, connection, query)
	var failure *pgconn.PgError
	switch {
	case c.Code != "":
		if assert.ErrorAs(t, err, &failure, c.SQL) {
			assert.Equal(t, c.Code, failure.Code, "%s: %v", c.SQL, err)
			assert.Contains(t, failure.Message, c.Cause, c.SQL)
		}
	case !assert.NoError(t, err, c.SQL):
	case c.Plan != "":
		assert.Contains(t, strings.Join(got, "\n"), c.Plan, c.SQL)
	default:
		want := make([]string, len(c.Rows))
		for i, row := range c.Rows {
			want[i] = string(row)
		}
		assert.Equal(t, normalized(t, want), normalized(t, got), c.SQL)
	}
}

// normalized sorts rows and their members, and spells equal numbers the same.
func normalized(t *testing.T, rows []string) string {
	t.Helper()
	var normalize func(value any) any
	normalize = func(value any) any {
		switch v := value.(type) {
		case json.Number:
			exact, _ := new(big.Rat).SetString(string(v))
			return []string{"number", exact.RatString()}
		case []any:
			for i := range v {
				v[i] = normalize(v[i])
			}
		case map[string]any:
			if digits, isNumber := v["$number"].(string); isNumber {
				return normalize(json.Number(digits))
			}
			for key := range v {
				v[key] = normalize(v[key])
			}
		}
		return value
	}
	for i, row := range rows {
		var value any
		decoder := json.NewDecoder(strings.NewReader(row))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		text, err := json.Marshal(normalize(value))
		require.NoError(t, err)
		rows[i] = string(text)
	}
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}

// checkPruning compares each column with each of its values, in conditions that skip files and in ones that cannot.
func checkPruning(t *testing.T, connection *pgx.Conn, table string) {
	t.Helper()
	texts := func(format string, args ...any) []string {
		found, err := Texts(t, connection, fmt.Sprintf(format, args...))
		require.NoError(t, err)
		return found
	}
	for _, column := range texts(`SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0
		AND format_type(atttypid, NULL) !~ 'json|vector|\[\]'`, table) {
		conditions := []string{"IS NULL", "IS NOT NULL"}
		for _, literal := range texts("SELECT DISTINCT quote_literal(%s::text) FROM %s WHERE %[1]s IS NOT NULL ORDER BY 1 LIMIT 10", column, table) {
			for _, operator := range []string{"=", "<>", "<", "<=", ">", ">="} {
				conditions = append(conditions, operator+" "+literal)
			}
		}
		var counts []string
		for _, condition := range conditions {
			counts = append(counts, fmt.Sprintf("count(*) FILTER (WHERE %s %s)", column, condition))
		}
		for i, want := range strings.Fields(texts("SELECT concat_ws(' ', %s) FROM %s", strings.Join(counts, ", "), table)[0]) {
			got := texts("SELECT 1 FROM %s WHERE %s %s", table, column, conditions[i])
			assert.Equal(t, want, fmt.Sprint(len(got)), "%s %s", column, conditions[i])
		}
	}
}

// Keep replaces one of the archives that `make test` reads with a folder, less Hadoop's checksums.
func Keep(t *testing.T, folder, name string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".crc") && strings.HasPrefix(filepath.Base(path), ".") {
			err = os.Remove(path)
		}
		return err
	}))
	file, err := os.Create(Archive(name))
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(folder)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

// Archive returns the path of "python" or "spark".
func Archive(name string) string { return harness.Root("sqltests", "testdata", "formats", name+".zip") }
