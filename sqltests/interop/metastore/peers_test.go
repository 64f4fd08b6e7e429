//go:build interop

package metastore

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
	"lancegate/metastore_sync/glue"
	"lancegate/metastore_sync/hms"
	"lancegate/sqltests/internal/metastores"
)

func hiveAt(t *testing.T, address string) backend {
	t.Helper()
	proxy := metastores.ProxyHive(t, address)
	uri := "thrift://" + proxy.Address
	client, err := hms.Open(uri)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return backend{
		Metastore: client, Proxy: proxy, uri: uri, addedAtOnce: 300, droppedAtOnce: 300,
		createTable: "create_table", updateTable: "alter_table_with_environment_context", addPartitions: "add_partitions_req", dropPartitions: "drop_partitions_req",
	}
}

func startGlue(t *testing.T) backend {
	t.Helper()
	proxy := metastores.StartGlue(t)
	client, err := glue.Open(t.Context(), "glue")
	require.NoError(t, err)
	return backend{
		Metastore: client, Proxy: proxy, uri: "glue", addedAtOnce: 100, droppedAtOnce: 25,
		createTable: "CreateTable", updateTable: "UpdateTable", addPartitions: "BatchCreatePartition", dropPartitions: "BatchDeletePartition",
	}
}

func TestHive2(t *testing.T) {
	t.Parallel()
	runSuite(t, hiveAt(t, metastores.StartHive2(t)), listsManyTables, fallsBackOnOlderCalls, showsHivesRefusal, actsAsAUser, worksWithLanceNamespaces, worksWithSpark)
}

func TestHive4(t *testing.T) {
	t.Parallel()
	runSuite(t, hiveAt(t, metastores.StartHive4(t)), listsManyTables, actsAsAUser)
}

func TestGlue(t *testing.T) {
	runSuite(t, startGlue(t), listsManyTables, readsPagesOfPartitions, repeatsThrottledItems, sparesVersions, worksWithLanceNamespaces, worksWithLibraries, runsAsAProgram, exportsFromLakeFS)
}

func listsManyTables(f *fixture) {
	for i := range 101 {
		f.parquet(fmt.Sprint("t", i))
	}
	require.Equal(f.t, 101, f.push().Count(metastoresync.Create))
	f.isSettled()
}

func fallsBackOnOlderCalls(f *fixture) {
	f.parquet("t")
	f.push().is("create t")
	for _, lacking := range [][]string{{"get_table", "get_table_objects_by_name"}, {"get_table_req", "get_table_objects_by_name_req"}} {
		f.Inject(func(call string) metastores.Fault {
			if call == lacking[0] || call == lacking[1] {
				return metastores.Unknown
			}
			return metastores.None
		})
		f.edit("t", func(t *metastoresync.Table) { t.Columns = t.Columns[:1] })
		f.push().is("update t")
	}
}

func showsHivesRefusal(f *fixture) {
	f.parquet("with-dash", "without")
	require.Contains(f.t, f.push().is("fail with-dash 58030, create without").of("with-dash").Error, "not a valid object name")
}

func actsAsAUser(f *fixture) {
	client, err := hms.Open("thrift://etl@" + f.Address)
	require.NoError(f.t, err)
	defer client.Close()
	f.parquet("t")
	f.push(func(j *metastoresync.Job) { j.Metastore = client }).is("create t")
	require.Positive(f.t, f.Calls()["set_ugi"])
}

func readsPagesOfPartitions(f *fixture) {
	f.parquet(numbered("t", 1001)...)
	f.push().is("create t +1001")
	f.Calls()
	f.push().is("")
	require.Equal(f.t, map[string]int{"GetTables": 1, "GetPartitions": 2}, f.Calls())
}

func repeatsThrottledItems(f *fixture) {
	stage(f)
	seen := map[string]int{}
	f.Inject(func(call string) metastores.Fault {
		if seen[call]++; seen[call]%3 == 0 {
			return metastores.None
		}
		return metastores.ThrottleItem
	})
	f.push(prune, serial).is("create fresh +1, drop gone, update t +1 ~1 -1")
	require.Equal(f.t, 3, f.Calls()["BatchDeletePartition"])
	isDone(f)
}

// sparesVersions relies on the checker, which fails any update that would archive one.
func sparesVersions(f *fixture) {
	f.sql("CREATE TABLE t (id int)")
	f.push().is("create t")
	f.sql("INSERT INTO t VALUES (1)")
	for range 100 {
		f.isSettled()
	}
	f.sql("ALTER TABLE t ADD COLUMN more text")
	f.push().is("update t")
	require.Equal(f.t, map[string]int{"UpdateTable": 1}, f.Writes())
}
