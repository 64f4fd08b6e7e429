package metastore

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

const hudiMeta = "_hoodie_commit_time string; _hoodie_commit_seqno string; _hoodie_record_key string; _hoodie_partition_path string; _hoodie_file_name string; "

// fillWithEachFormat leaves a lake whose first push is allCreated.
func fillWithEachFormat(f *fixture) {
	f.sql(`CREATE TABLE "Items" (id bigint, title text, embedding vector(3), price numeric(8,2), seen timestamptz);
		COMMENT ON TABLE "Items" IS 'for sale'; COMMENT ON COLUMN "Items".title IS 'shown';
		INSERT INTO "Items" VALUES (1, 'one', '[1,2,3]');
		CREATE TABLE events (id bigint, at timestamptz, city text) USING hudi WITH (partition_by = 'city');
		INSERT INTO events VALUES (1, '2025-01-02 03:04:05+00', 'Oslo'), (2, NULL, 'Rome')`)
	f.parquet("trips/City=Oslo/n=1", "trips/City=Rome/n=2")
	f.delta("log")
	f.iceberg("berg", 1)
	f.hudi("v9_event_time", "merged")
}

const allCreated = "create berg, create events +2, create items, create log, create merged +3, create merged_ro +3, create merged_rt +3, create trips +2"

// hudi copies a table that Spark made.
func (f *fixture) hudi(sample, folder string) {
	huditest.Unzip(f.t, harness.Root("sqltests/testdata/hudi/spark.zip"), sample, filepath.Join(f.lake, folder))
}

func hasParameters(t *testing.T, parameters map[string]string, expected ...string) {
	t.Helper()
	for _, pair := range expected {
		key, value, _ := strings.Cut(pair, "=")
		require.Equal(t, value, parameters[key], key)
	}
}

func registersEachFormat(f *fixture) {
	t := f.t
	fillWithEachFormat(f)
	before := f.files()
	f.push().is(allCreated)
	for _, name := range f.names() {
		require.Equal(t, "EXTERNAL_TABLE", f.entry(name).Type)
		hasParameters(t, f.entry(name).Parameters, "EXTERNAL=TRUE", "external.table.purge=")
	}

	items := f.entry("items")
	require.Equal(t, "id bigint; title string shown; embedding array<float>; price decimal(8,2); seen timestamp", columnsOf(items.Columns))
	require.Equal(t, []string{"for sale", "Items.lance"}, []string{items.Comment, f.relative(items.Location)})
	hasParameters(t, items.Parameters, "table_type=lance", "managed_by=storage")

	events := f.entry("events")
	require.Equal(t, hudiMeta+"id bigint; at timestamp", columnsOf(events.Columns))
	require.Equal(t, "org.apache.hudi.hadoop.HoodieParquetInputFormat", events.InputFormat)
	hasParameters(t, events.Parameters, "spark.sql.sources.provider=hudi", "spark.sql.sources.schema.numPartCols=1", "spark.sql.sources.schema.partCol.0=city")
	require.Equal(t, map[string]string{"Oslo": "events/city=Oslo", "Rome": "events/city=Rome"}, f.partitions("events"))
	for name, isOptimized := range map[string]string{"merged": "false", "merged_rt": "false", "merged_ro": "true"} {
		entry := f.entry(name)
		require.Equal(t, isOptimized == "false", strings.Contains(entry.InputFormat, "Realtime"), name)
		hasParameters(t, entry.SerdeParameters, "hoodie.query.as.ro.table="+isOptimized, "path=file://"+f.lake+"/merged")
	}

	trips := f.entry("trips")
	require.Equal(t, "id bigint; name string", columnsOf(trips.Columns))
	require.Regexp(t, "^city string; n (big)?int$", columnsOf(trips.PartitionKeys))
	require.Contains(t, trips.Parameters["spark.sql.sources.schema.part.0"], `"name":"Name"`)
	require.Equal(t, map[string]string{"Oslo|1": "trips/City=Oslo/n=1", "Rome|2": "trips/City=Rome/n=2"}, f.partitions("trips"))

	log := f.entry("log")
	require.Equal(t, []string{"a log", "id bigint; name string in full; p string", ""}, []string{log.Comment, columnsOf(log.Columns), columnsOf(log.PartitionKeys)})
	hasParameters(t, log.Parameters, "spark.sql.sources.provider=delta", "table_type=DELTA")
	hasParameters(t, log.SerdeParameters, "path=file://"+f.lake+"/log")
	hasParameters(t, f.entry("berg").Parameters, "table_type=ICEBERG", "metadata_location="+f.iceberg("berg", 1))

	f.isSettled()
	f.isSettled(prune, adopt)
	f.diff().is("")
	require.Equal(t, before, f.files())
}

