package structural

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// The sizes from which official writers use FSST for a page's strings, and zstd for a single one.
const (
	minFSSTBytes  = 32 << 10
	minZstdLength = 32 << 10
)

// codedValues is one way to store a page's values.
type codedValues struct {
	compression *pb.Compression
	// block has a slot for each value. It holds indices if there is a dictionary, and else the values, perhaps each compressed.
	block      *codec.Block
	dictionary *codedDictionary
	// size is about the bytes that it takes in the file.
	size int
	// A chunk has some buffers, and up to perChunk values. bytesIn is about the size of those that encode returns.
	buffers, perChunk int
	bytesIn           func(lo, hi int) int
	encode            func(lo, hi int) [][]byte
}

// pays reports whether a compression that is slower to read saves enough, which is a tenth.
func pays(size, otherwise int) bool { return size < otherwise-otherwise/10 }

// or returns a way that is slower to read, which may be nil, if it pays.
func (c *codedValues) or(slower *codedValues) *codedValues {
	if slower != nil && pays(slower.size, c.size) {
		return slower
	}
	return c
}

// compress chooses among the compressions that official writers use for such values in this file version.
func (e *pageEncoder) compress(d *draft) (*codedValues, error) {
	values := &d.values
	switch id := e.field.Type.ID(); {
	case e.hasDictionaryType():
		return e.declaredDictionary(d)
	case e.Plain || id == arrow.BOOL || id == arrow.FIXED_SIZE_LIST:
		return e.asIs(values), nil
	case values.Offsets != nil:
		return e.compressStrings(d)
	case values.Width == 16:
		indexed, err := e.tryDictionary(d, maxDictionaryValues)
		return e.asIs(values).or(indexed), err
	case !codec.IsInteger(values.Width):
		return e.asIs(values), nil
	}
	best := e.compressIntegers(d, d.withFilledNulls(values))
	if values.Width < 8 || !e.Since22 {
		return best, nil
	}
	limit := maxDictionaryValues
	if best.compression.GetRunLength() == nil {
		limit = 1 << min(8*best.size/values.Len, bits.Len(maxDictionaryValues)) // more would need as many bits as the values
	}
	indexed, err := e.tryDictionary(d, limit)
	return best.or(indexed), err
}

// asIs stores a block without compression.
func (e *pageEncoder) asIs(values *codec.Block) *codedValues {
	c := &codedValues{compression: e.describe(values), block: values, buffers: 1, perChunk: chunkValues}
	c.bytesIn = func(lo, hi int) int { return (hi - lo) * values.Width }
	c.encode = func(lo, hi int) [][]byte { return [][]byte{e.valueBuffer(values, lo, hi)} }
	if width := e.offsetWidth(); values.Offsets != nil {
		c.bytesIn = func(lo, hi int) int { return values.Offsets[hi] - values.Offsets[lo] + (hi-lo)*width }
	} else if values.ItemNulls != nil {
		c.buffers = 2
		c.encode = func(lo, hi int) [][]byte {
			return [][]byte{itemValidity(values, lo, hi), e.valueBuffer(values, lo, hi)}
		}
	}
	c.size = c.bytesIn(0, values.Len)
	return c
}

// withFilledNulls returns integers in which a NULL repeats the value before it, and so costs neither a run nor a bit.
func (d *draft) withFilledNulls(values *codec.Block) *codec.Block {
	if d.defs == nil {
		return values
	}
	filled := &codec.Block{Len: values.Len, Width: values.Width, Data: slices.Clone(values.Data)}
	next := 0
	fillTo := func(end int) {
		for ; next < end; next++ {
			if next == 0 {
				clear(filled.Value(0))
			} else {
				copy(filled.Value(next), filled.Value(next-1))
			}
		}
	}
	for slot := range d.presentSlots() {
		fillTo(slot)
		next++
	}
	fillTo(values.Len)
	return filled
}

func runsOf(width int) *pb.Compression {
	return &pb.Compression{RunLength: &pb.Compression_RunLength{Values: flat(8 * width), Lengths: flat(8)}}
}

func outOfLine(width, bits int) *pb.Compression {
	return &pb.Compression{OutOfLineBitpack: &pb.Compression_OutOfLineBitpack{Bits: uint64(8 * width), Packed: flat(bits)}}
}

