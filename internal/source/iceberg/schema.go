package iceberg

import (
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

var arrowTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "int": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
	"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64, "date": arrow.FixedWidthTypes.Date32,
	"time": arrow.FixedWidthTypes.Time64us, "string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary, "unknown": arrow.BinaryTypes.String,
	"timestamp": &arrow.TimestampType{Unit: arrow.Microsecond}, "timestamptz": arrow.FixedWidthTypes.Timestamp_us,
	"timestamp_ns": &arrow.TimestampType{Unit: arrow.Nanosecond}, "timestamptz_ns": arrow.FixedWidthTypes.Timestamp_ns,
}

// describe fills in a table's columns.
func (m *metadata) describe(table *fileset.Table, schema *iceberg.Schema) {
	fields := schema.Fields()
	read := make([]arrow.Field, len(fields))
	for i, field := range fields {
		table.Columns = append(table.Columns, columnOf(field, m.mapping))
		read[i] = table.Columns[i].Field
	}
	table.Fields = parquet.FieldsOf(read)
	for i, field := range fields {
		table.Fields[i].NotNull, table.Fields[i].Comment = field.Required, field.Doc
	}
	table.DeclareVectors(m.Properties)
	table.Comment, table.NeedsIDs, table.IsMapped = m.Properties["comment"], m.mapping == nil, len(m.Schemas) > 1 || m.mapping != nil
}

// columnOf takes the mapping of the field and its siblings.
func columnOf(field iceberg.NestedField, mapping []iceberg.MappedField) fileset.Column {
	column, inner := fileset.Column{Field: parquet.Nullable(field.Name, arrowTypes[field.Type.String()]), ID: field.ID}, []iceberg.MappedField(nil)
	if at := slices.IndexFunc(mapping, func(mapped iceberg.MappedField) bool { return mapped.ID() == field.ID }); at >= 0 {
		column.Names, inner = mapping[at].Names, mapping[at].Fields
	}
	var members []arrow.Field
	if nested, isNested := field.Type.(iceberg.NestedType); isNested {
		for _, each := range nested.Fields() {
			member := columnOf(each, inner)
			if member.Default != nil {
				member.Undefaulted = errDefault(each.Name)
			}
			if column.Members, members = append(column.Members, member), append(members, member.Field); member.Unread != nil {
				column.Unread = member.Unread
			}
		}
	}
	switch t := field.Type.(type) {
	case *iceberg.StructType:
		column.Type = arrow.StructOf(members...)
	case *iceberg.ListType:
		column.Type = arrow.ListOfField(members[0])
	case *iceberg.MapType:
		members[0].Nullable = false
		column.Type = arrow.MapOfFields(members[0], members[1])
	case iceberg.DecimalType:
		column.Type = &arrow.Decimal128Type{Precision: int32(t.Precision()), Scale: int32(t.Scale())}
	case iceberg.FixedType:
		column.Type = &arrow.FixedSizeBinaryType{ByteWidth: t.Len()}
		if t.Len() < 1 || t.Len() > maxFixedBytes {
			column.Type = nil
		}
	case iceberg.UUIDType:
		column.Field, _ = pgtypes.UUID.ArrowField(field.Name, true)
	}
	if column.Type == nil {
		column.Type, column.Unread = arrow.BinaryTypes.Binary, sqlerr.Unsupported("reading column %q, of Iceberg's type %s, is not supported", field.Name, field.Type)
	}
	if field.InitialDefault != nil {
		if column.Default = defaultOf(&column, field.InitialDefault); column.Default == nil {
			column.Undefaulted = errDefault(field.Name)
		}
	}
	return column
}

// maxFixedBytes bounds the room that a chunk of NULLs takes.
const maxFixedBytes = 16 << 10

func errDefault(name string) error {
	return sqlerr.Unsupported("the initial default of %q, which a file of the table needs, is not supported", name)
}

// defaultOf returns nil unless it can give a value of the metadata exactly.
func defaultOf(column *fileset.Column, decoded any) *pgtypes.Value {
	const exactIntegers = 1 << 53
	var text string
	switch v := decoded.(type) {
	case bool:
		text = strconv.FormatBool(v)
	case float64:
		if text = strconv.FormatFloat(v, 'f', -1, 64); !arrow.IsFloating(column.Type.ID()) && math.Abs(v) >= exactIntegers {
			return nil
		}
	case string:
		if text = v; column.SeenAs().Is(pgtypes.Bytea) {
			plain, err := hex.DecodeString(v)
			if text = string(plain); err != nil {
				return nil
			}
		}
	default:
		return nil
	}
	if v, err := column.Parse(text); err == nil {
		return &v
	}
	return nil
}

// leaf is a field that may lie within structs.
type leaf struct {
	// column has no other members than those on the way.
	column fileset.Column
	depth  int
}

// leafOf finds a field in the newest schema that has it, since its type can only have grown, and deletes outlast its column.
func (m *metadata) leafOf(id int) (_ leaf, isFound bool) {
	for _, schema := range slices.Backward(append(slices.Clone(m.Schemas), m.schema)) {
		if field, depth := wayTo(id, schema.Fields()); depth >= 0 {
			return leaf{column: columnOf(field, m.mapping), depth: depth}, true
		}
	}
	return leaf{}, false
}

// wayTo returns a depth of -1 if no field that is not nested itself has the id.
func wayTo(id int, fields []iceberg.NestedField) (_ iceberg.NestedField, depth int) {
	for _, field := range fields {
		if _, isNested := field.Type.(iceberg.NestedType); field.ID == id && !isNested {
			return field, 0
		} else if t, isStruct := field.Type.(*iceberg.StructType); isStruct {
			if member, depth := wayTo(id, t.FieldList); depth >= 0 {
				field.Type = &iceberg.StructType{FieldList: []iceberg.NestedField{member}}
				return field, depth + 1
			}
		}
	}
	return iceberg.NestedField{}, -1
}
