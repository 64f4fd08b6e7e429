package indexes

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/indexes/internal/segment"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// coverage says which entries of a segment still stand for a row of one snapshot, and where that row is.
//
// An entry counts only if its row is live and its carried values cannot have changed. A stable row
// id outlives an update, so finding the id in the table is not enough.
type coverage struct {
	*segment.Segment
	declared []int32
	// runs is sorted by id.
	runs []idRun
	// intact is set if every entry counts.
	intact bool
	// stale holds, for each part that a search has met, the rows whose entries do not count.
	stale []atomic.Pointer[[]int32]
}

type idRun struct {
	id, address, rows uint64
}

// address returns where the row with an id is, if its entry counts.
func (c *coverage) address(id uint64) (uint64, bool) {
	at := sort.Search(len(c.runs), func(i int) bool { return c.runs[i].id+c.runs[i].rows > id })
	if at == len(c.runs) || c.runs[at].id > id {
		return 0, false
	}
	return c.runs[at].address + id - c.runs[at].id, true
}

// eachCounted reads all of the segment's ids, past the cache, and visits the rows whose entries count.
func (c *coverage) eachCounted(ctx context.Context, visit func(row int, address uint64)) error {
	const idsPerRead = 256 << 10
	for start := 0; start < c.Rows; start += idsPerRead {
		ids, err := c.IDsOver(ctx, file.Range{Start: start, End: min(start+idsPerRead, c.Rows)})
		if err != nil {
			return err
		}
		for i, id := range ids {
			if address, counts := c.address(id); counts {
				visit(start+i, address)
			}
		}
	}
	return nil
}

// sealed returns the coverage ready for searches. Its segment and runs must not change after that.
func (c *coverage) sealed() *coverage {
	if c.stale = nil; !c.intact {
		c.stale = make([]atomic.Pointer[[]int32], c.Parts())
	}
	return c
}

func (c *coverage) staleRows(ctx context.Context, reader *segment.Reader, part int) (rows []int32, _ error) {
	if known := c.stale[part].Load(); known != nil {
		return *known, nil
	}
	ids, err := reader.IDs(ctx, part)
	if err != nil {
		return nil, err
	}
	for row, id := range ids {
		if _, counts := c.address(id); !counts {
			rows = append(rows, int32(row))
		}
	}
	c.stale[part].Store(new(rows))
	return rows, nil
}

// cover claims the fragments that a segment serves, and adds their changed rows to Unindexed.
func (x *Index) cover(ctx context.Context, s *segment.Segment, entry *table.Index, claimed map[uint32]bool) (*coverage, error) {
	c := &coverage{Segment: s, declared: CarriedBy(entry)}
	var carried []*file.Field
	for _, id := range s.Bound {
		if at := slices.IndexFunc(x.snapshot.Fields, func(f *file.Field) bool { return f.ID == id }); at >= 0 {
			carried = append(carried, x.snapshot.Fields[at])
		}
	}
	indexed := make(map[uint32]segment.Fragment, len(s.Fragments))
	for _, fragment := range s.Fragments {
		indexed[fragment.ID] = fragment
	}
	untouched := 0
	for _, fragment := range x.snapshot.Fragments {
		if claimed[fragment.ID] || !entry.Fragments.Contains(fragment.ID) {
			continue
		}
		var changed []file.Range
		switch was, known := indexed[fragment.ID]; {
		case known && was.Fingerprint == fragment.Fingerprint(carried):
			if was.Deletions == fragment.DeletionMark() {
				untouched++
			}
		case !known && x.snapshot.StableRowIDs():
			// A compaction or an update moved rows here and kept their ids.
			changed = fragment.ChangedSince(s.TableVersion)
		default:
			continue
		}
		claimed[fragment.ID] = true
		for _, rows := range changed {
			x.Unindexed = append(x.Unindexed, Rows{Fragment: fragment, Range: rows})
		}
		runs, err := liveRuns(ctx, fragment, changed)
		if err != nil {
			return nil, err
		}
		c.runs = append(c.runs, runs...)
	}
	slices.SortFunc(c.runs, func(a, b idRun) int { return cmp.Compare(a.id, b.id) })
	c.intact = untouched == len(s.Fragments)
	return c, nil
}

// liveRuns returns the ids of a fragment's rows that are neither deleted nor excluded, in the order of the rows.
func liveRuns(ctx context.Context, fragment *table.Fragment, excluded []file.Range) ([]idRun, error) {
	ids, err := fragment.RowIDs()
	if err != nil {
		return nil, err
	}
	deleted, err := fragment.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	gone := roaring.New()
	if deleted != nil {
		gone.Or(deleted)
	}
	for _, rows := range excluded {
		gone.AddRange(uint64(rows.Start), uint64(rows.End))
	}
	var runs []idRun
	holes := gone.Iterator()
	for _, run := range ids {
		for start, end := run.Offset, run.Offset+run.Rows; start < end; {
			stop := end
			if holes.HasNext() && int(holes.PeekNext()) < end {
				stop = int(holes.Next())
			}
			if stop > start {
				runs = append(runs, idRun{id: run.ID + uint64(start-run.Offset), address: table.Address(fragment.ID, start), rows: uint64(stop - start)})
			}
			start = stop + 1
		}
	}
	return runs, nil
}
