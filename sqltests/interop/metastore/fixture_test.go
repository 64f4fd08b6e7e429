// Package metastore holds one suite for sync, and runs it on Hive 2.3, Hive 4 and Glue. Without the tag interop, it runs on a map.
package metastore

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/store"
	metastoresync "lancegate/metastore_sync"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/metastores"
)

// backend is a running metastore.
type backend struct {
	metastoresync.Metastore
	*metastores.Proxy
	uri string
	// The names of some of its calls, and how many partitions one takes.
	createTable, updateTable, addPartitions, dropPartitions string
	addedAtOnce, droppedAtOnce                              int
}

// fixture is an empty lake, and a database that is not there yet.
type fixture struct {
	backend
	t        *testing.T
	lake     string
	database string
	// schema is public unless it is set.
	schema string
	roots  []string
}

func newFixture(t *testing.T, b backend) *fixture {
	t.Helper()
	t.Cleanup(func() { b.Inject(nil) })
	b.Calls()
	return &fixture{backend: b, t: t, lake: t.TempDir(), database: "d" + strings.ToLower(rand.Text()[:10]), schema: "public"}
}

// beside returns another lake for the same database.
func (f *fixture) beside() *fixture {
	other := *f
	other.lake = f.t.TempDir()
	return &other
}

type option func(*metastoresync.Job)

func prune(j *metastoresync.Job)  { j.Prune = true }
func adopt(j *metastoresync.Job)  { j.Adopt = true }
func dryRun(j *metastoresync.Job) { j.DryRun = true }
func serial(j *metastoresync.Job) { j.Parallel = 1 }

func only(patterns ...string) option { return func(j *metastoresync.Job) { j.Include = patterns } }

func (f *fixture) store() store.Store {
	local, err := store.OpenLocal(f.lake)
	require.NoError(f.t, err)
	rooted, err := store.WithRoots(f.t.Context(), local, f.roots, store.S3Options{})
	require.NoError(f.t, err)
	return rooted
}

func (f *fixture) job(options ...option) metastoresync.Job {
	schema, err := catalog.New(f.store(), nil).Schema(f.schema)
	require.NoError(f.t, err)
	lake := metastoresync.Lake{Store: schema.Store, Folder: schema.Folder, Names: schema.Names}
	lake.Open = func(ctx context.Context, name string) (metastoresync.LakeTable, error) { return schema.Open(ctx, name) }
	job := metastoresync.Job{Lake: lake, Metastore: f.Metastore, Database: f.database, Parallel: 4}
	for _, set := range options {
		set(&job)
	}
	return job
}

// outcome is a report that can be compared with a short text.
type outcome struct {
	metastoresync.Report
	t *testing.T
}

func (f *fixture) outcome(report metastoresync.Report, err error) outcome {
	f.t.Helper()
	require.NoError(f.t, err)
	return outcome{report, f.t}
}

func (f *fixture) push(options ...option) outcome {
	f.t.Helper()
	return f.outcome(f.job(options...).Push(f.t.Context()))
}

func (f *fixture) pull(options ...option) outcome {
	f.t.Helper()
	return f.outcome(f.job(options...).Pull(f.t.Context()))
}

func (f *fixture) diff(options ...option) outcome {
	f.t.Helper()
	return f.outcome(f.job(options...).Diff(f.t.Context()))
}

// is takes the tables that are not unchanged, as in "create a +2, update b ~1 -1 ?3, fail c 42P07".
// The marks count the partitions that were added, updated, dropped and kept.
func (o outcome) is(expected string) outcome {
	o.t.Helper()
	var results []string
	for _, result := range o.Tables {
		text := string(result.Action) + " " + result.Table
		for i, count := range []int{result.Partitions.Added, result.Partitions.Updated, result.Partitions.Dropped, result.Partitions.Stale} {
			if count > 0 && result.Action != metastoresync.Fail {
				text += fmt.Sprintf(" %c%d", "+~-?"[i], count)
			}
		}
		if result.Action != metastoresync.Unchanged {
			results = append(results, strings.TrimSpace(text+" "+result.SQLState))
		}
	}
	require.Equal(o.t, expected, strings.Join(results, ", "), "%+v", o.Tables)
	return o
}

