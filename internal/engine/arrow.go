package engine

import (
	"bytes"
	"encoding/binary"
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
func copyArrow(vector duckdb.Vector, column program.Column, from arrow.Array, first, rows int) (isDone bool, _ error) {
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
			return false, nil // reading it says what is wrong
		} else if err := copyStrings(vector, offsets, data); err != nil {
			return false, err
		}
	default:
		return false, nil
	}
	if from.NullN() > 0 {
		duckdb.VectorEnsureValidityWritable(vector)
		mask := unsafe.Slice((*byte)(duckdb.VectorGetValidity(vector)), chunkRows/8)
		bitutil.CopyBitmap(from.NullBitmapBytes(), from.Data().Offset()+first, rows, mask, 0)
	}
	return true, nil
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
	for ; len(values) >= 4 && len(words) >= 8; values, words = values[4:], words[8:] {
		values[0], values[1], values[2], values[3] = T(words[0]), T(words[2]), T(words[4]), T(words[6])
	}
	for i := range values {
		values[i] = T(words[2*i])
	}
}

// inlineMasks holds, for each length up to inlineBytes, the bits of a slot's two words that its bytes take.
var inlineMasks = func() (masks [inlineBytes + 1][2]uint64) {
	for length := range masks {
		for at := 4; at < 4+length; at++ {
			masks[length][at/8] |= 0xff << (at % 8 * 8)
		}
	}
	return masks
}()

// copyStrings builds each slot from two loads that may reach past the string, and masks what is not its own.
func copyStrings(vector duckdb.Vector, offsets []int32, data []byte) error {
	slots := elements[slot](vector, len(offsets)-1)
	words, ends := elements[[2]uint64](vector, len(slots)), offsets[1:]
	var base uint64 // where the first byte of data would be, once the long strings are stored
	stored, start := false, int(offsets[0])
	for row, end := range ends[:len(words)] {
		length := int(end) - start
		if start+inlineBytes > len(data) {
			slots[row] = slot{length: uint32(length)}
			copy(slots[row].data[:], data[start:end])
		} else if text := (*[inlineBytes]byte)(data[start:]); uint(length) <= inlineBytes {
			mask := &inlineMasks[length]
			words[row] = [2]uint64{uint64(length) | uint64(binary.LittleEndian.Uint32(text[:]))<<32&mask[0], binary.LittleEndian.Uint64(text[4:]) & mask[1]}
		} else {
			if !stored {
				address, err := storeStrings(vector, slots, row, data[start:offsets[len(slots)]])
				if err != nil {
					return err
				}
				base, stored = address-uint64(start), true
			}
			words[row] = [2]uint64{uint64(length) | uint64(binary.LittleEndian.Uint32(text[:]))<<32, base + uint64(start)}
		}
		start = int(end)
	}
	return nil
}
