package parquet

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
)

// openFlat reads a plain column of numbers or strings straight into its buffers, and returns nil for any other.
// The library's Arrow reader goes through builders, which allocate many times the size of the result.
func openFlat(group *file.RowGroupReader, node *pqarrow.SchemaField, kind arrow.DataType) (ColumnReader, error) {
	if !node.IsLeaf() || node.LevelInfo.RepLevel > 0 || node.LevelInfo.DefLevel > 1 || !slices.Contains([]arrow.Type{
		arrow.INT32, arrow.DATE32, arrow.INT64, arrow.TIMESTAMP, arrow.FLOAT32, arrow.FLOAT64, arrow.STRING, arrow.BINARY,
	}, kind.ID()) {
		return nil, nil
	}
	chunk, err := group.Column(node.ColIndex)
	if err != nil {
		return nil, err
	}
	read, left := flatReader(chunk, kind), int(group.NumRows())
	if read == nil {
		return nil, chunk.Close()
	}
	return func(rows int) (arrow.Array, error) {
		column, err := read(rows)
		if left -= rows; left == 0 && err == nil {
			err = chunk.Close() // which hands its pages back
		}
		return column, err
	}, nil
}

// recycler is the memory for the pages of flat columns, whose values are copied out of them.
type recycler struct{}

// recycled holds buffers by the logarithm of their capacity.
var recycled [bits.UintSize]sync.Pool

func (recycler) Allocate(size int) []byte {
	class := bits.Len(uint(max(size, 1) - 1))
	if spare, isSpare := recycled[class].Get().(*[]byte); isSpare {
		clear((*spare)[:size])
		return (*spare)[:size]
	}
	return make([]byte, size, 1<<class)
}

func (r recycler) Reallocate(size int, old []byte) []byte {
	grown := r.Allocate(size)
	copy(grown, old)
	return grown
}

func (recycler) Free(buffer []byte) {
	if bits.OnesCount(uint(cap(buffer))) == 1 {
		recycled[bits.Len(uint(cap(buffer)-1))].Put(&buffer)
	}
}

func flatReader(chunk file.ColumnChunkReader, kind arrow.DataType) ColumnReader {
	switch chunk := chunk.(type) {
	case *file.Int32ColumnChunkReader:
		return flatNumbers(chunk, kind)
	case *file.Int64ColumnChunkReader:
		return flatNumbers(chunk, kind)
	case *file.Int96ColumnChunkReader:
		return flatInt96(chunk, kind)
	case *file.Float32ColumnChunkReader:
		return flatNumbers(chunk, kind)
	case *file.Float64ColumnChunkReader:
		return flatNumbers(chunk, kind)
	case *file.ByteArrayColumnChunkReader:
		if arrow.IsBinaryLike(kind.ID()) {
			return flatStrings(chunk, kind)
		}
	}
	return nil
}

type typedChunk[T any] interface {
	file.ColumnChunkReader
	ReadBatch(size int64, values []T, defs, reps []int16) (entries int64, valuesRead int, err error)
}

// flatNumbers returns nil unless the file's numbers are as wide as the column's.
func flatNumbers[T int32 | int64 | float32 | float64](chunk typedChunk[T], kind arrow.DataType) ColumnReader {
	if columnar.Width(kind) != chunk.Type().ByteSize() {
		return nil
	}
	return func(rows int) (arrow.Array, error) {
		values, defs, validity := make([]T, rows), make([]int16, rows), columnar.Validity{Len: rows}
		entries, present, err := chunk.ReadBatch(int64(rows), values, defs, nil)
		if err != nil || int(entries) != rows {
			return nil, shortRead(chunk, err)
		}
		// The values lie together at the start, and move back to their rows.
		for row := rows - 1; present <= row; row-- {
			if defs[row] == 0 {
				values[row] = 0
				validity.SetNull(row)
			} else {
				present--
				values[row] = values[present]
			}
		}
		return columnar.Make(kind, validity, [][]byte{columnar.Bytes(values)}), nil
	}
}

func shortRead(chunk file.ColumnChunkReader, err error) error {
	for _, cause := range []error{err, chunk.Err()} {
		if cause != nil {
			return cause
		}
	}
	return errFewerRows
}

type stringSlab struct {
	values [2048]parquet.ByteArray
	defs   [2048]int16
}

var stringSlabs = sync.Pool{New: func() any { return &stringSlab{} }}

func flatStrings(chunk *file.ByteArrayColumnChunkReader, kind arrow.DataType) ColumnReader {
	return func(rows int) (arrow.Array, error) {
		slab := stringSlabs.Get().(*stringSlab)
		defer stringSlabs.Put(slab)
		offsets, validity, data := make([]int32, 1, rows+1), columnar.Validity{Len: rows}, []byte{}
		for done := 0; done < rows; done = len(offsets) - 1 {
			// These values point into the page, which lasts until the next read.
			entries, present, err := chunk.ReadBatchInPage(int64(min(rows-done, len(slab.values))), slab.values[:], slab.defs[:], nil)
			if err != nil || entries == 0 {
				return nil, shortRead(chunk, err)
			}
			size, values := 0, slab.values[:present]
			for _, value := range values {
				size += len(value)
			}
			if len(data)+size > math.MaxInt32 {
				return nil, columnar.ErrTooLarge()
			} else if size > cap(data)-len(data) {
				data = slices.Grow(data, max(size, min(size*(rows-done)/int(entries), chunkBytes)))
			}
			for entry := range int(entries) {
				if present < int(entries) && slab.defs[entry] == 0 {
					validity.SetNull(done + entry)
				} else {
					data, values = append(data, values[0]...), values[1:]
				}
				offsets = append(offsets, int32(len(data)))
			}
		}
		return columnar.Make(kind, validity, [][]byte{columnar.Bytes(offsets), data}), nil
	}
}
