package table

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// inThirds holds 0 to 8 in three fragments. Each value is also its row's id.
func inThirds(t *testing.T) Table {
	t.Helper()
	table := created(t, 0, 1, 2)
	require.NoError(t, appendTo(t.Context(), table, 3, 4, 5))
	require.NoError(t, appendTo(t.Context(), table, 6, 7, 8))
	return table
}

// modify deletes rows, or with values updates them.
func modify(t *testing.T, table Table, addresses []uint64, values ...int64) {
	t.Helper()
	head := latest(t, table)
	draft, err := head.Edit()
	require.NoError(t, err)
	if values == nil {
		require.NoError(t, draft.Delete(t.Context(), head, addresses))
	} else {
		require.NoError(t, draft.Replace(t.Context(), head, addresses, batchOf(values...)))
	}
	require.NoError(t, draft.Commit(t.Context()))
}

func runPlan(ctx context.Context, plan *Compaction) error { return plan.Run(ctx, func(int, int) {}) }

func allIDs(t *testing.T, fragment *Fragment) (ids []uint64) {
	t.Helper()
	runs, err := fragment.RowIDs()
	require.NoError(t, err)
	for _, run := range runs {
		for i := range uint64(run.Rows) {
			ids = append(ids, run.ID+i)
		}
	}
	return ids
}

func dataFiles(t *testing.T, table Table) int {
	t.Helper()
	items, err := table.Lake.Inventory(t.Context(), table.Folder+"/data")
	require.NoError(t, err)
	return len(items)
}

func TestCompactionCarriesOverWhatRivalsDelete(t *testing.T) {
	table := inThirds(t)
	modify(t, table, []uint64{Address(0, 0)})
	plan := latest(t, table).PlanCompaction(CompactOptions{})
	modify(t, table, []uint64{Address(0, 2)}, 20)
	modify(t, table, []uint64{Address(1, 0), Address(1, 1), Address(1, 2), Address(2, 1)})
	require.NoError(t, appendTo(t.Context(), table, 9))
	require.NoError(t, runPlan(t.Context(), plan))
	require.Equal(t, []int64{20, 9, 1, 6, 8}, valuesOf(t, latest(t, table)))

	require.NoError(t, runPlan(t.Context(), latest(t, table).PlanCompaction(CompactOptions{})))
	head := latest(t, table)
	require.Equal(t, []int64{20, 9, 1, 6, 8}, valuesOf(t, head))
	require.Equal(t, []uint64{2, 9, 1, 6, 8}, allIDs(t, head.Fragments[0]))
	require.True(t, head.PlanCompaction(CompactOptions{Full: true}).IsEmpty())
}

func TestCompactionYieldsToRivalsThatMoveOrRewriteItsRows(t *testing.T) {
	for message, act := range map[string]func(Table){
		"compacted fragment 0": func(table Table) {
			require.NoError(t, runPlan(t.Context(), latest(t, table).PlanCompaction(CompactOptions{})))
		},
		"fragment 1 were rewritten": func(table Table) {
			rival(t, table, &pb.Transaction{Update: &pb.Transaction_Update{}}, func(m *pb.Manifest) { m.Fragments[1].Files = m.GetFragments()[0].GetFiles() })
		},
		`index "i" has changed`: func(table Table) {
			head, index := latest(t, table), table.NewIndex("i")
			index.Fragments.Add(2)
			require.NoError(t, head.ChangeSegments(t.Context(), SegmentChange{Name: "i", Added: index}))
		},
	} {
		table := inThirds(t)
		plan := latest(t, table).PlanCompaction(CompactOptions{})
		act(table)
		version, files := latest(t, table).Version(), dataFiles(t, table)
		requireCode(t, runPlan(t.Context(), plan), sqlerr.SerializationFailure, message)
		require.Equal(t, version, latest(t, table).Version())
		require.Equal(t, files, dataFiles(t, table))
	}
}

func TestCompactionOfRowsThatAreAllGoneCommitsNothing(t *testing.T) {
	table := created(t, 1)
	require.NoError(t, appendTo(t.Context(), table, 2))
	plan := latest(t, table).PlanCompaction(CompactOptions{})
	modify(t, table, []uint64{Address(0, 0), Address(1, 0)}, 3, 4)
	require.NoError(t, runPlan(t.Context(), plan))
	require.EqualValues(t, 3, latest(t, table).Version())
	require.Equal(t, 3, dataFiles(t, table))
}

