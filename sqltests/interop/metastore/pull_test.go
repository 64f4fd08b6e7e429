package metastore

import (
	"strings"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
)

const allPulled = "create berg, create events, create items, create log, create merged, create trips"

func roundTripChangesNothing(f *fixture) {
	fillWithEachFormat(f)
	const everything = `SELECT (SELECT embedding FROM "Items"), (SELECT max(at) = '2025-01-02 03:04:05+00' FROM events), (SELECT sum(id) FROM log),
		(SELECT count(*) FROM berg), (SELECT count(*) > 0 FROM merged), (SELECT string_agg("Name" || "City" || n, ',' ORDER BY id) FROM trips)`
	const expected = "[1,2,3]|t|3|0|t|row 1Oslo1,row 2Rome2"
	f.push().is(allCreated)

	other := f.beside()
	require.Contains(f.t, other.pull().is(allPulled).of("trips").Notes[0], "--allow-root")
	other.isSettled()
	other.roots = []string{f.lake}
	require.Equal(f.t, expected, rows(f.t, other.connect(), everything))
	other.isSettled()
	other.diff().is("")

	f.Calls()
	f.pull().is(allPulled)
	pulled := f.files()
	f.isSettled(prune)
	f.pull(prune).is("")
	f.diff().is("")
	require.Empty(f.t, f.Writes())
	require.Equal(f.t, pulled, f.files())
	require.Equal(f.t, expected, rows(f.t, f.connect(), everything))

	// The definition has not pinned the table.
	f.iceberg("berg", 2)
	f.push().is("update berg")
	f.pull().is("")
	other.pull().is("update berg")
}

func pullsOthersTables(f *fixture) {
	f.parquet("data/plain/p=a", "data/plain/p=b")
	f.delta("data/log")
	f.sql(`CREATE SCHEMA made; CREATE TABLE made.h (id bigint, at timestamptz) USING hudi; INSERT INTO made.h VALUES (1, '2025-01-02 03:04:05+00')`)
	plain := hiveTable("plain", f.lake+"/data/plain", "p")
	plain.Comment, plain.Columns[0].Comment = "yes: no # and more", "a key"
	f.register(plain, partitionAt(plain, f.lake+"/data/plain/p=a", "a"), partitionAt(plain, f.lake+"/data/plain/p=b", "b"))

	// Spark's entry of a Delta table, and Hudi's own of a table with a timestamp.
	log := hiveTable("log", f.t.TempDir()+"/log-__PLACEHOLDER__")
	log.Parameters["spark.sql.sources.provider"], log.SerdeParameters = "delta", map[string]string{"path": "file:" + f.lake + "/data/log"}
	log.Columns, log.Serde = []metastoresync.Column{{Name: "col", Type: "array<string>"}}, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	f.register(log)
	hudi := hiveTable("h", f.lake+"/made/h")
	hudi.InputFormat, hudi.Columns[1] = "org.apache.hudi.hadoop.HoodieParquetInputFormat", metastoresync.Column{Name: "at", Type: "bigint"}
	f.register(hudi)
	orc := hiveTable("orc", f.lake+"/data/orc")
	orc.InputFormat = "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat"
	f.register(orc)

	f.diff().is("missing h, missing log, skip orc, missing plain")
	f.pull().is("create h, create log, skip orc, create plain")
	connection := f.connect()
	require.Equal(f.t, "1|row 1|a 2|row 2|b", rows(f.t, connection, "SELECT id, name, p FROM plain ORDER BY id"))
	require.Equal(f.t, "yes: no # and more|a key", rows(f.t, connection, "SELECT obj_description('plain'::regclass), col_description('plain'::regclass, 1)"))
	require.Equal(f.t, "1|a 2|b", rows(f.t, connection, "SELECT id, p FROM log ORDER BY id"))
	require.Equal(f.t, "2025-01-02 03:04:05+00", rows(f.t, connection, "SET TimeZone = 'UTC'; SELECT at FROM h"))
	f.Calls()
	require.Equal(f.t, []string{"change column at from bigint to timestamp"}, f.push().is("foreign h").of("h").Changes)
	require.Empty(f.t, f.Writes())
}

func pullKeepsEdits(f *fixture) {
	const path = "_lakefs_tables/t.yaml"
	f.parquet("data/t")
	f.register(hiveTable("t", f.lake+"/data/t"))
	f.pull().is("create t")
	f.write(path, "\ufeff"+strings.ReplaceAll(f.read(path), "\n", "\r\n"))
	f.pull().is("")
	add := func(name string) {
		f.edit("t", func(t *metastoresync.Table) {
			t.Columns = append(t.Columns, metastoresync.Column{Name: name, Type: "date"})
		})
	}
	add("first")
	require.Equal(f.t, []string{"add column first date", "write " + path}, f.pull().is("update t").of("t").Changes)

	edited := f.read(path) + "# mine\n"
	f.write(path, edited)
	f.pull().is("")
	add("second")
	f.pull(prune).is("foreign t")
	require.Equal(f.t, edited, f.read(path))
	f.pull(adopt).is("update t")
	require.Contains(f.t, f.read(path), "second")
}

func pullHidesNoTable(f *fixture) {
	f.parquet("found", "data/theirs", "data/mine")
	f.define("defined", "data/mine", "", "id:long")
	f.write("_lakefs_tables/named.yaml", "name: another\ntype: hive\npath: data/mine\n")
	for _, name := range []string{"found", "defined", "named", "_hidden"} {
		f.register(hiveTable(name, f.lake+"/data/theirs"))
	}
	before := f.files()
	f.pull().is("create _hidden, fail defined 42P07, fail found 42P07, create named")
	for path, content := range before {
		require.Equal(f.t, content, f.read(path))
	}
	require.Equal(f.t, "1|3|3|2|2", rows(f.t, f.connect(),
		"SELECT a.id, b.id, c.id, d.id, e.id FROM found a, defined b, another c, named d, _hidden e"))
}

func pullRefusesScatteredPartitions(f *fixture) {
	table := hiveTable("t", f.lake+"/data/t", "p")
	f.register(table, partitionAt(table, f.lake+"/data/t/p=a", "a"), partitionAt(table, f.lake+"/data/elsewhere", "b"))
	require.Contains(f.t, f.pull().is("fail t 0A000").of("t").Error, "p=b")
	require.Empty(f.t, f.files())
}

func pullPrunes(f *fixture) {
	_, err := f.job(prune).Pull(f.t.Context())
	require.ErrorContains(f.t, err, "no database")
	f.parquet("data/t")
	for _, name := range []string{"gone", "edited", "stays"} {
		f.register(hiveTable(name, f.lake+"/data/t"))
	}
	f.pull().is("create edited, create gone, create stays")
	f.write("_lakefs_tables/edited.yaml", f.read("_lakefs_tables/edited.yaml")+"comment: mine\n")
	require.NoError(f.t, f.DropTable(f.t.Context(), f.entry("gone")))
	require.NoError(f.t, f.DropTable(f.t.Context(), f.entry("edited")))
	another := *f
	another.database += "_b"
	another.register(hiveTable("more", f.lake+"/data/t"))
	another.pull(prune).is("create more")
	f.pull().is("stale gone")
	before := f.files()
	f.pull(prune).is("drop gone")
	delete(before, "_lakefs_tables/gone.yaml")
	require.Equal(f.t, before, f.files())
}
