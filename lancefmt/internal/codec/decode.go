package codec

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// Unknown refuses a message whose variant is not one that we decode, naming it by its field number.
func Unknown(what string, message proto.Message, names map[protowire.Number]string) error {
	number, _, n := protowire.ConsumeTag(message.ProtoReflect().GetUnknown())
	name, known := names[number]
	switch {
	case n < 0:
		name = fmt.Sprintf("{%v} in this position", message)
	case !known:
		name = fmt.Sprintf("number %d", number)
	}
	return sqlerr.Unsupported("Lance %s %.200s is not supported", what, name).
		WithHint("Rewrite the column with default settings in file version 2.2 or earlier.")
}

func unknownCompression(c *pb.Compression) error {
	return Unknown("compression", c, map[protowire.Number]string{7: "dictionary", 14: "range", 15: "delta"})
}

// Chunk decodes the n values in the buffers of one mini-block chunk. The block may lie in them, or in the arena.
func Chunk(arena *columnar.Arena, c *pb.Compression, buffers [][]byte, n int) (Block, error) {
	if len(buffers) == 0 || n > MaxValues {
		return Block{}, short("a chunk")
	}
	switch {
	case c.GetVariable() != nil:
		return chunkOfVariable(arena, c.GetVariable(), buffers[0], n)
	case c.GetFsst() != nil:
		coded, err := Chunk(arena, c.GetFsst().GetValues(), buffers, n)
		if err != nil {
			return Block{}, err
		}
		return ExpandFSST(arena, c.GetFsst().GetSymbolTable(), &coded)
	case c.GetGeneral() != nil:
		plain, err := Inflate(c.GetGeneral().GetScheme().GetId(), buffers[0])
		if err != nil {
			return Block{}, err
		}
		return Chunk(arena, c.GetGeneral().GetValues(), append([][]byte{plain}, buffers[1:]...), n)
	case c.GetRunLength() != nil && len(buffers) == 2:
		return expandRuns(arena, c.GetRunLength(), buffers[0], buffers[1], n)
	case c.GetFixedList() != nil:
		return chunkOfFixedLists(c.GetFixedList(), buffers, n)
	}
	return Whole(arena, c, buffers[0], n)
}

// Whole decodes n values from a single buffer, as levels and dictionaries are stored.
func Whole(arena *columnar.Arena, c *pb.Compression, data []byte, n int) (Block, error) {
	if n < 0 || n > MaxValues {
		return Block{}, sqlerr.Corrupt("a buffer declares %d values", n)
	}
	switch {
	case c.GetFlat() != nil:
		return flat(c.GetFlat(), data, n)
	case c.GetInlineBitpack() != nil && c.GetInlineBitpack().GetScheme() == nil:
		return unpack(arena, data, n, c.GetInlineBitpack().GetBits(), -1)
	case c.GetOutOfLineBitpack().GetPacked().GetFlat() != nil:
		bits := min(c.GetOutOfLineBitpack().GetPacked().GetFlat().GetBits(), math.MaxInt64)
		return unpack(arena, data, n, c.GetOutOfLineBitpack().GetBits(), int64(bits))
	case c.GetRunLength() != nil:
		cursor := Cursor{Data: data}
		values := cursor.Take(cursor.Uint(8))
		return expandRuns(arena, c.GetRunLength(), values, cursor.Rest(), n)
	case c.GetGeneral() != nil:
		plain, err := Inflate(c.GetGeneral().GetScheme().GetId(), data)
		if err != nil {
			return Block{}, err
		}
		return Whole(arena, c.GetGeneral().GetValues(), plain, n)
	case c.GetVariable() != nil:
		return wholeOfVariable(arena, data, n)
	case c.GetByteStreamSplit().GetValues().GetFlat() != nil:
		return joinStreams(c.GetByteStreamSplit().GetValues().GetFlat(), data, n)
	case c.GetFixedList() != nil:
		return chunkOfFixedLists(c.GetFixedList(), [][]byte{data}, n)
	case c.GetPackedStruct() != nil:
		rows, err := Whole(arena, c.GetPackedStruct().GetValues(), data, n)
		if err != nil {
			return Block{}, err
		}
		return SplitMembers(&rows, c.GetPackedStruct().GetFieldBits())
	}
	return Block{}, unknownCompression(c)
}

