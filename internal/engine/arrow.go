package engine

import (
	"bytes"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/columnar"
	"lancegate/internal/engine/program"
)

// sameLayouts holds the form whose bytes are those of each Arrow type.
var sameLayouts = map[arrow.Type]program.Form{
	arrow.INT16: program.Int16, arrow.INT32: program.Int32, arrow.INT64: program.Int64, arrow.DATE32: program.Date,
	arrow.FLOAT32: program.Float, arrow.FLOAT64: program.Double, arrow.TIMESTAMP: program.Int64,
}

// copyArrow fills a vector from some rows of an array, if that needs no look at each value's meaning.
func copyArrow(vector duckdb.Vector, column program.Column, from arrow.Array, first, rows int) bool {
	t := from.DataType()
	timestamp, isTimestamp := t.(*arrow.TimestampType)
	switch form, same := sameLayouts[t.ID()]; {
	case same && form == column.Form && (!isTimestamp || timestamp.Unit == arrow.Microsecond):
		width := columnar.Width(t)
		copy(elements[byte](vector, rows*width), columnar.FixedBytes(from)[first*width:])
	case t.ID() == arrow.DECIMAL128 && column.Form == program.Decimal:
		copyDecimals(vector, decimalBytes(column.Precision), columnar.View[int64](columnar.FixedBytes(from))[2*first:2*(first+rows)])
	case t.ID() == arrow.STRING && column.Form == program.Varchar:
		offsets, data := columnar.VariableBytes(from)
		if offsets = offsets[first : first+rows+1]; bytes.IndexByte(data[offsets[0]:offsets[rows]], 0) >= 0 {
			return false // reading it says what is wrong
		}
		copyStrings(vector, offsets, data)
	default:
		return false
	}
	if from.NullN() > 0 {
		duckdb.VectorEnsureValidityWritable(vector)
		mask := unsafe.Slice((*byte)(duckdb.VectorGetValidity(vector)), chunkRows/8)
		bitutil.CopyBitmap(from.NullBitmapBytes(), from.Data().Offset()+first, rows, mask, 0)
	}
	return true
}

// copyDecimals takes pairs of a low and a high word.
func copyDecimals(vector duckdb.Vector, size int, words []int64) {
	switch size {
	case 2:
		copyLowWords[int16](vector, words)
	case 4:
		copyLowWords[int32](vector, words)
	case 8:
		copyLowWords[int64](vector, words)
	default:
		copy(elements[int64](vector, len(words)), words)
	}
}

func copyLowWords[T int16 | int32 | int64](vector duckdb.Vector, words []int64) {
	values := elements[T](vector, len(words)/2)
	for i := range values {
		values[i] = T(words[2*i])
	}
}

func copyStrings(vector duckdb.Vector, offsets []int32, data []byte) {
	slots := elements[slot](vector, len(offsets)-1)
	var base uint64 // where the first byte of data would be, once the long strings are stored
	stored := false
	for row := range slots {
		text := data[offsets[row]:offsets[row+1]]
		slots[row] = slot{length: uint32(len(text))}
		if copy(slots[row].data[:], text); len(text) <= inlineBytes {
			continue
		} else if !stored {
			base, stored = storeStrings(vector, slots, row, data[offsets[row]:offsets[len(slots)]])-uint64(offsets[row]), true
		}
		slots[row].point(base + uint64(offsets[row]))
	}
}
