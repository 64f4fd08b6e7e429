package indexes

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/indexes/internal/scalar"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	treeTypeURL, bitmapTypeURL = "/lance.table.BTreeIndexDetails", "/lance.table.BitmapIndexDetails"
	// addressVersion is the index_version from which entries hold addresses even where row ids are stable.
	addressVersion = 1
)

// Tree is one segment of a btree index.
type Tree = scalar.Tree

// Scalar is a btree or bitmap index as it stands for one snapshot. It may be shared.
type Scalar struct {
	Name string
	// IndexedRows counts the rows that it answers for, deleted ones included.
	IndexedRows int

	segments  []*scalarSegment
	unindexed []*table.Fragment
}

// scalarSegment has either a tree or bitmaps.
type scalarSegment struct {
	tree      *Tree
	bitmaps   *scalar.Bitmaps
	fragments *roaring.Bitmap
	// ids is nil if the entries are addresses.
	ids *coverage
}

// IsScalar reports whether an entry is of a btree or bitmap index in a known version.
func IsScalar(entry *table.Index) bool {
	return (entry.TypeURL == treeTypeURL || entry.TypeURL == bitmapTypeURL) && len(entry.Fields) == 1 && entry.Version <= addressVersion && entry.Folder != ""
}

// FindScalars returns the indexes on a field. A segment that cannot be used leaves its rows unindexed.
func FindScalars(ctx context.Context, snapshot *table.Snapshot, key *file.Field) ([]*Scalar, error) {
	isOnKey := func(entry *table.Index) bool { return IsScalar(entry) && entry.Fields[0] == key.ID }
	if !slices.ContainsFunc(snapshot.Indexes, isOnKey) || !scalar.CanHold(key) {
		return nil, nil
	}
	cacheKey := store.CacheKey{Object: snapshot.Identity, Kind: "scalar indexes", Part: [3]int{int(key.ID)}}
	return store.Cached(snapshot.Table.Cache, cacheKey, func() (found []*Scalar, size int, _ error) {
		for _, entry := range snapshot.Indexes {
			if !isOnKey(entry) {
				continue
			}
			opened, err := openScalar(ctx, snapshot, entry, key)
			if fatal := cmp.Or(ctx.Err(), store.Outage(err)); fatal != nil {
				return nil, 0, fatal
			} else if err != nil {
				continue
			}
			at := slices.IndexFunc(found, func(x *Scalar) bool { return x.Name == entry.Name })
			if at < 0 {
				at, found = len(found), append(found, &Scalar{Name: entry.Name})
			}
			found[at].segments, size = append(found[at].segments, opened), size+64*len(snapshot.Fragments)
			if opened.ids != nil {
				size += 24 * len(opened.ids.runs)
			}
		}
		for _, index := range found {
			index.findUnindexed(snapshot)
		}
		return found, size, nil
	})
}

// IsWhole reports whether the index answers for all rows.
func (x *Scalar) IsWhole() bool { return len(x.unindexed) == 0 }

func (x *Scalar) findUnindexed(snapshot *table.Snapshot) {
	for _, fragment := range snapshot.Fragments {
		if slices.ContainsFunc(x.segments, func(s *scalarSegment) bool { return s.fragments.Contains(fragment.ID) }) {
			x.IndexedRows += fragment.Rows
		} else {
			x.unindexed = append(x.unindexed, fragment)
		}
	}
}

func openScalar(ctx context.Context, snapshot *table.Snapshot, entry *table.Index, key *file.Field) (_ *scalarSegment, err error) {
	s := &scalarSegment{fragments: entry.Fragments}
	if entry.TypeURL == treeTypeURL {
		s.tree, err = scalar.OpenTree(ctx, snapshot.Table, entry, key.Type)
	} else {
		s.bitmaps, err = scalar.OpenBitmaps(ctx, snapshot.Table, entry, key.Type)
	}
	switch {
	case err != nil:
		return nil, err
	case snapshot.StableRowIDs() && entry.Version < addressVersion:
		return s, s.mapStableIDs(ctx, snapshot)
	case slices.ContainsFunc(snapshot.Indexes, func(other *table.Index) bool { return other.Name == reuseIndex }):
		return s, s.keepNamedFragments(ctx)
	}
	return s, nil
}

func (s *scalarSegment) mapStableIDs(ctx context.Context, snapshot *table.Snapshot) error {
	s.ids = &coverage{}
	for _, fragment := range snapshot.Fragments {
		if s.fragments.Contains(fragment.ID) {
			runs, err := liveRuns(ctx, fragment, nil)
			if s.ids.runs = append(s.ids.runs, runs...); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(s.ids.runs, func(a, b idRun) int { return cmp.Compare(a.id, b.id) })
	return nil
}

// keepNamedFragments gives up the fragments in which no entry lies. After a compaction that put off remapping,
// the manifest may credit a segment with the new fragments while its files hold the old addresses.
func (s *scalarSegment) keepNamedFragments(ctx context.Context) (err error) {
	named := roaring.New()
	if s.tree != nil {
		err = s.tree.EachID(ctx, file.Range{End: s.tree.Entries()}, func(ids []uint64) {
			for _, id := range ids {
				named.Add(uint32(id >> 32))
			}
		})
	}
	for key := 0; s.bitmaps != nil && key < s.bitmaps.Len() && err == nil; key++ {
		var set scalar.IDSet
		set, err = s.bitmaps.IDs(ctx, key)
		for _, group := range set {
			named.Add(group.High)
		}
		err = cmp.Or(err, ctx.Err())
	}
	s.fragments = roaring.And(s.fragments, named)
	return err
}
