package file

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/arrayenc"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
	"lancegate/lancefmt/internal/structural"
)

const (
	// pageBytes is the size that a page aims for, as with official writers.
	pageBytes = 8 << 20
	// bufferedBytes bounds what a writer holds back over all its columns.
	bufferedBytes = 128 << 20
	// parallelBytes take about a millisecond to encode.
	parallelBytes = 256 << 10
)

// plainColumn is the column encoding that says "values": a message with an empty field 1.
var plainColumn = &pb.Typed{TypeUrl: "/lance.encodings.ColumnEncoding", Value: []byte{0x0a, 0}}

// Writer writes one file. It ends in Finish or Abort; after an error, only Abort is left.
type Writer struct {
	upload  store.Upload
	version Version
	fields  []*fieldWriter
	buffers []store.Extent
	offset  int64
	rows    int
	plain   bool
}

// fieldWriter holds a top-level field's rows until they fill a page.
type fieldWriter struct {
	field   *Field
	waiting []arrow.Array
	bytes   int
	columns []*pb.Column
}

// Create starts a file under a key that nobody else uses.
func Create(ctx context.Context, lake store.Store, key string, fields []*Field, version Version) (*Writer, error) {
	w := &Writer{version: version, buffers: make([]store.Extent, 1)}
	for _, field := range fields {
		if err := version.CheckWritable(field); err != nil {
			return nil, err
		}
		writer := &fieldWriter{field: field}
		for range version.ColumnFields([]*Field{field}) {
			writer.columns = append(writer.columns, &pb.Column{Encoding: direct(plainColumn)})
		}
		w.fields = append(w.fields, writer)
	}
	var err error
	w.upload, err = lake.Create(ctx, key)
	return w, err
}

func direct(encoding *pb.Typed) *pb.EncodingRef {
	return &pb.EncodingRef{Direct: &pb.EncodingRef_Direct{Typed: encoding}}
}

// Rows returns the number of rows written so far.
func (w *Writer) Rows() int { return w.rows }

// DisableCompression makes later pages plain, for a file whose rows are read often and a few at a time.
func (w *Writer) DisableCompression() { w.plain = true }

// Write adds rows. The batch has a column of each field's Type, and may be kept until Finish.
func (w *Writer) Write(batch columnar.Batch) error {
	if batch.Rows == 0 {
		return nil
	}
	w.rows += batch.Rows
	for i, f := range w.fields {
		f.waiting, f.bytes = append(f.waiting, batch.Columns[i]), f.bytes+columnar.Size(batch.Columns[i])
	}
	return w.flush(min(pageBytes, bufferedBytes/max(len(w.fields), 1)))
}

// flush writes the fields that have gathered some bytes. Where that is much work, they are encoded side by side.
func (w *Writer) flush(minBytes int) error {
	due, bytes := []*fieldWriter{}, 0
	for _, f := range w.fields {
		if f.bytes >= minBytes {
			due, bytes = append(due, f), bytes+f.bytes
		}
	}
	encoded, perJob := make([][][]page.Encoded, len(due)), 1
	if bytes < parallelBytes {
		perJob = max(len(due), 1)
	}
	err := parallel.Chunks(context.Background(), len(due), perJob, func(_, lo, hi int) (err error) {
		for i := lo; i < hi; i++ {
			if encoded[i], err = w.encode(due[i]); err != nil {
				return fmt.Errorf("column %q: %w", due[i].field.Name, err)
			}
		}
		return nil
	})
	for i := 0; i < len(due) && err == nil; i++ {
		err = w.writePages(due[i], encoded[i])
	}
	return err
}

// encode turns a field's waiting rows into pages for each of its columns.
func (w *Writer) encode(f *fieldWriter) ([][]page.Encoded, error) {
	values, err := columnar.Concat(f.field.Type, f.waiting)
	if err != nil {
		return nil, err
	}
	pages, columns := max(f.bytes/pageBytes, 1), make([][]page.Encoded, len(f.columns))
	f.waiting, f.bytes = nil, 0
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

func (w *Writer) writeAligned(data []byte) (store.Extent, error) {
	extent := store.Extent{Offset: w.offset, Size: int64(len(data))}
	var padding [bufferAlignment]byte
	for _, part := range [][]byte{data, padding[:-len(data)&(bufferAlignment-1)]} {
		if len(part) == 0 {
			continue
		}
		if _, err := w.upload.Write(part); err != nil {
			return extent, err
		}
		w.offset += int64(len(part))
	}
	return extent, nil
}

// AddBuffer writes a global buffer and returns its index.
func (w *Writer) AddBuffer(data []byte) (int, error) {
	extent, err := w.writeAligned(data)
	w.buffers = append(w.buffers, extent)
	return len(w.buffers) - 1, err
}

// Finish makes the file durable, with the given schema metadata, and returns its size.
func (w *Writer) Finish(metadata map[string]string) (int64, error) {
	descriptor := &pb.FileDescriptor{Rows: uint64(w.rows), Schema: &pb.FileSchema{Metadata: map[string][]byte{}}}
	for key, value := range metadata {
		descriptor.Schema.Metadata[key] = []byte(value)
	}
	if err := w.flush(1); err != nil {
		return 0, err
	}
	for _, f := range w.fields {
		descriptor.Schema.Fields = append(descriptor.Schema.Fields, schema.Flatten([]*Field{f.field})...)
	}
	data, err := proto.Marshal(descriptor)
	if err != nil {
		return 0, err
	}
	if w.buffers[0], err = w.writeAligned(data); err != nil {
		return 0, err
	}
	tail, err := w.tail()
	if err != nil {
		return 0, err
	}
	if _, err := w.upload.Write(tail); err != nil {
		return 0, err
	}
	return w.offset + int64(len(tail)), w.upload.Finish()
}

// tail returns the column metadata, both tables and the footer.
func (w *Writer) tail() (tail []byte, err error) {
	var columns []store.Extent
	for _, f := range w.fields {
		for _, column := range f.columns {
			start := len(tail)
			if tail, err = (proto.MarshalOptions{}).MarshalAppend(tail, column); err != nil {
				return nil, err
			}
			columns = append(columns, store.Extent{Offset: w.offset + int64(start), Size: int64(len(tail) - start)})
		}
	}
	order := binary.LittleEndian
	footer := order.AppendUint64(nil, uint64(w.offset))
	for _, table := range [][]store.Extent{columns, w.buffers} {
		footer = order.AppendUint64(footer, uint64(w.offset)+uint64(len(tail)))
		for _, extent := range table {
			tail = order.AppendUint64(order.AppendUint64(tail, uint64(extent.Offset)), uint64(extent.Size))
		}
	}
	footer = order.AppendUint32(order.AppendUint32(footer, uint32(len(w.buffers))), uint32(len(columns)))
	major, minor := uint16(2), uint16(w.version)
	if w.version == V20 {
		major, minor = 0, 3
	}
	footer = append(order.AppendUint16(order.AppendUint16(footer, major), minor), magic...)
	return append(tail, footer...), nil
}

// Abort removes the file. It does nothing after a successful Finish.
func (w *Writer) Abort() { w.upload.Abort() }
