//go:build interop

package s3

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

func sqlCases(t *testing.T) {
	for _, file := range strings.Fields(`gateway/hudi gateway/history gateway/lake gateway/explain gateway/upkeep postgres/copy postgres/stored postgres/transactions
		postgres/savepoints postgres/vectors postgres/catalog_tools postgres/queries/joins postgres/queries/searches
		postgres/changes/insert postgres/changes/update postgres/changes/merge
		postgres/definitions/columns postgres/definitions/renames postgres/definitions/views`) {
		t.Run(file, func(t *testing.T) {
			location := newLocation()
			cases.RunFile(t, harness.Root("sqltests", "testdata", file), func() harness.Server {
				return harness.StartGatewayOn(t, open(t, location, cached), harness.Options{})
			})
		})
	}
}

func pylance(t *testing.T) {
	location := strings.ReplaceAll(newLocation(), " ", "-")
	t.Setenv("PYTHONPATH", harness.Root("sqltests", "interop"))
	t.Setenv("OTHER_GATEWAY", harness.StartGatewayOn(t, open(t, location, cached), harness.Options{}).URL())
	gateway := harness.StartGatewayOn(t, open(t, location, store.S3Options{MemoryBytes: 32 << 20}), harness.Options{})
	t.Log(harness.Python(t, "-B", "lance_s3.py", gateway.URL(), location))
}

func changesBesidePylance(t *testing.T) {
	location := strings.ReplaceAll(newLocation(), " ", "-")
	gateway := harness.StartGatewayOn(t, open(t, location, store.S3Options{MemoryBytes: 32 << 20}), harness.Options{})
	t.Log(harness.Python(t, "-B", "../lance_change.py", gateway.URL(), location, "-k", "rebase"))
	t.Log(harness.Python(t, "-B", "../lance_upkeep.py", gateway.URL(), location, "-k", "tags"))
	t.Setenv("OTHER_GATEWAY", harness.StartGatewayOn(t, open(t, location, cached), harness.Options{}).URL())
	t.Log(harness.Python(t, "-B", "../lance_together.py", gateway.URL(), location))
}

func delay(t *testing.T) {
	location := newLocation()
	writer, patient := connect(t, location, cached), connect(t, location, cached)
	prompt, brief := connect(t, location, store.S3Options{}), connect(t, location, store.S3Options{Delay: 200 * time.Millisecond})
	const count = "SELECT count(*) FROM t"
	patient.fails(count, "42P01")
	writer.run("CREATE TABLE t (a int)")
	patient.run("INSERT INTO t VALUES (1)") // a write finds the table at once
	for _, c := range []client{patient, prompt, brief} {
		require.Equal(t, 1, c.number(count))
	}

	writer.run("INSERT INTO t VALUES (2)")
	require.Equal(t, 2, writer.number(count))
	require.Equal(t, 2, prompt.number(count))
	require.Equal(t, 1, patient.number(count))
	time.Sleep(200 * time.Millisecond)
	require.Equal(t, 2, brief.number(count))

	patient.run("BEGIN; INSERT INTO t VALUES (3)")
	writer.run("INSERT INTO t VALUES (4)")
	require.Equal(t, 4, patient.number(count))
	patient.run("COMMIT")
	require.Equal(t, 4, patient.number(count))

	// The same names and version numbers come to mean another table.
	writer.run("DROP TABLE t")
	writer.run("CREATE TABLE t (b text)")
	for range 4 {
		writer.run("INSERT INTO t VALUES ('xy')")
	}
	require.Equal(t, 8, prompt.number("SELECT sum(length(b)) FROM t"))
	patient.run("INSERT INTO t (b) VALUES ('z')")
	require.Equal(t, 9, patient.number("SELECT sum(length(b)) FROM t"))
}

