package metastore

import (
	"context"
	"maps"
	"strings"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	metastoresync "lancegate/metastore_sync"
)

func (f *fixture) copyTo(to metastoresync.Destination, options ...option) outcome {
	f.t.Helper()
	return f.outcome(f.job(options...).Copy(f.t.Context(), to))
}

func copiesToARef(f *fixture) {
	f.schema = "main"
	f.parquet("main/t/p=a", "main/t/p=b")
	f.delta("main/log")
	f.push().is("create log, create t +2")
	f.edit("t", func(t *metastoresync.Table) {
		t.Parameters["team"], t.Parameters["spark.sql.statistics.numRows"] = "ads", "2"
	})

	twin := metastoresync.Destination{Ref: "dev-1", Table: "T_dev"}
	f.copyTo(twin, only("t")).is("create t_dev +2")
	require.Equal(f.t, map[string]string{"a": "dev-1/t/p=a", "b": "dev-1/t/p=b"}, f.partitions("t_dev"))
	hasParameters(f.t, f.entry("t_dev").Parameters, "team=ads", "spark.sql.statistics.numRows=", "lancegate.lake=")
	hasParameters(f.t, f.entry("t_dev").SerdeParameters, "path=file://"+f.lake+"/dev-1/t")
	f.Calls()
	f.copyTo(twin, only("t")).is("")
	f.push(prune).is("")
	require.Empty(f.t, f.Writes())

	// The copy gains a column and a partition of its own, and is merged back.
	f.edit("t_dev", func(t *metastoresync.Table) {
		t.Parameters["tried"], t.Columns = "yes", append(t.Columns, metastoresync.Column{Name: "more", Type: "date"})
	})
	copied := f.entry("t_dev")
	require.NoError(f.t, f.AddPartitions(f.t.Context(), copied, []metastoresync.Partition{partitionAt(copied, f.lake+"/dev-1/t/p=c", "c")}))
	f.copyTo(metastoresync.Destination{Ref: "main", Table: "t"}, only("t_dev")).is("update t +1")
	require.Equal(f.t, "main/t/p=c", f.partitions("t")["c"])
	require.Equal(f.t, "id bigint; name string; more date", columnsOf(f.entry("t").Columns))
	hasParameters(f.t, f.entry("t").Parameters, "tried=yes", "spark.sql.statistics.numRows=2", "lancegate.lake="+f.lake+"/main")
	f.push(prune).is("update t -1")
	f.copyTo(twin, only("t")).is("update t_dev ?1")
	f.copyTo(twin, only("t"), prune).is("update t_dev -1")

	whole := *f
	whole.database += "_dev"
	f.copyTo(metastoresync.Destination{Ref: "dev-1", Database: whole.database}, only("t", "log")).is("create log, create t +2")
	require.Equal(f.t, "dev-1/log", f.relative(whole.entry("log").SerdeParameters["path"]))
}

func copyRefuses(f *fixture) {
	f.schema = "main"
	f.parquet("main/a", "main/b")
	f.iceberg("main/berg", 1)
	f.push()
	f.register(hiveTable("outside", f.t.TempDir()))
	f.Calls()
	f.copyTo(metastoresync.Destination{Ref: "dev", Table: "x"}, only("berg")).is("fail x 0A000")
	f.copyTo(metastoresync.Destination{Ref: "dev", Table: "x"}, only("outside")).is("fail x 22023")
	for _, taken := range []string{"a", "b", "outside"} {
		f.copyTo(metastoresync.Destination{Ref: "dev", Table: taken}, only("a")).is("fail " + taken + " 42P07")
	}
	for message, to := range map[string]metastoresync.Destination{
		"cannot be a ref": {Ref: "../up", Table: "x"}, "another database or another name": {Ref: "dev"}, "only one can have": {Ref: "dev", Table: "x"},
	} {
		_, err := f.job().Copy(f.t.Context(), to)
		require.ErrorContains(f.t, err, message)
	}
	require.Empty(f.t, f.Writes())
}

// symlinksIn exports into another's lake.
func symlinksIn(export *fixture, addresses func(context.Context, string) (map[string]string, error)) option {
	return func(j *metastoresync.Job) {
		j.Symlinks = &metastoresync.Symlinks{Store: export.store(), Addresses: addresses}
	}
}

func exportsSymlinks(f *fixture) {
	export := f.beside()
	symlinks := symlinksIn(export, nil)
	lists := func() map[string]string {
		short := map[string]string{}
		for path, content := range export.files() {
			short[strings.TrimSuffix(strings.TrimPrefix(path, f.database+"/"), "/symlink.txt")] = strings.ReplaceAll(content, "file://"+f.lake+"/", "")
		}
		return short
	}
	f.sql("CREATE TABLE items (id int)")
	f.delta("log")
	f.parquet("flat", "t/P=a%2Fb", "t/P=c")
	const created = "create flat, skip items, create log +2, create t +2"
	f.push(symlinks, dryRun).is(created)
	require.Empty(f.t, lists())
	f.push(symlinks).is(created)
	expected := map[string]string{
		"flat": "flat/0.parquet\n", "log/p=a": "log/p=a/0.parquet\n", "log/p=b": "log/p=b/0.parquet\n", "t/p=a%2Fb": "t/P=a%2Fb/0.parquet\n", "t/p=c": "t/P=c/0.parquet\n",
	}
	require.Equal(f.t, expected, lists())
	require.Equal(f.t, "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat", f.entry("log").InputFormat)
	require.Equal(f.t, export.lake+"/"+f.database+"/t/p=a%2Fb", f.partitions("t")["a/b"])
	f.Calls()
	f.push(symlinks).is("skip items")
	require.Empty(f.t, f.Writes())

	f.write("flat/1.parquet", parquetFile(f.t, 7))
	f.remove("t/P=c")
	f.push(symlinks).is("update flat, skip items, update t ?1")
	maps.Copy(expected, map[string]string{"flat": "flat/0.parquet\nflat/1.parquet\n", "t/p=c": ""})
	require.Equal(f.t, expected, lists())

	known := map[string]string{"flat/0.parquet": "s3://storage/x"}
	physical := symlinksIn(export, func(context.Context, string) (map[string]string, error) { return known, nil })
	f.push(physical, only("flat")).is("fail flat 58P01")
	known["flat/1.parquet"] = "s3://storage/y"
	f.push(physical, only("flat")).is("update flat")
	require.Equal(f.t, "s3://storage/x\ns3://storage/y\n", lists()["flat"])

	f.push(only("flat"), func(j *metastoresync.Job) {
		inside, err := store.OpenLocal(f.lake + "/flat")
		require.NoError(f.t, err)
		j.Symlinks = &metastoresync.Symlinks{Store: inside}
	}).is("fail flat 22023")
	f.push(prune).is("update flat, create items, update log, update t ~1 -1")
	f.isSettled()
}
