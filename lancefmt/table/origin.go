package table

import (
	"sort"

	"lancegate/lancefmt/internal/pb"
)

// origin says where some consecutive rows of a draft come from.
type origin struct {
	rows int
	// isNew rows get their ids at the commit. The others have those from id, and were created in a version.
	isNew       bool
	id, created uint64
}

func extendOrigins(runs []origin, more ...origin) []origin {
	for _, next := range more {
		if last := len(runs) - 1; last >= 0 && runs[last].isNew == next.isNew &&
			(next.isNew || runs[last].created == next.created && runs[last].id+uint64(runs[last].rows) == next.id) {
			runs[last].rows += next.rows
		} else {
			runs = append(runs, next)
		}
	}
	return runs
}

// originsOf returns one for the row at each address, or nil if the table keeps none.
func (d *Draft) originsOf(seen *Snapshot, addresses []uint64) ([]origin, error) {
	if !seen.StableRowIDs() {
		return nil, nil
	}
	origins, lookups := make([]origin, len(addresses)), map[uint32]func(offset int) origin{}
	for i, address := range addresses {
		id := uint32(address >> 32)
		if lookups[id] == nil {
			var err error
			if lookups[id], err = d.originLookup(seen.Fragment(id)); err != nil {
				return nil, err
			}
		}
		origins[i] = lookups[id](int(uint32(address)))
	}
	return origins, nil
}

func (d *Draft) originLookup(fragment *Fragment) (func(offset int) origin, error) {
	if own := d.staged(fragment); own != nil {
		return own.originAt(), nil
	}
	ids, err := fragment.RowIDs()
	created := fragment.versionRuns(fragment.message.GetCreatedAt())
	return func(offset int) origin {
		run := ids[sort.Search(len(ids), func(i int) bool { return ids[i].Offset+ids[i].Rows > offset })]
		found := origin{rows: 1, id: run.ID + uint64(offset-run.Offset), created: unrecordedVersion}
		if created != nil {
			found.created = created[sort.Search(len(created), func(i int) bool { return created[i].End > offset })].version
		}
		return found
	}, err
}

// stamping is the lineage that a new fragment has in one version. Each statement's preview needs it again.
type stamping struct {
	// The new rows take the ids from firstID up to nextID.
	version, firstID, nextID uint64
	encoded                  pb.Fragment
}

// stamp records the ids and versions of the rows in a copy of the fragment, and takes the ids of new rows from the manifest.
func (f *stagedFragment) stamp(fragment *pb.Fragment, m *pb.Manifest) error {
	s := f.stamped
	if s == nil || s.version != m.GetVersion() || s.firstID != m.GetNextRowId() {
		s = &stamping{version: m.GetVersion(), firstID: m.GetNextRowId(), nextID: m.GetNextRowId()}
		var l lineage
		for _, run := range f.origins {
			if run.isNew {
				run.id, run.created = s.nextID, s.version
				s.nextID += uint64(run.rows)
			}
			l.addIDs(run.id, run.rows)
			l.created.add(run.created, run.rows)
		}
		l.updated.add(s.version, int(f.GetPhysicalRows()))
		if err := l.store(&s.encoded); err != nil {
			return err
		}
	}
	f.stamped, m.NextRowId = s, s.nextID
	fragment.RowIds, fragment.CreatedAt, fragment.UpdatedAt = s.encoded.GetRowIds(), s.encoded.GetCreatedAt(), s.encoded.GetUpdatedAt()
	return nil
}

// originAt returns a function that finds the origin of a row.
func (f *stagedFragment) originAt() func(offset int) origin {
	runs, ends, end := f.origins, make([]int, len(f.origins)), 0
	for i, run := range runs {
		end += run.rows
		ends[i] = end
	}
	return func(offset int) origin {
		at := sort.SearchInts(ends, offset+1)
		found := runs[at]
		found.id, found.rows = found.id+uint64(offset-(ends[at]-found.rows)), 1
		return found
	}
}
