package scalar

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
)

// entries is some values with their row ids, ready to be compared in Lance's order.
type entries struct {
	values arrow.Array
	ids    []uint64
	// heads order the values as far as 64 bits can, and a NULL has 0. tail settles the rest, or is nil.
	heads []uint64
	tail  func(row int) []byte
}

const signBit = 1 << 63

func newEntries(values arrow.Array, ids []uint64) *entries {
	e := &entries{values: values, ids: ids, heads: make([]uint64, len(ids))}
	head := e.chooseOrder()
	for row := range e.heads {
		if values.IsValid(row) {
			e.heads[row] = head(row)
		}
	}
	return e
}

// chooseOrder sets tail, and returns the head of a row.
func (e *entries) chooseOrder() func(row int) uint64 {
	leading := func(row int) uint64 {
		var head [8]byte
		copy(head[:], e.tail(row))
		return binary.BigEndian.Uint64(head[:])
	}
	switch values := e.values.(type) {
	case *array.Boolean:
		return func(row int) uint64 { return uint64(oneIf(values.Value(row))) }
	case *array.String, *array.Binary:
		offsets, data := columnar.VariableBytes(values)
		e.tail = func(row int) []byte { return data[offsets[row]:offsets[row+1]] }
		return leading
	case *array.FixedSizeBinary:
		e.tail = values.Value
		return leading
	case *array.Decimal128:
		data := make([]byte, 0, 16*values.Len())
		for _, value := range values.Values() {
			data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(value.HighBits())^signBit), value.LowBits())
		}
		e.tail = func(row int) []byte { return data[16*row:][:16] }
		return leading
	}
	kind, data, width := e.values.DataType().ID(), columnar.FixedBytes(e.values), columnar.Width(e.values.DataType())
	return func(row int) uint64 {
		var padded [8]byte
		copy(padded[8-width:], data[row*width:])
		switch bits := binary.LittleEndian.Uint64(padded[:]); {
		case arrow.IsUnsignedInteger(kind):
			return bits
		case arrow.IsFloating(kind) && bits >= signBit:
			return ^bits
		default:
			return bits ^ signBit
		}
	}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (e *entries) compareValues(row int, other *entries, otherRow int) int {
	if order := cmp.Compare(e.heads[row], other.heads[otherRow]); order != 0 {
		return order
	} else if a, b := e.values.IsValid(row), other.values.IsValid(otherRow); !a || !b || e.tail == nil {
		return oneIf(a) - oneIf(b)
	}
	return bytes.Compare(e.tail(row), other.tail(otherRow))
}

// compare puts equal values in the order of their ids.
func (e *entries) compare(row int, other *entries, otherRow int) int {
	return cmp.Or(e.compareValues(row, other, otherRow), cmp.Compare(e.ids[row], other.ids[otherRow]))
}

func (e *entries) batch() columnar.Batch {
	return columnar.Batch{Columns: []arrow.Array{e.values, numbers(arrow.PrimitiveTypes.Uint64, e.ids)}, Rows: len(e.ids)}
}

func numbers[T columnar.Number](t arrow.DataType, values []T) arrow.Array {
	return columnar.Make(t, columnar.Validity{Len: len(values)}, [][]byte{columnar.Bytes(values)})
}
