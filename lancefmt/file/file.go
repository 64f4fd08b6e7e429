// Package file reads and writes Lance files of versions 2.0, 2.1 and 2.2.
//
// From front to back a file holds:
//
//	page buffers and global buffers   each aligned to 64 bytes; global buffer 0 holds the schema
//	column metadata                   a message for each column, listing its pages
//	column table, global buffer table (u64 offset, u64 size) for each
//	footer                            u64 offsets of the three above, u32 global buffers,
//	                                  u32 columns, u16 major, u16 minor, "LANC"
package file

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/schema"
)

const (
	magic           = "LANC"
	footerSize      = 40
	bufferAlignment = 64
)

// Field is a node of a Lance schema.
type Field = schema.Field

// Range is the rows [Start, End). A list of ranges must ascend without overlap.
type Range = page.Range

// Rows says which rows to read, and where to put them.
type Rows = page.Rows

// Version is the minor number of a 2.x file format.
type Version uint16

// The versions that can be read and written.
const (
	V20 Version = iota
	V21
	V22
)

func (v Version) String() string { return fmt.Sprintf("2.%d", uint16(v)) }

// Fields describes new columns.
func Fields(columns []arrow.Field) ([]*Field, error) { return schema.FromArrow(columns) }

// Renumber copies fields, giving them ids in order from 0.
func Renumber(fields []*Field) []*Field { return schema.Renumber(fields) }

// hasColumn tells which fields own a column: all in 2.0, and later only those that hold values.
func (v Version) hasColumn(field *Field) bool {
	return v == V20 || field.Kind == schema.Leaf || field.Kind == schema.Packed || field.Kind == schema.Blob
}

// ColumnFields returns the id of the field in each column of a file with these fields.
func (v Version) ColumnFields(fields []*Field) []int32 {
	var ids []int32
	for _, field := range fields {
		if v.hasColumn(field) {
			ids = append(ids, field.ID)
		}
		if field.Kind != schema.Packed && field.Kind != schema.Blob {
			ids = append(ids, v.ColumnFields(field.Children)...)
		}
	}
	return ids
}

// CheckWritable refuses a field whose values this version's writer cannot store.
func (v Version) CheckWritable(field *Field) error {
	err := field.Unreadable
	field.Walk(func(f *Field) {
		if what := v.unwritable(f); what != "" && err == nil {
			err = sqlerr.Unsupported("column %q cannot be written: Lance %s are read-only", field.Name, what)
		}
	})
	return err
}

func (v Version) unwritable(field *Field) string {
	_, _, isDictionary := schema.SplitDictionary(field.Logical)
	list, isFixedList := field.Type.(*arrow.FixedSizeListType)
	switch {
	case field.Kind == schema.Blob:
		return "blobs"
	case field.Kind == schema.Packed:
		return "packed structs"
	case isFixedList && columnar.Width(list.Elem()) == 0:
		return "fixed-size lists of " + list.Elem().Name()
	case isDictionary && (v == V20 || isFixedList || field.Type == arrow.FixedWidthTypes.Boolean):
		return "dictionaries of this kind"
	case field.Logical == "map" && v < V22:
		return "maps before file version 2.2"
	}
	return ""
}
