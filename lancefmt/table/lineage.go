package table

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// unrecordedVersion is what official Lance takes for a row whose fragment records no versions.
const unrecordedVersion = 1

// lineage is the ids of a new fragment's rows, and the versions that created and last updated them.
type lineage struct {
	ids              []idSpan
	created, updated versionList
}

// idSpan is the ids [start, end).
type idSpan struct{ start, end uint64 }

func (l *lineage) addIDs(first uint64, rows int) {
	if last := len(l.ids) - 1; last >= 0 && l.ids[last].end == first {
		l.ids[last].end += uint64(rows)
	} else {
		l.ids = append(l.ids, idSpan{start: first, end: first + uint64(rows)})
	}
}

type versionList []*pb.VersionSequence_Run

func (v *versionList) add(version uint64, rows int) {
	if last := len(*v) - 1; last >= 0 && (*v)[last].GetVersion() == version {
		(*v)[last].Span.Range.End += uint64(rows)
	} else {
		*v = append(*v, &pb.VersionSequence_Run{Span: rangeSegment(idSpan{end: uint64(rows)}), Version: version})
	}
}

// addRows copies what a fragment records of some of its rows.
func (l *lineage) addRows(fragment *Fragment, rows []file.Range) error {
	ids, err := fragment.RowIDs()
	if err != nil {
		return err
	}
	overlaps(ids, rows, func(run IDRun) file.Range { return file.Range{Start: run.Offset, End: run.Offset + run.Rows} },
		func(run IDRun, start, n int) { l.addIDs(run.ID+uint64(start-run.Offset), n) })
	for into, encoded := range map[*versionList][]byte{&l.created: fragment.message.GetCreatedAt(), &l.updated: fragment.message.GetUpdatedAt()} {
		runs := fragment.versionRuns(encoded)
		if runs == nil {
			runs = []versionRun{{Range: file.Range{End: fragment.Rows}, version: unrecordedVersion}}
		}
		overlaps(runs, rows, func(run versionRun) file.Range { return run.Range }, func(run versionRun, _, n int) { into.add(run.version, n) })
	}
	return nil
}

// overlaps visits each stretch that a run shares with a range. Both ascend.
func overlaps[Run any](runs []Run, ranges []file.Range, rowsOf func(Run) file.Range, visit func(run Run, start, n int)) {
	for len(runs) > 0 && len(ranges) > 0 {
		rows := rowsOf(runs[0])
		if start, end := max(rows.Start, ranges[0].Start), min(rows.End, ranges[0].End); start < end {
			visit(runs[0], start, end-start)
		}
		if rows.End < ranges[0].End {
			runs = runs[1:]
		} else {
			ranges = ranges[1:]
		}
	}
}

func (l *lineage) store(fragment *pb.Fragment) (err error) {
	for target, message := range map[*[]byte]proto.Message{
		&fragment.RowIds:    &pb.RowIdSequence{Segments: idSegments(l.ids)},
		&fragment.CreatedAt: &pb.VersionSequence{Runs: l.created},
		&fragment.UpdatedAt: &pb.VersionSequence{Runs: l.updated},
	} {
		if *target, err = proto.Marshal(message); err != nil {
			return err
		}
	}
	return nil
}

const (
	// bitmapStep is the most that a span may add to a bitmap, in ids: as many bytes as a range of its own would take.
	bitmapStep = 128
	// idsPerSegment listed ids cost readers about as much as one segment.
	idsPerSegment = 4
)

// idSegments encodes ids compactly, because every later manifest repeats them: as ranges, as bitmaps where they
// ascend with small gaps, and otherwise as lists.
func idSegments(spans []idSpan) (segments []*pb.IdSegment) {
	var scattered []uint64
	endList := func() {
		if scattered != nil {
			segments, scattered = append(segments, listSegment(scattered)), nil
		}
	}
	for isAlone := len(spans) == 1; len(spans) > 0; {
		n, ids := 1, spans[0].end-spans[0].start
		for ; spans[0].end-spans[0].start <= bitmapStep && n < len(spans) && spans[n].start > spans[n-1].end && spans[n].end-spans[n-1].end <= bitmapStep; n++ {
			ids += spans[n].end - spans[n].start
		}
		switch {
		case ids < idsPerSegment && !isAlone:
			for _, span := range spans[:n] {
				for id := span.start; id < span.end; id++ {
					scattered = append(scattered, id)
				}
			}
		case n == 1:
			endList()
			segments = append(segments, rangeSegment(spans[0]))
		default:
			endList()
			segments = append(segments, bitmapSegment(spans[:n]))
		}
		spans = spans[n:]
	}
	endList()
	return segments
}

func rangeSegment(span idSpan) *pb.IdSegment {
	return &pb.IdSegment{Range: &pb.IdSegment_Range{Start: span.start, End: span.end}}
}

func bitmapSegment(spans []idSpan) *pb.IdSegment {
	start, end := spans[0].start, spans[len(spans)-1].end
	present := make([]byte, (end-start+7)/8)
	for _, span := range spans {
		for i := span.start - start; i < span.end-start; i++ {
			present[i/8] |= 1 << (i % 8)
		}
	}
	return &pb.IdSegment{WithBitmap: &pb.IdSegment_RangeWithBitmap{Start: start, End: end, Present: present}}
}

func listSegment(ids []uint64) *pb.IdSegment {
	offsets := &pb.IdArray_Offsets{}
	if base := slices.Min(ids); slices.Max(ids)-base <= math.MaxUint32 {
		for _, id := range ids {
			offsets.Base, offsets.Offsets = base, binary.LittleEndian.AppendUint32(offsets.Offsets, uint32(id-base))
		}
		return &pb.IdSegment{Unsorted: &pb.IdArray{U32: offsets}}
	}
	for _, id := range ids {
		offsets.Offsets = binary.LittleEndian.AppendUint64(offsets.Offsets, id)
	}
	return &pb.IdSegment{Unsorted: &pb.IdArray{U64: offsets}}
}
