package structural

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

const (
	// A row is fetched with its whole chunk, so a chunk's values are kept to about what official writers allow.
	chunkValues     = 4096
	chunkValueBytes = 8<<10 + 8
	// Version 2.1 has 12 bits for a chunk's size in words, and all versions have 16 for its entries.
	maxChunkBytes   = 32 << 10
	maxChunkEntries = 32 << 10
)

// chunker cuts a page into chunks.
type chunker struct {
	*draft
	values *codedValues
	// levels holds the repetition levels and then the definition levels, where there are any.
	levels    []codedLevels
	sizeWidth int
}

// miniBlock returns no layout if two neighbouring values are too many entries apart for one chunk.
func (e *pageEncoder) miniBlock(d *draft, values *codedValues) (*pb.PageLayout, [][]byte) {
	message := &pb.PageLayout_MiniBlock{
		Values: values.compression, Layers: d.layers, ValueBuffers: uint64(values.buffers),
		ValueCount: uint64(d.values.Len), LargeChunks: e.Since22,
	}
	c := chunker{draft: d, values: values, sizeWidth: sizeWidth(e.Since22)}
	expectedChunks := 1 + max(d.values.Len/values.perChunk, values.size/chunkValueBytes)
	if d.reps != nil {
		c.levels = append(c.levels, e.compressLevels(d.reps, d.path.lists(), expectedChunks))
		message.Rep, message.RowIndexDepth = c.levels[0].compression, 1
	}
	if d.defs != nil {
		c.levels = append(c.levels, e.compressLevels(d.defs, d.maxDef, expectedChunks))
		message.Def = c.levels[len(c.levels)-1].compression
	}
	var table, rowIndex []byte
	chunks := make([]byte, 0, values.size+values.size/32)
	for from := (position{}); from.entry < d.entries; {
		start := len(chunks)
		var to position
		if chunks, to = c.appendNext(chunks, from); len(chunks) == start {
			return nil, nil
		}
		word := uint64((len(chunks)-start)/8-1) << 4
		if to.entry < d.entries {
			word |= uint64(bits.TrailingZeros(uint(to.value - from.value)))
		}
		table, rowIndex = codec.AppendUint(table, word, c.sizeWidth), d.appendRowIndex(rowIndex, from.entry, to.entry)
		from = to
	}
	buffers := [][]byte{table, chunks}
	if dictionary := values.dictionary; dictionary != nil {
		message.Dictionary, message.DictionarySize = dictionary.compression, uint64(dictionary.values)
		buffers = append(buffers, dictionary.data)
	}
	if d.reps != nil {
		buffers = append(buffers, rowIndex)
	}
	return &pb.PageLayout{MiniBlock: message}, buffers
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

// appendNext adds the largest chunk that fits, if any does, and returns its end.
// Every chunk but the last has a power of two of values, and at least two.
func (c *chunker) appendNext(chunks []byte, from position) ([]byte, position) {
	for n := c.values.perChunk; n >= 2; n /= 2 {
		if c.values.bytesIn(from.value, min(from.value+n, c.values.block.Len)) > chunkValueBytes {
			continue
		}
		if to := c.after(from, n); to.entry-from.entry <= maxChunkEntries {
			if longer := c.appendChunk(chunks, from, to); len(longer)-len(chunks) <= maxChunkBytes {
				return longer, to
			}
		}
	}
	return chunks, from
}

// after returns the position n values on, or the end. It may give up once the entries are too many for a chunk.
func (c *chunker) after(from position, n int) position {
	if from.value+n >= c.values.block.Len {
		return position{entry: c.entries, value: c.values.block.Len}
	} else if c.reps == nil {
		return position{entry: from.entry + n, value: from.value + n}
	}
	to, hidden := from, c.path.hiddenUpTo()
	for ; to.value < from.value+n && to.entry-from.entry <= maxChunkEntries; to.entry++ {
		if visible(c.stop(to.entry), hidden) {
			to.value++
		}
	}
	return to
}

func (c *chunker) appendChunk(chunks []byte, from, to position) []byte {
	var levels [][]byte
	chunks = codec.AppendUint(chunks, uint64(min(len(c.levels), 1)*(to.entry-from.entry)), 2)
	for _, stream := range c.levels {
		buffer := stream.encode(from.entry, to.entry)
		levels, chunks = append(levels, buffer), codec.AppendUint(chunks, uint64(len(buffer)), 2)
	}
	values := c.values.encode(from.value, to.value)
	for _, buffer := range values {
		chunks = codec.AppendUint(chunks, uint64(len(buffer)), c.sizeWidth)
	}
	for _, buffer := range slices.Concat(levels, values) {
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
	width := e.offsetWidth()
	data = slices.Grow(data, (hi-lo+1)*width+values.Offsets[hi]-values.Offsets[lo]+8)
	for _, offset := range values.Offsets[lo : hi+1] {
		data = codec.AppendUint(data, uint64(base+offset-values.Offsets[lo]), width)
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
