package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqlplan"
)

// The interop tests run the SQL on PostgreSQL.

func TestFDWKeepsAnyTextInsideItsQuotes(t *testing.T) {
	const awkward = `a'b\ $lancegate$; SELECT 1; $lancegate1$`
	text, err := run(t, "fdw", "--server", "[::1]:5433", "--name", awkward, "--password", awkward, "--role", awkward, "--set", "application_name="+awkward)
	require.NoError(t, err)
	statements, err := sqlplan.Parse(text)
	require.NoError(t, err)
	assert.Len(t, statements, 2)
	assert.Contains(t, text, `['host', '::1'], ['port', '5433']`)
	assert.Contains(t, text, `['password', E'a''b\\ $lancegate$; SELECT 1; $lancegate1$']`)
}

func TestFDWRefusesBadFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                  "--server HOST:PORT",
		"--server localhost":                "not of the form HOST:PORT",
		"--server :5432":                    "not of the form HOST:PORT",
		"--server localhost:65536":          "not of the form HOST:PORT",
		"--server localhost:1 --set recall": "not of the form name=value",
		"--server localhost:1 --sslmode on": "none of disable",
		"--server localhost:1 --name=":      "must have 1 to 63 bytes",
		"--server localhost:1 --user \xff":  "UTF-8",
		"--server localhost:1 --into " + strings.Repeat("x", 57):      "must have 1 to 63 bytes",
		"--server a:1 --server b":                                     "not of the form HOST:PORT",
		"--server a:1 --server b\xff:1":                               "UTF-8",
		"--server a:1 --server b:1 --set lancegate.shard=1/2":         "is set for it",
		"--server a:1 --server b:1 --name " + strings.Repeat("x", 55): "must have 1 to 63 bytes",
	} {
		text, err := run(t, strings.Fields("fdw "+flags)...)
		require.ErrorContains(t, err, want, flags)
		assert.Empty(t, text)
	}
}
