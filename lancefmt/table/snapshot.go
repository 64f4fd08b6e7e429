package table

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/schema"
)

// Snapshot is one version of a table. It never changes and may be shared.
type Snapshot struct {
	Table     Table
	Fields    []*file.Field
	Fragments []*Fragment
	Indexes   []*Index
	// Identity tells this snapshot from every other, even from one of the same number in a table made anew.
	Identity store.Identity

	contents
	name     versionName
	byID     map[uint32]*Fragment
	outlined sync.Once
	outline  Outline
	// times holds what TimeOf has found.
	times sync.Map
}

func newSnapshot(t Table, c contents, name versionName, identity store.Identity) (*Snapshot, error) {
	fields, err := schema.Parse(c.manifest.GetFields())
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Table: t, Fields: fields, Identity: identity, contents: c, name: name, byID: map[uint32]*Fragment{}}
	for _, message := range c.manifest.GetFragments() {
		if message.GetId() > math.MaxUint32 || message.GetPhysicalRows() > math.MaxUint32 ||
			message.GetDeletions().GetRows() > message.GetPhysicalRows() || s.byID[uint32(message.GetId())] != nil {
			return nil, sqlerr.Corrupt("fragment %d is inconsistent", message.GetId())
		}
		for _, data := range message.GetFiles() {
			if data.GetMajor() == 0 && data.GetMinor() < 3 {
				return nil, sqlerr.Unsupported("the legacy Lance file version 0.%d is not supported", data.GetMinor()).
					WithHint("Rewrite the table in file version 2.0, 2.1 or 2.2.")
			}
		}
		fragment := &Fragment{ID: uint32(message.GetId()), Rows: int(message.GetPhysicalRows()), snapshot: s, message: message}
		s.Fragments, s.byID[fragment.ID] = append(s.Fragments, fragment), fragment
	}
	for _, entry := range c.indexes {
		s.Indexes = append(s.Indexes, s.indexOf(entry))
	}
	return s, nil
}

// Version returns the version's number.
func (s *Snapshot) Version() uint64 { return s.name.version }

// StableRowIDs reports whether rows keep an id when they move. Otherwise a row's id is its address.
func (s *Snapshot) StableRowIDs() bool { return s.manifest.GetReaderFlags()&flagStableRowIDs != 0 }

// Config returns an entry of the table's configuration, or "".
func (s *Snapshot) Config(key string) string { return s.manifest.GetConfig()[key] }

// Fragment returns the fragment with an id, or nil.
func (s *Snapshot) Fragment(id uint32) *Fragment { return s.byID[id] }

// Rows returns the number of rows that are not deleted, as the manifest declares it.
func (s *Snapshot) Rows() int64 {
	var rows int64
	for _, fragment := range s.Fragments {
		rows += int64(fragment.Rows) - int64(fragment.message.GetDeletions().GetRows())
	}
	return rows
}

// folder returns the key of a kind of folder, in the table or under one of its base paths.
func (s *Snapshot) folder(baseID *uint32, kind string) (string, error) {
	if baseID == nil {
		return s.Table.Folder + "/" + kind, nil
	}
	for _, base := range s.manifest.GetBasePaths() {
		if base.GetId() != *baseID {
			continue
		}
		key, inside := s.Table.Lake.KeyOf(base.GetPath())
		if !inside {
			return "", sqlerr.New(sqlerr.InsufficientPrivilege, "the table keeps files at %q, outside the lake", base.GetPath()).
				WithHint("Serve a folder that holds both places.")
		}
		if base.GetIsTableRoot() {
			key += "/" + kind
		}
		return key, nil
	}
	return "", sqlerr.Corrupt("base path %d is not declared", *baseID)
}

// Address is a row's place in a snapshot: its fragment's id, then its offset in that fragment.
func Address(fragment uint32, offset int) uint64 { return uint64(fragment)<<32 | uint64(offset) }

// Take returns the rows at some addresses, in the order given. It does not check for deletions.
func (s *Snapshot) Take(ctx context.Context, fields []*file.Field, addresses []uint64) (columnar.Batch, error) {
	taken := columnar.Batch{Columns: make([]arrow.Array, len(fields)), Rows: len(addresses)}
	if len(fields) == 0 {
		return taken, nil
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(addresses)))
	parts, places := make([][]arrow.Array, len(fields)), make([]columnar.Pick, 0, len(sorted))
	for len(places) < len(sorted) {
		fragment, ranges := s.rangesAt(sorted[len(places):])
		if fragment == nil || ranges[len(ranges)-1].End > fragment.Rows {
			return taken, sqlerr.Corrupt("no row has address %#x", sorted[len(places)])
		}
		batch, err := fragment.Read(ctx, fields, ranges)
		if err != nil {
			return taken, err
		}
		for row := range batch.Rows {
			places = append(places, columnar.Pick{Source: int32(len(parts[0])), Row: int32(row)})
		}
		for i, column := range batch.Columns {
			parts[i] = append(parts[i], column)
		}
	}
	inOrder := slices.Equal(sorted, addresses)
	picks := make([]columnar.Pick, len(addresses))
	for i, address := range addresses {
		at, _ := slices.BinarySearch(sorted, address)
		picks[i] = places[at]
	}
	for i, field := range fields {
		var err error
		if inOrder && len(parts[i]) == 1 {
			taken.Columns[i] = parts[i][0]
		} else if taken.Columns[i], err = columnar.Gather(field.Type, parts[i], picks); err != nil {
			return taken, err
		}
	}
	return taken, nil
}

// rangesAt returns the first address's fragment, and the ranges of the sorted addresses that lie in it.
func (s *Snapshot) rangesAt(sorted []uint64) (*Fragment, []file.Range) {
	var ranges []file.Range
	for _, address := range sorted {
		if address>>32 != sorted[0]>>32 {
			break
		}
		ranges = extend(ranges, int(uint32(address)), 1)
	}
	return s.byID[uint32(sorted[0]>>32)], ranges
}

// extend adds n rows that start at or after the end of the last range.
func extend(ranges []file.Range, start, n int) []file.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].End == start {
		ranges[last].End += n
		return ranges
	}
	return append(ranges, file.Range{Start: start, End: start + n})
}