func followsColumns(f *fixture) {
	f.parquet("data/t/p=a", "data/t/p=b")
	for _, step := range []struct{ fields, result, columns string }{
		{"id:long Name:string", "create t +2", "id bigint; name string"},
		{"id:long Name:string ok:boolean", "update t ~2", "id bigint; name string; ok boolean"},
		// Hive takes each of these for an incompatible change of type.
		{"id:long ok:boolean", "update t ~2", "id bigint; ok boolean"},
		{"ok:boolean id:long", "update t ~2", "ok boolean; id bigint"},
		{"ok:array<double> id:long", "update t ~2", "ok array<double>; id bigint"},
		{"ok:array<double> id:long:counted", "update t", "ok array<double>; id bigint counted"},
		{"ok:array<double> id:long", "update t", "ok array<double>; id bigint"},
	} {
		f.define("t", "data/t", "partition_columns: [p]", append(strings.Fields(step.fields), "p:string")...)
		f.diff().is(step.result)
		f.push().is(step.result)
		require.Equal(f.t, step.columns, columnsOf(f.entry("t").Columns))
		f.isSettled()
	}
	f.parquet("data/moved/p=a", "data/moved/p=b")
	before := f.files()
	f.define("t", "data/moved", "partition_columns: [p]", "ok:array<double>", "id:long", "p:string:a key")
	f.push().is("update t ~2")
	require.Equal(f.t, map[string]string{"a": "data/moved/p=a", "b": "data/moved/p=b"}, f.partitions("t"))
	require.Equal(f.t, "p string a key", columnsOf(f.entry("t").PartitionKeys))
	require.Len(f.t, f.files(), len(before))
	f.isSettled()
}

func followsPartitions(f *fixture) {
	f.parquet("t/p=a", "t/p=b", "t/p=c")
	f.push().is("create t +3")
	table := f.entry("t")
	require.NoError(f.t, f.DropPartitions(f.t.Context(), table, []metastoresync.Partition{{Values: []string{"c"}}}))
	f.parquet("t/p=d")
	f.write("t/p=a/1.parquet", parquetFile(f.t, 9))
	f.remove("t/p=b")
	f.push().is("update t +2 ?1")
	f.push().is("stale t ?1")
	f.diff().is("update t -1")
	f.push(prune).is("update t -1")
	require.Equal(f.t, map[string]string{"a": "t/p=a", "c": "t/p=c", "d": "t/p=d"}, f.partitions("t"))
	f.isSettled()
}

// followsHudiPartitions has a commit finish after a later one was pushed, and a table whose first commits are archived.
func followsHudiPartitions(f *fixture) {
	f.sql(`CREATE TABLE t (id int, p text) USING hudi WITH (partition_by = 'p')`)
	f.push().is("create t")
	f.sql(`INSERT INTO t VALUES (1, 'a')`)
	commits, err := filepath.Glob(f.lake + "/t/.hoodie/timeline/*_*.commit")
	require.NoError(f.t, err)
	require.Len(f.t, commits, 1)
	f.sql(`INSERT INTO t VALUES (2, 'b')`)
	first := f.relative(commits[0])
	completion := f.read(first)
	f.remove(first)
	f.push().is("update t +1")
	require.Equal(f.t, map[string]string{"b": "t/p=b"}, f.partitions("t"))
	f.write(first, completion)
	f.push().is("update t +1")
	require.Len(f.t, f.partitions("t"), 2)

	f.hudi("v6_archived", "old")
	f.push(only("old"))
	require.Equal(f.t, map[string]string{"x": "old/part=x", "y": "old/part=y"}, f.partitions("old"))
}

