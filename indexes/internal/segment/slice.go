package segment

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// cut says where a slice lies in its segment's files.
type cut struct {
	firstList, endList, allLists int
	firstRow                     int
}

// ListedRows counts the rows that are in a list.
func (s *Segment) ListedRows() int { return s.starts[s.Lists] }

// Slice returns the lists that start within some of the listed rows, as a segment that reads and caches no others.
// The rows in no list go with the range that reaches the end. It returns nil if that leaves nothing.
// The segment must be whole, and ours.
func (s *Segment) Slice(rows file.Range) (*Segment, error) {
	// The last list counts as starting at the last listed row, so that it is always in the range that reaches the end.
	listAt := func(row int) int {
		if row >= s.ListedRows() {
			return s.Lists
		}
		return min(sort.SearchInts(s.starts, row), s.Lists-1)
	}
	first, end := listAt(rows.Start), listAt(rows.End)
	if rows.Start == 0 && end == s.Lists {
		return s, nil
	} else if first == end {
		return nil, nil
	}
	name := fmt.Sprintf("%s lists %d-%d", s.name, first, end)
	return store.Cached(s.table.Cache, store.CacheKey{Object: store.Identity{Key: name}, Kind: "segment"}, func() (*Segment, int, error) {
		slice, lengths := *s, make([]uint32, end-first)
		slice.name, slice.cut = name, &cut{firstList: first, endList: end, allLists: s.Lists, firstRow: s.starts[first]}
		if slice.Rows -= s.starts[first]; end < s.Lists {
			slice.Rows, slice.Irregular = s.starts[end]-s.starts[first], 0
		}
		for i := range lengths {
			lengths[i] = uint32(s.starts[first+i+1] - s.starts[first+i])
		}
		return &slice, 64 * len(lengths), slice.divide(lengths)
	})
}

// stored returns the rows of auxiliary.idx that hold a part.
func (s *Segment) stored(part int) file.Range {
	rows := s.Span(part)
	if s.cut != nil {
		rows.Start, rows.End = rows.Start+s.cut.firstRow, rows.End+s.cut.firstRow
	}
	return rows
}

// modelPart tells the models of a segment and of its slices apart in the cache. The cut may be nil.
func (c *cut) modelPart(dimension int) [3]int {
	if c == nil {
		return [3]int{dimension}
	}
	return [3]int{dimension, c.firstList, c.endList}
}

// ofLists takes some values for each list of the whole segment, and returns none if they are too few or too many. The cut may be nil.
func (c *cut) ofLists(all []float32, each int) []float32 {
	if c == nil {
		return all
	} else if len(all) != c.allLists*each {
		return nil
	}
	return slices.Clone(all[c.firstList*each : c.endList*each])
}

// Keeping returns an adopted segment with the same lists, which hold only some of their rows.
func (s *Segment) Keeping(dimension int, keeps func(address uint64) bool) (*Segment, error) {
	placement := &Placement{}
	for part := range s.Parts() {
		before, rows := len(placement.Addresses), s.Span(part)
		for _, address := range s.adoption.addresses[rows.Start:rows.End] {
			if keeps(address) {
				placement.Addresses = append(placement.Addresses, address)
			}
		}
		if part < s.Lists {
			placement.ListRows = append(placement.ListRows, uint32(len(placement.Addresses)-before))
		}
	}
	placement.Name = fmt.Sprintf("%s %x", s.name, sha256.Sum256(columnar.Bytes(placement.Addresses)))
	return s.adoption.Adopt(s.adoption.snapshot, s.adoption.key, dimension, placement)
}
