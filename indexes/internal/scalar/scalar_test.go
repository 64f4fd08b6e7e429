package scalar

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

func TestSpilledRunsMergeInOrder(t *testing.T) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	lake, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	fields, err := file.Fields([]arrow.Field{{Name: "key", Type: arrow.BinaryTypes.String, Nullable: true}})
	require.NoError(t, err)
	builder := NewBuilder(table.Table{Lake: lake}, "index", fields[0])
	builder.runBytes = 300 << 10
	idsOf := map[string][]uint64{}
	for fragment := range uint64(20) {
		values, ids := array.NewStringBuilder(memory.DefaultAllocator), make([]uint64, 1500)
		for row := range ids {
			key := fmt.Sprintf("long common start %d", random.IntN(40))
			if random.IntN(5) == 0 {
				key = array.NullValueStr
			}
			require.NoError(t, values.AppendValueFromString(key))
			ids[row] = fragment<<32 | uint64(row)
			idsOf[key] = append(idsOf[key], ids[row])
		}
		require.NoError(t, builder.Add(ctx, values.NewArray(), ids))
	}
	require.Greater(t, len(builder.runs), 3)
	_, err = builder.WriteTree(ctx)
	require.NoError(t, err)
	_, err = builder.WriteBitmaps(ctx)
	require.NoError(t, err)
	builder.Close(ctx, true)
	left, err := lake.List(ctx, "index")
	require.NoError(t, err)
	require.Len(t, left, 3)

	bitmaps, err := OpenBitmaps(ctx, builder.table, &table.Index{Folder: "index"}, fields[0].Type)
	require.NoError(t, err)
	keys, err := bitmaps.Keys(ctx)
	require.NoError(t, err)
	var names []string
	var wanted, stored []uint64
	for key := range keys.Len() {
		set, err := bitmaps.IDs(ctx, key)
		require.NoError(t, err)
		require.Equal(t, len(idsOf[keys.ValueStr(key)]), set.Len())
		names, wanted = append(names, keys.ValueStr(key)), append(wanted, idsOf[keys.ValueStr(key)]...)
	}
	require.Len(t, names, len(idsOf))
	require.True(t, slices.IsSorted(names))
	tree, err := OpenTree(ctx, builder.table, &table.Index{Folder: "index"}, fields[0].Type)
	require.NoError(t, err)
	require.Equal(t, len(idsOf[array.NullValueStr]), tree.Nulls())
	require.NoError(t, tree.EachID(ctx, file.Range{End: tree.Entries()}, func(ids []uint64) { stored = append(stored, ids...) }))
	require.Equal(t, wanted, stored)
}

func FuzzDecodeIDs(f *testing.F) {
	seed, err := IDSet(nil).with(1).with(2).with(7 << 32).appendTo(nil)
	require.NoError(f, err)
	for size := range len(seed) + 1 {
		f.Add(seed[:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := decodeIDs(data)
		if err != nil {
			return
		}
		encoded, err := set.appendTo(nil)
		require.NoError(t, err)
		again, err := decodeIDs(encoded)
		require.NoError(t, err)
		require.Equal(t, set.Len(), again.Len())
	})
}
