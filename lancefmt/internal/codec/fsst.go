package codec

import (
	"encoding/binary"
	"slices"

	"lancegate/internal/sqlerr"
)

const fsstEscape = 255

// ExpandFSST decodes strings in which each byte names a symbol of up to 8 bytes.
//
// The table is an 8-byte header (byte 0 counts the symbols; byte 3 is 0 if the strings were left
// as they are), 8 bytes for each symbol, then a length byte for each.
func ExpandFSST(table []byte, coded *Block) (Block, error) {
	if len(table) < 8 || len(table) < 8+9*int(table[0]) || coded.Offsets == nil {
		return Block{}, short("an FSST symbol table")
	}
	if table[3]&1 == 0 {
		return *coded, nil
	}
	var (
		symbols [256]uint64
		lengths [256]uint8
	)
	count := int(table[0])
	for i := range count {
		symbols[i] = binary.LittleEndian.Uint64(table[8+8*i:])
		lengths[i] = min(table[8+8*count+i], 8)
	}
	data := make([]byte, 0, 3*len(coded.Data))
	offsets := make([]int, coded.Len+1)
	for i := range coded.Len {
		codes, end := coded.Value(i), len(data)
		data = slices.Grow(data, 8*len(codes)+8)
		room := data[:cap(data)]
		for at := 0; at < len(codes); at++ {
			if code := codes[at]; int(code) < count && code != fsstEscape {
				binary.LittleEndian.PutUint64(room[end:], symbols[code])
				end += int(lengths[code])
			} else if at++; code == fsstEscape && at < len(codes) {
				room[end] = codes[at]
				end++
			} else {
				return Block{}, sqlerr.Corrupt("an FSST string uses a symbol that does not exist")
			}
		}
		data, offsets[i+1] = room[:end], end
	}
	return Block{Len: coded.Len, Data: data, Offsets: offsets}, nil
}
