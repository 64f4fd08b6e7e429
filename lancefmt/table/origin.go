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
	ids, err := fragment.RowIDs()
	created, isOwn := fragment.versionRuns(fragment.message.GetCreatedAt()), d.staged(fragment) != nil
	return func(offset int) origin {
		run := ids[sort.Search(len(ids), func(i int) bool { return ids[i].Offset+ids[i].Rows > offset })]
		found := origin{rows: 1, id: run.ID + uint64(offset-run.Offset), created: unrecordedVersion}
		if created != nil {
			found.created = created[sort.Search(len(created), func(i int) bool { return created[i].End > offset })].version
		}
		found.isNew = isOwn && found.created == fragment.snapshot.Version()
		return found
	}, err
}

// stamp records the ids and versions of a fragment's rows, and takes the ids of new rows from the manifest.
func stamp(fragment *pb.Fragment, origins []origin, m *pb.Manifest) error {
	var l lineage
	for _, run := range origins {
		if run.isNew {
			run.id, run.created = m.GetNextRowId(), m.GetVersion()
			m.NextRowId += uint64(run.rows)
		}
		l.addIDs(run.id, run.rows)
		l.created.add(run.created, run.rows)
	}
	l.updated.add(m.GetVersion(), int(fragment.GetPhysicalRows()))
	return l.store(fragment)
}
