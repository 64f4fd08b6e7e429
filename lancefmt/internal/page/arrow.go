package page

import (
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/jsonb"
	"lancegate/lancefmt/internal/schema"
)

// NewBlock returns an empty block of the shape in which a field's values are stored.
func NewBlock(field *schema.Field) codec.Block {
	var block codec.Block
	switch {
	case field.Kind == schema.Packed:
		for _, child := range field.Children {
			block.Members = append(block.Members, NewBlock(child))
		}
	case arrow.IsBinaryLike(field.Type.ID()):
		block.Offsets = []int{0}
	case field.IsBrainFloat():
		block.Width = storedWidth(field.Type) / 2
	default:
		block.Width = storedWidth(field.Type)
	}
	return block
}

func storedWidth(t arrow.DataType) int {
	switch t := t.(type) {
	case *arrow.BooleanType:
		return 1
	case *arrow.FixedSizeListType:
		return int(t.Len()) * storedWidth(t.Elem())
	}
	return columnar.Width(t)
}

// ToArrow types a block that started as NewBlock(field).
func ToArrow(field *schema.Field, block *codec.Block, validity columnar.Validity) (arrow.Array, error) {
	if block.Len != validity.Len {
		return nil, sqlerr.Corrupt("a column holds %d values where %d are expected", block.Len, validity.Len)
	}
	switch {
	case field.Kind == schema.Packed:
		members := make([]arrow.Array, len(field.Children))
		for i, child := range field.Children {
			if child.Kind != schema.Leaf && child.Kind != schema.Packed {
				return nil, sqlerr.Unsupported("a packed struct with a field of type %q is not supported", child.Logical)
			}
			var err error
			if members[i], err = ToArrow(child, &block.Members[i], validity); err != nil {
				return nil, err
			}
		}
		return columnar.Make(field.Type, validity, nil, members...), nil
	case field.Logical == "json":
		text, err := mapValues(block, validity.IsNull, jsonb.AppendText)
		if err != nil {
			return nil, err
		}
		return variableArray(field.Type, &text, validity)
	case block.Offsets != nil:
		return variableArray(field.Type, block, validity)
	case field.IsBrainFloat():
		wide := make([]uint32, len(block.Data)/2)
		for i, bits := range columnar.View[uint16](block.Data) {
			wide[i] = uint32(bits) << 16
		}
		return fixedArray(field.Type, columnar.Bytes(wide), validity, block.ItemNulls), nil
	}
	return fixedArray(field.Type, block.Data, validity, block.ItemNulls), nil
}

func mapValues(block *codec.Block, isNull func(int) bool, convert func(dst, value []byte) ([]byte, error)) (codec.Block, error) {
	mapped := codec.Block{Len: block.Len, Offsets: make([]int, block.Len+1)}
	for i := range block.Len {
		if !isNull(i) {
			var err error
			if mapped.Data, err = convert(mapped.Data, block.Value(i)); err != nil {
				return codec.Block{}, err
			}
		}
		mapped.Offsets[i+1] = len(mapped.Data)
	}
	return mapped, nil
}

func variableArray(t arrow.DataType, block *codec.Block, validity columnar.Validity) (arrow.Array, error) {
	if len(block.Data) > codec.MaxBytes {
		return nil, columnar.ErrTooLarge()
	}
	offsets := columnar.Alloc[int32](block.Arena, len(block.Offsets))
	for i, offset := range block.Offsets {
		offsets[i] = int32(offset)
	}
	if t.ID() == arrow.STRING && !isASCII(block.Data) {
		splitsRune := func(offset int) bool { return offset < len(block.Data) && !utf8.RuneStart(block.Data[offset]) }
		if !utf8.Valid(block.Data) || slices.ContainsFunc(block.Offsets, splitsRune) {
			return nil, sqlerr.Corrupt("a string is not valid UTF-8")
		}
	}
	return columnar.Make(t, validity, [][]byte{columnar.Bytes(offsets), block.Data}), nil
}