// Flat views n values of the given size, and expands single bits to bytes.
func Flat(data []byte, n int, bits uint64) (Block, error) {
	if bits == 1 {
		expanded, err := ExpandBits(data, 0, n)
		return Block{Len: n, Width: 1, Data: expanded}, err
	}
	if bits == 0 || bits%8 != 0 || bits/8 > MaxBytes {
		return Block{}, sqlerr.Corrupt("a flat value cannot have %d bits", bits)
	}
	width := int(bits / 8)
	if n > len(data)/width {
		return Block{}, short("a flat buffer")
	}
	return Block{Len: n, Width: width, Data: data[:n*width]}, nil
}

func flat(c *pb.Compression_Flat, data []byte, n int) (Block, error) {
	if c.GetScheme() != nil {
		return Block{}, unknownCompression(&pb.Compression{Flat: c})
	}
	return Flat(data, n, c.GetBits())
}

// joinStreams reads values whose first bytes all come first, then their second bytes, and so on.
func joinStreams(c *pb.Compression_Flat, data []byte, n int) (Block, error) {
	split, err := flat(c, data, n)
	if err != nil {
		return Block{}, err
	}
	joined := make([]byte, len(split.Data))
	for stream := range split.Width {
		for i, b := range split.Data[stream*n : (stream+1)*n] {
			joined[i*split.Width+stream] = b
		}
	}
	split.Data = joined
	return split, nil
}

// chunkOfVariable reads n+1 offsets, counted from the start of the buffer, and then the bytes.
func chunkOfVariable(arena *columnar.Arena, c *pb.Compression_Variable, data []byte, n int) (Block, error) {
	if c.GetOffsets().GetFlat() == nil || c.GetScheme() != nil {
		return Block{}, unknownCompression(&pb.Compression{Variable: c})
	}
	return variable(arena, data, c.GetOffsets().GetFlat().GetBits(), data, n)
}

// wholeOfVariable reads a header (the offsets' bits and the start of the bytes, each as wide as an offset), offsets and bytes.
func wholeOfVariable(arena *columnar.Arena, data []byte, n int) (Block, error) {
	if len(data) < 8 {
		return Block{}, short("a dictionary")
	}
	bits := uint64(data[0])
	width, err := integerWidth(bits)
	if err != nil {
		return Block{}, err
	}
	cursor := Cursor{Data: data}
	if Uint(data[1:4]) != 0 {
		// The first 2.1 writers gave the bits one byte and followed it with a count.
		cursor.Take(1)
	}
	cursor.Take(uint64(width))
	start := cursor.Uint(width)
	if cursor.failed || start > uint64(len(data)) {
		return Block{}, short("a dictionary")
	}
	return variable(arena, cursor.Rest(), bits, data[start:], n)
}

func variable(arena *columnar.Arena, offsetData []byte, offsetBits uint64, data []byte, n int) (Block, error) {
	width, err := integerWidth(offsetBits)
	if err != nil {
		return Block{}, err
	}
	if n >= len(offsetData)/width {
		return Block{}, short("a buffer of offsets")
	}
	offsets := columnar.Alloc[int](arena, n+1)
	if width == 4 {
		for i, offset := range columnar.View[uint32](offsetData)[:len(offsets)] {
			offsets[i] = int(offset)
		}
	} else {
		for i := range offsets {
			offsets[i] = int(Uint(offsetData[i*width:][:width]))
		}
	}
	previous := 0
	for _, offset := range offsets {
		if offset < previous || offset > len(data) {
			return Block{}, sqlerr.Corrupt("the offsets of a buffer are out of order")
		}
		previous = offset
	}
	return Block{Len: n, Data: data, Offsets: offsets}, nil
}
