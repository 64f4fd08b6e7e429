package file

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/arrayenc"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
	"lancegate/lancefmt/internal/structural"
)

// Reader is an open file. Its methods may run concurrently.
type Reader struct {
	lake   store.Store
	cache  *store.Cache
	object store.Object
	footer *footer
}

// Open opens a file, whose metadata it keeps in the cache. The caller must close it.
func Open(ctx context.Context, lake store.Store, cache *store.Cache, key string) (*Reader, error) {
	return OpenSized(ctx, lake, cache, key, 0)
}

// OpenSized is Open for a file whose size is known, unless it is 0. From an object store its metadata then takes one round trip.
func OpenSized(ctx context.Context, lake store.Store, cache *store.Cache, key string, size int64) (*Reader, error) {
	object, err := store.OpenSized(ctx, lake, key, size) // a file is written once, under a name of its own
	if err != nil {
		return nil, err
	}
	r := &Reader{lake: lake, cache: cache, object: object}
	r.footer, err = store.Cached(cache, store.CacheKey{Object: object.Identity(), Kind: "footer"}, func() (*footer, int, error) {
		// Metadata grows with the pages, by about 100 bytes for each 8 MB.
		if tail := min(256<<10+size/8192, size); tail > 0 {
			if err := store.Prefetch(ctx, object, store.Extent{Offset: size - tail, Size: tail}); err != nil {
				return nil, 0, err
			}
		}
		f, err := readFooter(ctx, object)
		if err != nil {
			return nil, 0, err
		}
		return f, len(f.tail) + 4*int(f.buffers[0].Size), nil
	})
	if err != nil {
		object.Close()
		return nil, r.failure(err)
	}
	return r, nil
}

func (r *Reader) failure(err error) error {
	return fmt.Errorf("file %q: %w", r.object.Identity().Key, err)
}

// Close releases the file.
func (r *Reader) Close() { r.object.Close() }

// Identity tells this file from any other.
func (r *Reader) Identity() store.Identity { return r.object.Identity() }

// Rows returns the number of rows.
func (r *Reader) Rows() int { return r.footer.rows }

// Fields returns the file's own top-level fields.
func (r *Reader) Fields() []*Field { return r.footer.fields }

// Metadata returns a value of the schema's metadata, or "".
func (r *Reader) Metadata(key string) string { return string(r.footer.metadata[key]) }

// Buffer returns a global buffer, which the caller must not change.
func (r *Reader) Buffer(ctx context.Context, index int) ([]byte, error) {
	if index < 0 || index >= len(r.footer.buffers) {
		return nil, r.failure(sqlerr.Corrupt("global buffer %d does not exist", index))
	}
	data, err := r.footer.read(ctx, r.object, r.footer.buffers[index])
	if err != nil {
		return nil, r.failure(err)
	}
	return data, nil
}

func (r *Reader) column(ctx context.Context, index int) (*page.Column, error) {
	if index < 0 || index >= len(r.footer.columns) {
		return nil, sqlerr.Corrupt("column %d does not exist", index)
	}
	key := store.CacheKey{Object: r.object.Identity(), Kind: "column", Part: [3]int{index}}
	pages, err := store.Cached(r.cache, key, func() (page.Pages, int, error) {
		data, err := r.footer.read(ctx, r.object, r.footer.columns[index])
		if err != nil {
			return nil, 0, err
		}
		var message pb.Column
		if err := proto.Unmarshal(data, &message); err != nil {
			return nil, 0, sqlerr.Corrupt("the metadata of a column does not parse")
		}
		pages, err := page.Parse(&message)
		// Pages later keep their chunk tables and dictionaries, at roughly this share of their size.
		return pages, 4*len(data) + int(min(max(pages.Bytes(), 0)/64, 1<<26)), err
	})
	if err != nil {
		return nil, err
	}
	return &page.Column{Object: r.object, Pages: pages, Sidecar: r.readSidecar}, nil
}

// readSidecar reads from a blob file. Its name is the id's 32 bits, lowest first, in a folder named after the data file.
func (r *Reader) readSidecar(ctx context.Context, blobID uint32, extent store.Extent) ([]byte, error) {
	folder := strings.TrimSuffix(r.object.Identity().Key, ".lance")
	object, err := r.lake.Open(ctx, fmt.Sprintf("%s/%032b.blob", folder, bits.Reverse32(blobID)))
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return store.ReadExtent(ctx, object, extent)
}

// ColumnBytes returns a column's size in the file.
func (r *Reader) ColumnBytes(ctx context.Context, index int) (int64, error) {
	column, err := r.column(ctx, index)
	if err != nil {
		return 0, r.failure(err)
	}
	return column.Pages.Bytes(), nil
}

// Read returns rows of one of the file's own fields.
func (r *Reader) Read(ctx context.Context, field *Field, ranges []Range) (arrow.Array, error) {
	return r.ReadRows(ctx, field, Rows{Ranges: ranges})
}

// ReadRows is Read with a choice of single rows, and of memory.
func (r *Reader) ReadRows(ctx context.Context, field *Field, rows Rows) (arrow.Array, error) {
	ids := r.footer.version.ColumnFields(r.footer.fields)
	return ReadAcross(ctx, field, rows, func(id int32) (*Reader, int, error) {
		if column := slices.Index(ids, id); column >= 0 {
			return r, column, nil
		}
		return nil, 0, nil
	})
}

// ReadAcross returns rows of a field whose parts may lie in several files with the same rows.
// locate gives the file and column of a field id, or no file. A part that no file holds is NULL.
func ReadAcross(ctx context.Context, field *Field, rows Rows, locate func(id int32) (*Reader, int, error)) (arrow.Array, error) {
	if field.Unreadable != nil {
		return nil, fmt.Errorf("column %q: %w", field.Name, field.Unreadable)
	}
	var (
		last *Reader
		err  error
	)
	field.Walk(func(f *Field) {
		if last == nil && err == nil {
			last, _, err = locate(f.ID)
		}
	})
	if err != nil {
		return nil, err
	}
	if last == nil {
		return columnar.Nulls(field.Type, rows.Count()), nil
	}
	values, err := last.footer.version.read(ctx, field, rows, func(id int32) (*page.Column, error) {
		holder, index, err := locate(id)
		if holder == nil {
			return nil, err
		}
		last = holder
		return holder.column(ctx, index)
	})
	if err == nil && values == nil {
		err = sqlerr.Corrupt("its columns do not match its version")
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", field.Name, last.failure(err))
	}
	return values, nil
}

// sparseShare is the share of a range's rows below which reading them one by one beats reading it whole.
const sparseShare = 16

func (v Version) read(ctx context.Context, field *Field, rows Rows, locate page.Locator) (arrow.Array, error) {
	read := structural.Read
	if v == V20 {
		read = arrayenc.Read
	} else if field.Kind == schema.Leaf {
		return structural.ReadLeaf(ctx, field, locate, rows)
	}
	if rows.Picks != nil && len(rows.Picks) < page.Count(rows.Ranges)/sparseShare {
		return read(ctx, field, locate, page.RangesOf(rows.Ranges[0].Start, rows.Picks))
	}
	values, err := read(ctx, field, locate, rows.Ranges)
	if values == nil || err != nil || rows.Picks == nil {
		return values, err
	}
	return columnar.Take(values, rows.Picks, rows.Arena)
}
