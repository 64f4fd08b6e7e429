package table

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/pb"
)

// deletion is rows of a committed fragment that a draft deletes.
type deletion struct {
	// rows is shared with marks, so it is replaced and never changed.
	rows *roaring.Bitmap
	// files held the values that the draft saw.
	files []*pb.DataFile
}

func (f stagedFragment) liveRows() int64 {
	if f.deleted == nil {
		return int64(f.GetPhysicalRows())
	}
	return int64(f.GetPhysicalRows() - f.deleted.GetCardinality())
}

// staged returns the draft's own fragment that one of a preview stands for, or nil.
func (d *Draft) staged(fragment *Fragment) *stagedFragment {
	for i := range d.fragments {
		if files := fragment.message.GetFiles(); len(files) > 0 && files[0].GetPath() == d.fragments[i].GetFiles()[0].GetPath() {
			return &d.fragments[i]
		}
	}
	return nil
}

func union(earlier, more *roaring.Bitmap) *roaring.Bitmap {
	if earlier == nil {
		return more
	}
	return roaring.Or(earlier, more)
}

// Delete removes live rows by their addresses in a snapshot, which is the table or a preview of the draft.
func (d *Draft) Delete(ctx context.Context, seen *Snapshot, addresses []uint64) error {
	byFragment := map[uint32]*roaring.Bitmap{}
	for _, address := range addresses {
		id := uint32(address >> 32)
		if byFragment[id] == nil {
			byFragment[id] = roaring.New()
		}
		byFragment[id].Add(uint32(address))
	}
	return d.deleteRows(ctx, seen, byFragment)
}

// DeleteAll removes all rows of a snapshot, which is the table or a preview of the draft.
func (d *Draft) DeleteAll(ctx context.Context, seen *Snapshot) error {
	byFragment := map[uint32]*roaring.Bitmap{}
	for _, fragment := range seen.Fragments {
		deleted, err := fragment.Deleted(ctx)
		if err != nil {
			return err
		}
		byFragment[fragment.ID] = roaring.Flip(union(deleted, roaring.New()), 0, uint64(fragment.Rows))
	}
	return d.deleteRows(ctx, seen, byFragment)
}

func (d *Draft) deleteRows(ctx context.Context, seen *Snapshot, byFragment map[uint32]*roaring.Bitmap) error {
	added := map[uint32]deletion{}
	for id, rows := range byFragment {
		fragment := seen.Fragment(id)
		if own := d.staged(fragment); own != nil {
			own.deleted = union(own.deleted, rows)
		} else {
			added[id] = deletion{rows: rows, files: d.withoutFills(fragment.message.GetFiles())}
		}
	}
	// The draft may rest on a later version than the one that was read.
	if err := checkDeletions(ctx, added, d.base); err != nil {
		return err
	} else if d.deletions == nil {
		d.deletions = map[uint32]deletion{}
	}
	for id, more := range added {
		d.deletions[id] = deletion{rows: union(d.deletions[id].rows, more.rows), files: more.files}
	}
	return nil
}

// Replace deletes rows like Delete, and appends their new values. Each keeps its stable id and the version that created it.
func (d *Draft) Replace(ctx context.Context, seen *Snapshot, addresses []uint64, values columnar.Batch) error {
	origins, err := d.originsOf(seen, addresses)
	if err == nil {
		err = d.Delete(ctx, seen, addresses)
	}
	if err != nil {
		return err
	}
	return d.append(ctx, values, origins)
}

// checkDeletions refuses to delete rows that a rival has deleted, moved or changed.
func checkDeletions(ctx context.Context, deletions map[uint32]deletion, head *Snapshot) error {
	for id, deletion := range deletions {
		fragment := head.Fragment(id)
		if fragment == nil || !slices.EqualFunc(fragment.message.GetFiles(), deletion.files, func(a, b *pb.DataFile) bool { return proto.Equal(a, b) }) {
			return conflict("rows that the transaction changes were deleted, compacted or rewritten")
		}
		if deleted, err := fragment.Deleted(ctx); err != nil {
			return err
		} else if deleted != nil && deleted.Intersects(deletion.rows) {
			return conflict("rows that the transaction changes were updated or deleted")
		}
	}
	return nil
}

// applyDeletions returns the fragments of next that lose some rows, and the ids of those that lose all.
func (d *Draft) applyDeletions(ctx context.Context, next *contents, head *Snapshot) (updated []*pb.Fragment, removed []uint64, _ error) {
	if len(d.deletions) == 0 {
		return nil, nil, nil
	}
	var kept []*pb.Fragment
	for _, fragment := range next.manifest.GetFragments() {
		if deletion, ok := d.deletions[uint32(fragment.GetId())]; ok {
			earlier, err := head.Fragment(uint32(fragment.GetId())).Deleted(ctx)
			if err != nil {
				return nil, nil, err
			}
			rows := union(earlier, deletion.rows)
			if rows.GetCardinality() == fragment.GetPhysicalRows() {
				removed = append(removed, fragment.GetId())
				continue
			}
			next.delete(fragment, rows)
			updated = append(updated, fragment)
		}
		kept = append(kept, fragment)
	}
	next.manifest.Fragments = kept
	return updated, removed, nil
}

// delete gives a fragment a new deletion file, which is still to be written.
func (c *contents) delete(fragment *pb.Fragment, rows *roaring.Bitmap) {
	fragment.Deletions = &pb.DeletionFile{Kind: bitmapDeletions, ReadVersion: c.manifest.GetVersion() - 1, Id: rand.Uint64(), Rows: rows.GetCardinality()}
	c.unwritten[uint32(fragment.GetId())] = rows
}

// deletionFiles returns the contents of those that a version still needs, by their keys.
func (d *Draft) deletionFiles(next contents) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, fragment := range next.manifest.GetFragments() {
		if rows := next.unwritten[uint32(fragment.GetId())]; rows != nil && err == nil {
			files[d.table.Folder+"/_deletions/"+deletionFileName(fragment)], err = rows.ToBytes()
		}
	}
	return files, err
}

// areDeletedIn reports whether a snapshot is known to lack all the rows that the draft deletes.
func (d *Draft) areDeletedIn(ctx context.Context, s *Snapshot) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(d.deletions)), func(id uint32) bool {
		if s.Fragment(id) == nil {
			return false
		}
		deleted, err := s.Fragment(id).Deleted(ctx)
		return err != nil || deleted == nil || !roaring.AndNot(d.deletions[id].rows, deleted).IsEmpty()
	})
}
