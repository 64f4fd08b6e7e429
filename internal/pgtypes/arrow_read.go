package pgtypes

import (
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// Reader returns the value in a row of one column. Strings and vectors share the column's memory.
type Reader func(row int) (Value, error)

// NewReader reads a column as the type that FromArrow gave it, or that it was built for.
func NewReader(column arrow.Array, t Type) Reader {
	read := presentReader(column, t)
	if column.NullN() == 0 {
		return read
	}
	return func(row int) (Value, error) {
		if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
			return Null, nil
		}
		return read(row)
	}
}

func numbers[T columnar.Number](column arrow.Array, convert func(T) (Value, error)) Reader {
	values := columnar.View[T](columnar.FixedBytes(column))
	return func(row int) (Value, error) { return convert(values[row]) }
}

func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](column arrow.Array) Reader {
	values := columnar.View[T](columnar.FixedBytes(column))
	return func(row int) (Value, error) { return Value{Int: int64(values[row])}, nil }
}

func presentReader(column arrow.Array, t Type) Reader {
	switch column := column.(type) {
	case *array.Boolean:
		return func(row int) (Value, error) { return BoolValue(column.Value(row)), nil }
	case *array.String:
		return stringReader(column, t)
	case *array.Binary:
		return func(row int) (Value, error) { return Value{Text: viewString(column.Value(row))}, nil }
	case *array.FixedSizeBinary:
		return func(row int) (Value, error) { return Value{Text: viewString(column.Value(row))}, nil }
	case *array.Decimal128:
		scale := column.DataType().(arrow.DecimalType).GetScale()
		return func(row int) (Value, error) {
			n := column.Value(row)
			if low := int64(n.LowBits()); n.HighBits() == low>>63 && scale >= 0 {
				return Value{Ref: apd.New(low, -scale)}, nil
			}
			return NumericOf(n.BigInt(), scale), nil
		}
	case *array.Decimal256:
		scale := column.DataType().(arrow.DecimalType).GetScale()
		return func(row int) (Value, error) { return NumericOf(column.Value(row).BigInt(), scale), nil }
	}
	if arrow.IsNested(column.DataType().ID()) {
		return nestedReader(column, t)
	}
	return numberReader(column)
}

func numberReader(column arrow.Array) Reader {
	switch column.DataType().ID() {
	case arrow.INT8:
		return integers[int8](column)
	case arrow.INT16:
		return integers[int16](column)
	case arrow.INT32:
		return integers[int32](column)
	case arrow.INT64:
		return integers[int64](column)
	case arrow.UINT8:
		return integers[uint8](column)
	case arrow.UINT16:
		return integers[uint16](column)
	case arrow.UINT32:
		return integers[uint32](column)
	case arrow.UINT64:
		return numbers(column, func(n uint64) (Value, error) { return NumericOf(new(big.Int).SetUint64(n), 0), nil })
	case arrow.FLOAT16:
		return numbers(column, func(n uint16) (Value, error) { return FloatValue(float64(columnar.HalfToFloat(n))), nil })
	case arrow.FLOAT32:
		return numbers(column, func(f float32) (Value, error) { return FloatValue(float64(f)), nil })
	case arrow.FLOAT64:
		return integers[int64](column)
	}
	return temporalReader(column)
}

// toMicros drops the nanoseconds that PostgreSQL cannot hold.
func toMicros(n int64, unit arrow.TimeUnit) (int64, error) {
	if unit == arrow.Nanosecond {
		return FloorDiv(n, 1000), nil
	}
	factor := int64(unit.Multiplier() / time.Microsecond)
	if n*factor/factor != n {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "a stored time of %d %s is out of range", n, unit)
	}
	return n * factor, nil
}

func temporalReader(column arrow.Array) Reader {
	scaled := func(unit arrow.TimeUnit, build func(micros int64) (Value, error)) func(int64) (Value, error) {
		return func(n int64) (Value, error) {
			micros, err := toMicros(n, unit)
			if err != nil {
				return Null, err
			}
			return build(micros)
		}
	}
	switch t := column.DataType().(type) {
	case *arrow.Date32Type:
		return numbers(column, func(days int32) (Value, error) { return daysOf32(days), nil })
	case *arrow.Date64Type:
		return numbers(column, func(ms int64) (Value, error) { return DateValue(FloorDiv(ms, MicrosPerDay/1000)) })
	case *arrow.Time32Type:
		convert := scaled(t.Unit, timeValue)
		return numbers(column, func(n int32) (Value, error) { return convert(int64(n)) })
	case *arrow.Time64Type:
		return numbers(column, scaled(t.Unit, timeValue))
	case *arrow.DurationType:
		return numbers(column, scaled(t.Unit, func(micros int64) (Value, error) { return IntervalValue(0, 0, micros) }))
	case *arrow.TimestampType:
		if t.Unit == arrow.Microsecond {
			return integers[int64](column)
		}
		return numbers(column, scaled(t.Unit, func(micros int64) (Value, error) { return TimestampValue(0, micros) }))
	}
	return func(int) (Value, error) {
		return Null, sqlerr.Unsupported("Arrow type %s is not supported", column.DataType())
	}
}

func stringReader(column *array.String, t Type) Reader {
	if t.Is(Numeric) || t.Is(JSONB) || t.Is(Timetz) {
		parse := t.Info().parse
		return func(row int) (Value, error) { return parse(column.Value(row), documentEnv) }
	}
	return func(row int) (Value, error) {
		text := column.Value(row)
		if strings.IndexByte(text, 0) >= 0 {
			// Clients would take it for the end of the string.
			return Null, sqlerr.New(sqlerr.CharacterNotInRepertoire, "a stored string holds a zero byte, which PostgreSQL text cannot")
		}
		return Value{Text: text}, nil
	}
}

func nestedReader(column arrow.Array, t Type) Reader {
	switch {
	case t.IsVector():
		vectors := columnar.VectorsOf(column)
		return func(row int) (Value, error) { return vectorValue(vectors.At(row)), nil }
	case t.Is(IntervalType):
		fields := column.(*array.Struct)
		months, days, micros := fields.Field(0).(*array.Int32), fields.Field(1).(*array.Int32), fields.Field(2).(*array.Int64)
		return func(row int) (Value, error) {
			return Value{Ref: Interval{Months: months.Value(row), Days: days.Value(row), Micros: micros.Value(row)}}, nil
		}
	case t.IsArray():
		list := column.(array.ListLike)
		read := NewReader(list.ListValues(), t.Elem())
		return func(row int) (Value, error) {
			items, err := readItems(list, row, read)
			return ArrayValue(items), err
		}
	}
	read := documentReader(arrow.Field{Type: column.DataType()}, column)
	return func(row int) (Value, error) {
		document, err := read(row)
		if err != nil {
			return Null, err
		}
		return jsonbValue(document)
	}
}

func readItems[T any, F ~func(int) (T, error)](list array.ListLike, row int, read F) ([]T, error) {
	lo, hi := list.ValueOffsets(row)
	items := make([]T, hi-lo)
	for i := range items {
		var err error
		if items[i], err = read(int(lo) + i); err != nil {
			return nil, err
		}
	}
	return items, nil
}
