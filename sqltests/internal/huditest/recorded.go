// Package huditest makes Hudi tables for tests, and holds a gateway to what Spark has read from others.
package huditest

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// Unzip copies a folder of an archive, or with "." all of it.
func Unzip(tb testing.TB, archive, inside, into string) {
	tb.Helper()
	reader, err := zip.OpenReader(archive)
	require.NoError(tb, err)
	defer func() { require.NoError(tb, reader.Close()) }()
	folder, err := fs.Sub(reader, inside)
	require.NoError(tb, err)
	require.NoError(tb, os.CopyFS(into, folder))
}

// Rows returns each row of a query as JSON, in which numbers are spelled as Go spells them.
func Rows(tb testing.TB, connection *pgx.Conn, query string, args ...any) ([]string, error) {
	tb.Helper()
	rows, _ := connection.Query(tb.Context(), query, args...) // CollectRows reports a failure
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return JSON(tb, values), err
	})
}

// JSON encodes a value.
func JSON(tb testing.TB, value any) string {
	tb.Helper()
	text, err := json.Marshal(value)
	require.NoError(tb, err)
	return string(text)
}

// reading is what Spark read at a cursor, or in a range.
type reading struct {
	Statement, After, Cursor string
	Columns                  []string
	Rows                     []map[string]any
}

func (r reading) check(t *testing.T, connection *pgx.Conn, from string) error {
	t.Helper()
	var columns, want []string
	for _, column := range r.Columns {
		if columns = append(columns, pgx.Identifier{column}.Sanitize()); column == "v" {
			columns[len(columns)-1] += "::real[]"
		}
	}
	for _, row := range r.Rows {
		var values []any
		for _, column := range r.Columns {
			values = append(values, row[column])
		}
		want = append(want, JSON(t, values))
	}
	got, err := Rows(t, connection, "SELECT "+strings.Join(columns, ", ")+" FROM "+from)
	if err == nil {
		assert.ElementsMatch(t, want, got, "%s after %s", from, r.Statement)
	}
	return err
}

// CheckRecorded compares each table that make_tables.py has left in a lake with Spark's readings of it.
func CheckRecorded(t *testing.T, lake string) {
	t.Helper()
	records, err := filepath.Glob(filepath.Join(lake, "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, records)
	server := harness.StartGateway(t, lake)
	for _, record := range records {
		table := strings.TrimSuffix(filepath.Base(record), ".json")
		t.Run(table, func(t *testing.T) {
			var recorded struct{ States, Changes []reading }
			data, err := os.ReadFile(record)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &recorded))
			connection, last := server.Connect(t), len(recorded.States)-1
			require.NoError(t, recorded.States[last].check(t, connection, table))
			for i, state := range recorded.States {
				err := state.check(t, connection, fmt.Sprintf("as_of('%s', '%s')", table, state.Cursor))
				// The cleaner of these tables keeps three states.
				if strings.HasSuffix(table, "_archived") && i < last-2 {
					assert.ErrorContains(t, err, "has been cleaned; the oldest readable one is "+recorded.States[last-2].Cursor)
				} else {
					assert.NoError(t, err, state.Statement)
				}
			}
			for _, changed := range recorded.Changes {
				// Spark also gives the late records that lost to an earlier one, and so never stood in the table.
				end := recorded.States[slices.IndexFunc(recorded.States, func(state reading) bool { return state.Cursor == changed.Cursor })]
				changed.Rows = slices.DeleteFunc(changed.Rows, func(row map[string]any) bool {
					return !slices.ContainsFunc(end.Rows, func(stood map[string]any) bool { return reflect.DeepEqual(row, stood) })
				})
				assert.NoError(t, changed.check(t, connection, fmt.Sprintf("changes('%s', '%s', '%s')", table, changed.After, changed.Cursor)))
			}
		})
	}
}
