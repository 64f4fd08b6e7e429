package page

import (
	"context"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/schema"
)

// Blobs reads the values that a block of blob descriptions points at.
//
// A description is a position and a size in the data file. Version 2 puts a kind before them and a
// file id and a URI after them, and can point at a file beside the data file.
func (c *Column) Blobs(ctx context.Context, descriptions *codec.Block, isNull func(int) bool) (codec.Block, error) {
	const inline, packed, dedicated = 0, 1, 2
	blobs, members := codec.Block{Offsets: []int{0}}, descriptions.Members
	for i := range descriptions.Len {
		kind, place := uint64(inline), members
		if len(members) > 2 {
			kind, place = members[0].Uint(i), members[1:]
		}
		extent := store.Extent{Offset: int64(place[0].Uint(i)), Size: int64(place[1].Uint(i))}
		var (
			value []byte
			err   error
		)
		switch {
		case isNull(i):
		case kind > dedicated:
			err = sqlerr.Unsupported("external and managed Lance blobs are not supported")
		case uint64(extent.Size) > uint64(codec.MaxBytes-len(blobs.Data)):
			err = columnar.ErrTooLarge()
		case extent.Size == 0:
		case kind == inline:
			value, err = store.ReadExtent(ctx, c.Object, extent)
		case kind == packed, kind == dedicated:
			value, err = c.Sidecar(ctx, uint32(place[2].Uint(i)), extent)
		}
		if err != nil {
			return codec.Block{}, err
		}
		blobs.AppendValue(value)
	}
	return blobs, nil
}

// NewBlobDescriptions returns an empty block of the shape in which a blob field's descriptions are stored.
func NewBlobDescriptions(field *schema.Field) codec.Block {
	if field.Logical == "large_binary" {
		return codec.Block{Members: []codec.Block{{Width: 8}, {Width: 8}}}
	}
	return codec.Block{Members: []codec.Block{{Width: 1}, {Width: 8}, {Width: 8}, {Width: 4}, {Offsets: []int{0}}}}
}
