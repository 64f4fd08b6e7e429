package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

func place(tb testing.TB) Table {
	tb.Helper()
	lake, err := store.OpenLocal(tb.TempDir())
	require.NoError(tb, err)
	return Table{Lake: lake, Cache: store.NewCache(1 << 20), Folder: "t.lance"}
}

func batchOf(values ...int64) columnar.Batch {
	column := columnar.Make(arrow.PrimitiveTypes.Int64, columnar.Validity{Len: len(values)}, [][]byte{columnar.Bytes(values)})
	return columnar.Batch{Columns: []arrow.Array{column}, Rows: len(values)}
}

func define(tb testing.TB, table Table, replacing *Snapshot, values ...int64) *Draft {
	tb.Helper()
	fields, err := file.Fields([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}})
	require.NoError(tb, err)
	draft, err := table.Define(fields, replacing)
	require.NoError(tb, err)
	require.NoError(tb, draft.Append(tb.Context(), batchOf(values...)))
	return draft
}

func created(tb testing.TB, values ...int64) Table {
	tb.Helper()
	table := place(tb)
	require.NoError(tb, define(tb, table, nil, values...).Commit(tb.Context()))
	return table
}

func latest(tb testing.TB, table Table) *Snapshot {
	tb.Helper()
	snapshot, err := table.Latest(tb.Context())
	require.NoError(tb, err)
	return snapshot
}

func staged(tb testing.TB, table Table, values ...int64) *Draft {
	tb.Helper()
	draft, err := latest(tb, table).Edit()
	require.NoError(tb, err)
	require.NoError(tb, draft.Append(tb.Context(), batchOf(values...)))
	return draft
}

func appendTo(ctx context.Context, table Table, values ...int64) error {
	snapshot, err := table.Latest(ctx)
	if err != nil {
		return err
	}
	draft, err := snapshot.Edit()
	if err != nil {
		return err
	}
	if err = draft.Append(ctx, batchOf(values...)); err == nil {
		err = draft.Commit(ctx)
	}
	_ = draft.Abort(ctx)
	return err
}

func valuesOf(tb testing.TB, snapshot *Snapshot) (values []int64) {
	tb.Helper()
	for _, fragment := range snapshot.Fragments {
		batch, err := fragment.Read(tb.Context(), snapshot.Fields, []file.Range{{End: fragment.Rows}})
		require.NoError(tb, err)
		deleted, err := fragment.Deleted(tb.Context())
		require.NoError(tb, err)
		for row, value := range columnar.View[int64](columnar.FixedBytes(batch.Columns[0])) {
			if deleted == nil || !deleted.ContainsInt(row) {
				values = append(values, value)
			}
		}
	}
	return values
}

// rival commits a version as another program would.
func rival(tb testing.TB, table Table, operation *pb.Transaction, edit func(m *pb.Manifest)) {
	tb.Helper()
	next, name := successor(latest(tb, table))
	edit(next.manifest)
	_ = (&Draft{table: table}).publish(tb.Context(), next, name, operation)
	_, err := table.Lake.Stat(tb.Context(), table.Folder+"/_versions/"+name.String())
	require.NoError(tb, err)
}

func anAppend() *pb.Transaction { return &pb.Transaction{Append: &pb.Transaction_Append{}} }

func requireCode(tb testing.TB, err error, code sqlerr.Code, message string) {
	tb.Helper()
	require.ErrorContains(tb, err, message)
	require.Equal(tb, code, sqlerr.From(err).Code, err)
}

func TestConcurrentAppendsAllLand(t *testing.T) {
	const writers, each = 6, 8
	table, failures := created(t), make([]error, writers*each)
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for n := writer * each; n < (writer+1)*each; n++ {
				failures[n] = appendTo(t.Context(), table, int64(n))
			}
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(failures...))
	head := latest(t, table)
	require.EqualValues(t, 1+writers*each, head.Version())
	values := slices.Sorted(slices.Values(valuesOf(t, head)))
	for n, fragment := range head.Fragments {
		ids, err := fragment.RowIDs()
		require.NoError(t, err)
		require.Equal(t, []IDRun{{ID: uint64(n), Rows: 1}}, ids)
		require.EqualValues(t, n, values[n])
	}
}

