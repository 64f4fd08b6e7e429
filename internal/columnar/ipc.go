package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Slots of the FlatBuffers tables in Arrow's IPC format.
const (
	footerSchema, footerBatches        = 1, 3
	schemaFields, fieldKind, fieldType = 1, 2, 3
	integerBits, floatPrecision        = 0, 0
	messageHeader                      = 2
	batchRows, batchNodes              = 0, 1
	batchBuffers, batchCompression     = 2, 3
	compressionCodec                   = 0
)

const (
	arrowMagic                = "ARROW1"
	arrowInteger, arrowFloat  = 2, 3
	arrowZstd                 = 1
	blockBytes, bufferBytes   = 24, 16
	continuation, notDeflated = 1<<32 - 1, 1<<64 - 1
)

var errNotNumbers = errors.New("it is not an Arrow file with one column of numbers and no NULLs")

// Numbers is a column that was read from an Arrow IPC file.
type Numbers struct {
	IsFloat bool
	// Width is the bytes of each value, and Batches holds those of each record batch.
	Width   int
	Batches [][]byte
}

// ReadIPC reads an Arrow IPC file with one column of numbers. inflate undoes zstd on a buffer that starts with its size, and may be nil.
// Arrow's own reader allocates whatever its metadata declares, so one damaged byte could end the process.
func ReadIPC(data []byte, inflate func([]byte) ([]byte, error)) (column Numbers, _ error) {
	body, isArrow := bytes.CutSuffix(data, []byte(arrowMagic))
	f := &flatBuffer{data: body}
	end := uint64(len(body)) - 4
	footer := f.follow(end - f.uint(end, 4))
	columns, fields := f.vector(f.child(footer, footerSchema), schemaFields)
	field := f.follow(fields)
	switch f.scalar(field, fieldKind, 1) {
	case arrowInteger:
		column.Width = int(f.scalar(f.child(field, fieldType), integerBits, 4) / 8)
	case arrowFloat:
		column.IsFloat, column.Width = true, 2<<min(f.scalar(f.child(field, fieldType), floatPrecision, 2), 3)
	}
	if !isArrow || columns != 1 || column.Width < 1 || column.Width > 8 {
		return column, errNotNumbers
	}
	batches, blocks := f.vector(footer, footerBatches)
	for i := uint64(0); i < batches && !f.damaged; i++ {
		values, err := f.batch(blocks+i*blockBytes, uint64(column.Width), inflate)
		if column.Batches = append(column.Batches, values); err != nil {
			return column, err
		}
	}
	if f.damaged {
		return column, errNotNumbers
	}
	return column, nil
}

// ReadFloatsIPC reads the first batch of a file with one column of floats of any width.
func ReadFloatsIPC(data []byte) (floats []float32, _ error) {
	column, err := ReadIPC(data, nil)
	if err != nil {
		return nil, err
	} else if !column.IsFloat || column.Batches == nil {
		return nil, errors.New("it holds no floats")
	}
	for at := column.Batches[0]; len(at) > 0; at = at[column.Width:] {
		switch column.Width {
		case 2:
			floats = append(floats, float16.FromLEBytes(at).Float32())
		case 4:
			floats = append(floats, math.Float32frombits(binary.LittleEndian.Uint32(at)))
		default:
			floats = append(floats, float32(math.Float64frombits(binary.LittleEndian.Uint64(at))))
		}
	}
	return floats, nil
}

// WriteFloatsIPC returns an Arrow IPC file with one column.
func WriteFloatsIPC(name string, floats []float32) ([]byte, error) {
	var file bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Name: name, Type: arrow.PrimitiveTypes.Float32, Nullable: true}}, nil)
	writer, err := ipc.NewFileWriter(&file, ipc.WithSchema(schema))
	if err != nil {
		return nil, err
	}
	column := Make(arrow.PrimitiveTypes.Float32, Validity{Len: len(floats)}, [][]byte{Bytes(floats)})
	err = errors.Join(writer.Write(array.NewRecordBatch(schema, []arrow.Array{column}, int64(len(floats)))), writer.Close())
	return file.Bytes(), err
}

// batch returns the values of the record batch that a block of the footer points at.
func (f *flatBuffer) batch(block, width uint64, inflate func([]byte) ([]byte, error)) ([]byte, error) {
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
		if binary.LittleEndian.Uint64(values) == notDeflated {
			values = values[8:]
		} else if f.scalar(f.child(batch, batchCompression), compressionCodec, 1) != arrowZstd || inflate == nil {
			return nil, errors.New("its compression is not supported")
		} else if values, err = inflate(values); err != nil {
			return nil, err
		}
	}
	rows := f.scalar(batch, batchRows, 8)
	_, node := f.vector(batch, batchNodes)
	if nulls := f.uint(node+8, 8); count != 2 || nulls > 0 || rows > uint64(len(values))/width {
		return nil, errNotNumbers
	}
	return values[:rows*width], nil
}
