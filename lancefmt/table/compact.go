package table

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// One read of a compaction takes about copyBytes, and at most copyRows, since compression can hide a row's size.
const copyBytes, copyRows = 8 << 20, 16384

// errObsolete means that rivals have deleted or updated every row of a group.
var errObsolete = errors.New("no copied row is left")

// IsEmpty reports whether there is nothing to rewrite.
func (c *Compaction) IsEmpty() bool { return len(c.groups) == 0 }

// Run commits each group as a version of its own, and reports the fragments that it replaced and the rows that it copied.
// After a conflict the earlier groups stay committed, and the rest needs a new plan.
func (c *Compaction) Run(ctx context.Context, committed func(fragments, rows int)) error {
	for _, g := range c.groups {
		draft, err := c.from.Edit()
		if err != nil {
			return err
		}
		r := &rewrite{group: g, from: c.from, draft: draft}
		draft.OnRebase = r.checkRivals
		if err = r.copy(ctx); err == nil {
			err = draft.commit(ctx, func(next *contents, head *Snapshot) (*pb.Transaction, error) { return r.apply(ctx, next, head) },
				func() { draft.fragments = nil })
		}
		_ = draft.Abort(context.WithoutCancel(ctx)) // a failure only leaves garbage
		if err == nil {
			committed(len(g.fragments), r.rows)
		} else if !errors.Is(err, errObsolete) {
			return err
		}
	}
	return nil
}

// rewrite is one group on its way into a new fragment.
type rewrite struct {
	group
	from  *Snapshot
	draft *Draft
	// copied holds the offsets of the rows taken from each fragment.
	copied  []*roaring.Bitmap
	rows    int
	lineage lineage
}

// piece is some rows of a fragment that are read at once.
type piece struct {
	fragment *Fragment
	ranges   []file.Range
}

func (r *rewrite) copy(ctx context.Context) error {
	r.copied = make([]*roaring.Bitmap, len(r.fragments))
	rowBytes := make([]int, len(r.fragments))
	err := parallel.For(ctx, len(r.fragments), func(_, i int) error {
		fragment := r.fragments[i]
		deleted, err := fragment.Deleted(ctx)
		if err == nil {
			r.copied[i] = roaring.Flip(union(deleted, roaring.New()), 0, uint64(fragment.Rows))
			// A manifest alone could claim any number of rows; the files must agree before memory is spent on them.
			_, err = fragment.Read(ctx, r.from.Fields, nil)
		}
		if err == nil {
			rowBytes[i], err = fragment.RowBytes(ctx, r.from.Fields)
		}
		return err
	})
	if err != nil {
		return err
	}
	var pieces []piece
	for i, fragment := range r.fragments {
		for _, ranges := range cutRows(r.copied[i], min(max(copyBytes/max(rowBytes[i], 1), 1), copyRows)) {
			pieces = append(pieces, piece{fragment: fragment, ranges: ranges})
		}
		if r.rows += int(r.copied[i].GetCardinality()); r.from.StableRowIDs() {
			if err := r.lineage.addRows(fragment, slices.Concat(cutRows(r.copied[i], math.MaxInt)...)); err != nil {
				return err
			}
		}
	}
	return r.write(ctx, pieces)
}

// cutRows returns offsets as lists of ranges, with at most so many rows in each list.
func cutRows(offsets *roaring.Bitmap, most int) (lists [][]file.Range) {
	rows := 0
	for offset := range roaring.Values(offsets) {
		if rows%most == 0 {
			lists = append(lists, nil)
		}
		lists[len(lists)-1] = extend(lists[len(lists)-1], int(offset), 1)
		rows++
	}
	return lists
}

func (r *rewrite) write(ctx context.Context, pieces []piece) error {
	batches := parallel.NewOrdered(ctx, len(pieces), func(ctx context.Context, i int) (columnar.Batch, error) {
		return pieces[i].fragment.Read(ctx, r.from.Fields, pieces[i].ranges)
	})
	defer batches.Close()
	for {
		batch, err := batches.Next(ctx)
		if errors.Is(err, io.EOF) {
			return r.draft.finishFragment()
		} else if err != nil {
			return err
		}
		if err := r.draft.Append(ctx, batch); err != nil {
			return err
		}
	}
}

// checkRivals makes sure that a fragment of the group which a later version lacks has lost its rows, and not passed them on.
func (r *rewrite) checkRivals(ctx context.Context, from, to *Snapshot) error {
	if !slices.ContainsFunc(r.fragments, func(f *Fragment) bool { return from.Fragment(f.ID) != nil && to.Fragment(f.ID) == nil }) {
		return nil
	}
	var deleted []uint64
	for version := from.Version() + 1; version <= to.Version(); version++ {
		rival, err := to.Table.Version(ctx, version)
		if err != nil {
			return err
		}
		t, err := rival.readTransaction(ctx)
		if err != nil {
			return err
		}
		deleted = slices.Concat(deleted, t.GetDelete().GetRemoved(), t.GetUpdate().GetRemoved())
	}
	for _, f := range r.fragments {
		if from.Fragment(f.ID) != nil && to.Fragment(f.ID) == nil && !slices.Contains(deleted, uint64(f.ID)) {
			return conflict("another writer compacted fragment %d", f.ID)
		}
	}
	return nil
}

