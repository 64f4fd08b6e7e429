package indexes

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// growing is a table of vectors with the index "near".
type growing struct {
	*testing.T
	table.Table
}

func newGrowing(t *testing.T) growing {
	t.Helper()
	lake, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	g := growing{T: t, Table: table.Table{Lake: lake, Folder: "items.lance"}}
	fields, err := file.Fields([]arrow.Field{{Name: "v", Type: arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Float32), Nullable: true}})
	require.NoError(t, err)
	draft, err := g.Define(fields, nil)
	require.NoError(t, err)
	require.NoError(t, draft.Commit(t.Context()))
	g.buildIn(1)
	return g
}

func (g growing) head() *table.Snapshot {
	head, err := g.Latest(g.Context())
	require.NoError(g, err)
	return head
}

func (g growing) add(fragments, rows int) {
	for seed := range uint64(fragments) {
		draft, err := g.head().Edit()
		require.NoError(g, err)
		elements, random := make([]float32, 2*rows), rand.New(rand.NewPCG(seed, 1))
		for i := range elements {
			elements[i] = random.Float32()
		}
		items := columnar.Make(arrow.PrimitiveTypes.Float32, columnar.Validity{Len: len(elements)}, [][]byte{columnar.Bytes(elements)})
		vectors := columnar.Make(draft.Fields()[0].Type, columnar.Validity{Len: rows}, nil, items)
		require.NoError(g, draft.Append(g.Context(), columnar.Batch{Columns: []arrow.Array{vectors}, Rows: rows}))
		require.NoError(g, draft.Commit(g.Context()))
	}
}

func (g growing) buildIn(segments int) {
	head := g.head()
	planned, err := NewPlan(g.Context(), head, Spec{Name: "near", Key: head.Fields[0]}, segments)
	require.NoError(g, err)
	planned, err = OpenPlan(g.Context(), g.Table, planned.ID)
	require.NoError(g, err)
	for number := range segments {
		_, err := planned.Build(g.Context(), number+1)
		require.NoError(g, err)
	}
	_, err = planned.Commit(g.Context())
	require.NoError(g, err)
}

// tend requires that one run leaves nothing to do, and returns the number of fragments in each segment, sorted.
func (g growing) tend(segmentRows int, full bool) (fragments []int) {
	ctx := At(g.Context(), Site{SegmentRows: segmentRows})
	for round := range 2 {
		plans, err := PlanUpkeep(ctx, g.head(), full)
		require.NoError(g, err)
		if !plans[0].IsDone() {
			require.Zero(g, round)
			require.NoError(g, plans[0].Run(ctx, nil))
		}
	}
	for _, entry := range g.head().Indexes {
		fragments = append(fragments, int(entry.Fragments.GetCardinality()))
	}
	slices.Sort(fragments)
	return fragments
}

func TestUpkeepDividesALargeBacklogAndMergesNoLargeSegment(t *testing.T) {
	g := newGrowing(t)
	g.add(20, 600)
	require.Equal(t, slices.Repeat([]int{2}, 10), g.tend(1200, false))
	g.add(3, 600)
	require.Equal(t, append(slices.Repeat([]int{2}, 10), 3), g.tend(1200, true))
}

func TestOnlyAFullUpkeepMergesThePlannedSegments(t *testing.T) {
	g := newGrowing(t)
	g.add(10, 1100)
	g.buildIn(10)
	require.Equal(t, slices.Repeat([]int{1}, 10), g.tend(0, false))
	g.add(2, 1100)
	require.Equal(t, append(slices.Repeat([]int{1}, 10), 2), g.tend(0, false))
	require.Equal(t, []int{12}, g.tend(0, true))
}

func FuzzADamagedPlanIsRefusedOrBuilt(f *testing.F) {
	f.Add(`"lists":0`, `"lists":99999999999`)
	f.Add(`"include":null`, `"include":[0,0]`)
	f.Add(`[[0],[1]]`, `[[],[0,1],[]]`)
	f.Add(`[[0],[1]]`, `[[1],[1]]`)
	f.Add(`"format":1`, `"format":2`)
	f.Fuzz(func(t *testing.T, old, damage string) {
		g, ctx := newGrowing(t), t.Context()
		g.add(2, 5)
		head := g.head()
		planned, err := NewPlan(ctx, head, Spec{Name: "near", Key: head.Fields[0]}, 2)
		require.NoError(t, err)
		record, err := store.ReadAll(ctx, g.Lake, planned.key("plan"))
		require.NoError(t, err)
		require.NoError(t, g.Lake.Put(ctx, planned.key("plan"), []byte(strings.Replace(string(record), old, damage, 1))))
		planned, err = OpenPlan(ctx, g.Table, planned.ID)
		for number := 1; err == nil && number <= len(planned.record.Segments); number++ {
			_, err = planned.Build(ctx, number)
		}
		if err == nil {
			_, err = planned.Commit(ctx)
		}
		if err != nil {
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code, err)
		}
		head = g.head()
		_, err = Find(ctx, head, head.Fields[0], knn.L2)
		require.NoError(t, err)
	})
}