func TestVersionsTagsAndAddresses(t *testing.T) {
	table, ctx := created(t, 10, 11, 12), t.Context()
	draft := staged(t, table, 13, 14)
	preview, err := draft.Preview(ctx, latest(t, table))
	require.NoError(t, err)
	require.Equal(t, []int64{10, 11, 12, 13, 14}, valuesOf(t, preview))
	require.Equal(t, []int64{10, 11, 12}, valuesOf(t, latest(t, table)))
	require.NoError(t, draft.Commit(ctx))

	head := latest(t, table)
	taken, err := head.Take(ctx, head.Fields, []uint64{Address(1, 1), Address(0, 0), Address(1, 1), Address(0, 2)})
	require.NoError(t, err)
	require.Equal(t, []int64{14, 10, 14, 12}, columnar.View[int64](columnar.FixedBytes(taken.Columns[0])))
	for _, address := range []uint64{Address(1, 2), Address(2, 0)} {
		_, err = head.Take(ctx, head.Fields, []uint64{address})
		requireCode(t, err, sqlerr.DataCorrupted, "no row has address")
	}

	require.NoError(t, store.WriteAll(ctx, table.Lake, "t.lance/_refs/tags/first.json", []byte(`{"branch":null,"version":1}`)))
	first, err := table.Tag(ctx, "first")
	require.NoError(t, err)
	require.Equal(t, []int64{10, 11, 12}, valuesOf(t, first))
	_, err = table.Tag(ctx, "../tags/first")
	requireCode(t, err, sqlerr.UndefinedObject, "does not exist")
	_, err = table.Version(ctx, 3)
	requireCode(t, err, sqlerr.UndefinedObject, "version 3")
}

func TestAnAppendConflictsWith(t *testing.T) {
	recreate := func(t *testing.T, table Table, appends int) {
		t.Helper()
		require.NoError(t, table.Drop(t.Context()))
		require.NoError(t, define(t, table, nil, 7).Commit(t.Context()))
		for range appends {
			require.NoError(t, appendTo(t.Context(), table, 7))
		}
	}
	for _, c := range []struct {
		message string
		meddle  func(Table)
	}{
		{"the table was dropped", func(table Table) { require.NoError(t, table.Drop(t.Context())) }},
		{"made again", func(table Table) { recreate(t, table, 0) }},
		{"made again", func(table Table) { recreate(t, table, 1) }},
		{"made again", func(table Table) { recreate(t, table, 2) }},
		{"replaced the table's contents", func(table Table) { require.NoError(t, define(t, table, latest(t, table), 7).Commit(t.Context())) }},
		{"columns were changed", func(table Table) { rival(t, table, anAppend(), func(m *pb.Manifest) { m.Fields[0].Name = "m" }) }},
		{"does not know", func(table Table) { rival(t, table, &pb.Transaction{}, func(*pb.Manifest) {}) }},
		{"removed the transaction's files", func(table Table) { require.NoError(t, table.Lake.RemoveTree(t.Context(), "t.lance/data")) }},
	} {
		for _, finished := range []bool{true, false} {
			table := created(t, 1)
			require.NoError(t, appendTo(t.Context(), table, 2))
			draft := staged(t, table, 3)
			if finished {
				require.NoError(t, draft.Check(t.Context()))
			} else if c.message == "removed the transaction's files" {
				continue // they are still in memory
			}
			c.meddle(table)
			before, _ := table.Latest(t.Context())
			err := draft.Commit(t.Context())
			if requireCode(t, err, sqlerr.SerializationFailure, "concurrent change"); finished {
				require.ErrorContains(t, err, c.message)
			}
			require.NoError(t, draft.Abort(t.Context()))
			after, _ := table.Latest(t.Context())
			require.Equal(t, before, after, c.message)
		}
	}
}

