// Package scalar reads and writes the files of Lance's btree and bitmap indexes.
//
//	page_data.lance           values, ids: all entries in order, cut into pages of batch_size
//	page_lookup.lance         min, max, null_count, page_idx: a row for each page
//	bitmap_page_lookup.lance  keys, bitmaps: a row for each value, with the set of its ids
//
// NULLs come first, and floats are in IEEE's total order, which puts a NaN with its sign set before all numbers.
package scalar

import (
	"context"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	dataFile, lookupFile, bitmapFile = "page_data.lance", "page_lookup.lance", "bitmap_page_lookup.lance"
	pageRowsKey, partitionedKey      = "batch_size", "range_partitioned"
)

// CanHold reports whether a field's values can be keys.
func CanHold(field *file.Field) bool {
	if field.Unreadable != nil || field.Metadata["ARROW:extension:name"] != "" && field.Type.ID() != arrow.FIXED_SIZE_BINARY {
		return false
	}
	switch field.Type.ID() {
	case arrow.BOOL, arrow.FLOAT32, arrow.FLOAT64, arrow.DECIMAL128, arrow.DATE32, arrow.TIMESTAMP, arrow.TIME32, arrow.TIME64:
		return true
	case arrow.STRING, arrow.BINARY, arrow.FIXED_SIZE_BINARY:
		return field.Type.ID() == arrow.FIXED_SIZE_BINARY || field.Logical == "string" || field.Logical == "large_string" || field.Logical == "binary"
	}
	return arrow.IsInteger(field.Type.ID())
}

// stored is a file whose first columns are known to have the right types.
type stored struct {
	table    table.Table
	entry    *table.Index
	name     string
	identity store.Identity
	fields   []*file.Field
	rows     int
}

// openStored also returns two values of the file's metadata: those of pageRowsKey and partitionedKey.
func openStored(ctx context.Context, t table.Table, entry *table.Index, name string, types ...arrow.DataType) (_ *stored, metadata [2]string, _ error) {
	reader, err := t.OpenIndexFile(ctx, entry, name)
	if err != nil {
		return nil, metadata, err
	}
	defer reader.Close()
	fields := reader.Fields()
	for i, wanted := range types {
		if i >= len(fields) || fields[i].Unreadable != nil || !arrow.TypeEqual(fields[i].Type, wanted) {
			return nil, metadata, sqlerr.Corrupt("file %q lacks a column of type %v", reader.Identity().Key, wanted)
		}
	}
	opened := &stored{table: t, entry: entry, name: name, identity: reader.Identity(), fields: fields[:len(types)], rows: reader.Rows()}
	return opened, [2]string{reader.Metadata(pageRowsKey), reader.Metadata(partitionedKey)}, nil
}

func (s *stored) read(ctx context.Context, column int, rows file.Range) (arrow.Array, error) {
	reader, err := s.table.OpenIndexFile(ctx, s.entry, s.name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Read(ctx, s.fields[column], []file.Range{rows})
}

func (s *stored) cached(ctx context.Context, column int, rows file.Range) (arrow.Array, error) {
	key := store.CacheKey{Object: s.identity, Kind: "scalar", Part: [3]int{column, rows.Start, rows.End}}
	return store.Cached(s.table.Cache, key, func() (arrow.Array, int, error) {
		values, err := s.read(ctx, column, rows)
		if err != nil {
			return nil, 0, err
		}
		return values, columnar.Size(values), nil
	})
}

// OpenTree opens a btree whose keys have a type.
func OpenTree(ctx context.Context, t table.Table, entry *table.Index, keys arrow.DataType) (*Tree, error) {
	count := arrow.PrimitiveTypes.Uint32
	lookup, metadata, err := openStored(ctx, t, entry, lookupFile, keys, keys, count, count)
	if err != nil {
		return nil, err
	} else if metadata[1] == "true" {
		return nil, sqlerr.Unsupported("a btree that is partitioned by range")
	}
	tree := &Tree{lookup: lookup}
	if tree.data, _, err = openStored(ctx, t, entry, dataFile, keys, arrow.PrimitiveTypes.Uint64); err != nil {
		return nil, err
	}
	tree.pageRows, err = strconv.Atoi(metadata[0])
	if err != nil || tree.pageRows < 1 || tree.pageRows > maxPageRows || lookup.rows != (tree.data.rows+tree.pageRows-1)/tree.pageRows {
		return nil, sqlerr.Corrupt("the pages of btree %q do not match its rows", entry.Name)
	}
	var counts [2]*array.Uint32
	for i := range counts {
		column, err := lookup.cached(ctx, 2+i, file.Range{End: lookup.rows})
		if err != nil {
			return nil, err
		}
		counts[i], _ = column.(*array.Uint32)
	}
	for page := range lookup.rows {
		nulls := int(counts[0].Value(page))
		if int(counts[1].Value(page)) != page || nulls > 0 && tree.nulls != page*tree.pageRows || tree.nulls+nulls > tree.page(page).End {
			return nil, sqlerr.Corrupt("the pages of btree %q are out of order", entry.Name)
		}
		tree.nulls += nulls
	}
	return tree, nil
}

// OpenBitmaps opens a bitmap index whose keys have a type.
func OpenBitmaps(ctx context.Context, t table.Table, entry *table.Index, keys arrow.DataType) (*Bitmaps, error) {
	opened, _, err := openStored(ctx, t, entry, bitmapFile, keys, arrow.BinaryTypes.Binary)
	if err != nil {
		return nil, err
	}
	return &Bitmaps{file: opened}, nil
}
