package table

import (
	"encoding/binary"
	"sort"

	"google.golang.org/protobuf/proto"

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
		// Official Lance takes a row without a record of its creation to be from the first version.
		found := origin{rows: 1, id: run.ID + uint64(offset-run.Offset), created: 1}
		if created != nil {
			found.created = created[sort.Search(len(created), func(i int) bool { return created[i].End > offset })].version
		}
		found.isNew = isOwn && found.created == fragment.snapshot.Version()
		return found
	}, err
}

// stamp records the ids and versions of a fragment's rows, and takes the ids of new rows from the manifest.
func stamp(fragment *pb.Fragment, origins []origin, m *pb.Manifest) (err error) {
	span := func(start, rows uint64) *pb.IdSegment {
		return &pb.IdSegment{Range: &pb.IdSegment_Range{Start: start, End: start + rows}}
	}
	var (
		ids     pb.RowIdSequence
		created pb.VersionSequence
	)
	for _, run := range origins {
		if run.isNew {
			run.id, run.created = m.GetNextRowId(), m.GetVersion()
			m.NextRowId += uint64(run.rows)
		}
		ids.Segments = append(ids.Segments, span(run.id, uint64(run.rows)))
		if last := len(created.GetRuns()) - 1; last >= 0 && created.GetRuns()[last].GetVersion() == run.created {
			created.Runs[last].Span.Range.End += uint64(run.rows)
		} else {
			created.Runs = append(created.Runs, &pb.VersionSequence_Run{Span: span(0, uint64(run.rows)), Version: run.created})
		}
	}
	// A segment costs readers about as much as this many listed ids.
	const idsPerSegment = 4
	if len(origins) > 1 && uint64(len(origins))*idsPerSegment > fragment.GetPhysicalRows() {
		ids.Segments = []*pb.IdSegment{listed(ids.GetSegments())}
	}
	updated := &pb.VersionSequence{Runs: []*pb.VersionSequence_Run{{Span: span(0, fragment.GetPhysicalRows()), Version: m.GetVersion()}}}
	for target, message := range map[*[]byte]proto.Message{&fragment.RowIds: &ids, &fragment.CreatedAt: &created, &fragment.UpdatedAt: updated} {
		if *target, err = proto.Marshal(message); err != nil {
			return err
		}
	}
	return nil
}

// listed returns the ids of some ranges as one array.
func listed(ranges []*pb.IdSegment) *pb.IdSegment {
	var data []byte
	for _, segment := range ranges {
		for id := segment.GetRange().GetStart(); id < segment.GetRange().GetEnd(); id++ {
			data = binary.LittleEndian.AppendUint64(data, id)
		}
	}
	return &pb.IdSegment{Unsorted: &pb.IdArray{U64: &pb.IdArray_Offsets{Offsets: data}}}
}