func registersAllOfSparksHudiTables(f *fixture) {
	f.hudi(".", "")
	report := f.push()
	require.Greater(f.t, len(report.Tables), 15)
	require.Equal(f.t, len(report.Tables), report.Count(metastoresync.Create), "%+v", report.Tables)
	f.isSettled()
}

func spellsOddValues(f *fixture) {
	expected := map[string]string{
		"a/b": "t/p=a%2Fb", "two words": "t/p=two words", "100%": "t/p=100%25", "x=y": "t/p=x%3Dy", "O'Neil": "t/p=O%27Neil", "日本": "t/p=日本",
		"UPPER": "t/p=UPPER", "upper": "t/p=upper", "12:30": "t/p=12%3A30", "a+b": "t/p=a+b", "__HIVE_DEFAULT_PARTITION__": "t/p=__HIVE_DEFAULT_PARTITION__",
	}
	for _, folder := range expected {
		f.parquet(folder)
	}
	f.push().is("create t +11")
	require.Equal(f.t, expected, f.partitions("t"))
	f.isSettled()
	for value, folder := range expected {
		if value != "upper" {
			f.remove(folder)
		}
	}
	f.push(prune).is("update t -10")
	require.Equal(f.t, map[string]string{"upper": "t/p=upper"}, f.partitions("t"))
}

func keepsWhatOthersSet(f *fixture) {
	f.parquet("data/t")
	f.define("t", "data/t", "", "id:long:ours", "Name:string")
	f.push().is("create t")
	f.edit("t", func(t *metastoresync.Table) {
		t.Parameters["team"], t.SerdeParameters["tuning"], t.Comment, t.Columns[1].Comment = "ads", "fast", "their table", "theirs"
	})
	f.define("t", "data/t", "", "id:long", "Name:string", "more:date")
	f.push().is("update t")
	entry := f.entry("t")
	require.Equal(f.t, []string{"ads", "fast", "their table"}, []string{entry.Parameters["team"], entry.SerdeParameters["tuning"], entry.Comment})
	require.Equal(f.t, "id bigint; name string theirs; more date", columnsOf(entry.Columns))
	f.isSettled()
}

// fitsComments also has a schema that no one parameter of Hive's can hold, and a name that is no column's in Hive.
func fitsComments(f *fixture) {
	long := strings.Repeat("é😀\n", 2000)
	f.parquet("data/t")
	f.define("t", "data/t", "comment: "+strings.Repeat("x", 5000), "id:long:"+long, "a,b:string")
	require.Contains(f.t, f.push().is("create t").of("t").Notes[0], `"a,b" is left out`)
	f.isSettled()
	entry, err := f.entry("t").Entry()
	require.NoError(f.t, err)
	require.Equal(f.t, []string{long, "a,b"}, []string{entry.Fields[0].Comment, entry.Fields[1].Name})
}

func leavesOthersAlone(f *fixture) {
	f.parquet("same", "differs/p=a", "differs/p=b", "taken", "seen")
	differs, view := hiveTable("differs", f.lake+"/differs", "p"), metastoresync.Table{Name: "seen", Type: "VIRTUAL_VIEW"}
	view.Columns = differs.Columns
	f.register(hiveTable("same", f.lake+"/same"))
	f.register(differs, partitionAt(differs, f.lake+"/differs/p=a", "a"))
	f.register(hiveTable("taken", f.t.TempDir()))
	f.register(hiveTable("unrelated", f.t.TempDir()))
	f.register(view)
	f.Calls()
	f.push(prune).is("foreign differs +1, fail seen 42P07, fail taken 42P07")
	f.diff().is("foreign differs +1, fail seen 42P07, fail taken 42P07, skip unrelated")
	require.Empty(f.t, f.Writes())

	f.push(adopt).is("update differs +1, update same, fail seen 42P07, update taken")
	require.Equal(f.t, "taken", f.relative(f.entry("taken").Location))
	other := f.beside()
	other.parquet("taken")
	other.push(prune).is("fail taken 42P07")
	require.Len(f.t, f.names(), 5)
}

