package indexes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	// maxSegments bounds the cost of a search, which probes each. Settled ones do not count.
	maxSegments = 8
	// A new segment takes in every other that has fewer than tinyRows, or at most mergeRatio times its own.
	// So sizes grow geometrically, and a row is indexed again only a logarithmic number of times.
	tinyRows, mergeRatio = 1024, 2
	// reuseIndex is Lance's record of compactions whose indexes are still to be remapped.
	reuseIndex = "__lance_frag_reuse"
)

// Upkeep is what one of our indexes needs to cover all rows of a snapshot.
type Upkeep struct {
	Spec
	snapshot      *table.Snapshot
	kept, retired []*standing
	// settled holds segments that are kept too, and that no new one takes in: those of a Plan, and large ones.
	settled []*standing
	isDue   bool
}

// standing is a segment with the fragments in which it answers for every live row, and the number of those rows.
type standing struct {
	entry         *table.Index
	served        *roaring.Bitmap
	live, allRows int
	isPlanned     bool
}

// Names returns the name of each index that is declared like ours.
func Names(snapshot *table.Snapshot) (names []string) {
	for _, entry := range snapshot.Indexes {
		if _, isOurs := MetricOf(entry); isOurs && !slices.Contains(names, entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// SpecOf returns what an index was built from, even if its files are damaged. It returns nil for one that is not ours.
func SpecOf(ctx context.Context, snapshot *table.Snapshot, name string) (spec *Spec, _ error) {
	for _, entry := range snapshot.Indexes {
		if entry.Name != name {
			continue
		}
		if spec = declaredSpec(snapshot, entry); spec == nil {
			return nil, nil
		}
		switch opened, err := segment.Open(ctx, snapshot.Table, entry); {
		case sqlerr.Is(err, sqlerr.DataCorrupted), errors.Is(err, fs.ErrNotExist):
		case opened == nil:
			return nil, err
		default:
			spec.Lists = opened.AskedLists
		}
	}
	return spec, nil
}

func declaredSpec(snapshot *table.Snapshot, entry *table.Index) *Spec {
	metric, isOurs := MetricOf(entry)
	if !isOurs || entry.Folder == "" {
		return nil
	}
	spec := &Spec{Name: entry.Name, Metric: metric, FlagFree: entry.TypeURL == flagFreeTypeURL}
	for _, id := range CarriedBy(entry) {
		at := slices.IndexFunc(snapshot.Fields, func(f *file.Field) bool { return f.ID == id })
		if at < 0 {
			return nil
		} else if spec.Include = append(spec.Include, snapshot.Fields[at]); id == entry.Fields[0] {
			spec.Key = snapshot.Fields[at]
		}
	}
	if _, isVector := spec.Key.Type.(*arrow.FixedSizeListType); !isVector {
		return nil
	}
	return spec
}

// PlanUpkeep returns a plan for each of our indexes. Under full, each ends as one segment with no dead entries.
func PlanUpkeep(ctx context.Context, snapshot *table.Snapshot, full bool) (plans []*Upkeep, _ error) {
	for _, name := range Names(snapshot) {
		spec, err := SpecOf(ctx, snapshot, name)
		if err != nil {
			return nil, err
		} else if spec == nil {
			continue
		}
		u := &Upkeep{Spec: *spec, snapshot: snapshot}
		if err := u.survey(ctx); err != nil {
			return nil, failure(name, err)
		}
		u.settle(siteOf(ctx).SegmentRows, full)
		u.isDue = u.lagsFar()
		u.retire(full)
		plans = append(plans, u)
	}
	return plans, nil
}

func (u *Upkeep) survey(ctx context.Context) error {
	claimed := map[uint32]bool{}
	for _, entry := range u.snapshot.Indexes {
		if entry.Name != u.Name {
			continue
		}
		s := &standing{entry: entry, served: roaring.New()}
		opened, _, err := openSegment(ctx, u.snapshot, entry, u.Key, u.Metric)
		if err != nil {
			return err
		} else if opened == nil {
			u.retired = append(u.retired, s)
			continue
		}
		c, err := (&Index{snapshot: u.snapshot}).cover(ctx, opened, entry, claimed)
		if err != nil {
			return err
		}
		counted := map[uint32]int{}
		for _, run := range c.runs {
			counted[uint32(run.address>>32)] += int(run.rows)
		}
		for id, rows := range counted {
			if rows == u.snapshot.Fragment(id).LiveRows() {
				s.served.Add(id)
				s.live += rows
			}
		}
		s.allRows, s.isPlanned, u.kept = opened.Rows, opened.Plan != "", append(u.kept, s)
	}
	return nil
}

// settle sets aside the sound segments that one machine should not have to build again.
func (u *Upkeep) settle(segmentRows int, full bool) {
	u.kept = slices.DeleteFunc(u.kept, func(s *standing) bool {
		isSettled := (2*s.live >= segmentRows || s.isPlanned && !full && s.live > 0) && !u.isSpoiled(s, full)
		if isSettled {
			u.settled = append(u.settled, s)
		}
		return isSettled
	})
}

func (u *Upkeep) isSpoiled(s *standing, full bool) bool {
	// Official readers lead a fragment that is gone to those that took its rows, which the new segment will cover too.
	mayBeLed := slices.ContainsFunc(u.snapshot.Indexes, func(entry *table.Index) bool { return entry.Name == reuseIndex })
	return 2*s.live < s.allRows || full && s.live < s.allRows || mayBeLed && !s.served.Equals(s.entry.Fragments)
}

func (u *Upkeep) staying() []*standing { return slices.Concat(u.settled, u.kept) }

// lagsFar looks at the segments before any is retired for its size.
func (u *Upkeep) lagsFar() bool {
	// Each unindexed fragment costs a search a file, however few its rows.
	const maxLacking = 32
	unindexed := u.Rows()
	return unindexed >= tinyRows || unindexed > 0 && 2*unindexed >= int(u.snapshot.Rows()) ||
		len(u.lacking()) >= maxLacking || len(u.kept) > maxSegments ||
		slices.ContainsFunc(u.kept, func(s *standing) bool { return s.allRows-s.live > max(s.live, tinyRows) })
}

// lacking returns the fragments that no kept segment serves.
func (u *Upkeep) lacking() []*table.Fragment {
	staying := u.staying()
	return slices.DeleteFunc(slices.Clone(u.snapshot.Fragments), func(fragment *table.Fragment) bool {
		return slices.ContainsFunc(staying, func(s *standing) bool { return s.served.Contains(fragment.ID) })
	})
}

// retire gives up the segments that are mostly dead, and those that the new one should take in.
func (u *Upkeep) retire(full bool) {
	slices.SortStableFunc(u.kept, func(a, b *standing) int { return cmp.Compare(a.live, b.live) })
	drop := func(isDone func(*standing) bool) {
		u.kept = slices.DeleteFunc(u.kept, func(s *standing) bool {
			done := isDone(s)
			if done {
				u.retired = append(u.retired, s)
			}
			return done
		})
	}
	isPlural := len(u.kept)+len(u.retired) > 1
	drop(func(s *standing) bool {
		return u.isSpoiled(s, full) || s.allRows == 0 && (isPlural || u.settled != nil) || full && isPlural
	})
	rows, segments := u.Rows(), len(u.kept)
	drop(func(s *standing) bool {
		isTaken := rows > 0 && (full || s.live < tinyRows || s.live <= mergeRatio*rows) || segments+min(rows, 1) > maxSegments
		if isTaken {
			rows, segments = rows+s.live, segments-1
		}
		return isTaken
	})
}

// Rows counts the rows that Run will index.
func (u *Upkeep) Rows() int {
	rows := int(u.snapshot.Rows())
	for _, s := range u.staying() {
		rows -= s.live
	}
	return rows
}

// IsDone reports whether the index needs nothing.
func (u *Upkeep) IsDone() bool { return u.retired == nil && u.Rows() == 0 }

// IsDue reports whether searches would gain enough to be worth a version that nobody asked for.
func (u *Upkeep) IsDue() bool { return u.isDue && !u.IsDone() }

// Tend adds the index's segments to those of table.CompactOptions.
func (u *Upkeep) Tend(tended map[uuid.UUID]*roaring.Bitmap) {
	for _, s := range u.retired {
		tended[s.entry.ID] = roaring.New()
	}
	for _, s := range u.staying() {
		tended[s.entry.ID] = s.served
	}
}
