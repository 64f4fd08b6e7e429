package arrayenc

import (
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
func Encode(field *schema.Field, values arrow.Array) ([][]page.Encoded, error) {
	var (
		e        encoder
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
		ends := e.ends(values, items+1, func(row int) int {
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
	columns := [][]page.Encoded{{{Rows: values.Len(), Buffers: e.buffers, Encoding: &pb.Typed{TypeUrl: EncodingURL, Value: message}}}}
	for i, child := range children {
		below, err := Encode(field.Children[i], child)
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

func (e *encoder) ends(values arrow.Array, nullBias uint64, size func(row int) int) *pb.ArrayEncoding {
	ends, end := make([]uint64, values.Len()), uint64(0)
	for row := range ends {
		end += uint64(size(row))
		if ends[row] = end; values.IsNull(row) {
			ends[row] += nullBias
		}
	}
	return e.nullable(nil, e.flat(64, columnar.Bytes(ends)))
}

func (e *encoder) leaf(field *schema.Field, values arrow.Array) (*pb.ArrayEncoding, error) {
	if values.NullN() == values.Len() && !arrow.IsBinaryLike(field.Type.ID()) {
		return &pb.ArrayEncoding{Nullable: &pb.ArrayEncoding_Nullable{Always: &pb.Empty{}}}, nil
	}
	block, err := page.FromArrow(field, values)
	if err != nil {
		return nil, err
	}
	if block.Offsets != nil {
		nullBias := uint64(len(block.Data) + 1)
		return &pb.ArrayEncoding{Binary: &pb.ArrayEncoding_Binary{
			Ends:  e.ends(values, nullBias, func(row int) int { return len(block.Value(row)) }),
			Bytes: e.flat(8, block.Data), NullBias: nullBias,
		}}, nil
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
