package fileset

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Deletes is the rows of a file that no longer count.
type Deletes struct {
	// Name differs for any two that may delete different rows of the same file.
	Name string
	// Find calls mark with the position of each, in any order, and stops at its first error.
	Find func(ctx context.Context, file *Reader, mark func(row int64) error) error
}

// rowSet has a bit for each row of a file.
type rowSet []uint64

func (d *Deletes) rows(ctx context.Context, file *Reader, cache *store.Cache) (rowSet, error) {
	return store.Cached(cache, store.CacheKey{Object: file.Identity, Kind: "deleted rows " + d.Name}, func() (rowSet, int, error) {
		deleted := make(rowSet, file.Rows/64+1)
		err := d.Find(ctx, file, func(row int64) error {
			if row < 0 || row >= int64(file.Rows) {
				return sqlerr.Corrupt("row %d of file %q is deleted, but it has only %d", row, file.Identity.Key, file.Rows)
			}
			deleted[row/64] |= 1 << (row % 64)
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
		return deleted, 8*len(deleted) + len(d.Name), nil
	})
}

// others returns the rows of a chunk that are not in the set, or nil for all.
func (s rowSet) others(chunk parquet.Chunk) []int32 {
	rows := make([]int32, 0, chunk.Rows)
	for row := chunk.First; row < chunk.First+chunk.Rows; row++ {
		if s[row/64]&(1<<(row%64)) == 0 {
			rows = append(rows, int32(row-chunk.First))
		}
	}
	if len(rows) == chunk.Rows {
		return nil
	}
	return rows
}

// A deletion vector is the same in Delta and in Iceberg. In a file, it is framed by its length and its CRC-32, both big-endian.
// It starts with a magic number. Then the portable form counts its 32-bit bitmaps in 8 bytes and gives each a key,
// and Delta's first form counts them in 4 bytes and gives each a length.
const (
	portableMagic = 1681511377
	nativeMagic   = 1681511376
	// FrameBytes is what a deletion vector takes in a file beyond its own size.
	FrameBytes = 8
)

// MarkStored is MarkVector for a vector in a file. The extent includes its frame.
func (p Place) MarkStored(ctx context.Context, file store.Identity, extent store.Extent, count int64, mark func(row int64) error) (err error) {
	if file, err = p.identify(ctx, file); err != nil {
		return err
	}
	framed, err := p.readExtent(ctx, file, extent)
	if err != nil {
		return fmt.Errorf("file %q: %w", file.Key, err)
	}
	const word = FrameBytes / 2
	if end := len(framed) - word; end < word || int(binary.BigEndian.Uint32(framed)) != end-word {
		err = errors.New("a deletion vector is not as long as the table says")
	} else if binary.BigEndian.Uint32(framed[end:]) != crc32.ChecksumIEEE(framed[word:end]) {
		err = errors.New("a deletion vector does not match its checksum")
	} else {
		err = MarkVector(framed[word:end], count, mark)
	}
	return AsDamage(file.Key, err)
}

// MarkVector calls mark with each row of a deletion vector, which must have so many.
func MarkVector(data []byte, count int64, mark func(row int64) error) error {
	last := int64(-1)
	err := sqlerr.Guard(func() error {
		return eachBitmap(data, func(high uint32, bitmap *roaring.Bitmap) error {
			for low := range roaring.Values(bitmap) {
				row := int64(high)<<32 | int64(low)
				if row <= last {
					return errors.New("its rows are out of order")
				} else if err := mark(row); err != nil {
					return err
				}
				last, count = row, count-1
			}
			return nil
		})
	})
	if err == nil && count != 0 {
		err = errors.New("it does not have as many rows as the table says")
	}
	if sqlerr.Is(err, sqlerr.InternalError) {
		return sqlerr.Corrupt("a deletion vector cannot be read: %v", err)
	}
	return err
}

func eachBitmap(data []byte, visit func(high uint32, bitmap *roaring.Bitmap) error) error {
	const nativeHead, portableHead = 8, 12
	var bitmaps uint64
	isPortable := len(data) >= portableHead && binary.LittleEndian.Uint32(data) == portableMagic
	switch {
	case isPortable:
		bitmaps, data = binary.LittleEndian.Uint64(data[4:]), data[portableHead:]
	case len(data) >= nativeHead && binary.LittleEndian.Uint32(data) == nativeMagic:
		bitmaps, data = uint64(binary.LittleEndian.Uint32(data[4:])), data[nativeHead:]
	case len(data) >= nativeHead && binary.BigEndian.Uint32(data) == nativeMagic:
		// The example in Delta's protocol has this byte order.
		bitmaps, data = uint64(binary.BigEndian.Uint32(data[4:])), data[nativeHead:]
	default:
		return errors.New("it lacks the magic number")
	}
	rest := bytes.NewReader(data)
	for i := range bitmaps {
		var high uint32
		bitmap := roaring.New()
		if err := binary.Read(rest, binary.LittleEndian, &high); err != nil {
			return err
		} else if _, err := bitmap.ReadFrom(rest); err != nil {
			return err
		} else if !isPortable {
			high = uint32(i)
		}
		if err := visit(high, bitmap); err != nil {
			return err
		}
	}
	return nil
}
