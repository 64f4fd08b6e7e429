package table

import (
	"bytes"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
)

// Slots of the FlatBuffers tables in Arrow's IPC format.
const (
	footerSchema, footerBatches               = 1, 3
	schemaFields, fieldKind, fieldType        = 1, 2, 3
	integerBits, messageHeader                = 0, 2
	batchRows, batchBuffers, batchCompression = 0, 2, 3
	compressionCodec                          = 0
)

const (
	arrowMagic                = "ARROW1"
	arrowInteger, arrowZstd   = 2, 1
	blockBytes, bufferBytes   = 24, 16
	continuation, notDeflated = 1<<32 - 1, 1<<64 - 1
)

var errArrowDamage = errors.New("it is not an Arrow file with one column of 32-bit offsets")

// decodeArrowDeletions reads an Arrow IPC file with one column of offsets, in any order.
// Arrow's own reader allocates whatever its metadata declares, so one damaged byte could end the process.
func decodeArrowDeletions(data []byte) (*roaring.Bitmap, error) {
	body, isArrow := bytes.CutSuffix(data, []byte(arrowMagic))
	if !isArrow {
		return nil, errArrowDamage
	}
	f := &flatBuffer{data: body}
	end := uint64(len(body)) - 4
	footer := f.follow(end - f.uint(end, 4))
	columns, fields := f.vector(f.child(footer, footerSchema), schemaFields)
	field := f.follow(fields)
	if columns != 1 || f.scalar(field, fieldKind, 1) != arrowInteger || f.scalar(f.child(field, fieldType), integerBits, 4) != 32 {
		return nil, errArrowDamage
	}
	deleted := roaring.New()
	batches, blocks := f.vector(footer, footerBatches)
	for i := uint64(0); i < batches && !f.damaged; i++ {
		offsets, err := f.batch(blocks + i*blockBytes)
		if err != nil {
			return nil, err
		}
		deleted.AddMany(offsets)
	}
	if f.damaged {
		return nil, errArrowDamage
	}
	return deleted, nil
}

// batch returns the values of the record batch that a block of the footer points at.
func (f *flatBuffer) batch(block uint64) ([]uint32, error) {
	message := f.uint(block, 8)
	body := message + f.uint(block+8, 4)
	if f.uint(message, 4) == continuation {
		message += 4
	}
	batch := f.child(f.follow(message+4), messageHeader)
	count, buffers := f.vector(batch, batchBuffers)
	extent := buffers + bufferBytes // the validity bitmap comes first
	values := f.bytes(body+f.uint(extent, 8), f.uint(extent+8, 8))
	if f.slot(batch, batchCompression) != 0 && len(values) >= 8 {
		var err error
		if codec.Uint(values[:8]) == notDeflated {
			values = values[8:]
		} else if f.scalar(f.child(batch, batchCompression), compressionCodec, 1) != arrowZstd {
			return nil, errors.New("its compression is not zstd")
		} else if values, err = codec.Inflate(codec.Zstd, values); err != nil {
			return nil, err
		}
	}
	rows := f.scalar(batch, batchRows, 8)
	if count != 2 || rows > uint64(len(values)/4) {
		return nil, errArrowDamage
	}
	return columnar.View[uint32](values)[:rows], nil
}

// flatBuffer reads FlatBuffers tables by their positions. What is missing or out of bounds reads as zero, and sets damaged.
type flatBuffer struct {
	data    []byte
	damaged bool
}

func (f *flatBuffer) bytes(at, size uint64) []byte {
	cursor := codec.Cursor{Data: f.data}
	cursor.Take(at)
	taken := cursor.Take(size)
	f.damaged = f.damaged || cursor.Err("") != nil
	return taken
}

func (f *flatBuffer) uint(at, width uint64) uint64 { return codec.Uint(f.bytes(at, width)) }

func (f *flatBuffer) follow(at uint64) uint64 { return at + f.uint(at, 4) }

// slot returns the position of a table's field, or 0 if it has its default.
func (f *flatBuffer) slot(table, slot uint64) uint64 {
	vtable, entry := table-uint64(int32(f.uint(table, 4))), 4+2*slot
	if entry >= f.uint(vtable, 2) || f.uint(vtable+entry, 2) == 0 {
		return 0
	}
	return table + f.uint(vtable+entry, 2)
}

func (f *flatBuffer) scalar(table, slot, width uint64) uint64 {
	if at := f.slot(table, slot); at != 0 {
		return f.uint(at, width)
	}
	return 0
}

func (f *flatBuffer) child(table, slot uint64) uint64 {
	at := f.slot(table, slot)
	f.damaged = f.damaged || at == 0
	return f.follow(at)
}

func (f *flatBuffer) vector(table, slot uint64) (length, first uint64) {
	at := f.child(table, slot)
	return f.uint(at, 4), at + 4
}
