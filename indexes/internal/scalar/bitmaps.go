package scalar

import (
	"context"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// Bitmaps is a bitmap index. It may be shared.
type Bitmaps struct {
	file *stored
}

// Len counts the keys.
func (b *Bitmaps) Len() int { return b.file.rows }

// Keys returns the distinct values, in no certain order. One may be NULL.
func (b *Bitmaps) Keys(ctx context.Context) (arrow.Array, error) {
	return b.file.cached(ctx, 0, file.Range{End: b.file.rows})
}

// IDs returns the row ids of a key, which the caller must not change.
func (b *Bitmaps) IDs(ctx context.Context, key int) (IDSet, error) {
	return store.Cached(b.file.table.Cache, store.CacheKey{Object: b.file.identity, Kind: "id set", Part: [3]int{key}}, func() (IDSet, int, error) {
		column, err := b.file.read(ctx, 1, file.Range{Start: key, End: key + 1})
		if err != nil {
			return nil, 0, err
		}
		offsets, data := columnar.VariableBytes(column)
		set, err := decodeIDs(data[offsets[0]:offsets[1]])
		return set, 2 * len(data), err
	})
}

// IDSet holds row ids, grouped by their high halves. It is stored as a u32 count of groups, and for each
// the u32 high half, a u32 size and a portable Roaring bitmap.
type IDSet []IDGroup

// IDGroup is the ids that share a high half.
type IDGroup struct {
	High uint32
	Low  *roaring.Bitmap
}

// Len counts the ids.
func (s IDSet) Len() (n int) {
	for _, group := range s {
		n += int(group.Low.GetCardinality())
	}
	return n
}

// decodeIDs also refuses a size of 0, which stands for a whole fragment; no index is known to hold that.
func decodeIDs(data []byte) (set IDSet, _ error) {
	damaged := func() error { return sqlerr.Corrupt("a set of row ids does not parse") }
	if len(data) < 4 {
		return nil, damaged()
	}
	groups, data := binary.LittleEndian.Uint32(data), data[4:]
	for range groups {
		if len(data) < 8 || int(binary.LittleEndian.Uint32(data[4:])) > len(data)-8 {
			return nil, damaged()
		}
		group, end := IDGroup{High: binary.LittleEndian.Uint32(data), Low: roaring.New()}, 8+int(binary.LittleEndian.Uint32(data[4:]))
		if group.Low.UnmarshalBinary(data[8:end]) != nil || group.Low.Validate() != nil {
			return nil, damaged()
		}
		set, data = append(set, group), data[end:]
	}
	return set, nil
}

func (s IDSet) appendTo(data []byte) ([]byte, error) {
	data = binary.LittleEndian.AppendUint32(data, uint32(len(s)))
	for _, group := range s {
		group.Low.RunOptimize()
		encoded, err := group.Low.ToBytes()
		if err != nil {
			return nil, err
		}
		data = binary.LittleEndian.AppendUint32(data, group.High)
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(encoded))), encoded...)
	}
	return data, nil
}

// with adds an id that is larger than all in the set.
func (s IDSet) with(id uint64) IDSet {
	if high := uint32(id >> 32); len(s) == 0 || s[len(s)-1].High != high {
		s = append(s, IDGroup{High: high, Low: roaring.New()})
	}
	s[len(s)-1].Low.Add(uint32(id))
	return s
}
