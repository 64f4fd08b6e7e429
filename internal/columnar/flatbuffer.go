package columnar

import "encoding/binary"

// flatBuffer reads FlatBuffers tables by their positions. What is missing or out of bounds reads as zero, and sets damaged.
type flatBuffer struct {
	data    []byte
	damaged bool
}

func (f *flatBuffer) bytes(at, size uint64) []byte {
	if at > uint64(len(f.data)) || size > uint64(len(f.data))-at {
		f.damaged = true
		return nil
	}
	return f.data[at:][:size]
}

func (f *flatBuffer) uint(at, width uint64) uint64 {
	var word [8]byte
	copy(word[:], f.bytes(at, width))
	return binary.LittleEndian.Uint64(word[:])
}

func (f *flatBuffer) follow(at uint64) uint64 { return at + f.uint(at, 4) }

// slot returns the position of a table's field, or 0 if it has its default.
func (f *flatBuffer) slot(table, slot uint64) uint64 {
	vtable, entry := table-uint64(int32(f.uint(table, 4))), 4+2*slot
	if entry >= f.uint(vtable, 2) || f.uint(vtable+entry, 2) == 0 {
		return 0
	}
	return table + f.uint(vtable+entry, 2)
}

func (f *flatBuffer) scalar(table, slot, width uint64) uint64 {
	if at := f.slot(table, slot); at != 0 {
		return f.uint(at, width)
	}
	return 0
}

func (f *flatBuffer) child(table, slot uint64) uint64 {
	at := f.slot(table, slot)
	f.damaged = f.damaged || at == 0
	return f.follow(at)
}

func (f *flatBuffer) vector(table, slot uint64) (length, first uint64) {
	at := f.child(table, slot)
	return f.uint(at, 4), at + 4
}
