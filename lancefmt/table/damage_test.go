package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/damagetest"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// sample returns a table with two fragments and an index, and its newest manifest.
func sample(tb testing.TB) (Table, []byte) {
	tb.Helper()
	table := created(tb, 1, 2, 3)
	draft, index := staged(tb, table, 4), table.NewIndex("index")
	index.Fields = []int32{0}
	index.Fragments.Add(0)
	draft.AddIndex(index, latest(tb, table))
	require.NoError(tb, draft.Commit(tb.Context()))
	data, err := store.ReadAll(tb.Context(), table.Lake, latest(tb, table).Identity.Key)
	require.NoError(tb, err)
	return table, data
}

// useManifest does with a manifest all that a statement might.
func useManifest(ctx context.Context, table Table, data []byte) error {
	c, err := decodeManifest(data)
	if err != nil {
		return err
	}
	snapshot, err := newSnapshot(table, c, versionName{}, store.Identity{})
	if err != nil {
		return err
	}
	for _, fragment := range snapshot.Fragments {
		_, sizing := fragment.RowBytes(ctx, snapshot.Fields)
		_, reading := fragment.ReadCached(ctx, snapshot.Fields, file.Range{End: min(fragment.Rows, 4)})
		_, naming := fragment.RowIDs()
		_, deleting := fragment.Deleted(ctx)
		fragment.ChangedSince(1)
		if err := errors.Join(sizing, reading, naming, deleting); err != nil {
			return err
		}
	}
	return nil
}

// eachDamage checks that every cut is an error, and that no changed byte is worse than one.
func eachDamage(t *testing.T, data []byte, use func(data []byte) error) {
	t.Helper()
	require.NoError(t, use(data))
	for at := range data {
		require.Error(t, damagetest.Survives(t, fmt.Sprint("cut at ", at), func() error { return use(data[:at:at]) }))
		for _, flip := range append([]byte{0x10, 0x40}, damagetest.Flips...) {
			damaged := bytes.Clone(data)
			damaged[at] ^= flip
			_ = damagetest.Survives(t, fmt.Sprintf("byte %d ^ %#x", at, flip), func() error { return use(damaged) })
		}
	}
}

func TestDamageToAManifestIsAnError(t *testing.T) {
	table, data := sample(t)
	eachDamage(t, data, func(data []byte) error { return useManifest(t.Context(), table, data) })
}

func FuzzManifest(f *testing.F) {
	table, data := sample(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = damagetest.Survives(t, "fuzzed", func() error { return useManifest(t.Context(), table, data) })
	})
}

func TestDeletionFiles(t *testing.T) {
	offsets := []uint32{2, 0}
	bitmap, err := roaring.BitmapOf(offsets...).ToBytes()
	require.NoError(t, err)
	arrowFile := func(options ...ipc.Option) []byte {
		var buffer bytes.Buffer
		schema := arrow.NewSchema([]arrow.Field{{Name: "row_id", Type: arrow.PrimitiveTypes.Uint32}}, nil)
		column := columnar.Make(arrow.PrimitiveTypes.Uint32, columnar.Validity{Len: 2}, [][]byte{columnar.Bytes(offsets)})
		writer, err := ipc.NewFileWriter(&buffer, append(options, ipc.WithSchema(schema))...)
		require.NoError(t, errors.Join(err, writer.Write(array.NewRecordBatch(schema, []arrow.Array{column}, 2)), writer.Close()))
		return buffer.Bytes()
	}
	for _, c := range []struct {
		deletions *pb.DeletionFile
		extension string
		data      []byte
		decode    func([]byte) (*roaring.Bitmap, error)
	}{
		{&pb.DeletionFile{Kind: 1, Rows: 2}, "bin", bitmap, decodeBitmap},
		{&pb.DeletionFile{Rows: 2}, "arrow", arrowFile(), decodeArrowDeletions},
		{&pb.DeletionFile{Rows: 2}, "arrow", arrowFile(ipc.WithZstd()), decodeArrowDeletions},
	} {
		table := created(t, 1, 2, 3)
		table.Cache = nil // a deletion file never changes under its name, except here
		rival(t, table, anAppend(), func(m *pb.Manifest) { m.Fragments[0].Deletions = c.deletions })
		fragment := latest(t, table).Fragments[0]
		read := func(data []byte) (*roaring.Bitmap, error) {
			require.NoError(t, table.Lake.Replace(t.Context(), "t.lance/_deletions/0-0-0."+c.extension, data))
			return fragment.Deleted(t.Context())
		}
		deleted, err := read(c.data)
		require.NoError(t, err)
		require.Equal(t, []uint32{0, 2}, deleted.ToArray())
		_, err = read(c.data[1:5])
		requireCode(t, err, sqlerr.DataCorrupted, "0-0-0."+c.extension)
		eachDamage(t, c.data, func(data []byte) error {
			if _, err := c.decode(data); err != nil {
				return sqlerr.Corrupt("%v", err)
			}
			return nil
		})
	}
}

func TestAFileThatDisagreesWithTheManifestIsNamed(t *testing.T) {
	table := created(t, 1, 2, 3)
	rival(t, table, anAppend(), func(m *pb.Manifest) { m.Fragments[0].PhysicalRows = 2 })
	head := latest(t, table)
	_, err := head.Fragments[0].Read(t.Context(), head.Fields, []file.Range{{End: 2}})
	requireCode(t, err, sqlerr.DataCorrupted, head.Fragments[0].message.GetFiles()[0].GetPath())
}
