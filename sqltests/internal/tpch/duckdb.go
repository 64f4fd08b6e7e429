package tpch

import (
	"strings"
	"testing"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/stretchr/testify/require"
)

// DuckDB is a plain in-memory DuckDB with its default settings: the library that the gateway embeds, on its own.
type DuckDB struct {
	database   duckdb.Database
	connection duckdb.Connection
}

func openDuckDB(tb testing.TB) *DuckDB {
	tb.Helper()
	d := &DuckDB{}
	require.Equal(tb, duckdb.StateSuccess, duckdb.Open("", &d.database))
	require.Equal(tb, duckdb.StateSuccess, duckdb.Connect(d.database, &d.connection))
	d.Run(tb, "SET autoinstall_known_extensions = false")
	return d
}

// Run runs statements, and has the last one's whole result in memory before it returns.
func (d *DuckDB) Run(tb testing.TB, statements string) {
	tb.Helper()
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(d.connection, statements, &result) != duckdb.StateSuccess {
		tb.Fatalf("%s\n%s", statements, duckdb.ResultError(&result))
	}
}

// Close frees the database's memory.
func (d *DuckDB) Close() {
	duckdb.Disconnect(&d.connection)
	duckdb.Close(&d.database)
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
