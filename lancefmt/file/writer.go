package file

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

const (
	// pageBytes is the size that a page aims for, as with official writers.
	pageBytes = 8 << 20
	// bufferedBytes bounds what a writer holds back over all its columns.
	bufferedBytes = 128 << 20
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
	// A flush that is under way owns upload, offset, flushErr and the fields' columns.
	flushing sync.WaitGroup
	flushErr error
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

// DisableCompression serves a file whose rows are read often and a few at a time. It must come before any Write.
func (w *Writer) DisableCompression() { w.plain = true }

// Write adds rows. The batch has a column of each field's Type, and may be kept until Finish.
// Pages are written in the background, so a failure may show only at a later call.
func (w *Writer) Write(batch columnar.Batch) error {
	if batch.Rows == 0 {
		return nil
	}
	w.rows += batch.Rows
	for i, f := range w.fields {
		f.waiting, f.bytes = append(f.waiting, batch.Columns[i]), f.bytes+columnar.Size(batch.Columns[i])
	}
	if due := w.takeDue(min(pageBytes, bufferedBytes/max(len(w.fields), 1))); due != nil {
		if err := w.awaitFlush(); err != nil {
			return err
		}
		w.startFlush(due)
	}
	return nil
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

// AddBuffer writes a global buffer and returns its index. The waiting rows go first, so that a last buffer lies beside the metadata.
func (w *Writer) AddBuffer(data []byte) (int, error) {
	if err := w.awaitFlush(); err != nil {
		return 0, err
	} else if err := w.flush(w.takeDue(1)); err != nil {
		return 0, err
	}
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
	if err := w.awaitFlush(); err != nil {
		return 0, err
	} else if err := w.flush(w.takeDue(1)); err != nil {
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
func (w *Writer) Abort() {
	w.flushing.Wait()
	w.upload.Abort()
}
