package indexes

import (
	"context"
	"slices"

	"lancegate/lancefmt/table"
)

// Admit calls commit when the time is right, or else fails.
type Admit = func(commit func() error) error

// Run builds segments over all that the kept ones lack, and commits them in place of the retired ones.
// That is one segment unless the rows are twice the site's SegmentRows. admit may be nil.
func (u *Upkeep) Run(ctx context.Context, admit Admit) error {
	change, isAdmitted := table.SegmentChange{Name: u.Name}, false
	for _, s := range u.retired {
		change.Removed = append(change.Removed, s.entry)
	}
	defer func() {
		for i := 0; i < len(change.Further) && !isAdmitted; i++ {
			discard(ctx, u.snapshot.Table, change.Further[i])
		}
	}()
	if u.Rows() > 0 || len(u.staying()) == 0 {
		// Rounding down keeps every one of several segments large enough to be settled.
		for _, fragments := range divideFragments(u.lacking(), u.Rows()/siteOf(ctx).SegmentRows) {
			added, err := buildOver(ctx, u.snapshot, fragments, u.Spec)
			if err != nil {
				return err
			}
			change.Further = append(change.Further, added)
		}
	}
	commit := func() error {
		isAdmitted = true
		return u.snapshot.ChangeSegments(ctx, change)
	}
	if admit == nil {
		return commit()
	}
	return admit(commit)
}

// IsOvertaken reports whether a later version has other segments, so that Run can no longer commit.
func (u *Upkeep) IsOvertaken(head *table.Snapshot) bool {
	return !slices.EqualFunc(segmentsOf(u.snapshot, u.Name), segmentsOf(head, u.Name), func(a, b *table.Index) bool { return a.ID == b.ID })
}

func segmentsOf(snapshot *table.Snapshot, name string) []*table.Index {
	return slices.DeleteFunc(slices.Clone(snapshot.Indexes), func(entry *table.Index) bool { return entry.Name != name })
}

// discard removes a segment that nothing lists.
func discard(ctx context.Context, t table.Table, entry *table.Index) {
	_ = t.Lake.RemoveTree(context.WithoutCancel(ctx), entry.Folder) // a failure only leaves garbage
}

// divideFragments cuts fragments, in their order, into groups of about equal rows. It gives at least one
// group, and at most one for each fragment.
func divideFragments(fragments []*table.Fragment, groups int) (divided [][]*table.Fragment) {
	left := liveRowsOf(fragments)
	for groups = min(groups, len(fragments)); groups > 1; groups-- {
		end, rows := 1, fragments[0].LiveRows()
		for ; end <= len(fragments)-groups && rows+fragments[end].LiveRows()/2 < left/groups; end++ {
			rows += fragments[end].LiveRows()
		}
		divided, fragments, left = append(divided, fragments[:end]), fragments[end:], left-rows
	}
	return append(divided, fragments)
}

func liveRowsOf(fragments []*table.Fragment) (rows int) {
	for _, fragment := range fragments {
		rows += fragment.LiveRows()
	}
	return rows
}
