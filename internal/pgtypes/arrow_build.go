package pgtypes

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// Builder collects values into an Arrow column. After an error it must be discarded.
type Builder struct {
	column array.Builder
	add    appender
}

type appender func(v Value) error

// NewBuilder takes values of type t, which is what FromArrow says of stored, or has stored as its ArrowType.
func NewBuilder(stored arrow.DataType, t Type) *Builder {
	column := array.NewBuilder(memory.DefaultAllocator, stored)
	return &Builder{column: column, add: newAppender(column, t, true)}
}

// Append copies a value that obeys the type's modifier. It fails if the column's own type is narrower still.
func (b *Builder) Append(v Value) error { return b.add(v) }

// Reserve makes room for some more rows, with their items if the column has fixed-size lists.
func (b *Builder) Reserve(rows int) {
	b.column.Reserve(rows)
	if lists, ok := b.column.(*array.FixedSizeListBuilder); ok {
		lists.ValueBuilder().Reserve(rows * int(lists.Type().(*arrow.FixedSizeListType).Len()))
	}
}

// Finish returns the column and starts a new one.
func (b *Builder) Finish() arrow.Array { return b.column.NewArray() }

// Repeat returns a column that has one value throughout.
func (t Type) Repeat(v Value, rows int) (arrow.Array, error) {
	builder := NewBuilder(t.ArrowType(), t)
	for range rows {
		if err := builder.Append(v); err != nil {
			return nil, err
		}
	}
	return builder.Finish(), nil
}

func doesNotFit(column array.Builder) *sqlerr.Error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value is out of range for a column stored as %s", column.Type())
}

func newAppender(column array.Builder, t Type, nullable bool) appender {
	add := presentAppender(column, t)
	return func(v Value) error {
		switch {
		case !v.Null:
			return add(v)
		case !nullable:
			return errNestedNull()
		}
		column.AppendNull()
		return nil
	}
}

func errNestedNull() error {
	return sqlerr.New(sqlerr.NotNullViolation, "a nested field that is stored as NOT NULL has no value")
}

type appendsTo[T any] interface {
	array.Builder
	Append(value T)
}

func plainAppender[T any](column appendsTo[T], convert func(Value) T) appender {
	return func(v Value) error {
		column.Append(convert(v))
		return nil
	}
}

// scaledAppender stores Int * times / per, which must fit T.
func scaledAppender[T ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32](column appendsTo[T], times, per int64) appender {
	return func(v Value) error {
		n := v.Int * times / per
		if int64(T(n)) != n || times != per && (v.IsInfinite() || n*per/times != v.Int) {
			return doesNotFit(column)
		}
		column.Append(T(n))
		return nil
	}
}

func unitAppender[T ~int32 | ~int64](column appendsTo[T]) appender {
	unit := column.Type().(arrow.TemporalWithUnit).TimeUnit().Multiplier()
	return scaledAppender(column, int64(max(time.Microsecond/unit, 1)), int64(max(unit/time.Microsecond, 1)))
}

func presentAppender(column array.Builder, t Type) appender {
	switch column := column.(type) {
	case *array.BooleanBuilder:
		return plainAppender(column, Value.IsTrue)
	case *array.StringBuilder:
		if t.Is(Numeric) || t.Is(Timetz) {
			format := t.Info().format
			return plainAppender(column, func(v Value) string { return viewString(format(nil, v, nil)) })
		}
		return plainAppender(column, func(v Value) string { return v.Text })
	case *array.BinaryBuilder:
		return plainAppender(column, func(v Value) []byte { return []byte(v.Text) })
	case *array.FixedSizeBinaryBuilder:
		return func(v Value) error {
			if size := columnar.Width(column.Type()); len(v.Text) != size {
				return sqlerr.New(sqlerr.DataException, "expected %d bytes, not %d", size, len(v.Text))
			}
			column.Append([]byte(v.Text))
			return nil
		}
	}
	if arrow.IsNested(column.Type().ID()) {
		return nestedAppender(column, t)
	}
	return numberAppender(column)
}

