package table

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

// replacedTwice holds only its number in each of three versions.
func replacedTwice(t *testing.T) Table {
	t.Helper()
	table := created(t, 1)
	for value := int64(2); value <= 3; value++ {
		require.NoError(t, define(t, table, latest(t, table), value).Commit(t.Context()))
	}
	return table
}

var keepOrphans = VacuumOptions{OrphanAge: time.Hour}

func vacuumed(t *testing.T, table Table, options VacuumOptions) Removed {
	t.Helper()
	removed, err := table.Vacuum(t.Context(), options)
	require.NoError(t, err)
	return removed
}

// readableVersions requires that every version can be read.
func readableVersions(t *testing.T, table Table) map[uint64][]int64 {
	t.Helper()
	table.Cache = nil
	names, err := table.versions(t.Context())
	require.NoError(t, err)
	values := map[uint64][]int64{}
	for _, name := range names {
		values[name.version] = valuesOf(t, versionOf(t, table, name.version))
	}
	return values
}

func versionOf(t *testing.T, table Table, version uint64) *Snapshot {
	t.Helper()
	snapshot, err := table.Version(t.Context(), version)
	require.NoError(t, err)
	return snapshot
}

// interrupted lets something happen just before the first removal or publication of a key with some part.
type interrupted struct {
	store.Store
	part  string
	once  sync.Once
	event func()
}

func (i *interrupted) reach(key string) {
	if strings.Contains(key, i.part) {
		i.once.Do(i.event)
	}
}

func (i *interrupted) Remove(ctx context.Context, key string) error {
	i.reach(key)
	return i.Store.Remove(ctx, key)
}

func (i *interrupted) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	i.reach(key)
	return i.Store.PutIfAbsent(ctx, key, data)
}

func interrupt(table Table, part string, event func()) Table {
	return Table{Lake: &interrupted{Store: table.Lake, part: part, event: event}, Folder: table.Folder}
}

func nothingLasts(_, _, _ string) bool { return false }

func TestAVersionAgesFromWhenItIsReplaced(t *testing.T) {
	table := created(t, 1)
	for _, age := range []time.Duration{9 * time.Hour, 8 * time.Hour, 7 * time.Hour, time.Minute} {
		rival(t, table, anAppend(), func(m *pb.Manifest) { m.Timestamp.Seconds = time.Now().Add(-age).Unix() })
	}
	require.Equal(t, 2, vacuumed(t, table, VacuumOptions{VersionAge: time.Hour, OrphanAge: time.Hour}).Versions)
	require.Equal(t, map[uint64][]int64{1: {1}, 4: {1}, 5: {1}}, readableVersions(t, table), "the first is new, and the fourth was just replaced")
}

func TestVacuumSparesAWriteUnderWay(t *testing.T) {
	table := replacedTwice(t)
	draft := staged(t, table, 4)
	require.NoError(t, draft.Check(t.Context()))
	require.Equal(t, vacuumed(t, table, VacuumOptions{OrphanAge: time.Hour, DryRun: true}), vacuumed(t, table, keepOrphans))
	require.Zero(t, vacuumed(t, table, keepOrphans))
	require.NoError(t, draft.Commit(t.Context()))
	require.Equal(t, map[uint64][]int64{3: {3}, 4: {3, 4}}, readableVersions(t, table))

	draft = staged(t, table, 5)
	require.NoError(t, draft.Check(t.Context()))
	vacuumed(t, table, VacuumOptions{})
	requireCode(t, draft.Commit(t.Context()), sqlerr.SerializationFailure, "removed the transaction's files")
}

func TestVacuumMayBeCutShort(t *testing.T) {
	for _, part := range []string{"614.manifest", "613.manifest", "/data/", "/_transactions/"} {
		table := replacedTwice(t)
		ctx, cancel := context.WithCancel(t.Context())
		_, _ = interrupt(table, part, func() { cancel(); readableVersions(t, table) }).Vacuum(ctx, keepOrphans)
		require.Error(t, ctx.Err(), part)
		require.Equal(t, []int64{3}, readableVersions(t, table)[3])
		vacuumed(t, table, VacuumOptions{})
		require.Equal(t, 1, dataFiles(t, table), part)
		cancel()
	}
}

func TestATagThatRacesVacuumHoldsOrFails(t *testing.T) {
	table := replacedTwice(t)
	first := versionOf(t, table, 1)
	vacuumed(t, interrupt(table, ".manifest", func() { require.NoError(t, first.CreateTag(t.Context(), "late")) }), keepOrphans)
	require.Equal(t, map[uint64][]int64{1: {1}, 3: {3}}, readableVersions(t, table))

	table = replacedTwice(t)
	first = versionOf(t, interrupt(table, "late.json", func() { vacuumed(t, table, keepOrphans) }), 1)
	requireCode(t, first.CreateTag(t.Context(), "late"), sqlerr.UndefinedObject, "version 1 does not exist")
	tags, err := table.Tags(t.Context())
	require.NoError(t, err)
	require.Empty(t, tags)
}

func TestARestoreThatRacesVacuumHoldsOrFails(t *testing.T) {
	restoreFirst := func(table Table) error {
		return versionOf(t, table, 1).Restore(t.Context(), latest(t, table), nothingLasts)
	}
	restored := map[uint64][]int64{3: {3}, 4: {1}}

	table := replacedTwice(t)
	require.NoError(t, restoreFirst(interrupt(table, ".manifest", func() { vacuumed(t, table, keepOrphans) })))
	require.Equal(t, restored, readableVersions(t, table), "the pin spares the files")

	table = replacedTwice(t)
	vacuumed(t, interrupt(table, ".manifest", func() { require.NoError(t, restoreFirst(table)) }), keepOrphans)
	require.Equal(t, restored, readableVersions(t, table), "the new version spares the files")

	table = replacedTwice(t)
	requireCode(t, restoreFirst(interrupt(table, ".pin", func() { vacuumed(t, table, keepOrphans) })), sqlerr.UndefinedObject, "version 1 does not exist")
	require.Equal(t, map[uint64][]int64{3: {3}}, readableVersions(t, table))
}

func TestACommitIntoTheGapAfterATagIsNoSuccess(t *testing.T) {
	for _, commit := range []func(Table) error{
		func(table Table) error { return appendTo(t.Context(), table, 9) },
		func(table Table) error {
			return versionOf(t, table, 1).Restore(t.Context(), latest(t, table), nothingLasts)
		},
	} {
		table := replacedTwice(t)
		require.NoError(t, latest(t, table).CreateTag(t.Context(), "kept"))
		err := commit(interrupt(table, ".manifest", func() {
			require.NoError(t, appendTo(t.Context(), table, 4))
			modify(t, table, []uint64{Address(2, 0)})
			vacuumed(t, table, keepOrphans)
		}))
		requireCode(t, err, sqlerr.TransactionResolutionUnknown, "may or may not")
	}
}

func TestVacuumRefusesATableWithAnUnknownFeature(t *testing.T) {
	table := replacedTwice(t)
	rival(t, table, anAppend(), func(m *pb.Manifest) { m.WriterFlags |= 1 << 40 })
	_, err := table.Vacuum(t.Context(), VacuumOptions{})
	requireCode(t, err, sqlerr.FeatureNotSupported, "cannot vacuum")
	require.Len(t, readableVersions(t, table), 4)
}
