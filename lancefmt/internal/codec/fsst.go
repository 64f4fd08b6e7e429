package codec

import (
	"encoding/binary"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

const fsstEscape = 255

// ExpandFSST decodes strings in which each byte names a symbol of up to 8 bytes.
//
// The table is an 8-byte header (byte 0 counts the symbols; byte 3 is 0 if the strings were left
// as they are), 8 bytes for each symbol, then a length byte for each.
func ExpandFSST(arena *columnar.Arena, table []byte, coded *Block) (Block, error) {
	if len(table) < 8 || len(table) < 8+9*int(table[0]) || coded.Offsets == nil {
		return Block{}, short("an FSST symbol table")
	}
	if table[3]&1 == 0 {
		return *coded, nil
	}
	s := fsstSymbols{count: int(table[0])}
	for i := range s.count {
		s.bytes[i] = binary.LittleEndian.Uint64(table[8+8*i:])
		s.lengths[i] = min(table[8+8*s.count+i], 8)
	}
	expanded := Block{Len: coded.Len, Offsets: columnar.Alloc[int](arena, coded.Len+1)}
	expanded.Offsets[0] = 0
	var ends []int32
	for first := 0; first < coded.Len; {
		start, end := coded.Offsets[first], first+1
		for end < coded.Len && coded.Offsets[end+1]-start <= fsstStep {
			end++
		}
		codes, base := coded.Data[start:coded.Offsets[end]], len(expanded.Data)
		if base+8*len(codes) > MaxBytes {
			return Block{}, columnar.ErrTooLarge()
		}
		expanded.Data, ends = columnar.Grow(arena, expanded.Data, 8*len(codes)+8), columnar.Grow(arena, ends[:0], len(codes)+1)[:len(codes)+1]
		size := s.expand(expanded.Data[base:cap(expanded.Data)], ends, codes)
		for ; first < end && size >= 0; first++ {
			at := int(ends[coded.Offsets[first+1]-start])
			if expanded.Offsets[first+1] = base + at; at < 0 {
				size = -1
			}
		}
		if size < 0 {
			return Block{}, sqlerr.Corrupt("an FSST string uses a symbol that does not exist")
		}
		expanded.Data = expanded.Data[:base+size]
	}
	return expanded, nil
}

// fsstStep is about how many codes are expanded in one loop, without regard to where strings end.
const fsstStep = 4 << 10

type fsstSymbols struct {
	count   int
	bytes   [256]uint64
	lengths [256]uint8
}

// expand returns the bytes written, or -1 for damage. For each position in codes it puts into ends
// the bytes written before it, or -1 in the middle of an escape.
func (s *fsstSymbols) expand(room []byte, ends []int32, codes []byte) int {
	size := 0
	for at := 0; at < len(codes); at++ {
		ends[at] = int32(size)
		if code := codes[at]; int(code) < s.count {
			binary.LittleEndian.PutUint64(room[size:size+8], s.bytes[code])
			size += int(s.lengths[code])
		} else if at++; code == fsstEscape && at < len(codes) {
			room[size], ends[at] = codes[at], -1
			size++
		} else {
			return -1
		}
	}
	ends[len(codes)] = int32(size)
	return size
}
