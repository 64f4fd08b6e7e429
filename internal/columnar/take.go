package columnar

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

// Index is a type in which rows can be counted.
type Index interface {
	int32 | uint32
}

// Take copies the given rows of an array, into the arena if the type is flat.
func Take(column arrow.Array, rows []int32, arena *Arena) (arrow.Array, error) {
	t := column.DataType()
	width, isVariable := Width(t), t.ID() == arrow.STRING || t.ID() == arrow.BINARY
	if width == 0 && !isVariable {
		picks := make([]Pick, len(rows))
		for i, row := range rows {
			picks[i].Row = row
		}
		return Gather(t, []arrow.Array{column}, picks)
	}
	validity := Validity{Len: len(rows)}
	if column.NullN() > 0 {
		for i, row := range rows {
			if column.IsNull(int(row)) {
				validity.SetNull(i)
			}
		}
	}
	if !isVariable {
		data := Alloc[byte](arena, len(rows)*width)
		TakeFixed(data, FixedBytes(column), width, rows)
		return Make(t, validity, [][]byte{data}), nil
	}
	offsets, data := VariableBytes(column)
	size := TakenSize(offsets, rows)
	if size > math.MaxInt32 {
		return nil, ErrTooLarge()
	}
	ends := Alloc[int32](arena, len(rows)+1)
	ends[0] = 0
	taken := TakeVariable(Alloc[byte](arena, size+TakeSlack)[:0], ends[1:], data, offsets, rows)
	return Make(t, validity, [][]byte{Bytes(ends), taken}), nil
}

// TakeFixed fills into with some rows of values that have the same width.
func TakeFixed[I Index](into, values []byte, width int, rows []I) {
	switch width {
	case 4:
		takeAs[uint32](into, values, rows)
	case 8:
		takeAs[uint64](into, values, rows)
	case 16:
		takeAs[[2]uint64](into, values, rows)
	default:
		for i, row := range rows {
			copy(into[i*width:(i+1)*width], values[int(row)*width:])
		}
	}
}

func takeAs[T any, I Index](into, values []byte, rows []I) {
	var element T
	view := func(data []byte) []T {
		return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(element)))
	}
	taken, from := view(into)[:len(rows)], view(values)
	for i, row := range rows {
		taken[i] = from[row]
	}
}

// TakenSize returns the bytes in some rows of values that vary in size.
func TakenSize[O int32 | int, I Index](offsets []O, rows []I) (size int) {
	for _, row := range rows {
		size += int(offsets[int(row)+1] - offsets[row])
	}
	return size
}

// TakeSlack is the room past its values that lets TakeVariable move a short one in a single step.
const TakeSlack = 32

// TakeVariable appends some rows of values that vary in size, and records in ends where each stops.
// into must have room for TakenSize and TakeSlack.
func TakeVariable[O int32 | int, I Index](into []byte, ends []O, data []byte, offsets []O, rows []I) []byte {
	at, room, readable := len(into), into[:cap(into)], data[:cap(data)]
	ends = ends[:len(rows)]
	for i, row := range rows {
		lo, hi := int(offsets[row]), int(offsets[int(row)+1])
		if hi-lo <= TakeSlack && lo+TakeSlack <= len(readable) {
			to, from := (*[TakeSlack]byte)(room[at:]), (*[TakeSlack]byte)(readable[lo:])
			*(*[16]byte)(to[:]), *(*[16]byte)(to[16:]) = [16]byte(from[:]), [16]byte(from[16:])
		} else {
			copy(room[at:], data[lo:hi])
		}
		at += hi - lo
		ends[i] = O(at)
	}
	return room[:at]
}
