package sqltests

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
	"lancegate/sqltests/internal/recorded"
)

// The archives come from the tests in interop/formats. Their tables were made elsewhere, so they are also ones that have moved.
func TestTablesThatOthersMade(t *testing.T) {
	for _, archive := range []string{"python", "spark"} {
		lake := t.TempDir()
		huditest.Unzip(t, recorded.Archive(archive), ".", lake)
		recorded.Check(t, lake)
	}
}

// copied is a table from an archive, served as t.
type copied struct {
	hudiClient
	folder string
}

func copyOf(t *testing.T, table string, options harness.Options) copied {
	t.Helper()
	lake, archive := t.TempDir(), "python"
	if strings.HasPrefix(table, "spark_") {
		archive = "spark"
	}
	huditest.Unzip(t, recorded.Archive(archive), table, filepath.Join(lake, "t"))
	return copied{hudiClient{t, harness.StartGatewayWith(t, lake, options).Connect(t)}, filepath.Join(lake, "t")}
}

// last returns the name of the last file that matches a pattern, and its contents.
func (c copied) last(pattern string) (name, contents string) {
	c.Helper()
	names, _ := fs.Glob(os.DirFS(c.folder), pattern)
	require.NotEmpty(c, names, pattern)
	data, err := os.ReadFile(filepath.Join(c.folder, slices.Max(names)))
	require.NoError(c, err)
	return slices.Max(names), string(data)
}

func (c copied) put(name, contents string) {
	c.Helper()
	c.remove(name)
	require.NoError(c, os.MkdirAll(filepath.Dir(filepath.Join(c.folder, name)), 0o700))
	require.NoError(c, os.WriteFile(filepath.Join(c.folder, name), []byte(contents), 0o600))
}

func (c copied) remove(name string) {
	c.Helper()
	require.NoError(c, os.RemoveAll(filepath.Join(c.folder, name)))
}

func (c copied) ids() string {
	c.Helper()
	return c.words("SELECT id FROM t ORDER BY id")
}

func deltaCommit(version int) string { return fmt.Sprintf("_delta_log/%020d.json", version) }

func TestDeltaLogsThatWritersDoNotMakeOnDemand(t *testing.T) {
	c := copyOf(t, "delta_lists", harness.Options{})
	file, contents := c.last("*.parquet")
	add := func(path, rest string) string {
		return fmt.Sprintf(`{"add": {"path": %q, "size": %d, "partitionValues": {}, "dataChange": true%s}}`, path, len(contents), rest)
	}
	schema := func(t string) string {
		return `{"metaData": {"schemaString": "{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"` + t + `\"}]}"}}`
	}
	// Rows 1 and 4, in the portable form.
	const inline = `, "deletionVector": {"storageType": "i", "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000315c8Xg0rrl5", "sizeInBytes": 36, "cardinality": %d}`
	removal := fmt.Sprintf(`{"remove": {"path": %q}}`, file)
	for commit, want := range map[string]string{
		add(file, fmt.Sprintf(inline, 2)) + "\n" + removal:                  "0 2 3 5",
		add("file://"+c.folder+"/"+file, `, "stats": "not JSON"`):           "0 1 2 3 4 5",
		`{"fromTheFuture": {}}` + "\r\n\r\n" + `{"commitInfo": 7}` + "\r\n": "0 1 2 3 4 5",
		`{"remove": {"path": "file:` + c.folder + "/" + file + `"}}`:        "",
	} {
		c.put(deltaCommit(1), commit)
		assert.Equal(t, want, c.ids(), commit)
	}
	for commit, want := range map[string][]string{
		`{"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}}`: {"0A000", `feature "catalogManaged"`},
		`{"protocol": {"minReaderVersion": 4}}`:                                       {"0A000", "reader version 4"},
		schema("geometry(4326)"):                                                      {"0A000", "geometry"},
		schema("interval day to second"):                                              {"0A000", "interval"},
		add(file, fmt.Sprintf(inline, 3)):                                             {"XX001", "as many rows"},
		add("../../beside.parquet", ""):                                               {"42501", "not inside the lake"},
		add(filepath.Join(t.TempDir(), "beside.parquet"), ""):                         {"42501", "not inside the lake"},
		add("gone.parquet", ""):                                                       {"58P01", "gone.parquet"},
		removal[:20]:                                                                  {"XX001", deltaCommit(1)},
		"":                                                                            {"XX001", "no action"},
	} {
		c.put(deltaCommit(1), commit)
		c.fails("SELECT id FROM t", want...)
	}
	c.remove(deltaCommit(1))
	c.put(deltaCommit(2), removal)
	c.fails("SELECT id FROM t", "XX001", "lacks version 1")
}

