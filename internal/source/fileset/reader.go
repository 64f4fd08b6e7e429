package fileset

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/parquet"
	"lancegate/internal/store"
)

// Reader reads a file's chunks in a table's columns. It may be used concurrently.
type Reader struct {
	*parquet.File
	chunks    *parquet.Reader
	constants map[int]pgtypes.Value
	columns   []Column
}

// NewReader takes the table's columns, and those of them that are constant in the file.
func NewReader(file *parquet.File, columns []Column, constants map[int]pgtypes.Value) *Reader {
	return &Reader{File: file, chunks: file.NewReader(), columns: columns, constants: constants}
}

// Has reports whether the file stores a column.
func (r *Reader) Has(column *Column) bool { return column.position(r.Fields) >= 0 }

// ReadColumn returns a chunk of any column, which need not be the table's.
func (r *Reader) ReadColumn(ctx context.Context, chunk int, column *Column) (arrow.Array, error) {
	for i, v := range r.constants {
		if column.ID != parquet.NoID && r.columns[i].ID == column.ID {
			return column.repeat(&v, r.Chunks[chunk].Rows)
		}
	}
	return r.stored(ctx, chunk, column, nil)
}

// read returns a chunk of one of the table's columns. The cache, which may be nil, keeps what it decodes.
func (r *Reader) read(ctx context.Context, chunk, column int, cache *store.Cache) (arrow.Array, error) {
	if v, isConstant := r.constants[column]; isConstant {
		return r.columns[column].repeat(&v, r.Chunks[chunk].Rows)
	}
	return r.stored(ctx, chunk, &r.columns[column], cache)
}

func (r *Reader) stored(ctx context.Context, chunk int, column *Column, cache *store.Cache) (arrow.Array, error) {
	at := column.position(r.Fields)
	switch {
	case column.Unread != nil:
		return nil, column.Unread
	case at < 0 && column.Undefaulted != nil:
		return nil, column.Undefaulted
	case at < 0:
		return column.repeat(column.Default, r.Chunks[chunk].Rows)
	}
	values, err := store.Cached(cache, store.CacheKey{Object: r.Identity, Kind: "parquet chunk", Part: [3]int{chunk, at}}, func() (arrow.Array, int, error) {
		values, err := r.chunks.Read(ctx, chunk, at)
		if err != nil {
			return nil, 0, err
		}
		return values, columnar.Size(values), nil
	})
	if err != nil {
		return nil, err
	} else if values, err = column.conform(ctx, values); err != nil {
		return nil, fmt.Errorf("column %q of file %q: %w", column.Name, r.Identity.Key, err)
	}
	return values, nil
}
