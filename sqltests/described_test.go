package sqltests

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

func TestTablesDescribeThemselves(t *testing.T) {
	s := newSite(t)
	huditest.Unzip(t, "testdata/hudi/spark.zip", ".", s.path("spark"))
	wireExec(t, harness.StartGatewayOn(t, s.lake, harness.Options{}).Connect(t), `CREATE TABLE l ("Id" int, v vector(2)); COMMENT ON COLUMN l.v IS 'why';
		CREATE TABLE h (at timestamptz, site text) USING hudi WITH (partition_by = 'site'); INSERT INTO h (site) VALUES ('a/b 5%'), (NULL)`)
	describe := func(schema, name string) (tabledef.Entry, []tabledef.Partition, error) {
		tables, err := catalog.New(s.lake, nil).Schema(schema)
		require.NoError(t, err)
		names, err := tables.Names(t.Context())
		require.NoError(t, err)
		require.Contains(t, names, name)
		table, err := tables.Open(t.Context(), name)
		require.NoError(t, err)
		entry, err := table.Entry(t.Context())
		require.NoError(t, err)
		partitions, err := table.Partitions(t.Context())
		return entry, partitions, err
	}

	entry, _, err := describe("public", "l")
	assert.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported))
	assert.Equal(t, "l.lance", entry.Location)
	assert.Equal(t, []string{"Id", "array<float>", "why"}, []string{entry.Fields[0].Name, entry.Fields[1].Type.Hive(), entry.Fields[1].Comment})

	entry, partitions, err := describe("public", "h")
	require.NoError(t, err)
	assert.Equal(t, []string{"site"}, entry.PartitionColumns)
	assert.Equal(t, "timestamp", entry.Fields[5].Type.Hive())
	assert.False(t, entry.IsMergeOnRead)
	require.Len(t, partitions, 2)
	assert.Equal(t, []string{tabledef.DefaultPartition, "a/b 5%"}, []string{partitions[0].Values[0], partitions[1].Values[0]})
	assert.Equal(t, "h/site=a%2Fb 5%25", partitions[1].Location)
	assert.FileExists(t, s.path(partitions[1].Files[0]))

	_, partitions, err = describe("spark", "v9_clustered")
	require.NoError(t, err)
	require.Len(t, partitions, 2)
	assert.Equal(t, []string{"y"}, partitions[1].Values)
	assert.Len(t, partitions[1].Files, 1, "the files that clustering has replaced are left out")
}

func TestQueriesShareTheMetastoresAnswers(t *testing.T) {
	s := newSite(t)
	gateway := harness.StartGatewayOn(t, s.lake, harness.Options{Catalog: catalog.Options{Metastore: &s.metastore, MetastoreDelay: time.Hour}})
	calls := func() (n int) {
		_ = s.metastore.with(func() { n, s.metastore.calls = s.metastore.calls, 0 })
		return n
	}
	c := gateway.Connect(t)
	wireExec(t, c, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
	s.register(t, "db", "{name: t, type: lance, path: $SITE/lake/a.lance}", nil)
	require.Equal(t, 1, wireValue[int](t, c, "SELECT n FROM db.t"), "a name that seems to be missing is looked up again")

	calls()
	s.register(t, "db", "{name: t, type: lance, path: $SITE/lake/b.lance}", nil)
	var clients sync.WaitGroup
	for range 4 {
		other := gateway.Connect(t)
		clients.Go(func() {
			var n int
			assert.NoError(t, other.QueryRow(t.Context(), "SELECT t.n FROM db.t, a").Scan(&n))
			assert.Equal(t, 1, n)
		})
	}
	clients.Wait()
	require.Zero(t, calls())

	wireExec(t, c, "INSERT INTO db.t VALUES (20)")
	require.Equal(t, 22, wireValue[int](t, c, "SELECT sum(n) FROM b"), "a write asks anew")
}

// silentMetastore answers nothing until its request ends.
type silentMetastore struct {
	catalog.Metastore
	release <-chan struct{}
	calls   atomic.Int64
}

func (m *silentMetastore) Databases(ctx context.Context) ([]string, error) {
	m.calls.Add(1)
	select {
	case <-ctx.Done():
	case <-m.release:
	}
	return nil, context.DeadlineExceeded
}

func TestSilentMetastoreHoldsUpNoTableOfTheLake(t *testing.T) {
	lake := t.TempDir()
	wireExec(t, harness.StartGateway(t, lake).Connect(t), "CREATE TABLE own AS SELECT 1 AS n")
	silent := &silentMetastore{release: t.Context().Done()}
	c := harness.StartGatewayWith(t, lake, harness.Options{Catalog: catalog.Options{Metastore: silent}}).Connect(t)
	wireExec(t, c, "INSERT INTO own VALUES (2)")
	require.Equal(t, 2, wireValue[int](t, c, "SELECT n FROM own WHERE n > 1"))
	require.Zero(t, silent.calls.Load())
	wireExec(t, c, "SET statement_timeout = '50ms'")
	wireFailure(t, c, "57014", "SELECT * FROM db.t")
}
