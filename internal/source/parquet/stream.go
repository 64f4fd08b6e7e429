package parquet

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
)

// StreamOptions says what a Stream reads.
type StreamOptions struct {
	// Choose accepts the positions of the fields to read. Nil stands for all.
	Choose func(position int) bool
	// BatchBytes is the size that a batch aims for, and BatchRows the most rows that it has.
	BatchBytes, BatchRows int
	// OnNanos is the error for an INT96 timestamp that is finer than microseconds. With nil, those are cut.
	OnNanos error
}

// Stream reads a file that lies outside any lake once, from front to back. Unlike a Reader, it keeps no rows.
type Stream struct {
	file   *File
	fields []arrow.Field
	// chosen holds the position in the file of each field, and decoders its place in the current row group.
	chosen   []int
	decoders []decoder
	next     int
}

// NewStream reads the footer. No error of a stream names the file.
func NewStream(ctx context.Context, contents *io.SectionReader, options StreamOptions) (_ *Stream, err error) {
	f := &File{Identity: store.Identity{Size: contents.Size()}, contents: contents, onNanos: options.OnNanos}
	if f.footer, err = f.readFooter(ctx, chunking{bytes: options.BatchBytes, minRows: 1, maxRows: options.BatchRows}); err != nil {
		return nil, err
	}
	s := &Stream{file: f}
	for i, field := range f.Fields {
		if options.Choose == nil || options.Choose(i) {
			s.chosen, s.fields = append(s.chosen, i), append(s.fields, field)
		}
	}
	s.decoders = make([]decoder, len(s.chosen))
	return s, nil
}

// Fields returns those that were chosen.
func (s *Stream) Fields() []arrow.Field { return s.fields }

// Next returns the next rows, or io.EOF.
func (s *Stream) Next(ctx context.Context) (columnar.Batch, error) {
	f, chunk := s.file, s.next
	if chunk == len(f.Chunks) {
		return columnar.Batch{}, io.EOF
	}
	s.next++
	batch := columnar.Batch{Columns: make([]arrow.Array, len(s.chosen)), Rows: f.Chunks[chunk].Rows}
	return batch, parallel.For(ctx, len(s.chosen), func(_, i int) error {
		d, at := &s.decoders[i], place{group: f.Chunks[chunk].Group, field: s.chosen[i]}
		d.input, d.next = input{file: f, ctx: ctx}, chunk
		if err := d.input.guard(func() (err error) {
			if chunk == 0 || f.Chunks[chunk-1].Group != at.group {
				if d.read, err = d.start(ctx, at); err != nil {
					return err
				}
			}
			if batch.Columns[i], err = d.read(batch.Rows); err != nil {
				return err
			}
			return f.checkCalendar(at.field, batch.Columns[i])
		}); err != nil {
			return fmt.Errorf("column %q: %w", s.fields[i].Name, err)
		}
		return nil
	})
}
