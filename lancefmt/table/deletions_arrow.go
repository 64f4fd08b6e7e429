package table

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
)

// decodeArrowDeletions reads an Arrow IPC file with one column of offsets, in any order.
func decodeArrowDeletions(data []byte) (*roaring.Bitmap, error) {
	column, err := columnar.ReadIPC(data, func(buffer []byte) ([]byte, error) { return codec.Inflate(codec.Zstd, buffer) })
	if err != nil {
		return nil, err
	} else if column.IsFloat || column.Width != 4 {
		return nil, errors.New("its column is not of 32-bit offsets")
	}
	deleted := roaring.New()
	for _, offsets := range column.Batches {
		deleted.AddMany(columnar.View[uint32](offsets))
	}
	return deleted, nil
}
