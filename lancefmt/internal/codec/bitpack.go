package codec

import (
	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// packedGroup is the number of values that FastLanes packs together.
const packedGroup = 1024

var laneOrder = [8]int{0, 4, 2, 6, 1, 5, 3, 7}

type word interface {
	uint8 | uint16 | uint32 | uint64
}

// unpackLanes decodes one group. With T-bit words there are 1024/T lanes of T rows. A lane is a
// stream of bits in every (1024/T)th word, and its rows are scattered over the group in a fixed order.
func unpackLanes[T word](values, packed []T, wordBits, bits int) {
	lanes, mask := packedGroup/wordBits, ^T(0)>>(wordBits-bits)
	for row := range wordBits {
		out := values[laneOrder[row/8]*16+row%8*128:][:lanes]
		at, shift := row*bits/wordBits*lanes, row*bits%wordBits
		low := packed[at:][:len(out)]
		if shift+bits <= wordBits {
			for lane := range out {
				out[lane] = low[lane] >> shift & mask
			}
			continue
		}
		high := packed[at+lanes:][:len(out)]
		for lane := range out {
			out[lane] = (low[lane]>>shift | high[lane]<<(wordBits-shift)) & mask
		}
	}
}

// unpackGroup fills zeroed room for a whole group from the cursor.
func unpackGroup(values []byte, packed *Cursor, width int, bits uint64) error {
	if bits > uint64(width*8) {
		return sqlerr.Corrupt("%d-bit values are packed into %d bits", width*8, bits)
	}
	words := packed.Take(bits * packedGroup / 8)
	if words == nil || bits == 0 {
		return packed.Err("a bit-packed buffer")
	}
	switch width {
	case 1:
		unpackLanes(values, words, 8, int(bits))
	case 2:
		unpackLanes(columnar.View[uint16](values), columnar.View[uint16](words), 16, int(bits))
	case 4:
		unpackLanes(columnar.View[uint32](values), columnar.View[uint32](words), 32, int(bits))
	default:
		unpackLanes(columnar.View[uint64](values), columnar.View[uint64](words), 64, int(bits))
	}
	return nil
}

// unpack decodes n values group by group; bitsOf gives each group's packed size, or false if the rest is raw.
func unpack(data []byte, n int, wordBits uint64, bitsOf func(packed *Cursor, left int) (uint64, bool)) (Block, error) {
	width, err := integerWidth(wordBits)
	if err != nil {
		return Block{}, err
	}
	// The room grows with the groups that are really there, because n alone may be damaged.
	values := make([]byte, 0, min((n+packedGroup-1)/packedGroup, 4+len(data)/128)*packedGroup*width)
	packed := Cursor{Data: data}
	for first := 0; first < n; first += packedGroup {
		values = append(values, make([]byte, packedGroup*width)...)
		if bits, isPacked := bitsOf(&packed, n-first); !isPacked {
			copy(values[first*width:], packed.Rest())
		} else if err := unpackGroup(values[first*width:], &packed, width, bits); err != nil {
			return Block{}, err
		}
	}
	return Block{Len: n, Width: width, Data: values[:n*width]}, nil
}

// unpackInline reads groups that each start with their own bit count.
func unpackInline(data []byte, n int, wordBits uint64) (Block, error) {
	return unpack(data, n, wordBits, func(packed *Cursor, _ int) (uint64, bool) {
		return packed.Uint(int(wordBits / 8)), true
	})
}

// unpackOutOfLine reads groups of one bit count. A short last group is padded or raw, and only its length tells which.
func unpackOutOfLine(data []byte, n int, wordBits, bits uint64) (Block, error) {
	return unpack(data, n, wordBits, func(packed *Cursor, left int) (uint64, bool) {
		return bits, left >= packedGroup || len(packed.Rest()) != left*int(wordBits/8)
	})
}

func integerWidth(bits uint64) (int, error) {
	switch bits {
	case 8, 16, 32, 64:
		return int(bits / 8), nil
	}
	return 0, sqlerr.Corrupt("an integer cannot have %d bits", bits)
}
