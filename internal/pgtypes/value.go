// Package pgtypes is PostgreSQL's data types: their values, their text and binary forms, and how
// Arrow columns hold them.
package pgtypes

import (
	"cmp"
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/columnar"
)

// Value is one value, whose type is known from its context. Values never change, and the common
// ones need no allocation.
type Value struct {
	// Int holds booleans, integers and oids; a float's bits as a float64; a date as days and a
	// timestamp as microseconds since 1970; a time as microseconds since midnight.
	Int int64
	// Text holds strings, bytea, uuid, json, jsonb in its normal form, and a vector's floats.
	Text string
	// Ref holds a numeric, an interval, an array's items or a record.
	Ref  any
	Null bool
}

// Null is the NULL of any type.
var Null = Value{Null: true}

// Interval is a value of type interval.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// Env holds the session's settings that text forms depend on.
type Env struct {
	Zone *time.Location
	// TimelineZone is that of the clocks which wrote Hudi timelines that record none. Nil means UTC.
	TimelineZone *time.Location
	// DayFirst reads 1/2/2024 as the first of February.
	DayFirst bool
	// Now is the start of the transaction.
	Now time.Time
	// Names is the catalog as the statement sees it. It may be nil.
	Names Names
	// VectorSchema is a second schema under which statements may name pgvector's types and functions, or empty.
	VectorSchema string
}

// ZoneOfTimelines returns the TimelineZone, or UTC.
func (e *Env) ZoneOfTimelines() *time.Location { return cmp.Or(e.TimelineZone, time.UTC) }

// BoolValue returns a boolean.
func BoolValue(b bool) Value {
	if b {
		return Value{Int: 1}
	}
	return Value{}
}

// FloatValue returns a real or a double precision.
func FloatValue(f float64) Value { return Value{Int: int64(math.Float64bits(f))} }

// vectorValue returns a vector or halfvec that shares the elements.
func vectorValue(elements []float32) Value { return Value{Text: viewString(columnar.Bytes(elements))} }

// IsTrue reports whether a boolean is true, and not false or NULL.
func (v Value) IsTrue() bool { return !v.Null && v.Int != 0 }

// Float returns a real or a double precision.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// Vector returns the elements of a vector or halfvec.
func (v Value) Vector() []float32 {
	return columnar.View[float32](unsafe.Slice(unsafe.StringData(v.Text), len(v.Text)))
}

// Numeric returns a numeric.
func (v Value) Numeric() *apd.Decimal { return v.Ref.(*apd.Decimal) }

// Interval returns an interval.
func (v Value) Interval() Interval { return v.Ref.(Interval) }

// Items returns the items of an array.
func (v Value) Items() []Value { return v.Ref.([]Value) }

// Size estimates the bytes of the value's data.
func (v Value) Size() int {
	size := 8 + len(v.Text)
	switch ref := v.Ref.(type) {
	case []Value:
		for _, item := range ref {
			size += item.Size()
		}
	case *Row:
		size += ArrayValue(ref.Values).Size()
	case *apd.Decimal:
		size += 16 + ref.Coeff.BitLen()/3
	}
	return size
}

// Detached returns the value in memory of its own, so that keeping it does not keep a whole column.
func (v Value) Detached() Value {
	v.Text = strings.Clone(v.Text)
	switch ref := v.Ref.(type) {
	case []Value:
		v, _ = MapItems(v, func(item Value) (Value, error) { return item.Detached(), nil })
	case *Row:
		v = RowValue(ref.Fields, ArrayValue(ref.Values).Detached().Items())
	}
	return v
}

func viewString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
