package codec

import (
	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

var laneOrder = [8]int{0, 4, 2, 6, 1, 5, 3, 7}

// packedRow is one row of all lanes: 1,024 bits, whatever the size of a word.
type packedRow = [16]uint64

// unpackLanes decodes one group. With T-bit words there are 1024/T lanes of T rows. A lane is a
// stream of bits in every (1024/T)th word, and its rows are scattered over the group in a fixed order.
// All lanes of a row shift alike, so narrow words are moved 64 bits at a time, under a mask for each.
func unpackLanes(values, packed []uint64, wordBits, bits int) {
	everyWord := ^uint64(0) / (^uint64(0) >> (64 - wordBits))
	mask := func(bits int) uint64 { return ^uint64(0) >> (64 - bits) * everyWord }
	whole, at, shift := mask(bits), 0, 0
	for row := range wordBits {
		out := (*packedRow)(values[(laneOrder[row/8]*16+row%8*128)*wordBits/64:])
		if low, left := (*packedRow)(packed[at:]), wordBits-shift; bits <= left {
			shiftRow(out, low, shift, whole)
		} else {
			joinRows(out, low, (*packedRow)(packed[at+len(low):]), shift, left, mask(left), whole&^mask(left))
		}
		if shift += bits; shift >= wordBits {
			at, shift = at+len(out), shift-wordBits
		}
	}
}

func shiftRow(out, in *packedRow, shift int, mask uint64) {
	shift &= 63
	for i := 0; i < len(out)-3; i += 4 {
		out[i], out[i+1], out[i+2], out[i+3] = in[i]>>shift&mask, in[i+1]>>shift&mask, in[i+2]>>shift&mask, in[i+3]>>shift&mask
	}
}

func joinRows(out, low, high *packedRow, down, up int, lowMask, highMask uint64) {
	down, up = down&63, up&63
	for i := 0; i < len(out)-1; i += 2 {
		out[i], out[i+1] = low[i]>>down&lowMask|high[i]<<up&highMask, low[i+1]>>down&lowMask|high[i+1]<<up&highMask
	}
}

// unpackGroup fills room for a whole group from the cursor.
func unpackGroup(values []byte, packed *Cursor, width int, bits uint64) error {
	if bits > uint64(width*8) {
		return sqlerr.Corrupt("%d-bit values are packed into %d bits", width*8, bits)
	}
	words := packed.Take(bits * PackedGroup / 8)
	if words == nil || bits == 0 {
		clear(values)
		return packed.Err("a bit-packed buffer")
	}
	unpackLanes(columnar.View[uint64](values), columnar.View[uint64](words), width*8, int(bits))
	return nil
}

// unpack decodes n values group by group. Where bits is negative, each group starts with its own bit count.
// Otherwise a short last group is padded or raw, and only its length tells which.
func unpack(arena *columnar.Arena, data []byte, n int, wordBits uint64, bits int64) (Block, error) {
	width, err := integerWidth(wordBits)
	if err != nil {
		return Block{}, err
	}
	// The room grows with the groups that are really there, because n alone may be damaged.
	values := columnar.Alloc[byte](arena, min((n+PackedGroup-1)/PackedGroup, 4+len(data)/128)*PackedGroup*width)
	packed := Cursor{Data: data}
	for first := 0; first < n; first += PackedGroup {
		values = columnar.Grow(arena, values[:first*width], PackedGroup*width)[:(first+PackedGroup)*width]
		switch group, left := values[first*width:], n-first; {
		case bits < 0:
			err = unpackGroup(group, &packed, width, packed.Uint(width))
		case left < PackedGroup && len(packed.Rest()) == left*width:
			copy(group, packed.Rest())
		default:
			err = unpackGroup(group, &packed, width, uint64(bits))
		}
		if err != nil {
			return Block{}, err
		}
	}
	return Block{Len: n, Width: width, Data: values[:n*width]}, nil
}

func integerWidth(bits uint64) (int, error) {
	switch bits {
	case 8, 16, 32, 64:
		return int(bits / 8), nil
	}
	return 0, sqlerr.Corrupt("an integer cannot have %d bits", bits)
}
