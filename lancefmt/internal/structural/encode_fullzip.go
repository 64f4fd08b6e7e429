package structural

import (
	"math"
	"math/bits"

	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// fullZip lays out values that were each compressed on their own, or not at all.
func (e *pageEncoder) fullZip(d *draft, coded *codedValues) (*pb.PageLayout, [][]byte) {
	values, newRow, hidden := coded.block, d.path.lists(), d.path.hiddenUpTo()
	message := &pb.PageLayout_FullZip{
		RepBits: uint32(bits.Len16(newRow)), DefBits: uint32(bits.Len16(d.maxDef)),
		LevelCount: uint32(d.entries), ValueCount: uint32(values.Len),
		Values: coded.compression, Layers: d.layers,
	}
	layout, control := &pb.PageLayout{FullZip: message}, controlWidth(message.GetRepBits()+message.GetDefBits())
	switch {
	case values.Offsets != nil:
		message.LengthBits = new(uint32(8 * e.offsetWidth()))
	case values.ItemNulls != nil:
		message.ValueBits = new(uint32(8 * (values.Width + len(itemValidity(values, 0, 1)))))
	default:
		if message.ValueBits = new(uint32(8 * values.Width)); control == 0 {
			return layout, [][]byte{values.Data}
		}
	}
	data := make([]byte, 0, len(values.Data)+d.entries*(control+e.offsetWidth()))
	var rowOffsets []int
	for entry, slot := 0, 0; entry < d.entries; entry++ {
		if d.rep(entry) == newRow {
			rowOffsets = append(rowOffsets, len(data))
		}
		word := uint64(d.rep(entry)) << message.GetDefBits()
		if d.defs != nil {
			word |= uint64(d.defs[entry])
		}
		if data = codec.AppendUint(data, word, control); visible(d.stop(entry), hidden) {
			data = e.appendZipped(data, values, slot, d.stop(entry) == 0)
			slot++
		}
	}
	if values.Offsets == nil && newRow == 0 {
		return layout, [][]byte{data}
	}
	width := 4
	if len(data) > math.MaxUint32 {
		width = 8
	}
	index := make([]byte, 0, (len(rowOffsets)+1)*width)
	for _, offset := range append(rowOffsets, len(data)) {
		index = codec.AppendUint(index, uint64(offset), width)
	}
	return layout, [][]byte{data, index}
}

func (e *pageEncoder) appendZipped(data []byte, values *codec.Block, slot int, present bool) []byte {
	switch {
	case values.Offsets != nil && !present:
		return data
	case values.Offsets != nil:
		data = codec.AppendUint(data, uint64(len(values.Value(slot))), e.offsetWidth())
	case values.ItemNulls != nil:
		data = append(data, itemValidity(values, slot, slot+1)...)
	}
	return append(data, values.Value(slot)...)
}
