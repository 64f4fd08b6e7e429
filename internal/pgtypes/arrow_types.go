package pgtypes

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/sqlerr"
)

const (
	// declaredKey holds a column's PostgreSQL type where its Arrow type does not imply it. It is part of the stored format.
	declaredKey  = "lancegate:pg_type"
	extensionKey = "ARROW:extension:name"
)

var intervalStruct = arrow.StructOf(
	arrow.Field{Name: "months", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	arrow.Field{Name: "days", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	arrow.Field{Name: "microseconds", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
)

var storedAs = map[uint32]arrow.DataType{
	Bool.OID: arrow.FixedWidthTypes.Boolean, Int2.OID: arrow.PrimitiveTypes.Int16, Int4.OID: arrow.PrimitiveTypes.Int32,
	Int8.OID: arrow.PrimitiveTypes.Int64, OID.OID: arrow.PrimitiveTypes.Uint32, XID.OID: arrow.PrimitiveTypes.Uint32,
	TID.OID: arrow.PrimitiveTypes.Int64, Float4.OID: arrow.PrimitiveTypes.Float32, Float8.OID: arrow.PrimitiveTypes.Float64,
	Bytea.OID: arrow.BinaryTypes.Binary, Inet.OID: arrow.BinaryTypes.Binary, UUID.OID: &arrow.FixedSizeBinaryType{ByteWidth: uuidSize},
	Date.OID: arrow.FixedWidthTypes.Date32, Time.OID: arrow.FixedWidthTypes.Time64us, IntervalType.OID: intervalStruct,
	Timestamp.OID: &arrow.TimestampType{Unit: arrow.Microsecond}, Timestamptz.OID: arrow.FixedWidthTypes.Timestamp_us,
}

// ArrowType returns the type in which a new column is stored. Strings, JSON, timetz and the
// numerics that no Arrow decimal can hold are stored as their text.
func (t Type) ArrowType() arrow.DataType {
	if stored, ok := storedAs[t.OID]; ok {
		return stored
	}
	switch precision, scale := t.PrecisionAndScale(); {
	case t.IsNamedOID():
		return arrow.PrimitiveTypes.Uint32
	case t.IsArray():
		return arrow.ListOf(t.Elem().ArrowType())
	case t.IsVector():
		element := arrow.PrimitiveTypes.Float32
		if t.Is(Halfvec) {
			element = arrow.FixedWidthTypes.Float16
		}
		if t.Mod < 0 {
			return arrow.ListOf(element)
		}
		return arrow.FixedSizeListOf(t.Mod, element)
	case !t.Is(Numeric) || t.Mod < 0 || scale < 0 || scale > precision || precision > 76:
		return arrow.BinaryTypes.String
	case precision > 38:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	default:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
}

// ArrowField describes a new column so that FromArrow gives its type back.
func (t Type) ArrowField(name string, nullable bool) (arrow.Field, error) {
	field := arrow.Field{Name: name, Type: t.ArrowType(), Nullable: nullable}
	switch {
	case t.Is(Unknown), t.Is(Void), t.Is(Record), t.IsArray() && t.Elem().Is(Record):
		return field, sqlerr.New(sqlerr.DatatypeMismatch, "column %q has pseudo-type %s", name, t)
	case t.Info().OnlyNull, slices.ContainsFunc([]Type{Aclitem, Inet, Bit, Varbit}, func(item Type) bool { return t.Is(item) || t.IsArray() && t.Elem().Is(item) }):
		return field, sqlerr.Unsupported("a column of type %s is not supported", t)
	case t.Is(UUID):
		// Arrow libraries write the empty key too, and Lance refuses their appends to a column without it.
		field.Metadata = arrow.NewMetadata([]string{extensionKey, "ARROW:extension:metadata"}, []string{"arrow.uuid", ""})
	case FromArrow(field) != t:
		field.Metadata = arrow.MetadataFrom(map[string]string{declaredKey: t.String()})
	}
	return field, nil
}

// FromArrow returns the type as which a column is seen.
func FromArrow(field arrow.Field) Type {
	if name, ok := field.Metadata.GetValue(declaredKey); ok {
		// Another writer may have cast the column since.
		if declared, err := ParseName(name); err == nil && sameLayout(declared.ArrowType(), field.Type) {
			return declared
		}
	}
	extension, _ := field.Metadata.GetValue(extensionKey)
	switch t := field.Type.(type) {
	case *arrow.StringType:
		if extension == "arrow.json" {
			return JSONB
		}
	case *arrow.FixedSizeBinaryType:
		if extension == "arrow.uuid" && t.ByteWidth == uuidSize {
			return UUID
		}
	case arrow.DecimalType:
		return numericType(t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return withUnit(Timestamptz, t.Unit)
		}
		return withUnit(Timestamp, t.Unit)
	case *arrow.Time32Type:
		return withUnit(Time, t.Unit)
	case *arrow.MapType:
		return JSONB
	case arrow.ListLikeType:
		return listType(t)
	}
	if plain, ok := seenAs[field.Type.ID()]; ok {
		return plain
	}
	return JSONB
}

var seenAs = map[arrow.Type]Type{
	arrow.NULL: Text, arrow.BOOL: Bool, arrow.INT8: Int2, arrow.INT16: Int2, arrow.INT32: Int4, arrow.INT64: Int8,
	arrow.UINT8: Int2, arrow.UINT16: Int4, arrow.UINT32: Int8, arrow.UINT64: numericType(20, 0),
	arrow.FLOAT16: Float4, arrow.FLOAT32: Float4, arrow.FLOAT64: Float8,
	arrow.STRING: Text, arrow.BINARY: Bytea, arrow.FIXED_SIZE_BINARY: Bytea,
	arrow.DATE32: Date, arrow.DATE64: Date, arrow.TIME64: Time, arrow.DURATION: IntervalType,
}

func withUnit(t Type, unit arrow.TimeUnit) Type {
	if unit < arrow.Microsecond {
		t.Mod = 3 * int32(unit)
	}
	return t
}

func listType(t arrow.ListLikeType) Type {
	if fixed, ok := t.(*arrow.FixedSizeListType); ok && fixed.Len() <= MaxDimensions {
		switch t.Elem().ID() {
		case arrow.FLOAT32:
			return Type{OID: Vector.OID, Mod: fixed.Len()}
		case arrow.FLOAT16:
			return Type{OID: Halfvec.OID, Mod: fixed.Len()}
		}
	}
	if array, ok := FromArrow(t.ElemField()).Array(); ok && !arrow.IsNested(t.Elem().ID()) {
		return array
	}
	return JSONB
}

// sameLayout ignores the names of list items, which writers choose freely.
func sameLayout(a, b arrow.DataType) bool {
	if x, ok := a.(*arrow.ListType); ok {
		y, ok := b.(*arrow.ListType)
		return ok && sameLayout(x.Elem(), y.Elem())
	}
	return arrow.TypeEqual(a, b)
}
