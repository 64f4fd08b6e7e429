package codec

import (
	"math/bits"
	"slices"

	"lancegate/internal/columnar"
)

// PackedGroup is the number of values that FastLanes packs together.
const PackedGroup = 1024

// IsInteger reports whether values of a width can be packed or run-length coded. Floats count by their bits.
func IsInteger(width int) bool { return width == 1 || width == 2 || width == 4 || width == 8 }

// UsedBits returns the bits that the largest of some unsigned integers needs.
func UsedBits(data []byte, width int) int {
	seen := Uint(data[len(data)&^7:])
	for _, word := range columnar.View[uint64](data) {
		seen |= word
	}
	for half := 32; half >= 8*width; half /= 2 {
		seen = seen>>half | seen&(1<<half-1)
	}
	return bits.Len64(seen)
}

// appendGroup is the inverse of unpackLanes. It fills a short group with zeros.
func appendGroup(dst, group []byte, width, bits int) []byte {
	if bits == 0 {
		return dst
	} else if len(group) < PackedGroup*width {
		group = append(slices.Clip(group), make([]byte, PackedGroup*width-len(group))...)
	}
	start, wordBits := len(dst), 8*width
	dst = append(dst, make([]byte, bits*PackedGroup/8)...)
	values, packed := columnar.View[uint64](group), columnar.View[uint64](dst[start:])
	everyWord := ^uint64(0) / (^uint64(0) >> (64 - wordBits))
	for row := range wordBits {
		in := (*packedRow)(values[(laneOrder[row/8]*16+row%8*128)*wordBits/64:])
		at, shift := row*bits/wordBits*len(in), row*bits%wordBits
		left := wordBits - shift
		low, fits := (*packedRow)(packed[at:]), ^uint64(0)>>(64-left)*everyWord
		for i, word := range in {
			low[i] |= word & fits << (shift & 63)
		}
		if bits > left {
			high := (*packedRow)(packed[at+len(in):])
			for i, word := range in {
				high[i] = word &^ fits >> (left & 63)
			}
		}
	}
	return dst
}

// PackInline packs at most one group of integers, after a word that holds their bits.
func PackInline(group []byte, width int) []byte {
	bits := UsedBits(group, width)
	return appendGroup(AppendUint(make([]byte, 0, width+bits*PackedGroup/8), uint64(bits), width), group, width, bits)
}

// InlineSize returns the bytes that PackInline makes of all groups of some integers.
func InlineSize(data []byte, width int) (size int) {
	for group := range slices.Chunk(data, PackedGroup*width) {
		size += width + UsedBits(group, width)*PackedGroup/8
	}
	return size
}

// PackOutOfLine packs integers that fit some bits. A short last group stays raw unless that is longer.
func PackOutOfLine(data []byte, width, bits int) []byte {
	packed := make([]byte, 0, OutOfLineSize(len(data)/width, width, bits))
	for group := range slices.Chunk(data, PackedGroup*width) {
		if len(group) < PackedGroup*width && len(group) <= bits*PackedGroup/8 {
			return append(packed, group...)
		}
		packed = appendGroup(packed, group, width, bits)
	}
	return packed
}

// OutOfLineSize returns the bytes that PackOutOfLine makes of n integers.
func OutOfLineSize(n, width, bits int) int {
	group := bits * PackedGroup / 8
	return n/PackedGroup*group + min(n%PackedGroup*width, group)
}
