//go:build interop

package metastore

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/metastores"
)

// spark runs statements in the fixture's database, and returns a line for each that has rows.
func (f *fixture) spark(peer, statements string, settings ...string) (results []string) {
	python := harness.Peer(f.t, peer+"/bin/python")
	command := exec.CommandContext(f.t.Context(), python, append([]string{harness.Root("sqltests/interop/metastore/spark_sql.py"), f.uri}, settings...)...)
	command.Dir, command.Stdin = f.t.TempDir(), strings.NewReader("USE "+f.database+"\n"+strings.ReplaceAll(statements, "$LAKE", "file://"+f.lake))
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1", "PYSPARK_PYTHON="+python,
		"LC_ALL=C.UTF-8", "TZ=UTC", "JAVA_TOOL_OPTIONS="+metastores.JavaOptions)
	for line := range strings.Lines(harness.Run(f.t, command)) {
		if result, isResult := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "rows: "); isResult {
			results = append(results, result)
		}
	}
	return results
}

// serve runs the program on an empty lake, with the fixture's database as the search path.
func (f *fixture) serve() *pgx.Conn {
	address := harness.FreeAddress(f.t)
	command := exec.CommandContext(f.t.Context(), program(f.t), "serve", f.t.TempDir(), "--listen", address, "--metastore", f.uri, "--allow-root", f.lake)
	server := harness.StartProcess(f.t, command, address)
	server.Setting = "search_path=" + f.database
	return server.Connect(f.t)
}

func worksWithSpark(f *fixture) {
	f.sql("CREATE TABLE items (id bigint, embedding vector(3))")
	f.parquet("data/trips/City=Oslo/day=2025-01-02", "data/trips/City=a%2Fb c/day=2025-01-03", "data/trips/City=__HIVE_DEFAULT_PARTITION__/day=2025-01-03")
	f.define("trips", "data/trips", "partition_columns: [City, day]", "id:long:a key", "Name:string", "City:string", "day:date")
	f.push().is("create items, create trips +3")
	require.Equal(f.t, []string{
		"1|row 1|Oslo|2025-01-02 2|row 2|a/b c|2025-01-03 3|row 3||2025-01-03",
		"2",
		"id|bigint|a key Name|string| City|string| day|date|",
		f.database + "|items|False " + f.database + "|trips|False",
	}, f.spark("spark", `
		SELECT * FROM trips ORDER BY id
		SELECT id FROM trips WHERE day > DATE '2025-01-02' AND City = 'a/b c'
		DESCRIBE QUERY SELECT * FROM trips
		SHOW TABLES
		INSERT INTO trips VALUES (4, 'by Spark', 'Rome', DATE '2025-01-04')
		ALTER TABLE trips SET TBLPROPERTIES ('team' = 'ads')
		CREATE TABLE own (Id bigint COMMENT 'a key', price decimal(8,2), tags array<string>, Day date) USING parquet PARTITIONED BY (Day) LOCATION '$LAKE/data/own'
		INSERT INTO own VALUES (1, 1.5, array('a', 'b'), DATE '2025-01-02'), (2, NULL, NULL, NULL)
		CREATE EXTERNAL TABLE hive (id int, at timestamp) PARTITIONED BY (p string) STORED AS PARQUET LOCATION '$LAKE/data/hive'
		ALTER TABLE hive ADD PARTITION (p = 'far') LOCATION '$LAKE/data/elsewhere'
		INSERT INTO hive PARTITION (p = 'far') VALUES (1, TIMESTAMP '2025-01-02 03:04:05')
		INSERT INTO hive PARTITION (p = 'near') VALUES (2, NULL)
		CREATE VIEW seen AS SELECT 1 AS one`))

	const own, ownRows = `SELECT "Id", price, tags, "Day" FROM own ORDER BY 1`, "1|1.50|{a,b}|2025-01-02 2|||"
	served := f.serve()
	require.Equal(f.t, ownRows, rows(f.t, served, own))
	require.Equal(f.t, "1|2025-01-02 03:04:05|far 2||near", rows(f.t, served, "SET TimeZone = 'UTC'; SELECT id, at::timestamp, p FROM hive ORDER BY 1"))
	require.Equal(f.t, "by Spark", rows(f.t, served, `SELECT "Name" FROM trips WHERE "City" = 'Rome'`))
	f.pull().is("fail hive 0A000, create items, create own, skip seen")
	require.Equal(f.t, ownRows, rows(f.t, f.connect(), own))

	// Spark has written the entry again in its own way.
	f.isSettled()
	hasParameters(f.t, f.entry("trips").Parameters, "team=ads")
}

func worksWithLanceNamespaces(f *fixture) {
	f.sql(`CREATE TABLE "Items" (id bigint, embedding vector(2)); INSERT INTO "Items" VALUES (1, '[1,2]')`)
	f.parquet("plain")
	f.push().is("create items, create plain")
	script := harness.Root("sqltests/interop/metastore/lance_namespace_client.py")
	output := harness.Run(f.t, exec.CommandContext(f.t.Context(), harness.Peer(f.t, "metastore/bin/python"), script, f.uri, f.database, f.lake+"/data/theirs"))
	require.Equal(f.t, "items [{'id': 1, 'embedding': [1.0, 2.0]}]\n", output)

	require.Equal(f.t, "7|1", rows(f.t, f.serve(), "SELECT d.id, i.id FROM declared d, items i"))
	f.pull(only("declared")).is("create declared")
	require.Equal(f.t, "7", rows(f.t, f.connect(), "TABLE declared"))
	f.isSettled()
}

// writeWithLibraries has deltalake write the table log, and pyiceberg the table berg.
func (f *fixture) writeWithLibraries() {
	harness.Run(f.t, exec.CommandContext(f.t.Context(), harness.Peer(f.t, "formats/bin/python"), harness.Root("sqltests/interop/metastore/write_tables.py"), f.lake))
}

func worksWithLibraries(f *fixture) {
	const both, expected = "SELECT id, part FROM log UNION ALL SELECT id, part FROM berg ORDER BY id", "1|a 1|a 3|b 3|b"
	f.writeWithLibraries()
	f.push().is("create berg, create log")
	require.Equal(f.t, expected, rows(f.t, f.serve(), both))
	other := f.beside()
	other.roots = []string{f.lake}
	other.pull().is("create berg, create log")
	require.Equal(f.t, expected, rows(f.t, other.connect(), both))
	other.isSettled()
	f.isSettled()

	// The files that the lists name hold just the tables' rows.
	export, linked := f.beside(), f.beside()
	f.push(symlinksIn(export, nil), prune).is("update berg, update log +2")
	count := 0
	for _, list := range export.files() {
		for _, file := range strings.Fields(list) {
			count++
			linked.write(fmt.Sprintf("t/%d.parquet", count), f.read(f.relative(file)))
		}
	}
	require.Equal(f.t, "1 1 3 3", rows(f.t, linked.connect(), "SELECT id FROM t ORDER BY id"))
}
