//go:build interop

// Package hudi tests against real Hudi: its tables, the hudi package for Python, and Spark.
package hudi

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

type sharedTable struct {
	Zip, Root     string
	Columns       []string
	Commits       []struct{ Requested, Completed, Operation string }
	Snapshot      [][]any
	ReadOptimized [][]any            `json:"read_optimized"`
	AsOf          map[string][][]any `json:"as_of"`
	MetaFields    bool               `json:"meta_fields"`
	Incremental   []struct {
		After, Through   string
		AfterCompleted   string `json:"after_completed"`
		ThroughCompleted string `json:"through_completed"`
		Rows             [][]any
	}
}

func (s sharedTable) expect(t *testing.T, connection *pgx.Conn, from string, rows [][]any) {
	t.Helper()
	var columns, want []string
	for _, column := range s.Columns {
		if columns = append(columns, pgx.Identifier{column}.Sanitize()); column == "amount" {
			columns[len(columns)-1] += "::text"
		}
	}
	for _, row := range rows {
		want = append(want, huditest.JSON(t, row))
	}
	got, err := huditest.Rows(t, connection, "SELECT "+strings.Join(columns, ", ")+" FROM "+from)
	require.NoError(t, err, from)
	assert.ElementsMatch(t, want, got, from)
	whole, err := connection.Exec(t.Context(), "SELECT * FROM "+from)
	require.NoError(t, err, from)
	assert.EqualValues(t, len(rows), whole.RowsAffected(), from)
}

func (s sharedTable) check(t *testing.T, connection *pgx.Conn, name string) {
	t.Helper()
	if s.expect(t, connection, name, s.Snapshot); s.ReadOptimized != nil {
		s.expect(t, connection, name+"_ro", s.ReadOptimized)
	}
	cursors, listed := map[string]string{"0": "0"}, []string{}
	for _, commit := range s.Commits {
		cursor := max(commit.Requested, commit.Completed)
		cursors[commit.Requested], listed = cursor, append(listed, huditest.JSON(t, []string{cursor, commit.Requested, strings.ToLower(commit.Operation)}))
		s.expect(t, connection, fmt.Sprintf(`"%s@%s"`, name, cursor), s.AsOf[commit.Requested])
		s.expect(t, connection, fmt.Sprintf("as_of('%s', (SELECT committed_at FROM commits('%[1]s') WHERE cursor = '%s'))", name, cursor), s.AsOf[commit.Requested])
	}
	commits, err := huditest.Rows(t, connection, "SELECT cursor, commit_time, operation FROM commits($1)", name)
	require.NoError(t, err)
	assert.Equal(t, listed, commits)
	for _, r := range s.Incremental {
		s.expect(t, connection, fmt.Sprintf("changes('%s', '%s', '%s')", name, cursors[r.After], cursors[r.Through]), r.Rows)
		s.expect(t, connection, fmt.Sprintf("as_of('%s', '%s') WHERE _hoodie_commit_time > '%s'", name, cursors[r.Through], r.After), r.Rows)
	}
	if !s.MetaFields {
		_, err = connection.Exec(t.Context(), "SELECT * FROM changes('"+name+"', NULL)")
		assert.ErrorContains(t, err, "hoodie.populate.meta.fields=false")
	}
}

func TestSharedTables(t *testing.T) {
	var expected struct{ Tables map[string]sharedTable }
	data, err := os.ReadFile(harness.Root("..", "shared", "hudi", "expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &expected))
	require.NotEmpty(t, expected.Tables)
	for name, table := range expected.Tables {
		t.Run(name, func(t *testing.T) {
			lake := t.TempDir()
			huditest.Unzip(t, harness.Root("..", "shared", "hudi", table.Zip), table.Root, filepath.Join(lake, "t"))
			server := harness.StartGateway(t, lake)
			for _, server.Setting = range []string{"", "lancegate.fast_path=off"} {
				table.check(t, server.Connect(t), "t")
			}
		})
	}
}

func TestHudiPackageReadsOurTables(t *testing.T) {
	lake := t.TempDir()
	t.Log(harness.Python(t, "-B", "read_ours.py", harness.StartGateway(t, lake).URL(), lake))
}

func TestLanceHistoryOfOfficialTables(t *testing.T) {
	lake := t.TempDir()
	t.Log(harness.Python(t, "-B", "lance_history.py", harness.StartGateway(t, lake).URL(), lake))
}
