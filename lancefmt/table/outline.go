package table

import (
	"slices"

	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/pb"
)

// Outline is what can be said of a table without reading any of its data.
type Outline struct {
	Fields []*file.Field
	// Bytes counts the data files whose size is recorded.
	Rows, Bytes int64
	Indexes     []*Index
}

// Outline describes the version.
func (s *Snapshot) Outline() Outline {
	s.outlined.Do(func() {
		s.outline = Outline{Fields: s.Fields, Rows: s.Rows(), Bytes: dataBytes(s.manifest.GetFragments()), Indexes: s.Indexes}
	})
	return s.outline
}

// Outline describes the draft on top of the version that it was made against. Unlike Preview, it leaves the current data file open.
func (d *Draft) Outline() Outline {
	var outline Outline
	if !d.defines {
		outline = d.base.Outline()
	}
	outline.Fields = d.fields
	for _, fragment := range d.fragments {
		outline.Rows, outline.Bytes = outline.Rows+fragment.liveRows(), outline.Bytes+dataBytes([]*pb.Fragment{fragment.Fragment})
	}
	for _, deletion := range d.deletions {
		outline.Rows -= int64(deletion.rows.GetCardinality())
	}
	if d.writer != nil {
		outline.Rows += int64(d.writer.Rows())
	}
	outline.Indexes = slices.DeleteFunc(slices.Clone(outline.Indexes), func(index *Index) bool {
		return slices.ContainsFunc(d.removed, func(removed *Index) bool { return removed.Name == index.Name }) || d.lacksAny(index.Fields)
	})
	for _, built := range d.added {
		outline.Indexes = append(outline.Indexes, built.Index)
	}
	return outline
}

func dataBytes(fragments []*pb.Fragment) (total int64) {
	for _, fragment := range fragments {
		for _, data := range fragment.GetFiles() {
			total += int64(data.GetSize())
		}
	}
	return total
}