func numberAppender(column array.Builder) appender {
	switch column := column.(type) {
	case *array.Int8Builder:
		return scaledAppender(column, 1, 1)
	case *array.Int16Builder:
		return scaledAppender(column, 1, 1)
	case *array.Int32Builder:
		return scaledAppender(column, 1, 1)
	case *array.Int64Builder:
		return scaledAppender(column, 1, 1)
	case *array.Uint8Builder:
		return scaledAppender(column, 1, 1)
	case *array.Uint16Builder:
		return scaledAppender(column, 1, 1)
	case *array.Uint32Builder:
		return scaledAppender(column, 1, 1)
	case *array.Float16Builder:
		return func(v Value) error {
			if math.Abs(v.Float()) >= 65520 && !math.IsInf(v.Float(), 0) {
				return doesNotFit(column)
			}
			column.Append(float16.FromBits(columnar.FloatToHalf(float32(v.Float()))))
			return nil
		}
	case *array.Float32Builder:
		return plainAppender(column, func(v Value) float32 { return float32(v.Float()) })
	case *array.Float64Builder:
		return plainAppender(column, Value.Float)
	case *array.Uint64Builder, *array.Decimal128Builder, *array.Decimal256Builder:
		return func(v Value) error { return appendDecimal(column, v.Numeric()) }
	}
	return temporalAppender(column)
}

func appendDecimal(column array.Builder, d *apd.Decimal) error {
	if d.Form != apd.Finite {
		return doesNotFit(column).WithHint("Only a numeric without a precision can hold NaN.")
	}
	switch column := column.(type) {
	case *array.Decimal128Builder:
		column.Append(decimal128.FromBigInt(Coefficient(d, column.Type().(arrow.DecimalType).GetScale())))
	case *array.Decimal256Builder:
		column.Append(decimal256.FromBigInt(Coefficient(d, column.Type().(arrow.DecimalType).GetScale())))
	case *array.Uint64Builder:
		n := Coefficient(d, 0)
		if !n.IsUint64() {
			return doesNotFit(column)
		}
		column.Append(n.Uint64())
	}
	return nil
}

func temporalAppender(column array.Builder) appender {
	switch column := column.(type) {
	case *array.Date32Builder:
		return plainAppender(column, func(v Value) arrow.Date32 { return arrow.Date32(daysTo32(v.Int)) })
	case *array.Date64Builder:
		return scaledAppender(column, MicrosPerDay/1000, 1)
	case *array.Time32Builder:
		return unitAppender(column)
	case *array.Time64Builder:
		return unitAppender(column)
	case *array.TimestampBuilder:
		return unitAppender(column)
	case *array.DurationBuilder:
		add := unitAppender(column)
		return func(v Value) error {
			span := v.Interval().span()
			if v.Interval().Months != 0 || max(span[0], -span[0]) > maxTimestampDays {
				return doesNotFit(column).WithHint("A duration has no months; give the length in days.")
			}
			return add(Value{Int: span[0]*MicrosPerDay + span[1]})
		}
	}
	return func(Value) error { return doesNotFit(column) }
}

// beginList starts a row of n items.
func beginList(column array.ListLikeBuilder, n int) error {
	if fixed, ok := column.Type().(*arrow.FixedSizeListType); ok && int(fixed.Len()) != n {
		return sqlerr.New(sqlerr.DataException, "expected %d elements, not %d", fixed.Len(), n)
	}
	column.Append(true)
	return nil
}

func nestedAppender(column array.Builder, t Type) appender {
	switch {
	case t.Is(IntervalType):
		fields := column.(*array.StructBuilder)
		return func(v Value) error {
			fields.Append(true)
			fields.FieldBuilder(0).(*array.Int32Builder).Append(v.Interval().Months)
			fields.FieldBuilder(1).(*array.Int32Builder).Append(v.Interval().Days)
			fields.FieldBuilder(2).(*array.Int64Builder).Append(v.Interval().Micros)
			return nil
		}
	case t.IsVector():
		list := column.(array.ListLikeBuilder)
		return func(v Value) error {
			err := beginList(list, len(v.Vector()))
			if floats, ok := list.ValueBuilder().(*array.Float32Builder); ok {
				floats.AppendValues(v.Vector(), nil)
				return err
			}
			for _, x := range v.Vector() {
				list.ValueBuilder().(*array.Float16Builder).Append(float16.FromBits(columnar.FloatToHalf(x)))
			}
			return err
		}
	case t.IsArray():
		list := column.(array.ListLikeBuilder)
		add := newAppender(list.ValueBuilder(), t.Elem(), column.Type().(arrow.ListLikeType).ElemField().Nullable)
		return func(v Value) error { return appendItems(list, v.Items(), add) }
	}
	add := documentAppender(arrow.Field{Type: column.Type(), Nullable: true}, column)
	return func(v Value) error {
		document, err := decodeJSON(v.Text)
		if err != nil {
			return err
		}
		return add(document)
	}
}

func appendItems[T any, F ~func(T) error](list array.ListLikeBuilder, items []T, add F) error {
	err := beginList(list, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		err = add(items[i])
	}
	return err
}
