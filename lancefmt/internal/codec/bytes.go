package codec

import (
	"encoding/binary"

	"lancegate/internal/sqlerr"
)

// Uint reads a little-endian integer of up to 8 bytes.
func Uint(data []byte) uint64 {
	switch len(data) {
	case 1:
		return uint64(data[0])
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	case 8:
		return binary.LittleEndian.Uint64(data)
	}
	var value uint64
	for i, b := range data {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// AppendUint writes a little-endian integer of the given width.
func AppendUint(dst []byte, value uint64, width int) []byte {
	if width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(value))
	}
	for i := range width {
		dst = append(dst, byte(value>>(8*i)))
	}
	return dst
}

// Cursor walks a buffer. Once a read has run past the end, all later ones give nothing and Err reports it.
type Cursor struct {
	Data   []byte
	Offset int
	failed bool
}

// Take returns the next n bytes.
func (c *Cursor) Take(n uint64) []byte {
	if c.failed || n > uint64(len(c.Data)-c.Offset) {
		c.failed, c.Offset = true, len(c.Data)
		return nil
	}
	c.Offset += int(n)
	return c.Data[c.Offset-int(n) : c.Offset : c.Offset]
}

// Uint returns the next integer of the given width.
func (c *Cursor) Uint(width int) uint64 { return Uint(c.Take(uint64(width))) }

// Align skips to the next multiple of 8, or to the end.
func (c *Cursor) Align() { c.Offset = min((c.Offset+7)&^7, len(c.Data)) }

// Rest returns what has not been read.
func (c *Cursor) Rest() []byte { return c.Data[c.Offset:] }

// Err reports a read past the end of the named buffer.
func (c *Cursor) Err(what string) error {
	if c.failed {
		return short(what)
	}
	return nil
}

func short(what string) error { return sqlerr.Corrupt("%s is shorter than it declares", what) }

// ExpandBits returns n bits, starting at the given one, as bytes of 0 or 1.
func ExpandBits(bits []byte, first, n int) ([]byte, error) {
	if (first+n+7)/8 > len(bits) {
		return nil, short("a bitmap")
	}
	expanded := make([]byte, n)
	for i := range expanded {
		expanded[i] = bits[(first+i)>>3] >> ((first + i) & 7) & 1
	}
	return expanded, nil
}

// PackBits is the inverse of ExpandBits.
func PackBits(expanded []byte) []byte {
	bits := make([]byte, (len(expanded)+7)/8)
	for i, b := range expanded {
		bits[i>>3] |= b & 1 << (i & 7)
	}
	return bits
}

// Invert swaps the 0s and 1s of expanded bits in place, and returns them.
func Invert(expanded []byte) []byte {
	for i := range expanded {
		expanded[i] ^= 1
	}
	return expanded
}
