package parquet

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// Conform gives a column the type that its table has now. Members of structs are matched by name, and
// missing ones are NULL. Bytes of the right length become the items of a fixed-size list.
func Conform(ctx context.Context, column arrow.Array, to arrow.DataType) (arrow.Array, error) {
	from := column.DataType()
	if arrow.TypeEqual(from, to) {
		return column, nil
	} else if from.ID() == arrow.NULL || column.Len() == 0 {
		return columnar.Nulls(to, column.Len()), nil
	}
	switch to := to.(type) {
	case *arrow.StructType:
		if members, isStruct := column.(*array.Struct); isStruct {
			return conformStruct(ctx, members, to)
		}
	case arrow.ListLikeType:
		if list, isList := column.(array.ListLike); isList {
			return conformList(ctx, list, to)
		} else if fixed, isFixed := to.(*arrow.FixedSizeListType); isFixed && from.ID() == arrow.FIXED_SIZE_BINARY && columnar.Width(from) == columnar.Width(to.Elem())*int(fixed.Len()) {
			items := columnar.Make(to.Elem(), columnar.Validity{Len: column.Len() * int(fixed.Len())}, [][]byte{slices.Clone(columnar.FixedBytes(column))})
			return columnar.Make(to, validityOf(column), nil, items), nil
		}
	default:
		if stamp, isStamp := from.(*arrow.TimestampType); isStamp && to.ID() == arrow.TIMESTAMP {
			// A zone says only how the same numbers are shown.
			column = columnar.Retype(column, &arrow.TimestampType{Unit: stamp.Unit, TimeZone: to.(*arrow.TimestampType).TimeZone})
		}
		options := compute.SafeCastOptions(to)
		options.AllowTimeTruncate, options.AllowFloatTruncate = true, arrow.IsFloating(to.ID())
		if cast, err := compute.CastArray(ctx, column, options); err == nil && (to.ID() != arrow.STRING || !arrow.IsFloating(from.ID())) {
			return cast, nil
		}
	}
	return nil, errMismatch(from, to)
}

func errMismatch(from, to arrow.DataType) error {
	return sqlerr.Unsupported("reading values that are stored as %s in a column of %s is not supported", from, to)
}

func validityOf(column arrow.Array) columnar.Validity {
	validity := columnar.Validity{Len: column.Len()}
	for row := 0; row < column.Len() && column.NullN() > 0; row++ {
		if column.IsNull(row) {
			validity.SetNull(row)
		}
	}
	return validity
}

func conformStruct(ctx context.Context, column *array.Struct, to *arrow.StructType) (_ arrow.Array, err error) {
	members, stored := make([]arrow.Array, to.NumFields()), column.DataType().(*arrow.StructType).Fields()
	for i, field := range to.Fields() {
		if at := Position(stored, field.Name); at < 0 {
			members[i] = columnar.Nulls(field.Type, column.Len())
		} else if members[i], err = Conform(ctx, column.Field(at), field.Type); err != nil {
			return nil, err
		}
	}
	return columnar.Make(to, validityOf(column), nil, members...), nil
}

func conformList(ctx context.Context, list array.ListLike, to arrow.ListLikeType) (arrow.Array, error) {
	items := columnar.Items(list)
	if entries, isStruct := items.(*array.Struct); to.ID() == arrow.MAP && isStruct && entries.NumField() == 2 {
		// Writers name the two halves of an entry as they like.
		named := arrow.StructOf(arrow.Field{Name: "key", Type: entries.Field(0).DataType()}, arrow.Field{Name: "value", Type: entries.Field(1).DataType()})
		items = columnar.Make(named, columnar.Validity{Len: items.Len()}, nil, entries.Field(0), entries.Field(1))
	}
	items, err := Conform(ctx, items, to.Elem())
	if err != nil {
		return nil, err
	}
	offsets := make([]int32, list.Len()+1)
	for row := range list.Len() {
		start, end := list.ValueOffsets(row)
		offsets[row+1] = offsets[row] + int32(end-start)
	}
	if fixed, isFixed := to.(*arrow.FixedSizeListType); isFixed {
		return fixLength(list, offsets, items, fixed)
	}
	return columnar.Make(to, validityOf(list), [][]byte{columnar.Bytes(offsets)}, items), nil
}

// fixLength gives each NULL the blank items that it has in a fixed-size list.
func fixLength(list arrow.Array, offsets []int32, items arrow.Array, to *arrow.FixedSizeListType) (_ arrow.Array, err error) {
	for row := range list.Len() {
		if length := offsets[row+1] - offsets[row]; list.IsValid(row) && length != to.Len() {
			return nil, sqlerr.New(sqlerr.DataException, "expected %d dimensions, not %d", to.Len(), length)
		}
	}
	if list.NullN() > 0 {
		blank := array.NewBuilder(memory.DefaultAllocator, to.Elem())
		blank.AppendEmptyValue()
		picks := make([]columnar.Pick, list.Len()*int(to.Len()))
		for i := range picks {
			if row := i / int(to.Len()); list.IsValid(row) {
				picks[i] = columnar.Pick{Source: 1, Row: offsets[row] + int32(i)%to.Len()}
			}
		}
		if items, err = columnar.Gather(to.Elem(), []arrow.Array{blank.NewArray(), items}, picks); err != nil {
			return nil, err
		}
	}
	return columnar.Make(to, validityOf(list), nil, items), nil
}
