// Package schema turns Lance's flat list of fields into a tree with Arrow types, and back.
package schema

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// maxDepth bounds recursion over nested types.
const maxDepth = 64

// Kind says how a field's values are spread over the columns of a file.
type Kind uint8

// A Leaf, a Packed struct and a Blob each have one column. The others leave values to their children.
const (
	Leaf Kind = iota
	Struct
	List
	FixedList
	Packed
	Blob
)

// Field is one node of a schema. It does not change once built.
type Field struct {
	ID       int32
	Name     string
	Logical  string
	Nullable bool
	Metadata map[string]string
	Children []*Field
	Kind     Kind
	// Type is the Arrow type in which values are read and written. Large and dictionary types
	// appear as their plain forms, JSON as text, bfloat16 as float32 and blobs as binary.
	Type arrow.DataType
	// Unreadable says why the field has no Type.
	Unreadable error
}

const extensionKey = "ARROW:extension:name"

// Arrow describes the field to code that knows only Arrow.
func (f *Field) Arrow() arrow.Field {
	metadata := make(map[string]string, len(f.Metadata)+1)
	for key, value := range f.Metadata {
		metadata[key] = value
	}
	if f.Logical == "json" {
		metadata[extensionKey] = "arrow.json"
	}
	return arrow.Field{Name: f.Name, Type: f.Type, Nullable: f.Nullable, Metadata: arrow.MetadataFrom(metadata)}
}

// Walk visits the field and its descendants, parents first.
func (f *Field) Walk(visit func(*Field)) {
	visit(f)
	for _, child := range f.Children {
		child.Walk(visit)
	}
}

// WideOffsets reports whether files hold the field's offsets in 64 bits.
func (f *Field) WideOffsets() bool {
	return strings.Contains(f.Logical, "large_") || f.Logical == "json"
}

// Parse builds the top-level fields. A field of unknown type is kept, marked Unreadable.
func Parse(flat []*pb.Field) ([]*Field, error) {
	var roots []*Field
	type placed struct {
		field *Field
		depth int
	}
	byID := make(map[int32]placed, len(flat))
	for _, message := range flat {
		field := &Field{ID: message.GetId(), Name: message.GetName(), Logical: message.GetLogicalType(), Nullable: message.GetNullable()}
		if len(message.GetMetadata()) > 0 {
			field.Metadata = make(map[string]string, len(message.GetMetadata()))
			for key, value := range message.GetMetadata() {
				field.Metadata[key] = string(value)
			}
		}
		parent, nested := byID[message.GetParentId()]
		switch {
		case message.GetParentId() == -1:
			roots, parent = append(roots, field), placed{}
		case !nested:
			return nil, sqlerr.Corrupt("field %q names a parent that does not exist", field.Name)
		case parent.depth >= maxDepth:
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "field %q is nested more than %d levels deep", field.Name, maxDepth)
		default:
			parent.field.Children = append(parent.field.Children, field)
		}
		byID[field.ID] = placed{field: field, depth: parent.depth + 1}
	}
	for _, root := range roots {
		root.resolve()
	}
	return roots, nil
}

func (f *Field) resolve() {
	members := make([]arrow.Field, len(f.Children))
	for i, child := range f.Children {
		if child.resolve(); child.Unreadable != nil {
			f.Unreadable = child.Unreadable
			return
		}
		members[i] = child.Arrow()
	}
	if f.Kind, f.Type = f.shape(members); f.Type == nil {
		f.Unreadable = sqlerr.Unsupported("Lance type %q is not supported", f.Logical)
	}
}

func (f *Field) shape(members []arrow.Field) (Kind, arrow.DataType) {
	if f.Logical == "blob" || f.Metadata[extensionKey] == "lance.blob.v2" || f.flag("lance-encoding:blob") {
		return Blob, arrow.BinaryTypes.Binary
	}
	switch f.Logical {
	case "struct":
		if f.flag("packed") || f.flag("lance-encoding:packed") {
			return Packed, arrow.StructOf(members...)
		}
		if len(members) > 0 {
			return Struct, arrow.StructOf(members...)
		}
	case "list", "large_list", "list.struct", "large_list.struct":
		if len(members) == 1 {
			return List, arrow.ListOfField(members[0])
		}
	case "map":
		if len(members) == 1 && len(f.Children[0].Children) == 2 && f.Children[0].Kind == Struct {
			entry := f.Children[0].Children
			return List, arrow.MapOfFields(entry[0].Arrow(), entry[1].Arrow())
		}
	}
	if item, size, ok := splitFixedList(f.Logical); ok && item == "struct" && len(members) == 1 {
		return FixedList, arrow.FixedSizeListOfField(size, members[0])
	}
	return Leaf, leafType(f.Logical, 0)
}

func (f *Field) flag(key string) bool {
	switch strings.ToLower(f.Metadata[key]) {
	case "true", "1", "yes", "on", "y":
		return true
	}
	return false
}

// Flatten is the inverse of Parse.
func Flatten(fields []*Field) []*pb.Field {
	var flat []*pb.Field
	var add func(f *Field, parent int32)
	add = func(f *Field, parent int32) {
		message := &pb.Field{Id: f.ID, ParentId: parent, Name: f.Name, LogicalType: f.Logical, Nullable: f.Nullable}
		if len(f.Metadata) > 0 {
			message.Metadata = make(map[string][]byte, len(f.Metadata))
			for key, value := range f.Metadata {
				message.Metadata[key] = []byte(value)
			}
		}
		flat = append(flat, message)
		for _, child := range f.Children {
			add(child, f.ID)
		}
	}
	for _, field := range fields {
		add(field, -1)
	}
	return flat
}

// FromArrow builds fields for new columns, numbered in order from 0.
func FromArrow(columns []arrow.Field) ([]*Field, error) {
	fields := make([]*Field, len(columns))
	for i, column := range columns {
		fields[i] = describe(column)
		if fields[i].resolve(); fields[i].Unreadable != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, fields[i].Unreadable)
		}
	}
	return Renumber(fields), nil
}

func describe(column arrow.Field) *Field {
	field := &Field{Name: column.Name, Nullable: column.Nullable, Logical: logicalName(column.Type)}
	if column.HasMetadata() {
		field.Metadata = column.Metadata.ToMap()
	}
	if nested, ok := column.Type.(arrow.NestedType); ok && column.Type.ID() != arrow.FIXED_SIZE_LIST {
		for _, member := range nested.Fields() {
			field.Children = append(field.Children, describe(member))
		}
	}
	return field
}

// Renumber copies fields, giving them ids in order from 0.
func Renumber(fields []*Field) []*Field { return RenumberFrom(fields, 0) }

// RenumberFrom is Renumber from another id.
func RenumberFrom(fields []*Field, next int32) []*Field {
	var number func(fields []*Field) []*Field
	number = func(fields []*Field) []*Field {
		var copies []*Field
		for _, field := range fields {
			renumbered := *field
			renumbered.ID = next
			next++
			renumbered.Children = number(field.Children)
			copies = append(copies, &renumbered)
		}
		return copies
	}
	return number(fields)
}
