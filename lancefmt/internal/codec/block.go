// Package codec does and undoes Lance's value compressions. What it decodes is untrusted: every
// length is checked before it is used, and damage is an error.
package codec

import (
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// MaxValues bounds the values of one decoded buffer, and MaxBytes its size.
const (
	MaxValues = 1 << 28
	MaxBytes  = 1<<31 - 1
)

// Block is a run of values without a type. A NULL keeps a slot with any content.
// Exactly one of Width, Offsets and Members is set, unless the block is still empty.
type Block struct {
	Len int
	// Width is the bytes per value in Data. A boolean takes one byte.
	Width int
	Data  []byte
	// Offsets holds the Len+1 bounds in Data of values that vary in size.
	Offsets []int
	// Members holds the fields of a packed struct.
	Members []Block
	// ItemNulls marks NULL items inside fixed-size lists, by depth and with a byte for each item.
	// A depth without any has a nil entry.
	ItemNulls [][]byte
	// Arena, unless nil, gives the room when the block grows.
	Arena *columnar.Arena
}

// Value returns the bytes of one value of a block without members.
func (b *Block) Value(i int) []byte {
	if b.Offsets != nil {
		return b.Data[b.Offsets[i]:b.Offsets[i+1]]
	}
	return b.Data[i*b.Width : (i+1)*b.Width]
}

// Shaped returns an empty block of the same shape.
func (b *Block) Shaped() Block {
	shaped := Block{Width: b.Width}
	if b.Offsets != nil {
		shaped.Offsets = []int{0}
	}
	for i := range b.Members {
		shaped.Members = append(shaped.Members, b.Members[i].Shaped())
	}
	return shaped
}

func (b *Block) fits(other *Block) error {
	if b.Width != other.Width || (b.Offsets == nil) != (other.Offsets == nil) || len(b.Members) != len(other.Members) {
		return sqlerr.Corrupt("a page holds values of another size than its column's type")
	}
	return nil
}

// Append adds values [lo, hi) of a block of the same shape. It may share src's memory, but never writes to it.
func (b *Block) Append(src *Block, lo, hi int) error {
	if lo == hi {
		return nil
	}
	if err := b.fits(src); err != nil {
		return err
	}
	if lo < 0 || lo > hi || hi > src.Len {
		return sqlerr.Corrupt("a page holds fewer values than it declares")
	}
	switch {
	case b.Members != nil:
		for i := range b.Members {
			if err := b.Members[i].Append(&src.Members[i], lo, hi); err != nil {
				return err
			}
		}
	case b.Offsets != nil:
		shift := len(b.Data) - src.Offsets[lo]
		ends := b.moreOffsets(hi - lo)
		for i, end := range src.Offsets[lo+1 : hi+1][:len(ends)] {
			ends[i] = end + shift
		}
		b.appendData(src.Data[src.Offsets[lo]:src.Offsets[hi]])
	case cap(b.Data) == 0 && hi-lo == src.Len:
		b.Data = slices.Clip(src.Data[:hi*b.Width])
	default:
		b.appendData(src.Data[lo*b.Width : hi*b.Width])
	}
	if len(b.Data) > MaxBytes {
		return columnar.ErrTooLarge()
	}
	b.appendItemNulls(src, lo, hi)
	b.Len += hi - lo
	return nil
}

func (b *Block) appendData(data []byte) {
	b.Data = append(columnar.Grow(b.Arena, b.Data, len(data)), data...)
}

// moreOffsets adds n offsets, and returns them to be filled in.
func (b *Block) moreOffsets(n int) []int {
	had := len(b.Offsets)
	b.Offsets = columnar.Grow(b.Arena, b.Offsets, n)[:had+n]
	return b.Offsets[had:]
}

// AppendTaken is Append for the values at some positions, all of which src has.
func AppendTaken[I columnar.Index](b, src *Block, positions []I) error {
	if len(positions) == 0 {
		return nil
	}
	if err := b.fits(src); err != nil {
		return err
	}
	if src.Members != nil || src.ItemNulls != nil {
		for _, at := range positions {
			if err := b.Append(src, int(at), int(at)+1); err != nil {
				return err
			}
		}
		return nil
	}
	had, size := len(b.Data), len(positions)*b.Width
	if b.Offsets != nil {
		size = columnar.TakenSize(src.Offsets, positions)
	}
	if had+size > MaxBytes {
		return columnar.ErrTooLarge()
	}
	if b.Offsets != nil {
		b.Data = columnar.TakeVariable(columnar.Grow(b.Arena, b.Data, size+columnar.TakeSlack), b.moreOffsets(len(positions)), src.Data, src.Offsets, positions)
	} else {
		b.Data = columnar.Grow(b.Arena, b.Data, size)[:had+size]
		columnar.TakeFixed(b.Data[had:], src.Data, b.Width, positions)
	}
	b.Len += len(positions)
	return nil
}

// appendItemNulls lets a mask stop short: the items past its end are not NULL.
func (b *Block) appendItemNulls(src *Block, lo, hi int) {
	for depth, nulls := range src.ItemNulls {
		if nulls == nil {
			continue
		}
		for len(b.ItemNulls) <= depth {
			b.ItemNulls = append(b.ItemNulls, nil)
		}
		items := len(nulls) / src.Len
		mask := b.ItemNulls[depth]
		mask = append(mask, make([]byte, max(0, b.Len*items-len(mask)))...)
		b.ItemNulls[depth] = append(mask, nulls[lo*items:hi*items]...)
	}
}

// AppendBlank adds n slots of zeros or empty values.
func (b *Block) AppendBlank(n int) {
	for i := range b.Members {
		b.Members[i].AppendBlank(n)
	}
	if b.Offsets != nil {
		for range n {
			b.Offsets = append(b.Offsets, len(b.Data))
		}
	}
	b.Data = append(b.Data, make([]byte, n*b.Width)...)
	b.Len += n
}

// AppendValue adds one value to a block with offsets.
func (b *Block) AppendValue(value []byte) {
	b.Data = append(b.Data, value...)
	b.Offsets = append(b.Offsets, len(b.Data))
	b.Len++
}

// Uint returns a value of an integer block whose width is at most 8.
func (b *Block) Uint(i int) uint64 { return Uint(b.Data[i*b.Width : (i+1)*b.Width]) }

// Lookup returns the dictionary entries that a block of indices names.
func Lookup(dictionary, indices *Block) (Block, error) {
	if indices.Width < 1 || indices.Width > 8 {
		return Block{}, sqlerr.Corrupt("dictionary indices are not integers")
	}
	values := dictionary.Shaped()
	if values.Width*indices.Len > MaxBytes {
		return Block{}, sqlerr.Corrupt("a dictionary expands to more than 2 GB")
	}
	values.Data = make([]byte, 0, max(values.Width, 1)*indices.Len)
	for i := range indices.Len {
		index := indices.Uint(i)
		if index >= uint64(dictionary.Len) {
			// The index under a NULL is arbitrary; the caller rejects it under any other row.
			values.AppendBlank(1)
		} else if err := values.Append(dictionary, int(index), int(index)+1); err != nil {
			return Block{}, err
		}
	}
	return values, nil
}