func TestRivalDefinitions(t *testing.T) {
	table := place(t)
	loser := define(t, table, nil, 2)
	require.NoError(t, define(t, table, nil, 1).Commit(t.Context()))
	requireCode(t, loser.Commit(t.Context()), sqlerr.DuplicateTable, "another transaction")
	require.NoError(t, loser.Abort(t.Context()))

	replacement := define(t, table, latest(t, table), 9)
	require.NoError(t, appendTo(t.Context(), table, 3))
	requireCode(t, replacement.Commit(t.Context()), sqlerr.SerializationFailure, "was written to")
	require.Equal(t, []int64{1, 3}, valuesOf(t, latest(t, table)))
}

func TestAnAbortedDefinitionLeavesNothing(t *testing.T) {
	table := place(t)
	require.NoError(t, define(t, table, nil, 1).Abort(t.Context()))
	entries, err := table.Lake.List(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestUnknownFlagsAreRefusedByName(t *testing.T) {
	for flag, name := range map[uint64]string{1 << 6: "data overlay files", 1 << 40: "feature flag 1099511627776"} {
		table := created(t, 1)
		early := staged(t, table, 2)
		rival(t, table, anAppend(), func(m *pb.Manifest) { m.WriterFlags |= flag })
		head := latest(t, table)
		require.Equal(t, []int64{1}, valuesOf(t, head))
		_, editing := head.Edit()
		_, replacing := table.Define(head.Fields, head)
		for _, err := range []error{editing, replacing, early.Commit(t.Context())} {
			requireCode(t, err, sqlerr.FeatureNotSupported, name)
		}
		rival(t, table, anAppend(), func(m *pb.Manifest) { m.ReaderFlags |= flag })
		_, err := table.Latest(t.Context())
		requireCode(t, err, sqlerr.FeatureNotSupported, name)
	}
}

// faulty fails the call with a given number and, if it is an outage, all later ones.
// A late fault lets the call take effect first, like a reply that is lost.
type faulty struct {
	store.Store
	calls, failAt int64
	late, outage  bool
}

func (f *faulty) do(call func() error) error {
	number := atomic.AddInt64(&f.calls, 1) // a commit writes some files at once
	if number < f.failAt || number > f.failAt && !f.outage {
		return call()
	}
	if f.late && number == f.failAt {
		_ = call()
	}
	return &fs.PathError{Op: "call", Path: fmt.Sprint(number), Err: syscall.EIO}
}

func result[T any](f *faulty, call func() (T, error)) (value T, err error) {
	err = f.do(func() (err error) { value, err = call(); return err })
	return value, err
}

func (f *faulty) Open(ctx context.Context, key string) (store.Object, error) {
	return result(f, func() (store.Object, error) { return f.Store.Open(ctx, key) })
}

func (f *faulty) Stat(ctx context.Context, key string) (store.Identity, error) {
	return result(f, func() (store.Identity, error) { return f.Store.Stat(ctx, key) })
}

func (f *faulty) List(ctx context.Context, key string) ([]store.Entry, error) {
	return result(f, func() ([]store.Entry, error) { return f.Store.List(ctx, key) })
}

func (f *faulty) Create(ctx context.Context, key string) (store.Upload, error) {
	upload, err := result(f, func() (store.Upload, error) { return f.Store.Create(ctx, key) })
	return faultyUpload{upload, f}, err
}

func (f *faulty) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return f.do(func() error { return f.Store.PutIfAbsent(ctx, key, data) })
}

func (f *faulty) Replace(ctx context.Context, key string, data []byte) error {
	return f.do(func() error { return f.Store.Replace(ctx, key, data) })
}

func (f *faulty) Remove(ctx context.Context, key string) error {
	return f.do(func() error { return f.Store.Remove(ctx, key) })
}

type faultyUpload struct {
	store.Upload
	faults *faulty
}

func (u faultyUpload) Write(data []byte) (int, error) {
	return result(u.faults, func() (int, error) { return u.Upload.Write(data) })
}

func (u faultyUpload) Finish() error { return u.faults.do(u.Upload.Finish) }

// changeFirstRow replaces the first row by some values, which may be none.
func changeFirstRow(ctx context.Context, table Table, values ...int64) error {
	snapshot, err := table.Latest(ctx)
	if err != nil {
		return err
	}
	draft, err := snapshot.Edit()
	if err != nil {
		return err
	}
	defer func() { _ = draft.Abort(ctx) }()
	if values == nil {
		err = draft.Delete(ctx, snapshot, []uint64{0})
	} else {
		err = draft.Replace(ctx, snapshot, []uint64{0}, batchOf(values...))
	}
	if err != nil {
		return err
	}
	return draft.Commit(ctx)
}

func TestAFailedCallLeavesTheOldVersionOrTheNew(t *testing.T) {
	t.Run("append", func(t *testing.T) {
		failEachCall(t, []int64{0, 1, 2}, func(table Table) error { return appendTo(t.Context(), table, 2) })
	})
	t.Run("delete", func(t *testing.T) {
		failEachCall(t, []int64{1}, func(table Table) error { return changeFirstRow(t.Context(), table) })
	})
	t.Run("update", func(t *testing.T) {
		failEachCall(t, []int64{1, 2}, func(table Table) error { return changeFirstRow(t.Context(), table, 2) })
	})
}

func failEachCall(t *testing.T, after []int64, write func(Table) error) {
	t.Helper()
	before := []int64{0, 1}
	for _, mode := range []faulty{{}, {late: true}, {outage: true}, {late: true, outage: true}} {
		outcomes := map[sqlerr.Code]int{}
		for failAt := int64(1); ; failAt++ {
			table, lake := created(t, before...), mode
			lake.Store, lake.failAt = table.Lake, failAt
			err := write(Table{Lake: &lake, Folder: table.Folder})
			values, what := valuesOf(t, latest(t, table)), fmt.Sprintf("%+v: %v", lake, err)
			switch {
			case err == nil:
				require.Equal(t, after, values, what)
			case sqlerr.Is(err, sqlerr.TransactionResolutionUnknown):
				require.Contains(t, [][]int64{before, after}, values, what)
			default:
				require.Equal(t, before, values, what)
			}
			if err != nil {
				outcomes[sqlerr.From(err).Code]++
			}
			require.NoError(t, appendTo(t.Context(), table, 3), what)
			if lake.calls < failAt {
				break
			}
		}
		require.Len(t, outcomes, 2, "some faults are plain I/O errors, and some leave the outcome open")
		require.NotContains(t, outcomes, sqlerr.InternalError)
	}
}

// stalling runs a function just before the first manifest is put.
type stalling struct {
	store.Store
	meanwhile func()
}

func (s stalling) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	s.meanwhile()
	return s.Store.PutIfAbsent(ctx, key, data)
}

func TestACommitIntoTheGapOfACleanupIsNotCalledASuccess(t *testing.T) {
	table, ctx := created(t, 1), t.Context()
	lake := stalling{Store: table.Lake, meanwhile: sync.OnceFunc(func() {
		require.NoError(t, errors.Join(appendTo(ctx, table, 2), appendTo(ctx, table, 3)))
		for version := range uint64(3) {
			require.NoError(t, table.Lake.Remove(ctx, "t.lance/_versions/"+versionName{version: version, inverted: true}.String()))
		}
	})}
	requireCode(t, appendTo(ctx, Table{Lake: lake, Folder: table.Folder}, 9), sqlerr.SerializationFailure, "cleaned up")
	require.Equal(t, []int64{1, 2, 3}, valuesOf(t, latest(t, table)))
}
