package delta

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/google/uuid"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// vector says where a file's deletion vector is.
type vector struct {
	StorageType  string `json:"storageType"`
	PathOrInline string `json:"pathOrInlineDv"`
	Offset       int64  `json:"offset"`
	Size         int64  `json:"sizeInBytes"`
	Cardinality  int64  `json:"cardinality"`
}

// id is "" for nil.
func (v *vector) id() string {
	if v == nil {
		return ""
	}
	return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInline, v.Offset)
}

func (l Location) deletesOf(v *vector) *fileset.Deletes {
	return &fileset.Deletes{Name: fmt.Sprint(*v), Find: func(ctx context.Context, _ *fileset.Reader, mark func(row int64) error) error {
		if v.StorageType == "i" {
			data, err := decodeZ85(v.PathOrInline)
			if err != nil {
				return err
			}
			return fileset.MarkVector(data, v.Cardinality, mark)
		}
		key, err := l.vectorKey(v)
		if err != nil {
			return err
		}
		// The file's first byte is its version.
		extent := store.Extent{Offset: max(v.Offset, 1), Size: v.Size + fileset.FrameBytes}
		return l.MarkStored(ctx, store.Identity{Key: key}, extent, v.Cardinality, mark)
	}}
}

func (l Location) vectorKey(v *vector) (string, error) {
	const uuidChars = 20
	prefix := len(v.PathOrInline) - uuidChars
	switch {
	case v.StorageType == "p":
		return l.resolve(v.PathOrInline)
	case v.StorageType != "u":
		return "", sqlerr.Unsupported("Delta deletion vectors of storage type %q are not supported", v.StorageType)
	case prefix < 0:
		return "", sqlerr.Corrupt("%q is not the name of a deletion vector", v.PathOrInline)
	}
	id, err := decodeZ85(v.PathOrInline[prefix:])
	if err != nil {
		return "", err
	}
	return path.Join(l.Folder, v.PathOrInline[:prefix], "deletion_vector_"+uuid.UUID(id).String()+".bin"), nil
}

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// decodeZ85 reads ZeroMQ's base 85, in which five digits are four big-endian bytes.
func decodeZ85(text string) (data []byte, _ error) {
	const digitsPerWord = 5
	var word uint64
	for i := range len(text) {
		digit := strings.IndexByte(z85Digits, text[i])
		if word = word*uint64(len(z85Digits)) + uint64(digit); digit < 0 || word > math.MaxUint32 || len(text)%digitsPerWord != 0 {
			return nil, sqlerr.Corrupt("a deletion vector in the Delta log is not in base 85")
		} else if (i+1)%digitsPerWord == 0 {
			data, word = binary.BigEndian.AppendUint32(data, uint32(word)), 0
		}
	}
	return data, nil
}