// compressIntegers leaves integers flat, packs their bits, or stores their runs.
func (e *pageEncoder) compressIntegers(d *draft, values *codec.Block) *codedValues {
	width := values.Width
	part := func(lo, hi int) []byte { return values.Data[lo*width : hi*width] }
	plain := &codedValues{
		compression: flat(8 * width), block: values, size: len(values.Data), buffers: 1, perChunk: chunkValues,
		bytesIn: func(lo, hi int) int { return (hi - lo) * width },
		encode:  func(lo, hi int) [][]byte { return [][]byte{part(lo, hi)} },
	}
	if e.Plain {
		return plain
	}
	// Among very many empty lists a chunk ends early, but its group is still padded.
	padding := 1 + 2*codec.PackedGroup*d.entries/values.Len/maxChunkEntries
	packed := &codedValues{
		compression: &pb.Compression{InlineBitpack: &pb.Compression_InlineBitpack{Bits: uint64(8 * width)}},
		block:       values, size: padding * codec.InlineSize(values.Data, width), buffers: 1, perChunk: codec.PackedGroup,
		bytesIn: plain.bytesIn,
		encode:  func(lo, hi int) [][]byte { return [][]byte{codec.PackInline(part(lo, hi), width)} },
	}
	return plain.or(packed).or(&codedValues{
		compression: runsOf(width), block: values, size: codec.RunsSize(values.Data, width), buffers: 2, perChunk: chunkValues,
		bytesIn: func(lo, hi int) int { return codec.RunsSize(part(lo, hi), width) },
		encode: func(lo, hi int) [][]byte {
			runs, lengths := codec.SplitRuns(part(lo, hi), width)
			return [][]byte{runs, lengths}
		},
	})
}

// compressStrings tries a dictionary, zstd and FSST.
func (e *pageEncoder) compressStrings(d *draft) (*codedValues, error) {
	values := &d.values
	plain := e.asIs(values)
	best, err := e.tryDictionary(d, maxDictionaryValues)
	// Nothing else gets below the offsets and an eighth of the bytes, but for zstd on a few huge values.
	if best = plain.or(best); err != nil || best.size < plain.size-len(values.Data)*7/8 {
		return best, err
	}
	if hasHugeValues(values) {
		deflated, err := codec.DeflateEach(values)
		if err != nil {
			return nil, err
		}
		coded := e.asIs(&deflated)
		coded.compression = general(codec.Zstd, coded.compression)
		best = best.or(coded)
	}
	if len(values.Data) < minFSSTBytes {
		return best, nil
	}
	symbols := codec.TrainFSST(values)
	if !pays(plain.size-int(float64(len(values.Data))*(1-symbols.Ratio)), best.size) {
		return best, nil
	}
	coded, table := e.asIs(new(symbols.Compress(values))), symbols.Table()
	coded.compression = &pb.Compression{Fsst: &pb.Compression_Fsst{SymbolTable: table, Values: coded.compression}}
	coded.size += len(table)
	return best.or(coded), nil
}

// hasHugeValues reports whether a string is very long, and long ones hold a good part of the bytes.
func hasHugeValues(values *codec.Block) bool {
	longest, inLong := 0, 0
	for i := range values.Len {
		if length := values.Offsets[i+1] - values.Offsets[i]; length >= fullZipLength {
			longest, inLong = max(longest, length), inLong+length
		}
	}
	return longest > minZstdLength && inLong > len(values.Data)/4
}

func general(scheme int32, values *pb.Compression) *pb.Compression {
	return &pb.Compression{General: &pb.Compression_General{Scheme: &pb.Compression_Scheme{Id: scheme}, Values: values}}
}

// codedLevels is a page's repetition or definition levels.
type codedLevels struct {
	compression *pb.Compression
	encode      func(lo, hi int) []byte
}

// compressLevels chooses for levels that will be cut into some number of parts.
func (e *pageEncoder) compressLevels(levels []uint16, highest uint16, parts int) codedLevels {
	const width, runsHeader = 2, 16
	data, usedBits := columnar.Bytes(levels), bits.Len16(highest)
	packed := parts * codec.OutOfLineSize(len(levels)/parts, width, usedBits)
	switch {
	case e.Plain:
	case e.Since22 && codec.RunsSize(data, width)+parts*runsHeader < packed:
		return codedLevels{runsOf(width), func(lo, hi int) []byte { return codec.WholeRuns(data[lo*width:hi*width], width) }}
	case pays(packed, len(data)):
		return codedLevels{outOfLine(width, usedBits), func(lo, hi int) []byte { return codec.PackOutOfLine(data[lo*width:hi*width], width, usedBits) }}
	}
	return codedLevels{flat(8 * width), func(lo, hi int) []byte { return data[lo*width : hi*width] }}
}
