package table

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/lancefmt/internal/pb"
)

// SegmentChange brings one index of a snapshot up to date.
type SegmentChange struct {
	Name string
	// Added holds rows of the snapshot, and may be nil. The other segments give up the fragments that it covers.
	Added *Index
	// Further holds more segments like Added, over other fragments.
	Further []*Index
	Removed []*Index
}

func (c SegmentChange) added() []*Index {
	if c.Added == nil {
		return c.Further
	}
	return append([]*Index{c.Added}, c.Further...)
}

// ChangeSegments commits a change as one version. It owns the added segments' files, and removes them unless it succeeds.
func (s *Snapshot) ChangeSegments(ctx context.Context, change SegmentChange) error {
	draft, err := s.Edit()
	if err != nil {
		return err
	}
	defer func() { _ = draft.Abort(context.WithoutCancel(ctx)) }() // a failure only leaves garbage
	for _, segment := range change.added() {
		draft.AddIndex(segment, s) // so that a rival's compaction is a conflict
	}
	return draft.commit(ctx, func(next *contents, head *Snapshot) (*pb.Transaction, error) { return change.apply(ctx, next, s, head) },
		func() { draft.indexFolders = nil })
}

func (s *Snapshot) segmentsOf(name string) []*Index {
	return slices.DeleteFunc(slices.Clone(s.Indexes), func(index *Index) bool { return index.Name != name })
}

func (c SegmentChange) apply(ctx context.Context, next *contents, from, head *Snapshot) (*pb.Transaction, error) {
	if !slices.EqualFunc(from.segmentsOf(c.Name), head.segmentsOf(c.Name), func(a, b *Index) bool { return a.ID == b.ID }) {
		return nil, conflict("index %q has changed", c.Name)
	}
	return c.replace(ctx, next, from, head)
}

// replace takes the removed segments for those of head.
func (c SegmentChange) replace(ctx context.Context, next *contents, from, head *Snapshot) (*pb.Transaction, error) {
	operation, covered := &pb.Transaction_CreateIndex{}, roaring.New()
	for _, segment := range c.added() {
		entry, err := addedEntry(ctx, segment, from, head)
		if err != nil {
			return nil, err
		}
		operation.Added = append(operation.Added, entry)
		covered.Or(segment.Fragments)
	}
	var untouched []*pb.IndexEntry
	for i, index := range head.Indexes {
		switch entry := next.indexes[i]; {
		case slices.ContainsFunc(c.Removed, func(removed *Index) bool { return removed.ID == index.ID }):
			operation.Removed = append(operation.Removed, entry)
		case index.Name == c.Name && index.Fragments.Intersects(covered):
			narrowed := redeclared(entry, next.isIndependent(), false)
			bitmap, err := roaring.AndNot(index.Fragments, covered).ToBytes()
			if narrowed.FragmentBitmap = bitmap; err != nil {
				return nil, err
			}
			operation.Removed, operation.Added = append(operation.Removed, entry), append(operation.Added, narrowed)
		default:
			untouched = append(untouched, entry)
		}
	}
	next.indexes = untouched
	for _, entry := range operation.GetAdded() {
		next.declare(entry)
	}
	next.flagCovering()
	return &pb.Transaction{CreateIndex: operation}, nil
}

// addedEntry goes on naming the fragments that are gone, which tells official readers to pass over their entries.
func addedEntry(ctx context.Context, segment *Index, from, head *Snapshot) (*pb.IndexEntry, error) {
	for _, f := range segment.Files {
		if _, err := head.Table.Lake.Stat(ctx, segment.Folder+"/"+f.Name); err != nil {
			return nil, err
		}
	}
	covered, err := builtIndex{Index: segment, from: from}.stillCovers(head)
	if err != nil {
		return nil, err
	}
	covered.Or(roaring.AndNot(segment.Fragments, idsOf(head.Fragments)))
	return segment.entry(from.Version(), covered)
}
