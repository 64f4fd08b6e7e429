package structural

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// maxInlineBytes is the largest value that official writers put in a page's layout.
const maxInlineBytes = 32

// withoutValues lays out a page in which every entry is a NULL or an empty list.
func (e *pageEncoder) withoutValues(d *draft) (*pb.PageLayout, [][]byte) {
	message := &pb.PageLayout_Constant{Layers: d.layers}
	if len(d.path) == 1 {
		return &pb.PageLayout{Constant: message}, nil
	}
	reps, defs := columnar.Bytes(d.reps), columnar.Bytes(d.defs)
	if e.Since22 && !e.Plain {
		coded := e.compressLevels(d.defs, d.maxDef, 1)
		defs, message.Def, message.DefCount = coded.encode(0, d.entries), coded.compression, uint64(d.entries)
		if d.reps != nil {
			coded = e.compressLevels(d.reps, d.path.lists(), 1)
			reps, message.Rep, message.RepCount = coded.encode(0, d.entries), coded.compression, uint64(d.entries)
		}
	}
	return &pb.PageLayout{Constant: message}, [][]byte{reps, defs}
}

// allowsConstant leaves out entries with levels, which this layout would store at 16 bits each.
func (e *pageEncoder) allowsConstant(d *draft) bool {
	return e.Since22 && !e.Plain && d.reps == nil && d.defs == nil && !e.hasDictionaryType() && e.field.Type.ID() != arrow.FIXED_SIZE_LIST
}

// isConstant reports whether a block holds one value, more than once.
func isConstant(values *codec.Block) bool {
	if values.Len < 2 {
		return false
	}
	width := len(values.Value(0))
	for i, offset := range values.Offsets {
		if offset != i*width {
			return false
		}
	}
	return bytes.Equal(values.Data[width:], values.Data[:len(values.Data)-width])
}

// constant lays out a page that repeats its first value.
func (e *pageEncoder) constant(d *draft) (*pb.PageLayout, [][]byte) {
	value := d.values.Value(0)
	layout := &pb.PageLayout{Constant: &pb.PageLayout_Constant{Layers: d.layers}}
	buffers := [][]byte{value}
	if width := e.offsetWidth(); d.values.Offsets != nil {
		buffers = [][]byte{codec.AppendUint(make([]byte, width), uint64(len(value)), width), value}
	} else if len(value) <= maxInlineBytes {
		layout.Constant.InlineValue = value
		return layout, nil
	}
	scalar := codec.AppendUint(nil, uint64(len(buffers)), 4)
	for _, buffer := range buffers {
		scalar = codec.AppendUint(scalar, uint64(len(buffer)), 4)
	}
	return layout, [][]byte{append(scalar, bytes.Join(buffers, nil)...)}
}
