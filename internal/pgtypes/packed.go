package pgtypes

import (
	"encoding/binary"
	"unsafe"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/sqlerr"
)

// ValueOverhead is a Value's own size.
const ValueOverhead = 48

// CheckGathered refuses rows that are gathered into one value once they take as much as PostgreSQL's MaxAllocSize.
func CheckGathered(size int) error {
	if size >= 1<<30 {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "rows that are gathered into one value cannot exceed 1 GB")
	}
	return nil
}

// The packed form holds any value, without need of its type, while it passes through the engine.
// It is never stored, and is read only by the process that wrote it. A value starts with one of these.
const (
	packedNull = iota
	packedInt
	packedText
	packedIntAndText
	packedSmallNumeric
	packedNumeric
	packedInterval
	packedArray
	packedRow
)

// AppendPacked appends a value's packed form.
func AppendPacked(dst []byte, v Value) []byte {
	if v.Null {
		return append(dst, packedNull)
	}
	switch ref := v.Ref.(type) {
	case *apd.Decimal:
		if ref.Form == apd.Finite && ref.Coeff.IsInt64() {
			coefficient := ref.Coeff.Int64()
			if ref.Negative {
				coefficient = -coefficient
			}
			return appendVarints(append(dst, packedSmallNumeric), coefficient, int64(ref.Exponent))
		}
		dst = appendVarints(append(dst, packedNumeric), int64(ref.Form), BoolValue(ref.Negative).Int, int64(ref.Exponent))
		return appendSized(dst, viewString(ref.Coeff.Bytes()))
	case Interval:
		return appendVarints(append(dst, packedInterval), int64(ref.Months), int64(ref.Days), ref.Micros)
	case []Value:
		dst = appendVarints(append(dst, packedArray), int64(len(ref)))
		for _, item := range ref {
			dst = AppendPacked(dst, item)
		}
		return dst
	case *Row:
		dst = appendVarints(append(dst, packedRow), int64(len(ref.Fields)))
		for i, field := range ref.Fields {
			dst = AppendPacked(appendSized(appendVarints(dst, int64(field.Type.OID), int64(field.Type.Mod)), field.Name), ref.Values[i])
		}
		return dst
	}
	switch {
	case v.Text == "":
		return appendVarints(append(dst, packedInt), v.Int)
	case v.Int == 0:
		return appendSized(append(dst, packedText), v.Text)
	}
	return appendSized(appendVarints(append(dst, packedIntAndText), v.Int), v.Text)
}

func appendVarints(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendSized(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// Unpack reads what AppendPacked wrote. The value may share the bytes.
func Unpack(packed []byte) Value { return (*unpacker)(&packed).value() }

type unpacker []byte

func (u *unpacker) number() int64 {
	n, size := binary.Varint(*u)
	*u = (*u)[size:]
	return n
}

func (u *unpacker) bytes() []byte {
	size := u.number()
	data := (*u)[:size]
	*u = (*u)[size:]
	return data
}

func (u *unpacker) value() Value {
	kind := (*u)[0]
	*u = (*u)[1:]
	switch kind {
	case packedInt:
		return Value{Int: u.number()}
	case packedText:
		return Value{Text: Aligned(u.bytes())}
	case packedIntAndText:
		return Value{Int: u.number(), Text: Aligned(u.bytes())}
	case packedSmallNumeric:
		return Value{Ref: apd.New(u.number(), int32(u.number()))}
	case packedNumeric:
		d := &apd.Decimal{Form: apd.Form(u.number()), Negative: u.number() != 0, Exponent: int32(u.number())}
		d.Coeff.SetBytes(u.bytes())
		return Value{Ref: d}
	case packedInterval:
		return Value{Ref: Interval{Months: int32(u.number()), Days: int32(u.number()), Micros: u.number()}}
	case packedArray:
		items := make([]Value, u.number())
		for i := range items {
			items[i] = u.value()
		}
		return ArrayValue(items)
	case packedRow:
		n := u.number()
		fields, values := make([]Field, n), make([]Value, n)
		for i := range fields {
			fields[i].Type = Type{OID: uint32(u.number()), Mod: int32(u.number())}
			fields[i].Name, values[i] = viewString(u.bytes()), u.value()
		}
		return RowValue(fields, values)
	}
	return Null
}

// Aligned returns bytes that will not change as a Value's Text. It copies only those that could be
// a vector but do not start where floats may.
func Aligned(data []byte) string {
	const floatSize = 4
	if len(data)%floatSize == 0 && uintptr(unsafe.Pointer(unsafe.SliceData(data)))%floatSize != 0 {
		return string(data)
	}
	return viewString(data)
}