// adoptsWithoutDeleting takes over tables whose files Hive would delete with them.
func adoptsWithoutDeleting(f *fixture) {
	f.parquet("data/managed/p=a", "data/purged/p=a")
	for name, parameters := range map[string]map[string]string{"managed": nil, "purged": {"EXTERNAL": "TRUE", "external.table.purge": "true"}} {
		table := hiveTable(name, f.lake+"/data/"+name, "p")
		if table.Parameters = parameters; parameters == nil {
			table.Type = "MANAGED_TABLE"
		}
		f.register(table, partitionAt(table, f.lake+"/data/"+name+"/p=a", "a"))
		f.define(name, "data/"+name, "partition_columns: [p]", "id:long", "Name:string", "p:string")
	}
	f.push(adopt).is("update managed, update purged")
	for _, name := range f.names() {
		require.Equal(f.t, "EXTERNAL_TABLE", f.entry(name).Type)
		hasParameters(f.t, f.entry(name).Parameters, "EXTERNAL=TRUE", "external.table.purge=")
	}
	f.isSettled()
	f.edit("purged", func(t *metastoresync.Table) { t.Parameters["external.table.purge"] = "true" })
	f.remove("_lakefs_tables")
	before := f.files()
	f.push(prune).is("drop managed, drop purged")
	require.Len(f.t, before, 2)
	require.Equal(f.t, before, f.files())
}

func prunesOnlyItsOwn(f *fixture) {
	f.parquet("gone", "stays", "unselected", "sub/inner")
	f.hudi("v9_event_time", "broken")
	f.push().is("create broken +3, create broken_ro +3, create broken_rt +3, create gone, create stays, create unselected")
	inner := *f
	inner.schema = "sub"
	inner.push(prune).is("create inner")
	f.remove("gone")
	f.remove("unselected")
	f.write("broken/.hoodie/hoodie.properties", "hoodie.table.version=99\nhoodie.table.name=t")
	f.push().is("fail broken 0A000, stale gone, stale unselected")
	f.push(prune, only("gone", "b*")).is("fail broken 0A000, drop gone")
	require.Equal(f.t, []string{"broken", "broken_ro", "broken_rt", "inner", "stays", "unselected"}, f.names())
	f.remove("broken")
	f.push(prune, only("broken")).is("drop broken, drop broken_ro, drop broken_rt")

	f.remove("sub")
	_, err := inner.job().Push(f.t.Context())
	require.ErrorContains(f.t, err, `schema "sub"`)
	inner.push(prune).is("drop inner")
}

func failsTablesOneByOne(f *fixture) {
	f.parquet("a", "d", "z")
	f.write("_lakefs_tables/b.yaml", "name: b\ntype: hive\npath: [")
	f.write("_lakefs_tables/c.yaml", "name: c\ntype: delta\npath: "+f.t.TempDir())
	f.failAt(f.createTable, 2)
	report := f.push(serial)
	require.Equal(f.t, []int{2, 3}, []int{report.Count(metastoresync.Create), report.Count(metastoresync.Fail)})
	require.Contains(f.t, report.of("b").Error, "line 3")
	require.Contains(f.t, report.of("c").Error, "not inside the lake")
	require.Contains(f.t, report.of("d").Error, "injected")
	require.Equal(f.t, []string{"a", "z"}, f.names())
}

