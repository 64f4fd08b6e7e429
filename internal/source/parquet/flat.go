package parquet

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"lancegate/internal/columnar"
	"lancegate/internal/source/parquet/internal/flat"
	"lancegate/internal/store"
)

// flatTypes holds the physical type that each Arrow type can be copied from.
var flatTypes = map[arrow.Type]parquet.Type{
	arrow.INT32: parquet.Types.Int32, arrow.DATE32: parquet.Types.Int32, arrow.INT64: parquet.Types.Int64, arrow.TIMESTAMP: parquet.Types.Int64,
	arrow.FLOAT32: parquet.Types.Float, arrow.FLOAT64: parquet.Types.Double, arrow.STRING: parquet.Types.ByteArray, arrow.BINARY: parquet.Types.ByteArray,
}

// flatEncodings also has the two of levels.
var flatEncodings = []parquet.Encoding{
	parquet.Encodings.Plain, parquet.Encodings.PlainDict, parquet.Encodings.RLEDict, parquet.Encodings.RLE, parquet.Encodings.BitPacked,
}

// flatColumn describes a field of a row group for package flat. Its size is 0 if the library must read it.
func (f *footer) flatColumn(group *metadata.RowGroupMetaData, field int, fileSize int64) (column flat.Column) {
	node := &f.manifest.Fields[field]
	physical, isFlat := flatTypes[f.Fields[field].Type.ID()]
	// The oldest writers left a dictionary's header out of its column's size.
	if !isFlat || !node.IsLeaf() || node.LevelInfo.RepLevel > 0 || node.LevelInfo.DefLevel > 1 || f.metadata.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		return column
	}
	stored, err := group.ColumnChunk(node.ColIndex)
	if err != nil || f.metadata.Schema.Column(node.ColIndex).PhysicalType() != physical || len(stored.Encodings()) == 0 ||
		slices.ContainsFunc(stored.Encodings(), func(used parquet.Encoding) bool { return !slices.Contains(flatEncodings, used) }) {
		return column
	}
	column = flat.Column{Offset: stored.DataPageOffset(), Size: stored.TotalCompressedSize(), Codec: stored.Compression(), IsOptional: node.LevelInfo.DefLevel == 1}
	if stored.HasDictionaryPage() && stored.DictionaryPageOffset() > 0 {
		column.Offset = min(column.Offset, stored.DictionaryPageOffset())
	}
	if column.Offset < 0 || column.Offset > fileSize-column.Size {
		return flat.Column{}
	} else if physical != parquet.Types.ByteArray {
		column.Width = physical.ByteSize()
	}
	return column
}

func (f *footer) flatAt(at place) flat.Column { return f.flat[at.group*len(f.Fields)+at.field] }

// startFlat reads with the context that the input has at each call.
func (in *input) startFlat(at place) columnReader {
	f := in.file
	decoder, left := flat.Start(f.flatAt(at), nil, in.ReadAt), f.metadata.RowGroups[at.group].NumRows
	return func(rows int) (arrow.Array, error) {
		column, err := decoder.Read(in.ctx, rows, f.Fields[at.field].Type, nil)
		if left -= int64(rows); left == 0 {
			decoder.Release()
		}
		return column, err
	}
}

// Lend is a faster Read for a small row group: it fetches several fields at once, and decodes them into an arena, which may be nil.
// A field that it does not return must be read.
func (f *File) Lend(ctx context.Context, chunk int, fields []int, arena *columnar.Arena) (lent map[int]arrow.Array, _ error) {
	group, rows := f.Chunks[chunk].Group, f.Chunks[chunk].Rows
	fields = slices.DeleteFunc(slices.Clone(fields), func(field int) bool { return f.flatAt(place{group, field}).Size == 0 })
	if f.lake == nil || len(fields) == 0 || int64(rows) < f.metadata.RowGroups[group].NumRows {
		return lent, nil
	}
	extents := make([]store.Extent, len(fields))
	for i, field := range fields {
		column := f.flatAt(place{group, field})
		extents[i] = store.Extent{Offset: column.Offset, Size: column.Size}
	}
	scratch, in := columnar.BorrowArena(), &input{file: f, ctx: ctx}
	defer scratch.Return()
	lent = make(map[int]arrow.Array, len(fields))
	return lent, in.guard(func() error {
		parts, err := in.read(func(size int) []byte { return columnar.Alloc[byte](scratch, size) }, extents...)
		for i := 0; i < len(parts) && err == nil; i++ {
			decoder := flat.Start(f.flatAt(place{group, fields[i]}), parts[i], nil)
			lent[fields[i]], err = decoder.Read(ctx, rows, f.Fields[fields[i]].Type, arena)
			if decoder.Release(); err == nil {
				err = f.checkCalendar(fields[i], lent[fields[i]])
			}
		}
		return err
	})
}
