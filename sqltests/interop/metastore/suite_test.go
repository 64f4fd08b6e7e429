package metastore

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
)

// suite is what every Metastore must pass.
var suite = []func(*fixture){
	keepsTheContract,
	registersEachFormat, followsColumns, followsPartitions, followsHudiPartitions, spellsOddValues, keepsWhatOthersSet, fitsComments,
	leavesOthersAlone, adoptsWithoutDeleting, prunesOnlyItsOwn, failsTablesOneByOne, refusesClashes, filters, dryRunWritesNothing,
	remakesForNewKeys, leavesIcebergToItsWriter, spellsTheAlias,
	fillsBatches, healsAfterAnyCall, outlastsLostReplies, mergesAfterARival, racesWithItself, givesUpOnAnOutage,
	roundTripChangesNothing, pullsOthersTables, pullKeepsEdits, pullHidesNoTable, pullRefusesScatteredPartitions, pullPrunes,
	copiesToARef, copyRefuses, exportsSymlinks,
}

func runSuite(t *testing.T, b backend, more ...func(*fixture)) {
	t.Helper()
	for _, test := range append(more, suite...) {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) { test(newFixture(t, b)) })
	}
}

func keepsTheContract(f *fixture) {
	t, ctx := f.t, f.t.Context()
	table := hiveTable("t", f.lake+"/t", "p")
	table.Database, table.Comment = f.database, "naïve 日本"
	_, err := f.Tables(ctx, f.database)
	require.ErrorIs(t, err, metastoresync.ErrNotFound)
	require.Error(t, f.CreateTable(ctx, table))
	require.NoError(t, f.CreateDatabase(ctx, f.database))
	require.NoError(t, f.CreateDatabase(ctx, f.database))
	databases, err := f.Databases(ctx)
	require.NoError(t, err)
	require.Contains(t, databases, f.database)
	_, err = f.Table(ctx, f.database, "t")
	require.ErrorIs(t, err, metastoresync.ErrNotFound)

	require.NoError(t, f.CreateTable(ctx, table))
	require.ErrorIs(t, f.CreateTable(ctx, table), metastoresync.ErrExists)
	outdated := f.entry("t")
	require.Equal(t, []any{"EXTERNAL_TABLE", table.Comment, table.Columns, table.PartitionKeys}, []any{outdated.Type, outdated.Comment, outdated.Columns, outdated.PartitionKeys})
	f.edit("t", func(t *metastoresync.Table) { t.Parameters["first"] = "yes" })
	outdated.Parameters["second"] = "yes"
	require.ErrorIs(t, f.UpdateTable(ctx, outdated), metastoresync.ErrChanged)

	f.parquet("t/p=a", "t/p=b")
	before := f.files()
	both := []metastoresync.Partition{partitionAt(table, f.lake+"/t/p=a", "a"), partitionAt(table, f.lake+"/t/p=b", "b")}
	require.NoError(t, f.AddPartitions(ctx, table, both[:1]))
	require.NoError(t, f.AddPartitions(ctx, table, both))
	require.NoError(t, f.DropPartitions(ctx, table, both[:1]))
	require.NoError(t, f.DropPartitions(ctx, table, both[:1]))
	require.Equal(t, map[string]string{"b": "t/p=b"}, f.partitions("t"))
	require.NoError(t, f.DropTable(ctx, table))
	require.NoError(t, f.DropTable(ctx, table))
	require.Empty(t, f.names())
	require.Equal(t, before, f.files())
}
