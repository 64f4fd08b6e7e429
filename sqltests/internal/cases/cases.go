// Package cases runs SQL cases that are kept as text files, in the format of cockroachdb/datadriven,
// against a gateway or PostgreSQL. Each line of a directive's input is a case of its own:
//
//	eval     an expression; the output is its type and value
//	sql      a query message; the output is columns, rows and the command tag. The data of a COPY
//	         follows " <<< " as a quoted Go string; a COPY to the client ends in " >>>".
//	load     takes no input, and runs the script in testdata that its argument names
//	restart  takes no input, and connects to a new server on the same lake
//
// An error shows its SQLSTATE, and under the argument "messages" also its text.
package cases

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

type runner struct {
	// names is a connection of its own, so that a failed transaction cannot get in its way.
	main, names *pgconn.PgConn
	messages    bool
}

// RunFile runs one file. start must return a server that at first has no tables.
func RunFile(t *testing.T, path string, start func() harness.Server) {
	t.Helper()
	RunFileWith(t, path, start, nil)
}

// Directives holds further ones, each of which returns its output.
type Directives map[string]func(t *testing.T, d *datadriven.TestData) string

// RunFileWith is RunFile with more directives.
func RunFileWith(t *testing.T, path string, start func() harness.Server, more Directives) {
	t.Helper()
	var r runner
	connect := func() {
		server := start()
		r.main, r.names = server.Connect(t).PgConn(), server.Connect(t).PgConn()
	}
	connect()
	datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
		t.Helper()
		if run := more[d.Cmd]; run != nil {
			return run(t, d)
		}
		switch d.Cmd {
		case "restart":
			connect()
			return ""
		case "load":
			script, err := os.ReadFile(harness.Root("sqltests", "testdata", d.CmdArgs[0].Key))
			require.NoError(t, err)
			_, err = r.query(t, string(script))
			require.NoError(t, err)
			return ""
		}
		run := map[string]func(*testing.T, string) string{"eval": r.eval, "sql": r.sql}[d.Cmd]
		require.NotNil(t, run, "%s: unknown directive %q", d.Pos, d.Cmd)
		r.messages = d.HasArg("messages")
		var output strings.Builder
		for line := range strings.SplitSeq(d.Input, "\n") {
			output.WriteString(run(t, line) + "\n")
		}
		return output.String()
	})
}

func (r *runner) eval(t *testing.T, expression string) string {
	t.Helper()
	results, err := r.query(t, "SELECT "+expression)
	if err != nil {
		return expression + "  =>  " + r.failure(t, err)
	}
	require.Len(t, results[0].Rows, 1, expression)
	var values []string
	for i, field := range results[0].FieldDescriptions {
		values = append(values, shown(results[0].Rows[0][i])+" :: "+r.typeName(t, field))
	}
	return expression + "  =>  " + strings.Join(values, " | ")
}

func (r *runner) sql(t *testing.T, line string) string {
	t.Helper()
	var (
		results []*pgconn.Result
		err     error
	)
	if statement, quoted, isCopy := strings.Cut(line, " <<< "); isCopy {
		data, badQuotes := strconv.Unquote(quoted)
		require.NoError(t, badQuotes, line)
		var tag pgconn.CommandTag
		if tag, err = r.main.CopyFrom(t.Context(), strings.NewReader(data), statement); err == nil {
			results = []*pgconn.Result{{CommandTag: tag}}
		}
	} else if statement, isCopy := strings.CutSuffix(line, " >>>"); isCopy {
		var (
			data strings.Builder
			tag  pgconn.CommandTag
		)
		if tag, err = r.main.CopyTo(t.Context(), &data, statement); err == nil {
			results = []*pgconn.Result{{Rows: [][][]byte{{[]byte(strconv.Quote(data.String()))}}, CommandTag: tag}}
		}
	} else {
		results, err = r.query(t, line)
	}
	lines := []string{"> " + line}
	for _, result := range results {
		lines = append(append(lines, r.table(t, result)...), result.CommandTag.String())
	}
	if err != nil {
		lines = append(lines, r.failure(t, err))
	}
	return strings.Join(lines, "\n")
}

// query returns the results that were complete before any error.
func (r *runner) query(t *testing.T, text string) ([]*pgconn.Result, error) {
	t.Helper()
	var results []*pgconn.Result
	reader := r.main.Exec(t.Context(), text)
	for reader.NextResult() {
		fields := append([]pgconn.FieldDescription(nil), reader.ResultReader().FieldDescriptions()...)
		if result := reader.ResultReader().Read(); result.Err == nil {
			result.FieldDescriptions, results = fields, append(results, result)
		}
	}
	return results, reader.Close()
}

func (r *runner) table(t *testing.T, result *pgconn.Result) (lines []string) {
	t.Helper()
	var header []string
	for _, field := range result.FieldDescriptions {
		header = append(header, field.Name+" :: "+r.typeName(t, field))
	}
	if header != nil {
		lines = append(lines, strings.Join(header, " | "))
	}
	for _, row := range result.Rows {
		var values []string
		for _, value := range row {
			values = append(values, shown(value))
		}
		lines = append(lines, cmp.Or(strings.Join(values, " | "), "()"))
	}
	return lines
}

func (r *runner) typeName(t *testing.T, field pgconn.FieldDescription) string {
	t.Helper()
	results, err := r.names.Exec(t.Context(), fmt.Sprintf("SELECT format_type(%d, NULLIF(%d, -1))", field.DataTypeOID, field.TypeModifier)).ReadAll()
	require.NoError(t, err)
	return string(results[0].Rows[0][0])
}

// shown quotes a value that would otherwise be invisible, or be taken for NULL.
func shown(value []byte) string {
	text := string(value)
	if value == nil {
		return "NULL"
	} else if text == "" || text == "NULL" || strings.HasSuffix(text, " ") || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
		return strconv.Quote(text)
	}
	return text
}

func (r *runner) failure(t *testing.T, err error) string {
	t.Helper()
	report, ok := errors.AsType[*pgconn.PgError](err)
	require.True(t, ok, "not an error from the server: %v", err)
	text := "ERROR " + report.Code
	for _, part := range [][2]string{{": ", report.Message}, {"\nHINT: ", report.Hint}, {"\nCONTEXT: ", report.Where}} {
		if r.messages && part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}