func (o outcome) of(table string) metastoresync.Result {
	o.t.Helper()
	i := slices.IndexFunc(o.Tables, func(r metastoresync.Result) bool { return r.Table == table })
	require.GreaterOrEqual(o.t, i, 0, "%+v", o.Tables)
	return o.Tables[i]
}

// isSettled checks that a push has nothing left to do, and makes no call that writes.
func (f *fixture) isSettled(options ...option) {
	f.t.Helper()
	f.Calls()
	f.push(options...).is("")
	require.Empty(f.t, f.Writes())
}

func (f *fixture) entry(name string) metastoresync.Table {
	f.t.Helper()
	table, err := f.Table(f.t.Context(), f.database, name)
	require.NoError(f.t, err)
	return table
}

// edit changes an entry as another program would.
func (f *fixture) edit(name string, change func(*metastoresync.Table)) {
	f.t.Helper()
	table := f.entry(name)
	change(&table)
	require.NoError(f.t, f.UpdateTable(f.t.Context(), table))
}

// register makes an entry as another program would.
func (f *fixture) register(table metastoresync.Table, partitions ...metastoresync.Partition) {
	f.t.Helper()
	table.Database = f.database
	require.NoError(f.t, f.CreateDatabase(f.t.Context(), f.database))
	require.NoError(f.t, f.CreateTable(f.t.Context(), table))
	require.NoError(f.t, f.AddPartitions(f.t.Context(), table, partitions))
}

func (f *fixture) names() (names []string) {
	f.t.Helper()
	tables, err := f.Tables(f.t.Context(), f.database)
	require.NoError(f.t, err)
	for _, table := range tables {
		names = append(names, table.Name)
	}
	return slices.Sorted(slices.Values(names))
}

// relative spells a location from the lake's root.
func (f *fixture) relative(location string) string {
	return strings.TrimPrefix("/"+strings.TrimLeft(strings.TrimPrefix(location, "file:"), "/"), f.lake+"/")
}

// partitions returns each one's location by its values, which have bars between them.
func (f *fixture) partitions(name string) map[string]string {
	f.t.Helper()
	partitions, err := f.Partitions(f.t.Context(), f.entry(name))
	require.NoError(f.t, err)
	locations := map[string]string{}
	for _, partition := range partitions {
		locations[strings.Join(partition.Values, "|")] = f.relative(partition.Location)
	}
	return locations
}

func (f *fixture) write(path, content string) {
	f.t.Helper()
	path = filepath.Join(f.lake, path)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o600))
}

func (f *fixture) read(path string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.lake, path))
	require.NoError(f.t, err)
	return string(content)
}

func (f *fixture) remove(path string) {
	f.t.Helper()
	require.NoError(f.t, os.RemoveAll(filepath.Join(f.lake, path)))
}

// files returns the content of all that the lake holds, by path.
func (f *fixture) files() map[string]string {
	f.t.Helper()
	contents := map[string]string{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.lake), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[path] = f.read(path)
		}
		return err
	}))
	return contents
}

func (f *fixture) connect() *pgx.Conn {
	return harness.StartGatewayOn(f.t, f.store(), harness.Options{}).Connect(f.t)
}

func (f *fixture) sql(statements string) {
	f.t.Helper()
	_, err := f.connect().Exec(f.t.Context(), statements)
	require.NoError(f.t, err)
}

// rows returns a query's result as psql -At would print it, with spaces between the rows.
func rows(t *testing.T, connection *pgx.Conn, query string) string {
	t.Helper()
	results, err := connection.PgConn().Exec(t.Context(), query).ReadAll()
	require.NoError(t, err)
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, " ")
}

// parquetFile has one row, with the columns id and Name.
func parquetFile(t *testing.T, id int64) string {
	t.Helper()
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, {Name: "Name", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil))
	builder.Field(0).(*array.Int64Builder).Append(id)
	builder.Field(1).(*array.StringBuilder).Append(fmt.Sprint("row ", id))
	var data bytes.Buffer
	table := array.NewTableFromRecords(builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
	require.NoError(t, pqarrow.WriteTable(table, &data, 10, parquet.NewWriterProperties(), pqarrow.DefaultWriterProps()))
	return data.String()
}

// parquet puts a file in each of some folders, with ids from 1.
func (f *fixture) parquet(folders ...string) {
	for i, folder := range folders {
		f.write(folder+"/0.parquet", parquetFile(f.t, int64(i+1)))
	}
}

