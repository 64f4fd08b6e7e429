package file

import (
	"context"

	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// tailGuess is read first; it holds all the metadata of most files.
const tailGuess = 16 << 10

// footer is what a file says of itself, apart from its columns.
type footer struct {
	version  Version
	rows     int
	fields   []*Field
	metadata map[string][]byte
	columns  []store.Extent
	buffers  []store.Extent
	// tail holds the file's last bytes, so that metadata among them is not read twice.
	tail      []byte
	tailStart int64
}

func readFooter(ctx context.Context, object store.Object) (*footer, error) {
	size := object.Identity().Size
	f := &footer{tailStart: max(size-tailGuess, 0)}
	var err error
	if f.tail, err = store.ReadExtent(ctx, object, store.Extent{Offset: f.tailStart, Size: size - f.tailStart}); err != nil {
		return nil, err
	}
	if size < footerSize || string(f.tail[len(f.tail)-len(magic):]) != magic {
		return nil, sqlerr.Corrupt("the file is truncated, or is not a Lance file")
	}
	cursor := codec.Cursor{Data: f.tail[len(f.tail)-footerSize+8:]}
	columnTable, bufferTable := cursor.Uint(8), cursor.Uint(8)
	buffers, columns := cursor.Uint(4), cursor.Uint(4)
	switch major, minor := cursor.Uint(2), cursor.Uint(2); {
	case major == 0 && minor == 3: // what a 2.0 file says
	case major == 2 && minor <= uint64(V22):
		f.version = Version(minor)
	default:
		return nil, sqlerr.Unsupported("Lance file version %d.%d is not supported", major, minor).
			WithHint("Rewrite the table in file version 2.0, 2.1 or 2.2.")
	}
	if f.columns, err = f.readTable(ctx, object, columnTable, columns); err != nil {
		return nil, err
	}
	if f.buffers, err = f.readTable(ctx, object, bufferTable, buffers); err != nil {
		return nil, err
	}
	return f, f.readDescriptor(ctx, object)
}

func (f *footer) read(ctx context.Context, object store.Object, extent store.Extent) ([]byte, error) {
	if start := extent.Offset - f.tailStart; extent.Offset >= f.tailStart && extent.Size >= 0 && extent.Size <= int64(len(f.tail))-start {
		return f.tail[start : start+extent.Size], nil
	}
	return store.ReadExtent(ctx, object, extent)
}

func (f *footer) readTable(ctx context.Context, object store.Object, offset, count uint64) ([]store.Extent, error) {
	data, err := f.read(ctx, object, store.Extent{Offset: int64(offset), Size: int64(count) * 16})
	if err != nil {
		return nil, err
	}
	cursor, extents := codec.Cursor{Data: data}, make([]store.Extent, count)
	for i := range extents {
		extents[i] = store.Extent{Offset: int64(cursor.Uint(8)), Size: int64(cursor.Uint(8))}
	}
	return extents, nil
}

func (f *footer) readDescriptor(ctx context.Context, object store.Object) error {
	if len(f.buffers) == 0 {
		return sqlerr.Corrupt("the file has no schema")
	}
	data, err := f.read(ctx, object, f.buffers[0])
	if err != nil {
		return err
	}
	var descriptor pb.FileDescriptor
	if err := proto.Unmarshal(data, &descriptor); err != nil || descriptor.GetRows() > 1<<40 {
		return sqlerr.Corrupt("the file's schema does not parse")
	}
	f.rows, f.metadata = int(descriptor.GetRows()), descriptor.GetSchema().GetMetadata()
	f.fields, err = schema.Parse(descriptor.GetSchema().GetFields())
	return err
}