func rollbackAndDrop(t *testing.T) {
	location := newLocation()
	c := connect(t, location, cached)
	const build = "CREATE TABLE t (v vector(8)); INSERT INTO t VALUES ('[1,2,3,4,5,6,7,8]'); CREATE INDEX ON t USING ivf_rq (v vector_l2_ops)"
	c.run("BEGIN; " + build + "; ROLLBACK")
	require.Empty(t, keysIn(t, location))
	c.run(build)
	require.NotEmpty(t, keysIn(t, location))
	c.run("DROP TABLE t")
	require.Empty(t, keysIn(t, location))
	require.Zero(t, c.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"))
}

func renames(t *testing.T) {
	location := newLocation()
	writer, patient := connect(t, location, cached), connect(t, location, cached)
	writer.run("CREATE TABLE t AS SELECT 1 AS run")
	writer.run("INSERT INTO t VALUES (1)")
	before := keysIn(t, location)
	require.Equal(t, 0, patient.number("SELECT count(*) FROM pg_views WHERE schemaname = 'public'"))
	writer.run("ALTER TABLE t RENAME TO u")
	require.Equal(t, before, keysIn(t, location))
	require.Equal(t, 2, patient.number("SELECT sum(run) FROM u"), "a name that seems to be missing is looked up again")
	writer.fails("SELECT * FROM t", "42P01")
	require.Equal(t, 1, writer.number("SELECT count(*) WHERE pg_relation_filepath('u') = 't.lance'"))

	for run := 2; run <= 4; run++ {
		writer.run(fmt.Sprintf("CREATE TABLE u_new AS SELECT %d AS run; ALTER TABLE u RENAME TO u_old; ALTER TABLE u_new RENAME TO u", run))
		patient.run("DROP TABLE u_old")
		require.Equal(t, run, patient.number("SELECT run FROM u"))
	}
	require.Equal(t, 1, patient.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"))
	writer.run("DROP TABLE u")
	require.Empty(t, keysIn(t, location))
}

func refused(t *testing.T, err error, code sqlerr.Code, cause, remedy string) {
	t.Helper()
	require.ErrorContains(t, err, cause)
	report := sqlerr.From(err)
	require.Equal(t, code, report.Code)
	require.Contains(t, report.Hint, remedy)
	require.NotContains(t, report.Message+report.Detail+report.Hint, "dummy")
}

func refusals(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	location := newLocation()
	opening := func(location, endpoint string) error {
		_, err := store.OpenS3(t.Context(), location, store.S3Options{Endpoint: endpoint})
		return err
	}
	connect(t, location, cached).run("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
	refused(t, opening("s3://no-such-bucket/lake", ""), sqlerr.UndefinedFile, "the bucket does not exist", "create the bucket")
	refused(t, opening(location, "http://"+harness.FreeAddress(t)), sqlerr.IOError, "connection refused", "AWS_ENDPOINT_URL")
	for _, err := range []error{
		opening("s3://dummy:dummy@lakes/a", ""), opening("s3://", ""), opening("s3://lakes/a/../b", ""),
		opening(location, strings.Replace(server.Endpoint, "//", "//dummy:dummy@", 1)), opening(location, strings.TrimPrefix(server.Endpoint, "http://")),
	} {
		require.ErrorContains(t, err, "must be")
		require.NotContains(t, err.Error(), "dummy")
	}

	t.Setenv("AWS_ACCESS_KEY_ID", harness.S3ReaderKey)
	reader := connect(t, location, cached)
	require.Equal(t, 1, reader.number("SELECT a FROM t"))
	require.Contains(t, reader.fails("INSERT INTO t VALUES (2)", "42501").Hint, "s3:PutObject")
	reader.fails("DROP TABLE t", "42501")

	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy-mistake")
	refused(t, opening(location, ""), sqlerr.InsufficientPrivilege, "SignatureDoesNotMatch", "credentials")
}

func oddLocation(t *testing.T) {
	parent := newLocation()
	require.NoError(t, store.WriteAll(t.Context(), open(t, parent+"/a%20b?c#d+é/", cached), "file", nil))
	require.Equal(t, []string{"a%20b?c#d+é/file"}, keysIn(t, parent))
	storetest.Holds(t.Context(), t, open(t, bucketURL, cached), strings.TrimPrefix(parent, bucketURL)+"/a%20b?c#d+é/file", nil)
}

func replacedObject(t *testing.T) {
	ctx, location := store.AllowStale(t.Context()), newLocation()
	reader, writer := open(t, location, cached), open(t, location, cached)
	for seed, size := range []int{1 << 20, 10} {
		key, other := string(rune('a'+seed)), storetest.Noise(2, size)
		require.NoError(t, writer.Replace(ctx, key, storetest.Noise(1, 1<<20)))
		object, err := reader.Open(ctx, key)
		require.NoError(t, err)
		require.NoError(t, writer.Replace(ctx, key, other))
		_, err = object.Read(ctx, store.Extent{Offset: 900_000, Size: 1})
		require.ErrorIs(t, err, fs.ErrNotExist)
		storetest.Holds(ctx, t, reader, key, other)
	}
}

func program(t *testing.T) {
	folder, address := t.TempDir(), harness.FreeAddress(t)
	binary, cache := harness.BuildProgram(t, folder), filepath.Join(folder, "cache")
	serve := exec.CommandContext(t.Context(), binary, "serve", newLocation(), "--listen", address, "--s3-cache-dir", cache)
	c := client{Conn: harness.StartProcess(t, serve, address).Connect(t), t: t}
	c.run("CREATE TABLE t (a int); INSERT INTO t VALUES (7)")
	require.Equal(t, 7, c.number("SELECT a FROM t"))
	blocks, err := os.ReadDir(cache)
	require.NoError(t, err)
	require.NotEmpty(t, blocks)

	rows, location := filepath.Join(folder, "rows.csv"), newLocation()
	require.NoError(t, os.WriteFile(rows, []byte("a,b\n20,x\n22,y\n"), 0o600))
	harness.Run(t, exec.CommandContext(t.Context(), binary, "load", location, "t", rows, "--s3-endpoint", server.Endpoint))
	require.Contains(t, harness.Run(t, exec.CommandContext(t.Context(), binary, "sql", location, "SELECT sum(a) FROM t")), "42")

	output, err := exec.CommandContext(t.Context(), binary, "serve", "s3://no-such-bucket", "--listen", address).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "the bucket does not exist. Check the bucket's name")
}