func TestDeltaPassesOverBadCheckpoints(t *testing.T) {
	c := copyOf(t, "delta_history", harness.Options{})
	want := c.ids()
	name, contents := c.last("_delta_log/*.checkpoint.parquet")
	c.put("_delta_log/00000000000000000009.checkpoint.0000000001.0000000002.parquet", contents)
	c.put("_delta_log/_last_checkpoint", `{"version": 9, "parts": 2}`)
	assert.Equal(t, want, c.ids(), "a part is missing")
	c.put(name, contents[:len(contents)/2])
	c.put(deltaCommit(10), `{"commitInfo": {}}`)
	assert.Equal(t, want, c.ids(), "it is cut off")
	c.remove(deltaCommit(0))
	c.fails("SELECT id FROM t", "XX001", name)
}

func TestIcebergMetadataThatWritersDoNotMakeOnDemand(t *testing.T) {
	c := copyOf(t, "iceberg_added_files", harness.Options{})
	name, metadata := c.last("metadata/*.metadata.json")
	for _, edit := range [][]string{
		{`"format-version":2`, `"format-version":4,"schemas":7`, "0A000", "format version 4"},
		{`"manifest-list"`, `"key-id":"k","manifest-list"`, "0A000", "encrypted"},
		{`"manifest-list":"[^"]*"`, `"manifests":[]`, "0A000", "without a manifest list"},
		{`"manifest-list":"[^"]*"`, `"manifest-list":"` + t.TempDir() + `/list.avro"`, "42501", "not inside the lake"},
		{`/metadata/snap-`, `/../../snap-`, "42501", "not inside the lake"},
		{`schema.name-mapping.default`, `other`, "0A000", "no field ids"},
		{`"current-snapshot-id":\d+`, `"current-snapshot-id":5`, "XX001", "current snapshot"},
		{`"properties"`, `"deep":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `,"properties"`, "54000", "nested"},
	} {
		c.put(name, regexp.MustCompile(edit[0]).ReplaceAllLiteralString(metadata, edit[1]))
		c.fails("SELECT id FROM t", edit[2:]...)
	}
	c.put(name, metadata)
	rival := name[:len("metadata/00000")] + "-00000000-0000-0000-0000-000000000000"
	c.put(rival+".metadata.json", strings.ReplaceAll(metadata, `"name":"title"`, `"name":"rival"`))
	c.fails("SELECT id FROM t", "55000", "only its catalog knows")
	c.put("metadata/version-hint.text", filepath.Base(rival)+"\r\n")
	assert.Equal(t, "n1 n2", c.words("SELECT rival FROM t"))
}

func TestParquetFolderFollowsItsFiles(t *testing.T) {
	c := copyOf(t, "parquet_codecs", harness.Options{})
	_, zero := c.last("0.*")
	assert.Equal(t, "0 1 2 3 4 5", c.ids())
	for _, hidden := range []string{"_temporary/0/a.parquet", ".a.parquet", "._5.zstd.parquet", "a.parquet._COPYING_"} {
		c.put(hidden, zero)
	}
	c.put("empty.parquet", "")
	c.put("1.snappy.parquet", zero)
	c.put("000000_0", zero)
	c.remove("2.gzip.parquet")
	assert.Equal(t, "0 0 0 3 4 5", c.ids())
	c.put("k=1/A.PARQUET", zero)
	c.put("k=NULL/a.parquet", zero)
	assert.Equal(t, "bigint 1 8", c.words("SELECT min(pg_typeof(k)::text), count(k), count(*) FROM t"))
	c.put("k=2/a.orc", "ORC")
	c.fails("SELECT id FROM t", "0A000", "ORC")
	c.put("k=2/a.parquet", zero[:len(zero)-1])
	c.remove("k=2/a.orc")
	c.fails("SELECT id FROM t", "XX001", "k=2/a.parquet")
}

func TestOthersTablesAreOnlyRead(t *testing.T) {
	for _, table := range []string{"parquet_codecs", "delta_feed", "iceberg_rolled_back"} {
		c := copyOf(t, table, harness.Options{})
		want := c.ids()
		for _, statement := range []string{"INSERT INTO t (id) VALUES (9)", "DELETE FROM t", "TRUNCATE t", "ALTER TABLE t ADD z int"} {
			c.fails(statement, "0A000")
		}
		assert.Equal(t, want, c.ids())
		assert.Equal(t, table[:strings.IndexByte(table, '_')], c.words("SELECT amname FROM pg_class JOIN pg_am a ON a.oid = relam WHERE relname = 't'"))
	}
}