func refusesClashes(f *fixture) {
	f.parquet("Sales", "fine", "data/t")
	f.push().is("create fine, create sales")
	f.parquet("SALES")
	f.write("Fine/notes.txt", "no table")
	f.define("columns", "data/t", "", "id:long", "ID:long")
	report := f.push(prune).is("fail columns 42P16, fail sales 42P07")
	require.Contains(f.t, report.of("sales").Error, `"SALES" and "Sales"`)
	require.Equal(f.t, "Sales", f.relative(f.entry("sales").Location))

	f.hudi("v9_event_time", "m")
	f.parquet("m_ro")
	require.Contains(f.t, f.push(only("m*")).is("create m +3, create m_ro, create m_rt +3").of("m").Notes[0], "m_ro")
	require.Equal(f.t, "m_ro", f.relative(f.entry("m_ro").Location))
}

func filters(f *fixture) {
	f.parquet("sales_eu", "Sales_US", "sales_tmp", "other")
	f.push(only("SALES_*"), func(j *metastoresync.Job) { j.Exclude = []string{"*_tmp"} }).is("create sales_eu, create sales_us")
	f.push(only("other", "typo")).is("create other, fail typo 42P01")
	f.diff(only("sales_eu")).is("")
	f.diff().is("create sales_tmp")
	f.beside().pull(only("other", "typo")).is("create other, fail typo 42P01")
}

func dryRunWritesNothing(f *fixture) {
	f.parquet("a/p=1", "b")
	f.push(dryRun).is("create a +1, create b")
	require.Empty(f.t, f.Writes())
	f.push()
	f.remove("b")
	f.parquet("a/p=2")
	f.Calls()
	before := f.files()
	f.push(dryRun, prune).is("update a +1, drop b")
	f.pull(dryRun).is("create a, create b")
	require.Empty(f.t, f.Writes())
	require.Equal(f.t, before, f.files())
}

func remakesForNewKeys(f *fixture) {
	f.parquet("t/p=a")
	f.push().is("create t +1")
	f.edit("t", func(t *metastoresync.Table) { t.Parameters["team"] = "ads" })
	f.remove("t")
	f.parquet("t/q=b/r=c")
	f.push().is("fail t 55000")
	f.push(prune).is("update t +1")
	require.Equal(f.t, map[string]string{"b|c": "t/q=b/r=c"}, f.partitions("t"))
	hasParameters(f.t, f.entry("t").Parameters, "team=ads")
	f.isSettled()

	f.remove("t")
	f.sql("CREATE TABLE t (id int)")
	f.push(prune).is("update t")
	hasParameters(f.t, f.entry("t").Parameters, "team=ads", "table_type=lance", "spark.sql.sources.provider=", "spark.sql.sources.schema.part.0=")
	f.isSettled()
}

func leavesIcebergToItsWriter(f *fixture) {
	first := f.iceberg("t", 1)
	f.push().is("create t")
	second := f.iceberg("t", 2)
	f.push().is("update t")
	hasParameters(f.t, f.entry("t").Parameters, "metadata_location="+second, "previous_metadata_location="+first)

	// An engine commits the third version, and is about to commit a fourth.
	third := f.iceberg("t", 3)
	f.edit("t", func(t *metastoresync.Table) { t.Parameters["metadata_location"] = third })
	f.isSettled()
	f.iceberg("t", 4)
	f.isSettled(adopt)
	hasParameters(f.t, f.entry("t").Parameters, "metadata_location="+third)
}

func spellsTheAlias(f *fixture) {
	mounted := f.t.TempDir()
	alias := func(j *metastoresync.Job) { j.Lake.Alias = "file://" + mounted }
	f.parquet("t/p=a")
	f.push(alias).is("create t +1")
	require.Equal(f.t, map[string]string{"a": mounted + "/t/p=a"}, f.partitions("t"))
	f.pull(alias).is("create t")
	require.Contains(f.t, f.read("_lakefs_tables/t.yaml"), "\npath: t\n")
	f.isSettled(alias)
}