// numbered returns the folders of many partitions.
func numbered(table string, count int) (folders []string) {
	for i := range count {
		folders = append(folders, fmt.Sprintf("%s/p=k%d", table, i))
	}
	return folders
}

// define writes a definition of a Parquet table, whose fields are given as name:type or name:type:comment.
func (f *fixture) define(name, path, more string, fields ...string) {
	text := fmt.Sprintf("name: %s\ntype: hive\npath: %s\n%s\nschema:\n  type: struct\n  fields:\n", name, path, more)
	for _, field := range fields {
		parts := strings.SplitN(field+":", ":", 3)
		text += fmt.Sprintf("    - {name: %q, type: %q, metadata: {comment: %q}}\n", parts[0], parts[1], strings.TrimSuffix(parts[2], ":"))
	}
	f.write("_lakefs_tables/"+name+".yaml", text)
}

// delta writes a table that is partitioned by p. It has the ids 1 and 2, and a file that the log has removed.
func (f *fixture) delta(folder string) {
	const schema = `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true,"metadata":{}},` +
		`{"name":"Name","type":"string","nullable":true,"metadata":{"comment":"in full"}},{"name":"p","type":"string","nullable":true,"metadata":{}}]}`
	log := `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}` + "\n" + fmt.Sprintf(`{"metaData":{"id":"1","description":"a log",`+
		`"format":{"provider":"parquet","options":{}},"schemaString":%q,"partitionColumns":["p"],"configuration":{}}}`+"\n", schema)
	for i, value := range []string{"a", "b", "c"} {
		file := parquetFile(f.t, int64(i+1))
		f.write(folder+"/p="+value+"/0.parquet", file)
		log += fmt.Sprintf(`{"add":{"path":"p=%s/0.parquet","partitionValues":{"p":%[1]q},"size":%d,"modificationTime":1,"dataChange":true}}`+"\n", value, len(file))
	}
	f.write(folder+"/_delta_log/00000000000000000000.json", log)
	f.write(folder+"/_delta_log/00000000000000000001.json", `{"remove":{"path":"p=c/0.parquet","dataChange":true}}`+"\n")
}

// iceberg writes a version of an empty table, and returns the location of its metadata file.
func (f *fixture) iceberg(folder string, version int) string {
	path := fmt.Sprintf("%s/metadata/%05d-6a1c9a52-7d0e-4c0b-9d55-0c6f1f3f7a10.metadata.json", folder, version)
	f.write(path, fmt.Sprintf(`{"format-version":2,"table-uuid":"0b7b6f0e-41f4-4c5e-8d0e-2f5d3c7a9b11","location":"file://%s/%s","last-sequence-number":0,
		"last-updated-ms":%d,"last-column-id":1,"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"long"}]}],
		"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[]}],"last-partition-id":999,"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}]}`,
		f.lake, folder, 1_700_000_000_000+version))
	return "file://" + f.lake + "/" + path
}

// hiveTable is the entry that Hive's DDL makes for a folder of parquetFile's files.
func hiveTable(name, folder string, keys ...string) metastoresync.Table {
	table := metastoresync.Table{Name: name, Type: "EXTERNAL_TABLE", Parameters: map[string]string{"EXTERNAL": "TRUE"}, Storage: metastoresync.Storage{
		Location: "file://" + folder, Columns: []metastoresync.Column{{Name: "id", Type: "bigint"}, {Name: "name", Type: "string"}},
		InputFormat:  "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
		OutputFormat: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat", Serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
	}}
	for _, key := range keys {
		table.PartitionKeys = append(table.PartitionKeys, metastoresync.Column{Name: key, Type: "string"})
	}
	return table
}

func partitionAt(table metastoresync.Table, folder string, values ...string) metastoresync.Partition {
	table.Location = "file://" + folder
	return metastoresync.Partition{Values: values, Storage: table.Storage}
}

// columnsOf spells columns as "name type comment", with semicolons between them.
func columnsOf(columns []metastoresync.Column) string {
	var spelled []string
	for _, column := range columns {
		spelled = append(spelled, strings.TrimSpace(column.Name+" "+column.Type+" "+column.Comment))
	}
	return strings.Join(spelled, "; ")
}
