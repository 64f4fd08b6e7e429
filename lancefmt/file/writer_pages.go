package file

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/arrayenc"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/structural"
)

// parallelBytes take about a millisecond to encode.
const parallelBytes = 256 << 10

// takeDue empties the fields that have gathered some bytes, and returns copies that still have the rows.
// One batch of half as many is enough, because it needs no copying to become a page.
func (w *Writer) takeDue(minBytes int) (due []fieldWriter) {
	for _, f := range w.fields {
		if f.bytes >= minBytes || len(f.waiting) == 1 && f.bytes >= minBytes/2 {
			due = append(due, *f)
			f.waiting, f.bytes = nil, 0
		}
	}
	return due
}

// startFlush flushes while the caller prepares more rows. No other flush may be under way.
func (w *Writer) startFlush(due []fieldWriter) {
	w.flushing.Go(func() { w.flushErr = sqlerr.Guard(func() error { return w.flush(due) }) })
}

func (w *Writer) awaitFlush() error {
	w.flushing.Wait()
	return w.flushErr
}

// flush writes the waiting rows of some fields. Where that is much work, they are encoded side by side.
func (w *Writer) flush(due []fieldWriter) error {
	encoded, bytes, perJob := make([][][]page.Encoded, len(due)), 0, 1
	for _, f := range due {
		bytes += f.bytes
	}
	if bytes < parallelBytes {
		perJob = max(len(due), 1)
	}
	err := parallel.Chunks(context.Background(), len(due), perJob, func(_, lo, hi int) (err error) {
		for i := lo; i < hi; i++ {
			if encoded[i], err = w.encode(&due[i]); err != nil {
				return fmt.Errorf("column %q: %w", due[i].field.Name, err)
			}
		}
		return nil
	})
	for i := 0; i < len(due) && err == nil; i++ {
		err = w.writePages(&due[i], encoded[i])
	}
	return err
}

// encode returns pages for each of a field's columns.
func (w *Writer) encode(f *fieldWriter) ([][]page.Encoded, error) {
	values, err := columnar.Concat(f.field.Type, f.waiting)
	if err != nil {
		return nil, err
	}
	pages, columns := max(f.bytes/pageBytes, 1), make([][]page.Encoded, len(f.columns))
	for lo, step := 0, (values.Len()+pages-1)/pages; lo < values.Len(); lo += step {
		var more [][]page.Encoded
		if part := array.NewSlice(values, int64(lo), int64(min(lo+step, values.Len()))); w.version == V20 {
			more, err = arrayenc.Encode(f.field, part, w.plain)
		} else {
			more, err = structural.Encode(f.field, part, structural.Options{Since22: w.version >= V22, Plain: w.plain})
		}
		if err != nil {
			return nil, err
		}
		for i := range more {
			columns[i] = append(columns[i], more[i]...)
		}
	}
	return columns, nil
}

func (w *Writer) writePages(f *fieldWriter, columns [][]page.Encoded) error {
	for i, pages := range columns {
		column := f.columns[i]
		for _, encoded := range pages {
			if w.version == V20 && absorb(column, encoded) {
				continue
			}
			message := &pb.Page{Rows: uint64(encoded.Rows), Encoding: direct(encoded.Encoding)}
			if n := len(column.Pages); n > 0 {
				message.FirstRow = column.Pages[n-1].GetFirstRow() + column.Pages[n-1].GetRows()
			}
			for _, buffer := range encoded.Buffers {
				extent, err := w.writeAligned(buffer)
				if err != nil {
					return err
				}
				message.BufferOffsets = append(message.BufferOffsets, uint64(extent.Offset))
				message.BufferSizes = append(message.BufferSizes, uint64(extent.Size))
			}
			column.Pages = append(column.Pages, message)
		}
	}
	return nil
}

// absorb adds a page to a 2.0 column without listing it, if it can. Official readers want exactly one
// page for a struct and at least one for any other field, so an empty page stays only while it is alone.
func absorb(column *pb.Column, encoded page.Encoded) bool {
	if len(column.Pages) == 0 {
		return false
	}
	last := column.Pages[len(column.Pages)-1]
	if encoded.Rows == 0 || len(encoded.Buffers) == 0 && proto.Equal(last.GetEncoding(), direct(encoded.Encoding)) {
		last.Rows += uint64(encoded.Rows)
		return true
	}
	if last.GetRows() == 0 {
		column.Pages = nil
	}
	return false
}
