package table

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

const bothCoveringFlags = 128 | 8192

func TestEachDeclarationReadsAlike(t *testing.T) {
	for flags, declarations := range map[uint64][][]int32{128: {{3, 0, 2, 3}, {3, 0, 2}, {3, 2, 0}}, bothCoveringFlags: {{3}}} {
		for _, fields := range declarations {
			s := &Snapshot{contents: contents{manifest: &pb.Manifest{ReaderFlags: flags}}}
			index := s.indexOf(&pb.IndexEntry{Fields: fields, CoveringFields: []int32{0, 2, 3}})
			require.Equal(t, []int32{3, 0, 2, 3}, index.Fields, fields)
			require.Equal(t, []int32{0, 2, 3}, index.Covering)
		}
	}
	for _, m := range []*pb.Manifest{{ReaderFlags: 8192, WriterFlags: 8192}, {ReaderFlags: 128, WriterFlags: bothCoveringFlags}} {
		require.True(t, sqlerr.Is(checkCoveringFlags(m), sqlerr.DataCorrupted))
	}
}

func TestIndependentCoveringLasts(t *testing.T) {
	table := created(t, 1)
	alter := func(change func(draft *Draft)) {
		draft := staged(t, table)
		change(draft)
		require.NoError(t, draft.Commit(t.Context()))
	}
	addIndex := func(name string) {
		index := table.NewIndex(name)
		index.Fields, index.Covering = []int32{0, 1}, []int32{1}
		require.NoError(t, latest(t, table).ChangeSegments(t.Context(), SegmentChange{Name: name, Added: index}))
	}
	holds := func(flags uint64, entries int, fields ...int32) {
		t.Helper()
		head := latest(t, table)
		require.Equal(t, flags, head.manifest.GetReaderFlags()&bothCoveringFlags)
		require.Equal(t, flags, head.manifest.GetWriterFlags()&bothCoveringFlags)
		require.Len(t, head.indexes, entries)
		for _, entry := range head.indexes {
			require.Equal(t, fields, entry.GetFields())
			require.Equal(t, []int32{1}, entry.GetCoveringFields())
		}
	}
	alter(func(draft *Draft) {
		carried := *draft.Fields()[0]
		carried.Name, carried.Nullable = "carried", true
		require.NoError(t, draft.AddField(&carried))
	})
	addIndex("first")
	holds(128, 1, 0, 1)
	before := latest(t, table)

	alter(func(draft *Draft) {
		draft.SetIndependentCovering(true)
		addIndex("rival")
	})
	holds(bothCoveringFlags, 2, 0)
	addIndex("later")
	holds(bothCoveringFlags, 3, 0)
	alter(func(draft *Draft) { draft.SetIndependentCovering(false) })
	holds(128, 3, 0, 1)

	alter(func(draft *Draft) { draft.SetIndependentCovering(true) })
	require.NoError(t, before.Restore(t.Context(), latest(t, table), func(_, _, _ string) bool { return false }))
	holds(bothCoveringFlags, 1, 0)
	alter(func(draft *Draft) { require.NoError(t, draft.Alter([]*file.Field{draft.Fields()[0]}, true)) })
	holds(bothCoveringFlags, 0)
	require.NoError(t, define(t, table, latest(t, table), 2).Commit(t.Context()))
	holds(bothCoveringFlags, 0)
}

func TestAnEntryWithoutFilesIsListed(t *testing.T) {
	table := created(t, 1)
	index, head := table.NewIndex("i"), latest(t, table)
	data, err := store.ReadAll(t.Context(), table.Lake, table.Folder+"/data/"+firstPath(head.Fragments[0].message))
	require.NoError(t, err)
	require.NoError(t, store.WriteAll(t.Context(), table.Lake, index.Folder+"/index.idx", data))
	bytes, err := table.ListedBytes(t.Context(), index)
	require.NoError(t, err)
	require.EqualValues(t, len(data), bytes)
	reader, err := table.OpenIndexFile(t.Context(), index, "index.idx")
	require.NoError(t, err)
	defer reader.Close()
	require.Equal(t, 1, reader.Rows())
}
