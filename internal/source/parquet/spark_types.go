package parquet

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// declaredKey holds, in a field's metadata, the PostgreSQL type where Spark's does not imply it. It is part of the stored format.
const declaredKey = "lancegate:pg_type"

var arrowTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "byte": arrow.PrimitiveTypes.Int8, "short": arrow.PrimitiveTypes.Int16,
	"integer": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float32,
	"double": arrow.PrimitiveTypes.Float64, "binary": arrow.BinaryTypes.Binary, "date": arrow.FixedWidthTypes.Date32,
	"timestamp": arrow.FixedWidthTypes.Timestamp_us, "timestamp_ntz": &arrow.TimestampType{Unit: arrow.Microsecond},
	"variant": arrow.StructOf(Nullable("metadata", arrow.BinaryTypes.Binary), Nullable("value", arrow.BinaryTypes.Binary)),
}

var sparkNames = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT8: "byte", arrow.INT16: "short", arrow.INT32: "integer", arrow.INT64: "long",
	arrow.UINT8: "short", arrow.UINT16: "integer", arrow.UINT32: "long", arrow.UINT64: "decimal(20,0)",
	arrow.FLOAT16: "float", arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.BINARY: "binary", arrow.FIXED_SIZE_BINARY: "binary",
	arrow.DATE32: "date", arrow.DATE64: "date", arrow.TIME32: "long", arrow.TIME64: "long", arrow.DURATION: "long",
}

// Nullable returns a field without metadata.
func Nullable(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// FieldsOf describes Arrow fields as Spark would. ArrowFields gives their PostgreSQL types back.
func FieldsOf(fields []arrow.Field) []tabledef.Field {
	described := membersOf(fields)
	for i, field := range fields {
		t := pgtypes.FromArrow(field)
		if stamp, isStamp := field.Type.(*arrow.TimestampType); isStamp && stamp.Unit < arrow.Microsecond {
			t = t.Bare()
		}
		if t != pgtypes.FromArrow(ArrowFields(described[i : i+1])[0]) {
			described[i].Metadata = map[string]any{declaredKey: t.String()}
		}
	}
	return described
}

func membersOf(fields []arrow.Field) []tabledef.Field {
	members := make([]tabledef.Field, len(fields))
	for i, field := range fields {
		members[i] = tabledef.Field{Name: field.Name, Type: sparkType(field.Type)}
	}
	return members
}

func sparkType(t arrow.DataType) tabledef.DataType {
	const maxPrecision = 38
	name, isPlain := sparkNames[t.ID()]
	switch t := t.(type) {
	case *arrow.StructType:
		return tabledef.DataType{Name: "struct", Fields: membersOf(t.Fields())}
	case *arrow.MapType:
		return tabledef.DataType{Name: "map", Key: new(sparkType(t.KeyType())), Element: new(sparkType(t.ItemType()))}
	case arrow.ListLikeType:
		return tabledef.DataType{Name: "array", Element: new(sparkType(t.Elem()))}
	case arrow.DecimalType:
		name, isPlain = fmt.Sprintf("decimal(%d,%d)", t.GetPrecision(), t.GetScale()), t.GetPrecision() <= maxPrecision
	case *arrow.TimestampType:
		if name, isPlain = "timestamp", true; t.TimeZone == "" {
			name = "timestamp_ntz"
		}
	}
	if !isPlain {
		name = "string"
	}
	return tabledef.DataType{Name: name}
}

// ArrowFields returns the types in which the columns of a Spark schema are read.
func ArrowFields(fields []tabledef.Field) []arrow.Field {
	read := make([]arrow.Field, len(fields))
	for i, field := range fields {
		read[i] = Nullable(field.Name, ArrowType(field.Type))
		if declared, isDeclared := declaredField(field); isDeclared {
			read[i] = declared
		}
	}
	return read
}

// declaredField passes over a declaration that does not fit the field, since another engine may have changed that.
func declaredField(field tabledef.Field) (declared arrow.Field, fits bool) {
	name, _ := field.Metadata[declaredKey].(string)
	if name == "" {
		return declared, false
	}
	t, err := pgtypes.ParseName(name)
	if err != nil {
		return declared, false
	} else if t.Is(pgtypes.IntervalType) && field.Type.Name == "long" {
		return Nullable(field.Name, arrow.FixedWidthTypes.Duration_us), true
	}
	declared, err = t.ArrowField(field.Name, true)
	stored := field.Type.Hive()
	if t.IsVector() {
		stored = strings.Replace(stored, "double", "float", 1)
	}
	return declared, err == nil && sparkType(declared.Type).Hive() == stored
}

// ArrowType returns the type in which values of a Spark type are read. Strings of any length, and void, are strings.
func ArrowType(t tabledef.DataType) arrow.DataType {
	switch precision, scale, isDecimal := t.Decimal(); {
	case isDecimal:
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
	case t.Name == "array":
		return arrow.ListOf(ArrowType(*t.Element))
	case t.Name == "map":
		return arrow.MapOf(ArrowType(*t.Key), ArrowType(*t.Element))
	case t.Name == "struct":
		members := make([]arrow.Field, len(t.Fields))
		for i, member := range t.Fields {
			members[i] = Nullable(member.Name, ArrowType(member.Type))
		}
		return arrow.StructOf(members...)
	case arrowTypes[t.Name] != nil:
		return arrowTypes[t.Name]
	}
	return arrow.BinaryTypes.String
}
