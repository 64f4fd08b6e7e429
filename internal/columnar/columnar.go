// Package columnar holds the few Arrow operations that every layer needs.
//
// All arrays in this module live in garbage-collected memory and never change once made, so
// nothing retains or releases them. The exception is an array that the caller had put in its own
// Arena. Strings, binaries and lists always have 32-bit offsets.
package columnar

import (
	"iter"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Batch is some rows of some columns. Rows is kept apart because a batch may have no columns.
type Batch struct {
	Columns []arrow.Array
	Rows    int
}

// Slice returns rows [lo, hi) without copying.
func (b Batch) Slice(lo, hi int) Batch {
	if lo == 0 && hi == b.Rows {
		return b
	}
	columns := make([]arrow.Array, len(b.Columns))
	for i, column := range b.Columns {
		columns[i] = array.NewSlice(column, int64(lo), int64(hi))
	}
	return Batch{Columns: columns, Rows: hi - lo}
}

// Take copies the given rows into a new batch.
func (b Batch) Take(rows []int32) (Batch, error) {
	taken := Batch{Columns: make([]arrow.Array, len(b.Columns)), Rows: len(rows)}
	for i, column := range b.Columns {
		var err error
		if taken.Columns[i], err = Take(column, rows, nil); err != nil {
			return Batch{}, err
		}
	}
	return taken, nil
}

// Size is the memory that the batch keeps alive.
func (b Batch) Size() int {
	total := 0
	for _, column := range b.Columns {
		total += Size(column)
	}
	return total
}

// Size is the memory that an array keeps alive.
func Size(a arrow.Array) int {
	const headers = 256
	return int(a.Data().SizeInBytes()) + headers
}

// Validity builds a validity bitmap, which stays nil until a NULL is set.
type Validity struct {
	Len   int
	bits  []byte
	nulls int
}

// SetNull marks one row, at most once.
func (v *Validity) SetNull(row int) {
	if v.bits == nil {
		v.bits = make([]byte, (v.Len+7)/8)
		bitutil.SetBitsTo(v.bits, 0, int64(v.Len), true)
	}
	bitutil.ClearBit(v.bits, row)
	v.nulls++
}

// IsNull reports whether a row was marked.
func (v *Validity) IsNull(row int) bool { return v.bits != nil && !bitutil.BitIsSet(v.bits, row) }

// Make wraps buffers, given in Arrow's order after the validity bitmap, and children as an array.
func Make(t arrow.DataType, validity Validity, buffers [][]byte, children ...arrow.Array) arrow.Array {
	wrapped := make([]*memory.Buffer, 1+len(buffers))
	if validity.bits != nil {
		wrapped[0] = memory.NewBufferBytes(validity.bits)
	}
	for i, buffer := range buffers {
		wrapped[i+1] = memory.NewBufferBytes(buffer)
	}
	var childData []arrow.ArrayData
	for _, child := range children {
		childData = append(childData, child.Data())
	}
	return array.MakeFromData(array.NewData(t, validity.Len, wrapped, childData, validity.nulls, 0))
}

// Nulls returns n NULLs.
func Nulls(t arrow.DataType, n int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	builder.AppendNulls(n)
	return builder.NewArray()
}

// Number is an element type that can be viewed as bytes.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Bytes views numbers as their little-endian bytes.
func Bytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// View is the inverse of Bytes. It ignores a partial element at the end.
func View[T Number](data []byte) []T {
	n := len(data) / int(unsafe.Sizeof(T(0)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// Width returns the bytes per value of a flat type whose values are whole bytes, and otherwise 0.
func Width(t arrow.DataType) int {
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return fixed.BitWidth() / 8
	}
	return 0
}

// FixedBytes returns the values of an array whose type has a Width.
func FixedBytes(a arrow.Array) []byte {
	data, width := a.Data(), Width(a.DataType())
	if data.Len() == 0 {
		return nil
	}
	return data.Buffers()[1].Bytes()[data.Offset()*width : (data.Offset()+data.Len())*width]
}

// VariableBytes returns the n+1 offsets of a string or binary array and the bytes that they index.
func VariableBytes(a arrow.Array) ([]int32, []byte) {
	data := a.Data()
	if data.Len() == 0 {
		return []int32{0}, nil
	}
	offsets := View[int32](data.Buffers()[1].Bytes())[data.Offset() : data.Offset()+data.Len()+1]
	if data.Buffers()[2] == nil {
		return offsets, nil
	}
	return offsets, data.Buffers()[2].Bytes()
}

// Items returns the items of a list array's rows, first to last.
func Items(list array.ListLike) arrow.Array {
	var lo, hi int64
	if list.Len() > 0 {
		lo, _ = list.ValueOffsets(0)
		_, hi = list.ValueOffsets(list.Len() - 1)
	}
	if lo == 0 && int(hi) == list.ListValues().Len() {
		return list.ListValues()
	}
	return array.NewSlice(list.ListValues(), lo, hi)
}

// Each yields a selection of rows, in which nil stands for all n.
func Each(rows []int32, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range Count(rows, n) {
			if rows != nil {
				i = int(rows[i])
			}
			if !yield(i) {
				return
			}
		}
	}
}

// Count returns the size of a selection of rows, in which nil stands for all n.
func Count(rows []int32, n int) int {
	if rows == nil {
		return n
	}
	return len(rows)
}

// Retype views a column as another type that has the same buffers.
func Retype(column arrow.Array, to arrow.DataType) arrow.Array {
	return array.MakeFromData(retype(column.Data(), to))
}

func retype(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = retype(child, to.(arrow.NestedType).Fields()[i].Type)
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
