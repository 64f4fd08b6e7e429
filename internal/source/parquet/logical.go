package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// retype gives leaves the types that the library has none or the wrong one for. It comes before simplify, which carries them upwards.
func (f *footer) retype(node *pqarrow.SchemaField) {
	if f.isInt96(node) && node.Field.Type.ID() == arrow.TIMESTAMP {
		node.Field.Type = arrow.FixedWidthTypes.Timestamp_us
	} else if f.isMarked(node, schema.ConvertedTypes.JSON) && node.Field.Type.ID() == arrow.BINARY {
		kept := map[string]string{"ARROW:extension:name": "arrow.json", fieldIDKey: strconv.Itoa(FieldID(*node.Field))}
		node.Field.Type, node.Field.Metadata = arrow.BinaryTypes.String, arrow.MetadataFrom(kept)
	}
	for i := range node.Children {
		if f.isWrappedList(node, &node.Children[i]) {
			node.Children[i] = node.Children[i].Children[0]
		}
		f.retype(&node.Children[i])
	}
}

// isWrappedList reports whether the library has taken the inner of two lists for a struct around a list, as it does in Avro's old layout.
func (f *footer) isWrappedList(outer, item *pqarrow.SchemaField) bool {
	if outer.Field.Type.ID() != arrow.LIST || item.Field.Type.ID() != arrow.STRUCT || len(item.Children) != 1 || item.Children[0].Field.Type.ID() != arrow.LIST {
		return false
	}
	leaf := item
	for len(leaf.Children) > 0 {
		leaf = &leaf.Children[0]
	}
	var repeated []schema.Node // from the inside out
	for node := f.metadata.Schema.Column(leaf.ColIndex).SchemaNode(); node.Parent() != nil; node = node.Parent() {
		if node.RepetitionType() == parquet.Repetitions.Repeated {
			repeated = append(repeated, node)
		}
	}
	return repeated[len(repeated)-int(outer.LevelInfo.RepLevel)].ConvertedType() == schema.ConvertedTypes.List
}

func (f *footer) isMarked(node *pqarrow.SchemaField, kind schema.ConvertedType) bool {
	return node.IsLeaf() && f.metadata.Schema.Column(node.ColIndex).ConvertedType() == kind
}

// fieldOf returns what a field at the top is seen as.
func (f *footer) fieldOf(node *pqarrow.SchemaField) arrow.Field {
	f.retype(node)
	field := simplify(node)
	if f.isMarked(node, schema.ConvertedTypes.Interval) {
		field, _ = pgtypes.IntervalType.ArrowField(field.Name, true)
	}
	return field
}

func (f *footer) holdsInterval(node *pqarrow.SchemaField) bool {
	for i := range node.Children {
		if f.holdsInterval(&node.Children[i]) {
			return true
		}
	}
	return f.isMarked(node, schema.ConvertedTypes.Interval)
}

// asIntervals reads months, days and milliseconds from the 12 bytes that the library leaves them in.
func asIntervals(read columnReader) columnReader {
	return func(rows int) (arrow.Array, error) {
		column, err := read(rows)
		if err != nil {
			return nil, err
		}
		stored, intervals := column.(*array.FixedSizeBinary), pgtypes.NewBuilder(pgtypes.IntervalType.ArrowType(), pgtypes.IntervalType)
		for row := 0; row < rows && err == nil; row++ {
			part := func(i int) int64 { return int64(binary.LittleEndian.Uint32(stored.Value(row)[4*i:])) }
			if stored.IsNull(row) {
				err = intervals.Append(pgtypes.Null)
			} else if max(part(0), part(1)) > math.MaxInt32 {
				err = errors.New("an interval is out of range")
			} else {
				err = intervals.Append(pgtypes.Value{Ref: pgtypes.Interval{Months: int32(part(0)), Days: int32(part(1)), Micros: 1000 * part(2)}})
			}
		}
		return intervals.Finish(), err
	}
}

func errNestedInterval(name string) error {
	return sqlerr.Unsupported("column %q has intervals within a list, a struct or a map, which is not supported", name)
}