// lostRows returns the offsets, among all copied rows, of those that rivals have since deleted or updated.
// They are deleted in the new fragment too, so that busy writers cannot starve a compaction.
func (r *rewrite) lostRows(ctx context.Context, head *Snapshot) (*roaring.Bitmap, error) {
	lost, start := roaring.New(), uint64(0)
	for i, was := range r.fragments {
		copied := r.copied[i]
		switch now := head.Fragment(was.ID); {
		case now == nil:
			lost.AddRange(start, start+copied.GetCardinality())
		case !proto.Equal(withoutDeletions(now.message), withoutDeletions(was.message)):
			return nil, conflict("columns of fragment %d were rewritten", was.ID)
		case now.DeletionMark() != was.DeletionMark():
			deleted, err := now.Deleted(ctx)
			if err != nil {
				return nil, err
			}
			for offset := range roaring.Values(roaring.And(union(deleted, roaring.New()), copied)) {
				lost.Add(uint32(start + copied.Rank(offset) - 1))
			}
		}
		start += copied.GetCardinality()
	}
	return lost, nil
}

func withoutDeletions(fragment *pb.Fragment) *pb.Fragment {
	bare := proto.CloneOf(fragment)
	bare.Deletions = nil
	return bare
}

func (r *rewrite) apply(ctx context.Context, next *contents, head *Snapshot) (*pb.Transaction, error) {
	lost, err := r.lostRows(ctx, head)
	if err != nil {
		return nil, err
	}
	m, old, id := next.manifest, idsOf(r.fragments), nextFragmentID(next.manifest)
	change := &pb.Transaction_Rewrite_Group{}
	m.Fragments = slices.DeleteFunc(m.GetFragments(), func(fragment *pb.Fragment) bool {
		isOld := old.Contains(uint32(fragment.GetId()))
		if isOld {
			change.Removed = append(change.Removed, fragment)
		}
		return isOld
	})
	switch {
	case id+uint64(len(r.draft.fragments)) > math.MaxUint32:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the table has used up its fragment ids")
	case r.rows > 0 && int(lost.GetCardinality()) == r.rows, change.Removed == nil:
		return nil, errObsolete
	}
	if change.Added, err = r.newFragments(next, id, lost); err != nil {
		return nil, err
	}
	m.Fragments, m.MaxFragmentId = append(m.Fragments, change.GetAdded()...), new(uint32(id)+uint32(len(change.GetAdded()))-1)
	next.setFlag(flagDeletions, slices.ContainsFunc(m.GetFragments(), func(f *pb.Fragment) bool { return f.GetDeletions() != nil }))
	return &pb.Transaction{Rewrite: &pb.Transaction_Rewrite{Groups: []*pb.Transaction_Rewrite_Group{change}}}, r.moveCoverage(next, head, old, change.GetAdded())
}

// newFragments numbers the draft's fragments from id. There are several only if another writer's fragment was larger than ours may be.
func (r *rewrite) newFragments(next *contents, id uint64, lost *roaring.Bitmap) (added []*pb.Fragment, _ error) {
	whole := &Fragment{Rows: r.rows, snapshot: r.from, message: &pb.Fragment{}}
	if err := r.lineage.store(whole.message); err != nil {
		return nil, err
	}
	next.unwritten = map[uint32]*roaring.Bitmap{}
	var rows file.Range
	for i, staged := range r.draft.fragments {
		fragment := proto.CloneOf(staged.Fragment)
		fragment.Id, rows = id+uint64(i), file.Range{Start: rows.End, End: rows.End + int(fragment.GetPhysicalRows())}
		if r.from.StableRowIDs() {
			var part lineage
			if err := cmp.Or(part.addRows(whole, []file.Range{rows}), part.store(fragment)); err != nil {
				return nil, err
			}
		}
		deleted := roaring.AddOffset64(lost, -int64(rows.Start))
		if deleted.RemoveRange(fragment.GetPhysicalRows(), math.MaxUint32); !deleted.IsEmpty() {
			next.delete(fragment, deleted)
		}
		added = append(added, fragment)
	}
	return added, nil
}

// moveCoverage has the followers cover the new fragments in place of the old. Other segments go on naming the old ones,
// which tells official readers to pass over their entries.
func (r *rewrite) moveCoverage(next *contents, head *Snapshot, old *roaring.Bitmap, added []*pb.Fragment) (err error) {
	planned := map[uuid.UUID]*roaring.Bitmap{}
	for _, index := range r.from.Indexes {
		planned[index.ID] = roaring.And(index.Fragments, old)
	}
	for i, index := range head.Indexes {
		covered := roaring.And(index.Fragments, old)
		if was := cmp.Or(planned[index.ID], roaring.New()); !covered.Equals(was) {
			return conflict("index %q has changed", index.Name)
		} else if !slices.Contains(r.followers, index.ID) || !head.StableRowIDs() {
			continue
		}
		moved := roaring.AndNot(index.Fragments, old)
		for _, fragment := range added {
			moved.Add(uint32(fragment.GetId()))
		}
		next.indexes[i] = proto.CloneOf(next.indexes[i])
		if next.indexes[i].FragmentBitmap, err = moved.ToBytes(); err != nil {
			return err
		}
	}
	return nil
}
