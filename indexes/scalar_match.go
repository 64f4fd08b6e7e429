package indexes

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes/internal/scalar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Condition is a test of one column. Either answer may hold more than passes, but never less.
type Condition interface {
	// Entries returns ascending ranges of a tree's entries.
	Entries(ctx context.Context, tree *Tree) ([]file.Range, error)
	// Keys returns rows of some values.
	Keys(values arrow.Array) ([]int32, error)
}

// Match is the entries of an index that may pass a condition.
type Match struct {
	Index   *Scalar
	Entries int
	// ranges and sets have an item for each segment.
	ranges [][]file.Range
	sets   [][]scalar.IDSet
}

// rowsPerKey is the least at which testing the keys of a bitmap index costs clearly less than testing the column.
const rowsPerKey = 4

// Match returns nil if there are more entries than a limit.
func (x *Scalar) Match(ctx context.Context, condition Condition, limit int) (_ *Match, err error) {
	m := &Match{Index: x, ranges: make([][]file.Range, len(x.segments)), sets: make([][]scalar.IDSet, len(x.segments))}
	for i, s := range x.segments {
		switch {
		case s.tree != nil:
			m.ranges[i], err = condition.Entries(ctx, s.tree)
		case s.bitmaps.Len()*rowsPerKey > x.IndexedRows:
			return nil, nil
		default:
			m.sets[i], err = m.matchKeys(ctx, s.bitmaps, condition, limit)
		}
		for _, entries := range m.ranges[i] {
			m.Entries += entries.End - entries.Start
		}
		if err != nil || m.Entries > limit {
			return nil, err
		}
	}
	return m, nil
}

func (m *Match) matchKeys(ctx context.Context, bitmaps *scalar.Bitmaps, condition Condition, limit int) (sets []scalar.IDSet, _ error) {
	keys, err := bitmaps.Keys(ctx)
	if err != nil {
		return nil, err
	}
	passed, err := condition.Keys(keys)
	for i := 0; i < len(passed) && m.Entries <= limit && err == nil; i++ {
		var set scalar.IDSet
		set, err = bitmaps.IDs(ctx, int(passed[i]))
		sets, m.Entries, err = append(sets, set), m.Entries+set.Len(), cmp.Or(err, ctx.Err())
	}
	return sets, err
}

// Rows returns the addresses of the entries, and of all rows that the index lacks. Some may be deleted, or in no fragment.
func (m *Match) Rows(ctx context.Context) (*roaring64.Bitmap, error) {
	addresses := make([]uint64, 0, m.Entries)
	for i, s := range m.Index.segments {
		add := func(id uint64) {
			counts := true
			if s.ids != nil {
				id, counts = s.ids.address(id)
			}
			if counts {
				addresses = append(addresses, id)
			}
		}
		for _, entries := range m.ranges[i] {
			if err := s.tree.EachID(ctx, entries, func(ids []uint64) {
				for _, id := range ids {
					add(id)
				}
			}); err != nil {
				return nil, err
			}
		}
		for _, group := range slices.Concat(m.sets[i]...) {
			for low := range roaring.Values(group.Low) {
				add(uint64(group.High)<<32 | uint64(low))
			}
		}
	}
	slices.Sort(addresses)
	rows := roaring64.BitmapOf(addresses...)
	for _, fragment := range m.Index.unindexed {
		first := table.Address(fragment.ID, 0)
		rows.AddRange(first, first+uint64(fragment.Rows))
	}
	return rows, nil
}
