package structural

import (
	"iter"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// A chunk of version 2.1 must stay under 32 KiB: 8 KiB of values, and 4 bytes of levels for each entry.
const (
	chunkValueBytes = 8 << 10
	chunkEntries    = 4096
)

// miniBlock returns no layout if two neighbouring values are too many entries apart for one chunk.
func (e *pageEncoder) miniBlock(d *draft) (*pb.PageLayout, [][]byte, error) {
	message := &pb.PageLayout_MiniBlock{
		Values: e.describe(&d.values), Layers: d.layers, ValueBuffers: 1,
		ValueCount: uint64(d.values.Len), LargeChunks: e.largeChunks,
	}
	values := &d.values
	var trailing [][]byte
	dictionary, indices, err := page.Dictionary(e.field, values, d.presentSlots())
	if err != nil {
		return nil, nil, err
	} else if dictionary != nil {
		message.Dictionary, message.DictionarySize, message.Values = message.GetValues(), uint64(dictionary.Len), flat(8*indices.Width)
		values, trailing = indices, [][]byte{e.wholeBuffer(dictionary)}
	}
	if values.ItemNulls != nil {
		message.ValueBuffers++
	}
	if d.defs != nil {
		message.Def = flat(16)
	}
	if d.reps != nil {
		message.Rep, message.RowIndexDepth = flat(16), 1
	}
	var table, chunks, rowIndex []byte
	for from := (position{}); from.entry < d.entries; {
		to, fits := d.cut(values, from)
		if !fits {
			return nil, nil, nil
		}
		start := len(chunks)
		chunks = e.appendChunk(chunks, d, values, from, to)
		word := uint64((len(chunks)-start)/8-1) << 4
		if to.entry < d.entries {
			word |= uint64(bits.TrailingZeros(uint(to.value - from.value)))
		}
		table, rowIndex = codec.AppendUint(table, word, sizeWidth(e.largeChunks)), d.appendRowIndex(rowIndex, from.entry, to.entry)
		from = to
	}
	if d.reps != nil {
		trailing = append(trailing, rowIndex)
	}
	return &pb.PageLayout{MiniBlock: message}, append([][]byte{table, chunks}, trailing...), nil
}

// presentSlots yields the slots of the values that are not NULL.
func (d *draft) presentSlots() iter.Seq[int] {
	return func(yield func(int) bool) {
		for entry, slot, hidden := 0, 0, d.path.hiddenUpTo(); entry < d.entries; entry++ {
			if d.stop(entry) == 0 && !yield(slot) {
				return
			}
			if visible(d.stop(entry), hidden) {
				slot++
			}
		}
	}
}

// cut finds the end of the chunk that starts at from. Every chunk but the last has a power of two of values, and at least two.
func (d *draft) cut(values *codec.Block, from position) (position, bool) {
	hidden := d.path.hiddenUpTo()
	for n := chunkEntries; n >= 2; n /= 2 {
		to := position{entry: d.entries, value: min(from.value+n, values.Len)}
		size := (to.value - from.value) * values.Width
		if values.Offsets != nil {
			size = values.Offsets[to.value] - values.Offsets[from.value] + 8*(to.value-from.value)
		}
		if size > chunkValueBytes {
			continue
		}
		if to.value < values.Len {
			to.entry = from.entry
			for passed := 0; passed < n && to.entry-from.entry <= chunkEntries; to.entry++ {
				if visible(d.stop(to.entry), hidden) {
					passed++
				}
			}
		}
		if to.entry-from.entry <= chunkEntries {
			return to, true
		}
	}
	return position{}, false
}

func (e *pageEncoder) appendChunk(chunks []byte, d *draft, values *codec.Block, from, to position) []byte {
	var buffers [][]byte
	for _, levels := range [][]uint16{d.reps, d.defs} {
		if levels != nil {
			buffers = append(buffers, columnar.Bytes(levels[from.entry:to.entry]))
		}
	}
	levelBuffers := len(buffers)
	if values.ItemNulls != nil {
		buffers = append(buffers, itemValidity(values, from.value, to.value))
	}
	buffers = append(buffers, e.valueBuffer(values, from.value, to.value))
	chunks = codec.AppendUint(chunks, uint64(min(levelBuffers, 1)*(to.entry-from.entry)), 2)
	for i, buffer := range buffers {
		chunks = codec.AppendUint(chunks, uint64(len(buffer)), sizeWidth(e.largeChunks && i >= levelBuffers))
	}
	for _, buffer := range buffers {
		chunks = append(pad(chunks), buffer...)
	}
	return pad(chunks)
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&7)...) }

func (e *pageEncoder) valueBuffer(values *codec.Block, lo, hi int) []byte {
	switch {
	case values.Offsets != nil:
		return pad(e.appendVariable(nil, values, lo, hi, (hi-lo+1)*e.offsetWidth()))
	case e.field.Type.ID() == arrow.BOOL:
		return codec.PackBits(values.Data[lo:hi])
	}
	return values.Data[lo*values.Width : hi*values.Width]
}

func (e *pageEncoder) wholeBuffer(values *codec.Block) []byte {
	if values.Offsets == nil {
		return values.Data
	}
	width := e.offsetWidth()
	header := codec.AppendUint(codec.AppendUint(nil, uint64(8*width), width), uint64((values.Len+3)*width), width)
	return e.appendVariable(header, values, 0, values.Len, 0)
}

// appendVariable writes offsets that start at base, and then the bytes.
func (e *pageEncoder) appendVariable(data []byte, values *codec.Block, lo, hi, base int) []byte {
	for _, offset := range values.Offsets[lo : hi+1] {
		data = codec.AppendUint(data, uint64(base+offset-values.Offsets[lo]), e.offsetWidth())
	}
	return append(data, values.Data[values.Offsets[lo]:values.Offsets[hi]]...)
}

// appendRowIndex counts the rows that end among entries [lo, hi), and the entries after the last such row.
func (d *draft) appendRowIndex(index []byte, lo, hi int) []byte {
	if d.reps == nil {
		return nil
	}
	ended, unfinished, newRow := 0, 0, d.path.lists()
	for entry := lo; entry < hi; entry++ {
		if unfinished++; entry+1 == d.entries || d.reps[entry+1] == newRow {
			ended, unfinished = ended+1, 0
		}
	}
	return codec.AppendUint(codec.AppendUint(index, uint64(ended), 8), uint64(unfinished), 8)
}
