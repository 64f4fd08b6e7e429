package table

import (
	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// IDRun says that the rows at Offset and after it have consecutive ids from ID.
type IDRun struct {
	ID           uint64
	Offset, Rows int
}

// RowIDs returns the ids by which indexes name the fragment's rows, in the order of the rows.
func (f *Fragment) RowIDs() ([]IDRun, error) {
	if !f.snapshot.StableRowIDs() {
		return []IDRun{{ID: Address(f.ID, 0), Rows: f.Rows}}, nil
	}
	var sequence pb.RowIdSequence
	runs := idRuns{limit: f.Rows}
	valid := proto.Unmarshal(f.message.GetRowIds(), &sequence) == nil
	for _, segment := range sequence.GetSegments() {
		valid = valid && runs.addSegment(segment)
	}
	if !valid || runs.rows != f.Rows {
		return nil, sqlerr.Corrupt("the row ids of fragment %d do not match its rows", f.ID)
	}
	return runs.runs, nil
}

// ChangedSince returns the rows that were written after a version. If the fragment does not say, that is all of them.
func (f *Fragment) ChangedSince(version uint64) (changed []file.Range) {
	runs := f.versionRuns(f.message.GetUpdatedAt())
	if runs == nil {
		return []file.Range{{End: f.Rows}}
	}
	for _, run := range runs {
		if run.version > version {
			changed = extend(changed, run.Start, run.End-run.Start)
		}
	}
	return changed
}

// versionRun is some rows that share a version.
type versionRun struct {
	file.Range
	version uint64
}

// versionRuns decodes one of the fragment's version sequences. It returns nil unless that covers all rows.
func (f *Fragment) versionRuns(encoded []byte) (runs []versionRun) {
	var sequence pb.VersionSequence
	spans := idRuns{limit: f.Rows}
	valid := proto.Unmarshal(encoded, &sequence) == nil
	for _, run := range sequence.GetRuns() {
		start := spans.rows
		if valid = valid && spans.addSegment(run.GetSpan()); spans.rows > start {
			runs = append(runs, versionRun{Range: file.Range{Start: start, End: spans.rows}, version: run.GetVersion()})
		}
	}
	if !valid || spans.rows != f.Rows {
		return nil
	}
	return runs
}

// idRuns expands segments. Its methods return false on damage, which includes passing the limit.
type idRuns struct {
	runs        []IDRun
	rows, limit int
}

func (r *idRuns) add(start, end uint64) bool {
	if end < start || end-start > uint64(r.limit-r.rows) {
		return false
	}
	n := int(end - start)
	if last := len(r.runs) - 1; last >= 0 && r.runs[last].ID+uint64(r.runs[last].Rows) == start {
		r.runs[last].Rows += n
	} else if n > 0 {
		r.runs = append(r.runs, IDRun{ID: start, Offset: r.rows, Rows: n})
	}
	r.rows += n
	return true
}

func (r *idRuns) addSegment(segment *pb.IdSegment) bool {
	single := func(id uint64) bool { return r.add(id, id+1) }
	switch {
	case segment.GetRange() != nil:
		return r.add(segment.GetRange().GetStart(), segment.GetRange().GetEnd())
	case segment.GetWithHoles() != nil:
		next := segment.GetWithHoles().GetStart()
		return eachID(segment.GetWithHoles().GetHoles(), func(hole uint64) bool {
			start := next
			next = hole + 1
			return r.add(start, hole)
		}) && r.add(next, segment.GetWithHoles().GetEnd())
	case segment.GetWithBitmap() != nil:
		span := segment.GetWithBitmap()
		for i := range span.GetEnd() - span.GetStart() {
			if i/8 >= uint64(len(span.GetPresent())) || span.GetPresent()[i/8]>>(i%8)&1 != 0 && !single(span.GetStart()+i) {
				return false
			}
		}
		return true
	case segment.GetSorted() != nil:
		return eachID(segment.GetSorted(), single)
	}
	return segment.GetUnsorted() != nil && eachID(segment.GetUnsorted(), single)
}

func eachID(ids *pb.IdArray, visit func(id uint64) bool) bool {
	for i, offsets := range []*pb.IdArray_Offsets{ids.GetU16(), ids.GetU32(), ids.GetU64()} {
		for cursor := (codec.Cursor{Data: offsets.GetOffsets()}); len(cursor.Rest()) > 0; {
			if !visit(offsets.GetBase()+cursor.Uint(2<<i)) || cursor.Err("") != nil {
				return false
			}
		}
	}
	return true
}
