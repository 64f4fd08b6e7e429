package pgtypes

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// AppendKey appends bytes that order and equal one another as the values do, which are not NULL.
// No key is the start of another.
func (t Type) AppendKey(dst []byte, v Value) []byte {
	switch ref := v.Ref.(type) {
	case *apd.Decimal:
		return appendNumericKey(dst, v)
	case Interval:
		for _, part := range ref.span() {
			dst = appendIntKey(dst, part)
		}
		return dst
	case []Value:
		for _, item := range ref {
			dst = t.Elem().appendPartKey(dst, item)
		}
		return append(dst, 0)
	case *Row:
		for i, field := range ref.Fields {
			dst = field.Type.appendPartKey(binary.BigEndian.AppendUint32(append(dst, 1), field.Type.OID), ref.Values[i])
		}
		return append(dst, 0)
	}
	switch {
	case t.Is(Float4), t.Is(Float8):
		return appendFloatKey(dst, v.Float())
	case t.Is(JSONB):
		return appendJSONBKey(dst, v)
	case t.IsVector():
		for _, element := range v.Vector() {
			dst = appendFloatKey(append(dst, 1), float64(element))
		}
		return append(dst, 0)
	case t.Is(Bpchar):
		v.Text = strings.TrimRight(v.Text, " ")
	}
	return append(append(appendIntKey(dst, v.Int), strings.ReplaceAll(v.Text, "\x00", "\x00\x01")...), 0, 0)
}

// appendPartKey sorts an item or a field after the end of its container, and a NULL last.
func (t Type) appendPartKey(dst []byte, v Value) []byte {
	if v.Null {
		return append(dst, 2)
	}
	return t.AppendKey(append(dst, 1), v)
}

func appendIntKey(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

func appendFloatKey(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return appendIntKey(dst, math.MaxInt64)
	case f <= 0:
		return appendIntKey(dst, -int64(math.Float64bits(math.Abs(f))))
	}
	return appendIntKey(dst, int64(math.Float64bits(f)))
}
