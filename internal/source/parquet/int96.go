package parquet

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
)

// Spark and Hive write timestamps as INT96. The library reads those as nanoseconds, which end
// in the year 2262, and warehouses are full of 9999-12-31. So they are read as microseconds here.

func (f *footer) isInt96(node *pqarrow.SchemaField) bool {
	return node.IsLeaf() && f.metadata.Schema.Column(node.ColIndex).PhysicalType() == parquet.Types.Int96
}

// microsOfInt96 takes the nanoseconds of a Julian day.
func (f *File) microsOfInt96(stored parquet.Int96) (int64, error) {
	const julianEpoch, maxDays = 2_440_588, math.MaxInt64/pgtypes.MicrosPerDay - 2
	nanos, days := int64(binary.LittleEndian.Uint64(stored[:])), int64(int32(binary.LittleEndian.Uint32(stored[8:])))-julianEpoch
	if max(days, -days) > maxDays || nanos/1000 > pgtypes.MicrosPerDay || nanos/1000 < -pgtypes.MicrosPerDay {
		return 0, fmt.Errorf("day %d and nanosecond %d are no timestamp", days, nanos)
	} else if nanos%1000 != 0 && f.onNanos != nil {
		return 0, f.onNanos
	}
	return days*pgtypes.MicrosPerDay + pgtypes.FloorDiv(nanos, 1000), nil
}

func (f *File) flatInt96(chunk *file.Int96ColumnChunkReader, kind arrow.DataType) columnReader {
	return func(rows int) (arrow.Array, error) {
		stored, defs, micros, validity := make([]parquet.Int96, rows), make([]int16, rows), make([]int64, rows), columnar.Validity{Len: rows}
		entries, present, err := chunk.ReadBatch(int64(rows), stored, defs, nil)
		if err != nil || int(entries) != rows {
			return nil, shortRead(chunk, err)
		}
		for row := 0; row < rows && err == nil; row++ {
			if present < rows && defs[row] == 0 {
				validity.SetNull(row)
			} else {
				micros[row], err = f.microsOfInt96(stored[0])
				stored = stored[1:]
			}
		}
		return columnar.Make(kind, validity, [][]byte{columnar.Bytes(micros)}), err
	}
}

// int96Values gives the values of a leaf that are not NULL, one after another.
type int96Values struct {
	file       *File
	chunk      *file.Int96ColumnChunkReader
	room       [1024]parquet.Int96
	defs, reps [1024]int16
	left       []parquet.Int96
}

func (v *int96Values) next() (int64, error) {
	for len(v.left) == 0 {
		entries, present, err := v.chunk.ReadBatch(int64(len(v.room)), v.room[:], v.defs[:], v.reps[:])
		if v.left = v.room[:present]; err != nil || entries == 0 {
			return 0, shortRead(v.chunk, err)
		}
	}
	stored := v.left[0]
	v.left = v.left[1:]
	return v.file.microsOfInt96(stored)
}

// mendInt96 reads the timestamps within a nested field a second time, over what the library has made of them.
func (f *File) mendInt96(read columnReader, group *file.RowGroupReader, node *pqarrow.SchemaField) columnReader {
	readers := map[int]*int96Values{}
	return func(rows int) (arrow.Array, error) {
		column, err := read(rows)
		if err != nil {
			return nil, err
		}
		return column, eachLeaf(node, column, func(leaf *pqarrow.SchemaField, values arrow.Array) (err error) {
			stamps, isStamps := values.(*array.Timestamp)
			if !isStamps || !f.isInt96(leaf) {
				return nil
			} else if readers[leaf.ColIndex] == nil {
				chunk, err := group.Column(leaf.ColIndex)
				if err != nil {
					return err
				}
				readers[leaf.ColIndex] = &int96Values{file: f, chunk: chunk.(*file.Int96ColumnChunkReader)}
			}
			for row, micros := 0, int64(0); row < stamps.Len() && err == nil; row++ {
				if stamps.IsValid(row) {
					micros, err = readers[leaf.ColIndex].next()
					stamps.TimestampValues()[row] = arrow.Timestamp(micros)
				}
			}
			return err
		})
	}
}

// eachLeaf visits the innermost arrays of a column that was read from a field.
func eachLeaf(node *pqarrow.SchemaField, column arrow.Array, visit func(leaf *pqarrow.SchemaField, values arrow.Array) error) (err error) {
	switch column := column.(type) {
	case *array.Struct:
		for i := 0; i < len(node.Children) && err == nil; i++ {
			err = eachLeaf(&node.Children[i], column.Field(i), visit)
		}
		return err
	case array.ListLike:
		return eachLeaf(&node.Children[0], column.ListValues(), visit)
	}
	return visit(node, column)
}
