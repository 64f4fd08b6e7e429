package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

const (
	// fragmentBytes is the most that a compaction puts into one fragment.
	fragmentBytes = 4 << 30
	// deletedShare of its rows makes a fragment worth rewriting, as for official Lance.
	deletedShare = 0.1
	// A fragment of settledBytes is not rewritten to take in others until they have 1/settledRatio of its rows.
	settledBytes, settledRatio = 64 << 20, 4
)

// CompactOptions steers a compaction.
type CompactOptions struct {
	// Full rewrites every fragment with a deleted row or a dropped column, even if an index then loses it.
	Full bool
	// Tended holds the index segments that the caller keeps up to date, each with the fragments that it will go on serving.
	// These are not mixed with others, and with stable row ids the segment follows their rows.
	Tended map[uuid.UUID]*roaring.Bitmap
}

// Compaction is a plan to rewrite groups of fragments, each into one.
type Compaction struct {
	// Obstructing names the indexes that hold row addresses, and so keep their fragments from being rewritten.
	// Under Full they lose those fragments instead.
	Obstructing []string

	from   *Snapshot
	groups []group
}

// group is fragments that the same index segments serve.
type group struct {
	fragments []*Fragment
	followers []uuid.UUID
}

// rowIDIndexes holds the last version of each official kind of index that names rows by their stable ids. Later
// versions, and other kinds, hold addresses or are not known.
var rowIDIndexes = map[string]int32{
	"/lance.index.pb.VectorIndexDetails": 2, "/lance.table.BTreeIndexDetails": 0, "/lance.table.BitmapIndexDetails": 0,
	"/lance.table.LabelListIndexDetails": 1, "/lance.table.NGramIndexDetails": 0, "/lance.table.InvertedIndexDetails": 2,
}

// PlanCompaction finds the fragments that are small or much deleted. Once the plan has run, another finds none.
func (s *Snapshot) PlanCompaction(options CompactOptions) *Compaction {
	var (
		plan    = &Compaction{from: s}
		classes []*group
		byKey   = map[string]*group{}
		blocked = map[string][]*Fragment{}
	)
	for _, fragment := range s.Fragments {
		// A member that is not known here may describe the rows, and would be lost.
		if len(fragment.message.ProtoReflect().GetUnknown()) > 0 {
			continue
		}
		followers, obstructing := s.indexesOn(fragment, options.Tended)
		for _, name := range obstructing {
			blocked[name] = append(blocked[name], fragment)
		}
		if obstructing != nil && !options.Full {
			continue
		}
		key := fmt.Sprint(followers)
		if byKey[key] == nil {
			byKey[key] = &group{followers: followers}
			classes = append(classes, byKey[key])
		}
		byKey[key].fragments = append(byKey[key].fragments, fragment)
	}
	for _, class := range classes {
		for _, fragments := range pack(class.fragments, options.Full) {
			plan.groups = append(plan.groups, group{fragments: fragments, followers: class.followers})
		}
	}
	for name, fragments := range blocked {
		if options.Full && slices.ContainsFunc(plan.groups, func(g group) bool { return sharesAny(g.fragments, fragments) }) ||
			!options.Full && pack(fragments, false) != nil {
			plan.Obstructing = append(plan.Obstructing, name)
		}
	}
	slices.Sort(plan.Obstructing)
	return plan
}

// sharesAny takes fragments of one snapshot.
func sharesAny(a, b []*Fragment) bool {
	ids := idsOf(b)
	return slices.ContainsFunc(a, func(f *Fragment) bool { return ids.Contains(f.ID) })
}

func idsOf(fragments []*Fragment) *roaring.Bitmap {
	ids := roaring.New()
	for _, fragment := range fragments {
		ids.Add(fragment.ID)
	}
	return ids
}

// indexesOn returns the segments that can follow a fragment's rows elsewhere, and the names of those that cannot.
func (s *Snapshot) indexesOn(fragment *Fragment, tended map[uuid.UUID]*roaring.Bitmap) (followers []uuid.UUID, obstructing []string) {
	for i, index := range s.Indexes {
		lastVersion, isKnown := rowIDIndexes[index.TypeURL]
		switch kept, isTended := tended[index.ID]; {
		case isTended:
			if kept.Contains(fragment.ID) {
				followers = append(followers, index.ID)
			}
		case len(index.Fields) > 0 && (len(s.indexes[i].GetFragmentBitmap()) == 0 || index.Folder == ""): // it may cover anything
			obstructing = append(obstructing, index.Name)
		case !index.Fragments.Contains(fragment.ID):
		case s.StableRowIDs() && isKnown && index.Version <= lastVersion:
			followers = append(followers, index.ID)
		default:
			obstructing = append(obstructing, index.Name)
		}
	}
	return followers, obstructing
}

// pack chooses among fragments that may be merged. It leaves at most one that is less than half full, and settled ones.
func pack(fragments []*Fragment, full bool) (groups [][]*Fragment) {
	var small []*Fragment
	for _, fragment := range fragments {
		if fragment.fill() < 0.5 {
			small = append(small, fragment)
		} else if fragment.isWasteful(full) {
			groups = append(groups, []*Fragment{fragment})
		}
	}
	if !full {
		small = withoutSettled(small)
	}
	for len(small) > 0 {
		n := 0
		for fill := 0.0; n < len(small) && fill+small[n].fill() <= 1; n++ {
			fill += small[n].fill()
		}
		if n > 1 || small[0].isWasteful(full) {
			groups = append(groups, small[:n])
		}
		small = small[n:]
	}
	return groups
}

func withoutSettled(small []*Fragment) []*Fragment {
	rest := 0
	for _, fragment := range small {
		rest += fragment.LiveRows()
	}
	for len(small) > 0 {
		largest := slices.MaxFunc(small, func(a, b *Fragment) int { return cmp.Compare(a.LiveRows(), b.LiveRows()) })
		if rest -= largest.LiveRows(); largest.bytes() < settledBytes || largest.LiveRows() <= settledRatio*rest || largest.isWasteful(false) {
			break
		}
		small = slices.DeleteFunc(small, func(f *Fragment) bool { return f == largest })
	}
	return small
}

// LiveRows counts the rows that are not deleted, as the manifest declares it.
func (f *Fragment) LiveRows() int { return f.Rows - int(f.message.GetDeletions().GetRows()) }

func (f *Fragment) bytes() int64 { return dataBytes([]*pb.Fragment{f.message}) }

// fill is the share of a new fragment that the live rows would take.
func (f *Fragment) fill() float64 {
	return float64(f.LiveRows()) * max(1.0/fragmentRows, float64(f.bytes())/float64(max(f.Rows, 1))/fragmentBytes)
}

func (f *Fragment) isWasteful(full bool) bool {
	if !full {
		return float64(f.Rows-f.LiveRows()) > deletedShare*float64(f.Rows)
	}
	current := map[int32]bool{}
	for _, field := range f.snapshot.Fields {
		field.Walk(func(part *file.Field) { current[part.ID] = true })
	}
	return f.message.GetDeletions() != nil || slices.ContainsFunc(f.message.GetFiles(), func(data *pb.DataFile) bool {
		return slices.ContainsFunc(data.GetFields(), func(id int32) bool { return !current[id] })
	})
}
