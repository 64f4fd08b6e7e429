// Package tpch gives DuckDB, PostgreSQL and a lake the same TPC-H data. The data and the texts of the
// queries come from DuckDB's tpch extension.
package tpch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// keys holds each table's primary key, and then the columns of PostgreSQL's other indexes: the
// foreign keys and the two dates that queries range over.
var keys = map[string][]string{
	"region":   {"r_regionkey"},
	"nation":   {"n_nationkey", "n_regionkey"},
	"supplier": {"s_suppkey", "s_nationkey"},
	"customer": {"c_custkey", "c_nationkey"},
	"part":     {"p_partkey"},
	"partsupp": {"ps_partkey, ps_suppkey", "ps_suppkey"},
	"orders":   {"o_orderkey", "o_custkey", "o_orderdate"},
	"lineitem": {"l_orderkey, l_linenumber", "l_partkey, l_suppkey", "l_suppkey", "l_shipdate"},
}

// Query is one of the 22.
type Query struct {
	Number int    `json:"query_nr"`
	Text   string `json:"query"`
}

// Data is the tables at one scale, as Parquet files and as Lance tables.
type Data struct {
	Queries []Query
	// Lake is the folder of the Lance tables.
	Lake   string
	folder string
}

// Generate writes the tables into a folder. DuckDB writes the Parquet files and pylance the Lance
// tables, each with its default settings.
func Generate(tb testing.TB, folder string, scale float64) *Data {
	tb.Helper()
	data, duck := &Data{Lake: filepath.Join(folder, "lake"), folder: folder}, openDuckDB(tb)
	defer duck.Close()
	duck.Run(tb, fmt.Sprintf("CALL dbgen(sf = %v)", scale))
	for table := range keys {
		duck.Run(tb, fmt.Sprintf("COPY %s TO %s", table, data.parquet(table)))
	}
	data.export(tb, duck, "FROM tpch_queries() ORDER BY query_nr", &data.Queries)
	require.Len(tb, data.Queries, 22)
	harness.Python(tb, harness.Root("sqltests", "internal", "tpch", "to_lance.py"), folder, data.Lake)
	return data
}

func (d *Data) parquet(table string) string {
	return literal(filepath.Join(d.folder, table+".parquet"))
}

// export decodes a query's rows, as JSON objects, into a slice.
func (d *Data) export(tb testing.TB, duck *DuckDB, query string, rows any) {
	tb.Helper()
	path := filepath.Join(d.folder, "rows.json")
	duck.Run(tb, fmt.Sprintf("COPY (%s) TO %s (ARRAY true)", query, literal(path)))
	text, err := os.ReadFile(path)
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(text, rows))
}

// OpenDuckDB returns a database in which each table is a view of its Parquet file. The caller must close it.
func (d *Data) OpenDuckDB(tb testing.TB) *DuckDB {
	tb.Helper()
	duck := openDuckDB(tb)
	for table := range keys {
		duck.Run(tb, fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet(%s)", table, d.parquet(table)))
	}
	return duck
}

// Load copies the tables into PostgreSQL, and gives them their keys, indexes and statistics.
func (d *Data) Load(tb testing.TB, postgres *pgx.Conn) {
	tb.Helper()
	duck := d.OpenDuckDB(tb)
	defer duck.Close()
	run := func(format string, args ...any) {
		_, err := postgres.Exec(tb.Context(), fmt.Sprintf(format, args...))
		require.NoError(tb, err)
	}
	for table, indexes := range keys {
		var described []struct{ Columns string }
		d.export(tb, duck, fmt.Sprintf(`SELECT string_agg(column_name || ' ' || data_type, ', ' ORDER BY ordinal_position) AS columns
			FROM information_schema.columns WHERE table_name = %s`, literal(table)), &described)
		run("CREATE TABLE %s (%s)", table, strings.ReplaceAll(described[0].Columns, "VARCHAR", "text"))
		d.copyRows(tb, duck, postgres, table)
		run("ALTER TABLE %s ADD PRIMARY KEY (%s)", table, indexes[0])
		for _, columns := range indexes[1:] {
			run("CREATE INDEX ON %s (%s)", table, columns)
		}
	}
	run("VACUUM (FREEZE, ANALYZE)")
	run("CHECKPOINT")
}

func (d *Data) copyRows(tb testing.TB, duck *DuckDB, postgres *pgx.Conn, table string) {
	tb.Helper()
	path := filepath.Join(d.folder, table+".csv")
	duck.Run(tb, fmt.Sprintf("COPY %s TO %s (HEADER false)", table, literal(path)))
	rows, err := os.Open(path)
	require.NoError(tb, err)
	_, err = postgres.PgConn().CopyFrom(tb.Context(), rows, "COPY "+table+" FROM STDIN (FORMAT csv)")
	require.NoError(tb, err)
	require.NoError(tb, rows.Close())
	require.NoError(tb, os.Remove(path))
}

// Answer runs a query, and returns a line with its columns' names and types, and then a line for each row.
func Answer(tb testing.TB, connection *pgx.Conn, query Query) []string {
	tb.Helper()
	result := connection.PgConn().ExecParams(tb.Context(), query.Text, nil, nil, nil, nil)
	lines := []string{""}
	for _, field := range result.FieldDescriptions() {
		lines[0] += fmt.Sprintf("%s:%d ", field.Name, field.DataTypeOID)
	}
	for result.NextRow() {
		var line []byte
		for _, value := range result.Values() {
			if value == nil {
				value = []byte(`\N`)
			}
			line = append(append(line, value...), '|')
		}
		lines = append(lines, string(line))
	}
	_, err := result.Close()
	require.NoError(tb, err, "query %d", query.Number)
	return lines
}
