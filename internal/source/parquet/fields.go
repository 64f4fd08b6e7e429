package parquet

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const fieldIDKey = "PARQUET:field_id"

// NoID stands for the id of a field that has none.
const NoID = -1

// FieldID returns the number by which a table format knows a field of a file, or NoID.
func FieldID(field arrow.Field) int {
	text, _ := field.Metadata.GetValue(fieldIDKey)
	if id, err := strconv.Atoi(text); err == nil && id >= 0 {
		return id
	}
	return NoID
}

// simplify has the library read a field in a plain layout, and returns what the result is then to be seen as.
func simplify(node *pqarrow.SchemaField) arrow.Field {
	field := *node.Field
	if extension, ok := field.Type.(arrow.ExtensionType); ok {
		kept := map[string]string{"ARROW:extension:name": extension.ExtensionName(), fieldIDKey: strconv.Itoa(FieldID(field))}
		field.Type, field.Metadata = extension.StorageType(), arrow.MetadataFrom(kept)
	}
	if dictionary, ok := field.Type.(*arrow.DictionaryType); ok {
		field.Type = dictionary.ValueType
	}
	var seen, read []arrow.Field
	for i := range node.Children {
		seen = append(seen, simplify(&node.Children[i]))
		read = append(read, *node.Children[i].Field)
	}
	asRead := field
	if asRead.Type, field.Type = plainType(field.Type, read), plainType(field.Type, seen); field.Type.ID() == arrow.DURATION {
		asRead.Type = arrow.PrimitiveTypes.Int64 // the library reads no durations
	}
	node.Field = &asRead
	return field
}

func plainType(t arrow.DataType, children []arrow.Field) arrow.DataType {
	switch t := t.(type) {
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.StructType:
		return arrow.StructOf(children...)
	case *arrow.MapType:
		entry := children[0].Type.(*arrow.StructType)
		return arrow.MapOfFields(entry.Field(0), entry.Field(1))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), children[0])
	case arrow.ListLikeType:
		return arrow.ListOfField(children[0])
	}
	return t
}
