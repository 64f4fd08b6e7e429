package table

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// Fragment is a run of rows whose columns are spread over one or more files.
type Fragment struct {
	ID uint32
	// Rows counts deleted rows too.
	Rows int

	snapshot *Snapshot
	message  *pb.Fragment
	stamps   stamps
}

// holder returns the index of the file that holds a field and its column there, or -1.
func (f *Fragment) holder(fieldID int32) (fileIndex, column int) {
	for i, data := range f.message.GetFiles() {
		if at := slices.Index(data.GetFields(), fieldID); at >= 0 && at < len(data.GetColumns()) && data.GetColumns()[at] >= 0 {
			return i, int(data.GetColumns()[at])
		}
	}
	return -1, 0
}

// Fingerprint changes whenever the stored values of any of the fields may have.
func (f *Fragment) Fingerprint(fields []*file.Field) uint64 {
	hash := fnv.New64a()
	for _, field := range fields {
		field.Walk(func(part *file.Field) {
			if at, column := f.holder(part.ID); at >= 0 {
				_, _ = fmt.Fprintf(hash, "%d %d %s\n", part.ID, column, f.message.GetFiles()[at].GetPath())
			}
		})
	}
	return hash.Sum64()
}

// openFiles opens a fragment's files as they are needed.
type openFiles struct {
	fragment *Fragment
	readers  []*file.Reader
}

func (f *Fragment) files() *openFiles {
	return &openFiles{fragment: f, readers: make([]*file.Reader, len(f.message.GetFiles()))}
}

func (o *openFiles) locate(ctx context.Context, fieldID int32) (*file.Reader, int, error) {
	at, column := o.fragment.holder(fieldID)
	if at < 0 {
		return nil, 0, nil
	}
	if o.readers[at] == nil {
		snapshot, data := o.fragment.snapshot, o.fragment.message.GetFiles()[at]
		folder, err := snapshot.folder(data.BaseId, "data")
		if err != nil {
			return nil, 0, err
		}
		reader, err := file.Open(ctx, cmp.Or(snapshot.held[data.GetPath()], snapshot.Table.Lake), snapshot.Table.Cache, folder+"/"+data.GetPath())
		if err != nil {
			return nil, 0, err
		}
		if o.readers[at] = reader; reader.Rows() != o.fragment.Rows {
			return nil, 0, sqlerr.Corrupt("file %q has %d rows where the manifest declares %d", reader.Identity().Key, reader.Rows(), o.fragment.Rows)
		}
	}
	return o.readers[at], column, nil
}

func (o *openFiles) close() {
	for _, reader := range o.readers {
		if reader != nil {
			reader.Close()
		}
	}
}

func (o *openFiles) read(ctx context.Context, field *file.Field, rows file.Rows) (arrow.Array, error) {
	if IsStamp(field) {
		return o.fragment.readStamps(ctx, field, rows)
	}
	held := false
	values, err := file.ReadAcross(ctx, field, rows, func(id int32) (*file.Reader, int, error) {
		reader, column, err := o.locate(ctx, id)
		held = held || reader != nil
		return reader, column, err
	})
	if err == nil && !held && !field.Nullable {
		return nil, sqlerr.Corrupt("no file of fragment %d holds column %q, which cannot be NULL", o.fragment.ID, field.Name)
	}
	return values, err
}

// Read returns ranges of rows, deleted ones included.
func (f *Fragment) Read(ctx context.Context, fields []*file.Field, ranges []file.Range) (columnar.Batch, error) {
	return f.ReadRows(ctx, fields, file.Rows{Ranges: ranges})
}

// ReadRows is Read with a choice of single rows, and of memory.
func (f *Fragment) ReadRows(ctx context.Context, fields []*file.Field, rows file.Rows) (columnar.Batch, error) {
	files := f.files()
	defer files.close()
	batch := columnar.Batch{Columns: make([]arrow.Array, len(fields)), Rows: rows.Count()}
	for i, field := range fields {
		var err error
		if batch.Columns[i], err = files.read(ctx, field, rows); err != nil {
			return columnar.Batch{}, err
		}
	}
	return batch, nil
}

// ReadCached is Read for one range that is likely to be read again; its columns stay in the cache.
func (f *Fragment) ReadCached(ctx context.Context, fields []*file.Field, rows file.Range) (columnar.Batch, error) {
	files := f.files()
	defer files.close()
	batch := columnar.Batch{Columns: make([]arrow.Array, len(fields)), Rows: rows.End - rows.Start}
	for i, field := range fields {
		reader, column, err := files.locate(ctx, field.ID)
		if err != nil {
			return columnar.Batch{}, err
		}
		// Only a field in a single column is named by one file's identity.
		var cache *store.Cache
		key := store.CacheKey{Kind: field.Logical, Part: [3]int{column, rows.Start, rows.End}}
		if reader != nil && field.Kind == schema.Leaf {
			cache, key.Object = f.snapshot.Table.Cache, reader.Identity()
		}
		batch.Columns[i], err = store.Cached(cache, key, func() (arrow.Array, int, error) {
			values, err := files.read(ctx, field, file.Rows{Ranges: []file.Range{rows}})
			if err != nil {
				return nil, 0, err
			}
			return values, columnar.Size(values), nil
		})
		if err != nil {
			return columnar.Batch{}, err
		}
	}
	return batch, nil
}

// RowBytes estimates the memory that one row of some fields takes once read.
func (f *Fragment) RowBytes(ctx context.Context, fields []*file.Field) (int, error) {
	// Blobs lie outside their column, which so tells nothing of their size.
	const blobGuess, expansionGuess = 256 << 10, 2
	files := f.files()
	defer files.close()
	var (
		total int
		err   error
	)
	for _, field := range fields {
		field.Walk(func(part *file.Field) {
			if part.Kind == schema.Blob {
				total += blobGuess
			} else if part.Unreadable == nil && part.Kind == schema.Leaf && field.Kind == schema.Leaf && page.NewBlock(part).Width > 0 {
				total += page.NewBlock(part).Width
			} else if err == nil {
				var stored int64
				stored, err = files.columnBytes(ctx, part.ID)
				total += 4 + expansionGuess*int(min(max(stored, 0)/int64(max(f.Rows, 1)), 1<<30))
			}
		})
	}
	return total, err
}

func (o *openFiles) columnBytes(ctx context.Context, fieldID int32) (int64, error) {
	reader, column, err := o.locate(ctx, fieldID)
	if reader == nil {
		return 0, err
	}
	return reader.ColumnBytes(ctx, column)
}
