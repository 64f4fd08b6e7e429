package parquetdir

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// footing is what a table's columns and size need of one footer, which takes far more memory.
type footing struct {
	fields []arrow.Field
	rows   int
}

// storedFields returns the columns of all files together, in the order in which they first appear, and notes each file's rows.
func (l Location) storedFields(ctx context.Context, files []*fileset.File) (merged []arrow.Field, _ error) {
	footings := make([]footing, len(files))
	if err := l.Each(ctx, len(files), func(i int) (err error) {
		footings[i], err = store.Cached(l.Cache, store.CacheKey{Object: files[i].Identity, Kind: "parquet fields"}, func() (footing, int, error) {
			const bytesPerField = 256
			footer, err := l.Footer(ctx, files[i].Identity)
			if err != nil {
				return footing{}, 0, err
			}
			return footing{fields: footer.Fields, rows: footer.Rows}, bytesPerField * len(footer.Fields), nil
		})
		return err
	}); err != nil {
		return nil, err
	}
	// Writers guess the types of a file without rows, so those count only if there is no other.
	hasRows := slices.ContainsFunc(footings, func(f footing) bool { return f.rows > 0 })
	for i, f := range footings {
		if files[i].Rows = int64(f.rows); f.rows == 0 && (hasRows || i > 0) {
			continue
		}
		var clash int
		if merged, clash = mergeFields(merged, f.fields); clash >= 0 {
			field := f.fields[clash]
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q is %s in file %q, and %s in those before it",
				field.Name, field.Type, files[i].Key, merged[parquet.Position(merged, field.Name)].Type).
				WithHint("Declare the column's type in a definition, or write the file again.")
		}
	}
	return merged, nil
}

// hasTwin reports whether a field's name differs from a name only in case.
func hasTwin(fields []arrow.Field, name string) bool {
	return slices.ContainsFunc(fields, func(field arrow.Field) bool { return field.Name != name && strings.EqualFold(field.Name, name) })
}

// mergeFields changes its first argument. It returns the position in the second of a field that does not fit, or -1.
func mergeFields(merged, fields []arrow.Field) (_ []arrow.Field, clash int) {
	for i, field := range fields {
		at := i
		if i >= len(merged) || merged[i].Name != field.Name {
			if at = parquet.Position(merged, field.Name); at >= 0 && merged[at].Name != field.Name && hasTwin(fields, field.Name) {
				at = -1
			}
		}
		if field.Nullable = true; at < 0 {
			merged = append(merged, field)
		} else if t := mergeTypes(merged[at].Type, field.Type); t == nil {
			return merged, i
		} else {
			merged[at].Type = t
		}
	}
	return merged, -1
}

// mergeTypes returns a type that holds the values of two, or nil.
func mergeTypes(a, b arrow.DataType) arrow.DataType {
	isNumber := func(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) }
	switch {
	case b.ID() == arrow.NULL || arrow.TypeEqual(a, b):
		return a
	case a.ID() == arrow.NULL:
		return b
	case isNumber(a) && isNumber(b):
		return mergeNumbers(a, b)
	case arrow.IsBinaryLike(a.ID()) && arrow.IsBinaryLike(b.ID()):
		return arrow.BinaryTypes.Binary
	case arrow.IsNested(a.ID()) && arrow.IsNested(b.ID()):
		return mergeNested(a, b)
	case a.ID() != b.ID():
		return nil
	}
	switch a := a.(type) {
	case *arrow.TimestampType:
		if (a.TimeZone == "") == (b.(*arrow.TimestampType).TimeZone == "") {
			return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: a.TimeZone}
		}
	case *arrow.Decimal128Type:
		const maxPrecision = 38
		other := b.(*arrow.Decimal128Type)
		scale := max(a.Scale, other.Scale)
		if precision := max(a.Precision-a.Scale, other.Precision-other.Scale) + scale; precision <= maxPrecision {
			return &arrow.Decimal128Type{Precision: precision, Scale: scale}
		}
	}
	return nil
}

func mergeNumbers(a, b arrow.DataType) arrow.DataType {
	bits := func(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }
	if bits(a) < bits(b) {
		a, b = b, a
	}
	switch {
	case arrow.IsFloating(a.ID()) != arrow.IsFloating(b.ID()):
		// pandas writes integers as doubles in the files in which one is missing.
		return arrow.PrimitiveTypes.Float64
	case arrow.IsUnsignedInteger(a.ID()) == arrow.IsUnsignedInteger(b.ID()):
		return a
	case a.ID() == arrow.UINT64 || b.ID() == arrow.UINT64:
		return &arrow.Decimal128Type{Precision: 20}
	}
	return arrow.PrimitiveTypes.Int64
}

func mergeNested(a, b arrow.DataType) arrow.DataType {
	if (a.ID() == arrow.STRUCT) != (b.ID() == arrow.STRUCT) || (a.ID() == arrow.MAP) != (b.ID() == arrow.MAP) {
		return nil
	}
	switch a := a.(type) {
	case *arrow.StructType:
		if members, clash := mergeFields(a.Fields(), b.(*arrow.StructType).Fields()); clash < 0 {
			return arrow.StructOf(members...)
		}
	case *arrow.MapType:
		other := b.(*arrow.MapType)
		if key, item := mergeTypes(a.KeyType(), other.KeyType()), mergeTypes(a.ItemType(), other.ItemType()); key != nil && item != nil {
			return arrow.MapOf(key, item)
		}
	case arrow.ListLikeType:
		item, length := mergeTypes(a.Elem(), b.(arrow.ListLikeType).Elem()), parquet.FixedLength(a)
		if item != nil && length >= 0 && length == parquet.FixedLength(b) {
			return arrow.FixedSizeListOf(int32(length), item)
		} else if item != nil {
			return arrow.ListOf(item)
		}
	}
	return nil
}
