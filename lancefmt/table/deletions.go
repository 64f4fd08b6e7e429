package table

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

// The kinds of deletion file.
const (
	arrowDeletions  = 0
	bitmapDeletions = 1
)

func deletionFileName(fragment *pb.Fragment) string {
	message := fragment.GetDeletions()
	extension := map[int32]string{arrowDeletions: "arrow", bitmapDeletions: "bin"}[message.GetKind()]
	return fmt.Sprintf("%d-%d-%d.%s", fragment.GetId(), message.GetReadVersion(), message.GetId(), extension)
}

// DeletionMark changes whenever the fragment's deleted rows do, and is 0 while there are none.
func (f *Fragment) DeletionMark() uint64 {
	if deletions := f.message.GetDeletions(); deletions != nil {
		return deletions.GetId() ^ deletions.GetReadVersion()<<32 | 1
	}
	return 0
}

// Deleted returns the offsets of the deleted rows, or nil. The caller must not change them.
func (f *Fragment) Deleted(ctx context.Context) (*roaring.Bitmap, error) {
	message := f.message.GetDeletions()
	if message == nil {
		return nil, nil
	} else if deleted := f.snapshot.unwritten[f.ID]; deleted != nil {
		return deleted, nil
	}
	decode := decodeArrowDeletions
	if message.GetKind() == bitmapDeletions {
		decode = decodeBitmap
	} else if message.GetKind() != arrowDeletions {
		return nil, sqlerr.Unsupported("Lance deletion file type %d is not supported", message.GetKind())
	}
	folder, err := f.snapshot.folder(message.BaseId, "_deletions")
	if err != nil {
		return nil, err
	}
	// The name holds a random 64-bit id, so it is an identity by itself.
	key := folder + "/" + deletionFileName(f.message)
	cacheKey := store.CacheKey{Object: store.Identity{Key: key}, Kind: "deletions"}
	return store.Cached(f.snapshot.Table.Cache, cacheKey, func() (*roaring.Bitmap, int, error) {
		data, err := store.ReadAll(ctx, f.snapshot.Table.Lake, key)
		if err != nil {
			return nil, 0, err
		}
		deleted, err := decode(data)
		if err != nil {
			return nil, 0, sqlerr.Corrupt("deletion file %q does not parse: %v", key, err)
		}
		if count := deleted.GetCardinality(); message.GetRows() != 0 && count != message.GetRows() || count > 0 && int(deleted.Maximum()) >= f.Rows {
			return nil, 0, sqlerr.Corrupt("deletion file %q disagrees with the manifest", key)
		}
		return deleted, int(deleted.GetSizeInBytes()), nil
	})
}

func decodeBitmap(data []byte) (*roaring.Bitmap, error) {
	bitmap := roaring.New()
	if err := bitmap.UnmarshalBinary(data); err != nil {
		return nil, err
	}
	return bitmap, bitmap.Validate()
}
