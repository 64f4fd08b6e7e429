// Package parquet reads Parquet files for the table formats that are made of them: some columns of
// some rows at a time, in the table's own types, and with the bounds that let a scan skip row groups.
package parquet

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
	"lancegate/internal/source/parquet/internal/flat"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

const (
	chunkBytes = 32 << 20
	// maxFileRows keeps a damaged count from making chunks without end.
	maxFileRows = 1 << 31
)

// chunking is the bytes that a chunk aims for in all its columns together, and the bounds of its rows.
type chunking struct{ bytes, minRows, maxRows int }

var forScans = chunking{bytes: chunkBytes, minRows: 64, maxRows: 32 << 10}

// File is a file's footer, and the way to its bytes. It holds nothing open, and may be shared.
type File struct {
	*footer
	Identity store.Identity
	lake     store.Store
	// contents stands in place of the lake for a file that is in none.
	contents io.ReaderAt
	// onNanos is as in StreamOptions.
	onNanos error
	// isPinned makes a read fail once another object has taken the key.
	isPinned bool
}

type footer struct {
	Fields []arrow.Field
	Rows   int
	// Chunks divides the rows, in their order.
	Chunks []Chunk

	metadata *metadata.FileMetaData
	manifest *pqarrow.SchemaManifest
	// flat has an entry for each field of each row group.
	flat []flat.Column
	calendar
}

// Chunk is a run of rows within one row group.
type Chunk struct {
	// First counts from the start of the file.
	Group, First, Rows int
}

// Open reads a file's footer, or takes it from the cache.
func Open(ctx context.Context, lake store.Store, cache *store.Cache, key string) (_ *File, err error) {
	f := &File{lake: lake}
	if f.Identity, err = lake.Stat(store.AllowStale(ctx), key); err != nil {
		return nil, err
	}
	return f, f.load(ctx, cache)
}

// OpenExactly is Open for the object with an identity, and for no later one under its key.
func OpenExactly(ctx context.Context, lake store.Store, cache *store.Cache, identity store.Identity) (*File, error) {
	f := &File{lake: lake, Identity: identity, isPinned: true}
	return f, f.load(ctx, cache)
}

func (f *File) load(ctx context.Context, cache *store.Cache) (err error) {
	f.footer, err = store.Cached(cache, store.CacheKey{Object: f.Identity, Kind: "parquet footer"}, func() (*footer, int, error) {
		parsed, err := f.readFooter(ctx, forScans)
		if err != nil {
			return nil, 0, err
		}
		const bytesPerColumnChunk = 1024
		return parsed, bytesPerColumnChunk * parsed.metadata.NumColumns() * (1 + parsed.metadata.NumRowGroups()), nil
	})
	return err
}

func (f *File) object(ctx context.Context) (store.Object, error) {
	if f.isPinned {
		return store.Reopen(ctx, f.lake, f.Identity)
	}
	return store.OpenSized(ctx, f.lake, f.Identity.Key, f.Identity.Size)
}

// Parse is Open for a file in memory. The name is for errors.
func Parse(ctx context.Context, name string, contents []byte) (_ *File, err error) {
	f := &File{Identity: store.Identity{Key: name, Size: int64(len(contents))}, contents: bytes.NewReader(contents)}
	f.footer, err = f.readFooter(ctx, forScans)
	return f, err
}

// Position returns the index of the field with a name, or else of one that differs only in case, or -1.
func Position(fields []arrow.Field, name string) int {
	if at := slices.IndexFunc(fields, func(field arrow.Field) bool { return field.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(fields, func(field arrow.Field) bool { return strings.EqualFold(field.Name, name) })
}

func (f *File) readFooter(ctx context.Context, chunks chunking) (*footer, error) {
	parsed, in := &footer{}, &input{file: f, ctx: ctx}
	return parsed, in.guard(func() error {
		reader, err := in.open()
		if err != nil {
			return err
		}
		parsed.metadata = reader.MetaData()
		if parsed.metadata.IsSetEncryptionAlgorithm() {
			return sqlerr.Unsupported("encrypted Parquet files are not supported")
		} else if err := checkArrowSchema(parsed.metadata.KeyValueMetadata().FindValue("ARROW:schema")); err != nil {
			return err
		} else if parsed.manifest, err = pqarrow.NewSchemaManifest(parsed.metadata.Schema, parsed.metadata.KeyValueMetadata(), &pqarrow.ArrowReadProperties{}); err != nil {
			return err
		}
		parsed.calendar = calendarOf(parsed.metadata.KeyValueMetadata())
		// Hudi keeps a Bloom filter of some hundred kilobytes there.
		parsed.metadata.FileMetaData.KeyValueMetadata = nil
		for i := range parsed.manifest.Fields {
			parsed.Fields = append(parsed.Fields, parsed.fieldOf(&parsed.manifest.Fields[i]))
		}
		return parsed.divide(f.Identity.Size, chunks)
	})
}

// checkArrowSchema takes the schema that Arrow's writers add to a footer, or nil.
func checkArrowSchema(encoded *string) error {
	if encoded == nil {
		return nil
	}
	schema, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*encoded, "=\r\n"))
	if err != nil {
		return fmt.Errorf("its Arrow schema: %w", err)
	}
	return columnar.CheckSchemaIPC(schema)
}