func TestASegmentYieldsToACompactionAndToADrop(t *testing.T) {
	table := inThirds(t)
	segmentOver := func(head *Snapshot) SegmentChange {
		index := table.NewIndex("i")
		index.Fragments = idsOf(head.Fragments)
		return SegmentChange{Name: "i", Added: index}
	}
	stale := latest(t, table)
	require.NoError(t, runPlan(t.Context(), stale.PlanCompaction(CompactOptions{})))
	requireCode(t, stale.ChangeSegments(t.Context(), segmentOver(stale)), sqlerr.SerializationFailure, "compacted")

	require.NoError(t, latest(t, table).ChangeSegments(t.Context(), segmentOver(latest(t, table))))
	stale = latest(t, table)
	require.NoError(t, stale.ChangeSegments(t.Context(), SegmentChange{Name: "i", Removed: stale.Indexes}))
	requireCode(t, stale.ChangeSegments(t.Context(), segmentOver(stale)), sqlerr.SerializationFailure, "has changed")
}

func TestPackingEndsAfterOnePass(t *testing.T) {
	random, snapshot := rand.New(rand.NewPCG(1, 1)), &Snapshot{}
	fragmentOf := func(rows, deleted, rowBytes int) *Fragment {
		message := &pb.Fragment{Files: []*pb.DataFile{{Size: uint64(rows * rowBytes)}}}
		if deleted > 0 {
			message.Deletions = &pb.DeletionFile{Rows: uint64(deleted)}
		}
		return &Fragment{Rows: rows, snapshot: snapshot, message: message}
	}
	for range 2000 {
		rowBytes, full := 8<<random.IntN(12), random.IntN(4) == 0
		var fragments []*Fragment
		for range random.IntN(12) {
			rows := 1 + random.IntN(1<<random.IntN(21))
			fragments = append(fragments, fragmentOf(rows, random.IntN(2)*random.IntN(rows), rowBytes))
		}
		for _, group := range pack(fragments, full) {
			rows := 0
			for _, fragment := range group {
				rows += fragment.LiveRows()
			}
			require.LessOrEqual(t, rows, fragmentRows)
			fragments = append(slices.DeleteFunc(slices.Clone(fragments), func(f *Fragment) bool { return slices.Contains(group, f) }), fragmentOf(rows, 0, rowBytes))
		}
		require.Empty(t, pack(fragments, full))
	}
	settled := []*Fragment{fragmentOf(400_000, 0, 1000), fragmentOf(10, 0, 1000), fragmentOf(20, 0, 1000)}
	require.Equal(t, [][]*Fragment{settled[1:]}, pack(settled, false), "a few new rows do not rewrite 400 MB")
}

func TestRowIDsSurviveTheirEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	snapshot := &Snapshot{contents: contents{manifest: &pb.Manifest{ReaderFlags: flagStableRowIDs}}}
	encode := func(ids []uint64) *Fragment {
		var l lineage
		for _, id := range ids {
			l.addIDs(id, 1)
		}
		fragment := &Fragment{Rows: len(ids), snapshot: snapshot, message: &pb.Fragment{}}
		require.NoError(t, l.store(fragment.message))
		require.Equal(t, ids, allIDs(t, fragment))
		return fragment
	}
	for range 300 {
		var ids []uint64
		for range 1 + random.IntN(6) {
			id, gap := random.Uint64N(1<<(8+random.IntN(40))), uint64(1)<<random.IntN(9)
			for range 1 + random.IntN(1<<random.IntN(9)) {
				id += 1 + random.Uint64N(gap)
				ids = append(ids, id)
			}
		}
		encode(ids)
	}
	var survivors []uint64
	for id := range uint64(100_000) {
		if random.IntN(5) > 0 {
			survivors = append(survivors, id)
		}
	}
	require.Less(t, len(encode(survivors).message.GetRowIds()), 13_000, "about a bit for each id")
}

func TestAFragmentLargerThanOursIsSplit(t *testing.T) {
	const extra = 3
	values := make([]int64, fragmentRows+extra)
	for i := range values {
		values[i] = int64(i)
	}
	table := created(t, values...)
	head := latest(t, table)
	plan := &Compaction{from: head, groups: []group{{fragments: head.Fragments}}}
	modify(t, table, []uint64{Address(0, 1), Address(1, 1)})
	require.NoError(t, runPlan(t.Context(), plan))
	head = latest(t, table)
	require.True(t, slices.Equal(slices.Concat(values[:1], values[2:fragmentRows+1], values[fragmentRows+2:]), valuesOf(t, head)))
	require.Equal(t, []uint64{fragmentRows, fragmentRows + 1, fragmentRows + 2}, allIDs(t, head.Fragments[1]))
}
