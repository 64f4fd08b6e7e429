package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func runWith(ctx context.Context, input io.Reader, args ...string) (output, notices string, err error) {
	var stdout, stderr bytes.Buffer
	command := rootCommand()
	command.SetArgs(args)
	command.SetIn(input)
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	err = command.ExecuteContext(ctx)
	return stdout.String(), stderr.String(), err
}

// query returns the results of statements as CSV.
func query(t *testing.T, lake, statements string) string {
	t.Helper()
	output, err := run(t, "sql", lake, "--format", "csv", statements)
	require.NoError(t, err)
	return output
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestSQLPrintsEachFormat(t *testing.T) {
	const statements = `CREATE TABLE t (id int, name text, v vector(2), tags text[], doc jsonb, x float8);
		INSERT INTO t VALUES (1, '日本', '[1,2]', '{a,NULL}', '{"a": [1]}', 'NaN'), (200, E'a,"\n<b>', NULL, NULL, NULL, 0.5);`
	lake := t.TempDir()
	output, err := run(t, "sql", lake, statements+"SELECT id, name, x FROM t")
	require.NoError(t, err)
	require.Equal(t, `CREATE TABLE
INSERT 0 2
 id  | name |  x
-----+------+-----
   1 | 日本 | NaN
 200 | a," +| 0.5
     | <b>  |
(2 rows)

`, output)
	require.Equal(t, "id,name,v\n1,日本,\"[1,2]\"\n200,\"a,\"\"\n<b>\",\n", query(t, lake, "SET timezone = 'UTC'; SELECT id, name, v FROM t"))
	output, err = run(t, "sql", lake, "--format", "jsonl", "SELECT *, id = 1 AS first FROM t")
	require.NoError(t, err)
	require.Equal(t, `{"id":1,"name":"日本","v":[1,2],"tags":["a",null],"doc":{"a":[1]},"x":"NaN","first":true}
{"id":200,"name":"a,\"\n<b>","v":null,"tags":null,"doc":null,"x":0.5,"first":false}
`, output)
}

func TestSQLFollowsTheRulesOfOneQueryMessage(t *testing.T) {
	lake := t.TempDir()
	query(t, lake, "CREATE TABLE t (n int)")
	for statements, message := range map[string]string{
		"INSERT INTO t VALUES (1); SELECT 1/0; INSERT INTO t VALUES (2)":                "22012: division by zero",
		"INSERT INTO t VALUES (3);\nSELECT 'é', nope FROM t":                            "does not exist\nLINE 2: SELECT 'é', nope FROM t\n                    ^",
		"BEGIN; INSERT INTO t VALUES (4); COMMIT; INSERT INTO t VALUES (5); SELECT 1/0": "22012",
		"BEGIN; INSERT INTO t VALUES (6); COMMIT; SELEC":                                "42601",
		"BEGIN; INSERT INTO t VALUES (7)":                                               "rolled back\nHINT:  End them with COMMIT",
		"INSERT INTO t VALUES (8); SET statement_timeout = 20; SELECT pg_sleep(60)":     "57014: canceling statement due to statement timeout",
		"SELECT $1::int": "42P02",
	} {
		_, err := run(t, "sql", lake, statements)
		require.ErrorContains(t, err, message)
	}
	require.Equal(t, "n\n4\n", query(t, lake, "SELECT n FROM t"))
}

func TestSQLUsesTheStandardStreams(t *testing.T) {
	lake := t.TempDir()
	output, notices, err := runWith(t.Context(), strings.NewReader("\ufeffDROP TABLE IF EXISTS t;\r\nCREATE TABLE t (n int)"), "sql", lake)
	require.NoError(t, err)
	require.Equal(t, "DROP TABLE\nCREATE TABLE\n", output)
	require.Equal(t, "NOTICE:  table \"t\" does not exist, skipping\n", notices)

	script := writeFile(t, "job.sql", "COPY t FROM STDIN; COPY t TO STDOUT")
	output, _, err = runWith(t.Context(), strings.NewReader("1\n2\n"), "sql", lake, "--file", script)
	require.NoError(t, err)
	require.Equal(t, "COPY 2\n1\n2\n", output)

	_, _, err = runWith(t.Context(), strings.NewReader("3\nx\n"), "sql", lake, "--file", script)
	require.ErrorContains(t, err, "CONTEXT:  COPY t, line 2")
	_, _, err = runWith(t.Context(), strings.NewReader("COPY t FROM STDIN"), "sql", lake)
	require.ErrorContains(t, err, "standard input has already been read")
}

// interrupted returns an input that gives some data, and then cancels the context and stays silent.
func interrupted(t *testing.T, data string) (context.Context, io.Reader) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	input, feed := io.Pipe()
	t.Cleanup(func() { require.NoError(t, feed.Close()) })
	go func() {
		_, _ = io.WriteString(feed, data)
		cancel()
	}()
	return ctx, input
}

func TestSQLRollsBackWhenInterrupted(t *testing.T) {
	lake := t.TempDir()
	query(t, lake, "CREATE TABLE t (n int)")
	ctx, input := interrupted(t, "2\n")
	_, _, err := runWith(ctx, input, "sql", lake, "INSERT INTO t VALUES (1); COPY t FROM STDIN")
	require.ErrorContains(t, err, "57014")
	require.Equal(t, "count\n0\n", query(t, lake, "SELECT count(*) FROM t"))
}