// divide cuts the row groups into chunks, the same way whichever columns are read.
func (f *footer) divide(fileSize int64, chunks chunking) error {
	const usualWidth = 4
	for at := range f.metadata.NumRowGroups() {
		group := f.metadata.RowGroup(at)
		rows, size := int(group.NumRows()), int64(1)
		if rows < 0 || rows > maxFileRows-f.Rows || group.NumColumns() != f.metadata.NumColumns() {
			return fmt.Errorf("row group %d is inconsistent", at)
		}
		for leaf := range group.NumColumns() {
			column, err := group.ColumnChunk(leaf)
			if err != nil {
				return err
			} else if column.TotalCompressedSize() > fileSize || column.TotalCompressedSize() < 0 || column.NumValues() < int64(rows) {
				return fmt.Errorf("a column of row group %d is inconsistent", at)
			} else if _, err := compress.GetCodec(column.Compression()); err != nil {
				return sqlerr.Unsupported("Parquet's compression %s is not supported", column.Compression())
			}
			size += max(column.TotalUncompressedSize(), usualWidth*column.NumValues())
		}
		step := min(int(float64(rows)*float64(chunks.bytes)/float64(size)), chunks.maxRows)
		for i, field := range f.Fields {
			f.flat = append(f.flat, f.flatColumn(group, i, fileSize))
			// A NULL takes no room in the file, but in a chunk as much as any other fixed-size list.
			step = min(step, chunks.bytes/usualWidth/max(FixedLength(field.Type), 1))
		}
		step = max(step, chunks.minRows)
		for first := 0; first < rows; first += step {
			f.Chunks = append(f.Chunks, Chunk{Group: at, First: f.Rows + first, Rows: min(step, rows-first)})
		}
		f.Rows += rows
	}
	if int64(f.Rows) != f.metadata.GetNumRows() {
		return errors.New("its row groups do not add up to its rows")
	}
	return nil
}

// input is a file as the library wants it. One goroutine may use it at a time.
type input struct {
	file *File
	ctx  context.Context //nolint:containedctx // io.ReaderAt takes none
	// failure is the store's own, which the library would pass on as mere text.
	failure error
}

func (in *input) ReadAt(into []byte, offset int64) (int, error) {
	f := in.file
	if f.lake == nil {
		return f.contents.ReadAt(into, offset)
	}
	room := func(size int) []byte { return slices.Grow(into[:0:len(into)], size)[:size] }
	parts, err := in.read(room, store.Extent{Offset: offset, Size: int64(len(into))})
	if err != nil {
		return 0, err
	}
	return copy(into, parts[0]), nil
}

func (in *input) read(room func(size int) []byte, extents ...store.Extent) (parts [][]byte, err error) {
	object, err := in.file.object(in.ctx)
	if err == nil {
		defer object.Close()
		parts, err = object.ReadInto(in.ctx, room, extents...)
	}
	if err != nil {
		in.failure = err
	}
	return parts, err
}

func (in *input) open(options ...file.ReadOption) (*file.Reader, error) {
	// A column of a small file is read whole, and any other a piece at a time.
	const smallFile, piece = 4 << 20, 1 << 20
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = in.file.Identity.Size > smallFile, piece
	return file.NewParquetReader(io.NewSectionReader(in, 0, in.file.Identity.Size), append(options, file.WithReadProps(properties))...)
}

// guard reports the library's failures, and its panics, as damage to the file.
func (in *input) guard(work func() error) error {
	err := sqlerr.Guard(work)
	switch _, isOfStore := errors.AsType[*fs.PathError](in.failure); {
	case err == nil:
		return nil
	case isOfStore:
		return in.failure
	case in.failure != nil:
		err = in.failure
	case sqlerr.Is(err, sqlerr.InternalError):
		err = sqlerr.Corrupt("it cannot be read as Parquet: %v", err)
	}
	if in.file.Identity.Key == "" {
		return err
	}
	return fmt.Errorf("file %q: %w", in.file.Identity.Key, err)
}
