package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// Stamp tells the version from every other, of any table, on any machine and wherever its folder lies.
func (s *Snapshot) Stamp() string {
	at := s.manifest.GetTimestamp()
	return fmt.Sprintf("%d %d.%09d %s", s.Version(), at.GetSeconds(), at.GetNanos(), s.manifest.GetTransactionFile())
}

// IsPreview reports whether the snapshot holds changes that no manifest in the lake has.
func (s *Snapshot) IsPreview() bool { return s.Identity.Size == 0 }

// CommitIndex makes some segments over the snapshot's rows the whole of their index, in one version, however long ago
// the snapshot was the newest. It leaves out, and returns, those that the table has moved away from. admit may refuse
// the version that the commit would follow. No file is removed, whatever happens.
func (s *Snapshot) CommitIndex(ctx context.Context, segments []*Index, admit func(head *Snapshot) error) (outdated []*Index, _ error) {
	latest, err := s.Table.Latest(ctx)
	if err != nil {
		return nil, err
	}
	draft, err := latest.Edit()
	if err != nil {
		return nil, err
	}
	moves := &compactions{table: s.Table, next: s.Version() + 1, removed: roaring.New()}
	err = draft.commit(ctx, func(next *contents, head *Snapshot) (*pb.Transaction, error) {
		if err := admit(head); err != nil {
			return nil, err
		}
		change := SegmentChange{Name: segments[0].Name, Removed: head.segmentsOf(segments[0].Name)}
		outdated = nil
		for _, segment := range segments {
			if fits, err := (builtIndex{Index: segment, from: s}).fits(ctx, head, moves); err != nil {
				return nil, err
			} else if fits {
				change.Further = append(change.Further, segment)
			} else {
				outdated = append(outdated, segment)
			}
		}
		if change.Further == nil {
			return nil, sqlerr.New(sqlerr.SerializationFailure, "the rows of every segment were compacted, replaced or restored during the build").
				WithHint("Plan the build again.")
		}
		return change.replace(ctx, next, s, head)
	}, func() {})
	return outdated, err
}

// fits looks at the two versions, and at those between only if a fragment is gone. So it does not mind how many there are.
func (b builtIndex) fits(ctx context.Context, head *Snapshot, moves *compactions) (bool, error) {
	covered, err := b.stillCovers(head)
	if err != nil || covered.IsEmpty() {
		return b.Fragments.IsEmpty(), err
	}
	for id := range roaring.Values(covered) {
		if revives, err := head.Fragment(id).revives(ctx, b.from.Fragment(id)); revives || err != nil {
			return false, err
		}
	}
	// Official readers could find a compacted row twice: by its entry, and in a fragment that no segment covers.
	wereMoved, err := moves.tookAny(ctx, roaring.AndNot(b.Fragments, idsOf(head.Fragments)), head.Version())
	return !wereMoved, err
}

// revives reports whether a restore has brought back rows that an earlier state of the fragment lacks.
func (f *Fragment) revives(ctx context.Context, earlier *Fragment) (bool, error) {
	if earlier.DeletionMark() == 0 || earlier.DeletionMark() == f.DeletionMark() {
		return false, nil
	}
	then, err := earlier.Deleted(ctx)
	if err != nil {
		return false, err
	}
	now, err := f.Deleted(ctx)
	return now == nil || now.AndCardinality(then) < then.GetCardinality(), err
}

// compactions gathers the fragments that the versions before next have compacted.
type compactions struct {
	table   Table
	next    uint64
	removed *roaring.Bitmap
}

// tookAny takes a version that can no longer be read for one that did.
func (c *compactions) tookAny(ctx context.Context, fragments *roaring.Bitmap, through uint64) (bool, error) {
	for ; c.next <= through && !fragments.IsEmpty() && !c.removed.Intersects(fragments); c.next++ {
		var transaction *pb.Transaction
		version, err := c.table.Version(ctx, c.next)
		if err == nil {
			transaction, err = version.readTransaction(ctx)
		}
		if sqlerr.Is(err, sqlerr.UndefinedObject) || errors.Is(err, fs.ErrNotExist) || err == nil && !hasKnownOperation(transaction) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		for _, group := range transaction.GetRewrite().GetGroups() {
			for _, fragment := range group.GetRemoved() {
				c.removed.Add(uint32(fragment.GetId()))
			}
		}
	}
	return c.removed.Intersects(fragments), nil
}