func isASCII(data []byte) bool {
	var seen uint64
	for words := columnar.View[uint64](data); len(words) >= 4; words = words[4:] {
		seen |= words[0] | words[1] | words[2] | words[3]
	}
	for _, b := range data[len(data)&^31:] {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

func fixedArray(t arrow.DataType, data []byte, validity columnar.Validity, itemNulls [][]byte) arrow.Array {
	switch t := t.(type) {
	case *arrow.NullType:
		return array.NewNull(validity.Len)
	case *arrow.BooleanType:
		data = codec.PackBits(data)
	case *arrow.FixedSizeListType:
		items := columnar.Validity{Len: validity.Len * int(t.Len())}
		if len(itemNulls) > 0 {
			// Items under a NULL row count as valid, which keeps most vector columns free of a second bitmap.
			for item, null := range itemNulls[0][:min(len(itemNulls[0]), items.Len)] {
				if null != 0 && !validity.IsNull(item/int(t.Len())) {
					items.SetNull(item)
				}
			}
			itemNulls = itemNulls[1:]
		}
		return columnar.Make(t, validity, nil, fixedArray(t.Elem(), data, items, itemNulls))
	}
	return columnar.Make(t, validity, [][]byte{data})
}

// FromArrow returns the values of a leaf as they are stored. The block may share the array's memory.
func FromArrow(field *schema.Field, values arrow.Array) (codec.Block, error) {
	block := NewBlock(field)
	block.Len = values.Len()
	switch values := values.(type) {
	case *array.Null:
	case *array.Boolean:
		block.Data = make([]byte, block.Len)
		for i := range block.Data {
			if values.Value(i) {
				block.Data[i] = 1
			}
		}
	case *array.String, *array.Binary:
		offsets, data := columnar.VariableBytes(values)
		block.Data, block.Offsets = data[offsets[0]:offsets[block.Len]], make([]int, len(offsets))
		for i, offset := range offsets {
			block.Offsets[i] = int(offset - offsets[0])
		}
		if field.Logical == "json" {
			return mapValues(&block, values.IsNull, jsonb.AppendBinary)
		}
	case *array.FixedSizeList:
		items := columnar.Items(values)
		block.Data, block.ItemNulls = columnar.FixedBytes(items), itemNulls(values, items)
		if field.IsBrainFloat() {
			narrow := make([]uint16, items.Len())
			for i, bits := range columnar.View[uint32](block.Data) {
				narrow[i] = uint16((bits + 0x7fff + bits>>16&1) >> 16)
			}
			block.Data = columnar.Bytes(narrow)
		}
	default:
		block.Data = columnar.FixedBytes(values)
	}
	return block, nil
}

func itemNulls(lists *array.FixedSizeList, items arrow.Array) [][]byte {
	if items.NullN() == 0 {
		return nil
	}
	var masks [][]byte
	for item, size := 0, items.Len()/lists.Len(); item < items.Len(); item++ {
		if items.IsNull(item) && lists.IsValid(item/size) {
			if masks == nil {
				masks = [][]byte{make([]byte, items.Len())}
			}
			masks[0][item] = 1
		}
	}
	return masks
}

// Nest builds a struct or list from its children. A nil child, which no file holds, is all NULL.
func Nest(field *schema.Field, validity columnar.Validity, offsets []int32, children []arrow.Array) (arrow.Array, error) {
	items := validity.Len
	var buffers [][]byte
	switch field.Kind {
	case schema.List:
		if offsets == nil {
			offsets = make([]int32, validity.Len+1)
		}
		items, buffers = int(offsets[validity.Len]), [][]byte{columnar.Bytes(offsets)}
	case schema.FixedList:
		items *= int(field.Type.(*arrow.FixedSizeListType).Len())
	}
	for i, child := range children {
		if child == nil {
			children[i] = columnar.Nulls(field.Children[i].Type, items)
		} else if child.Len() != items {
			return nil, sqlerr.Corrupt("the parts of %q differ in length", field.Name)
		}
	}
	if field.Type.ID() == arrow.MAP {
		if children[0].NullN() > 0 || children[0].(*array.Struct).Field(0).NullN() > 0 {
			return nil, sqlerr.Corrupt("a map has a NULL key")
		}
	}
	return columnar.Make(field.Type, validity, buffers, children...), nil
}
