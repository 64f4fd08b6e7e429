package arrayenc

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// Encode returns a page for a field and for each descendant, in schema order. Below empty lists it has no rows.
// Its only compression, unless it is to be plain, is a dictionary for a few strings.
func Encode(field *schema.Field, values arrow.Array, plain bool) ([][]page.Encoded, error) {
	var (
		e        = encoder{plain: plain}
		encoding *pb.ArrayEncoding
		children []arrow.Array
		err      error
	)
	switch field.Kind {
	case schema.Struct:
		if values.NullN() > 0 {
			return nil, sqlerr.Unsupported("file version 2.0 cannot store a NULL in struct %q", field.Name)
		}
		encoding = &pb.ArrayEncoding{StructHeader: &pb.Empty{}}
		for i := range field.Children {
			children = append(children, values.(*array.Struct).Field(i))
		}
	case schema.List:
		list := values.(array.ListLike)
		children = []arrow.Array{columnar.Items(list)}
		items := uint64(children[0].Len())
		ends := e.ends(values.Len(), values.IsNull, items+1, func(row int) int {
			lo, hi := list.ValueOffsets(row)
			return int(hi - lo)
		})
		encoding = &pb.ArrayEncoding{List: &pb.ArrayEncoding_List{Ends: ends, NullBias: items + 1, Items: items}}
	default:
		if encoding, err = e.leaf(field, values); err != nil {
			return nil, err
		}
	}
	message, err := proto.Marshal(encoding)
	if err != nil {
		return nil, err
	}
	columns := [][]page.Encoded{{{Rows: values.Len(), Buffers: e.buffers, Encoding: &pb.Typed{TypeUrl: encodingURL, Value: message}}}}
	for i, child := range children {
		below, err := Encode(field.Children[i], child, plain)
		if err != nil {
			return nil, err
		}
		columns = append(columns, below...)
	}
	return columns, nil
}

// encoder collects the buffers of one page.
type encoder struct {
	buffers [][]byte
	plain   bool
}

func (e *encoder) flat(bits int, data []byte) *pb.ArrayEncoding {
	e.buffers = append(e.buffers, data)
	return &pb.ArrayEncoding{Flat: &pb.ArrayEncoding_Flat{
		Bits: uint64(bits), Buffer: &pb.ArrayEncoding_Buffer{Index: uint32(len(e.buffers) - 1)},
	}}
}

// nullable wraps values; nulls has a 1 for each NULL.
func (e *encoder) nullable(nulls []byte, values *pb.ArrayEncoding) *pb.ArrayEncoding {
	if !slices.Contains(nulls, 1) {
		return &pb.ArrayEncoding{Nullable: &pb.ArrayEncoding_Nullable{Never: &pb.ArrayEncoding_Nullable_Never{Values: values}}}
	}
	return &pb.ArrayEncoding{Nullable: &pb.ArrayEncoding_Nullable{Sometimes: &pb.ArrayEncoding_Nullable_Sometimes{
		Validity: e.flat(1, codec.PackBits(codec.Invert(nulls))), Values: values,
	}}}
}

func (e *encoder) ends(rows int, isNull func(row int) bool, nullBias uint64, size func(row int) int) *pb.ArrayEncoding {
	ends, end := make([]uint64, rows), uint64(0)
	for row := range ends {
		end += uint64(size(row))
		if ends[row] = end; isNull(row) {
			ends[row] += nullBias
		}
	}
	return e.nullable(nil, e.flat(64, columnar.Bytes(ends)))
}

func (e *encoder) binary(values *codec.Block, isNull func(row int) bool) *pb.ArrayEncoding {
	nullBias := uint64(len(values.Data) + 1)
	return &pb.ArrayEncoding{Binary: &pb.ArrayEncoding_Binary{
		Ends:  e.ends(values.Len, isNull, nullBias, func(row int) int { return len(values.Value(row)) }),
		Bytes: e.flat(8, values.Data), NullBias: nullBias,
	}}
}

// dictionary gives each string a byte, which is 0 for NULL. It returns nil if the strings repeat too little.
func (e *encoder) dictionary(values *codec.Block, isNull func(row int) bool) *pb.ArrayEncoding {
	const minRows = 100
	if values.Len < minRows {
		return nil
	}
	seen, indices := codec.NewDistinct(values), make([]byte, values.Len)
	for row := range indices {
		if isNull(row) {
			continue
		} else if indices[row] = byte(seen.Index(values.Value(row)) + 1); seen.Values.Len > min(math.MaxUint8, values.Len-values.Len/8) {
			return nil
		}
	}
	if seen.Values.Len == 0 {
		seen.Index(nil)
	}
	return &pb.ArrayEncoding{Dictionary: &pb.ArrayEncoding_Dictionary{
		Indices: e.nullable(nil, e.flat(8, indices)), Items: e.binary(&seen.Values, func(int) bool { return false }), Size: uint32(seen.Values.Len),
	}}
}

func (e *encoder) leaf(field *schema.Field, values arrow.Array) (*pb.ArrayEncoding, error) {
	if values.NullN() == values.Len() && !arrow.IsBinaryLike(field.Type.ID()) {
		return &pb.ArrayEncoding{Nullable: &pb.ArrayEncoding_Nullable{Always: &pb.Empty{}}}, nil
	}
	block, err := page.FromArrow(field, values)
	if err != nil {
		return nil, err
	}
	if field.Logical == "string" && !e.plain {
		if dictionary := e.dictionary(&block, values.IsNull); dictionary != nil {
			return dictionary, nil
		}
	}
	if block.Offsets != nil {
		return e.binary(&block, values.IsNull), nil
	}
	nulls := make([]byte, values.Len())
	for row := range nulls {
		if values.IsNull(row) {
			nulls[row] = 1
		}
	}
	switch t := field.Type.(type) {
	case *arrow.BooleanType:
		return e.nullable(nulls, e.flat(1, codec.PackBits(block.Data))), nil
	case *arrow.FixedSizeListType:
		items := e.nullable(slices.Concat(block.ItemNulls...), e.flat(8*block.Width/int(t.Len()), block.Data))
		return e.nullable(nulls, &pb.ArrayEncoding{FixedList: &pb.ArrayEncoding_FixedList{Dimension: uint32(t.Len()), Items: items}}), nil
	}
	return e.nullable(nulls, e.flat(8*block.Width, block.Data)), nil
}
