package hudi

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/parquet"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	lancefile "lancegate/lancefmt/file"
)

// baseFile is the footer of a base file in either format. It holds nothing open.
type baseFile struct {
	identity store.Identity
	fields   []arrow.Field
	chunks   []parquet.Chunk
	bounds   func(group, field int, t pgtypes.Type) prune.Bounds
	// newReader returns a function that reads one chunk of one field.
	newReader func() chunkReader
	// parquet is nil for a Lance file.
	parquet *parquet.File
}

type chunkReader func(ctx context.Context, chunk, field int) (arrow.Array, error)

func (s *state) openBase(ctx context.Context, key string) (*baseFile, error) {
	switch format := path.Ext(key); format {
	case ".parquet":
		f, err := parquet.Open(ctx, s.Lake, s.Cache, key)
		if err != nil {
			return nil, err
		}
		return &baseFile{
			identity: f.Identity, fields: f.Fields, chunks: f.Chunks, bounds: f.Bounds, parquet: f,
			newReader: func() chunkReader { return f.NewReader().Read },
		}, nil
	case ".lance":
		return s.openLance(ctx, key)
	default:
		return nil, sqlerr.Unsupported("Hudi base files in %s are not supported", strings.ToUpper(format[1:]))
	}
}

func (s *state) openLance(ctx context.Context, key string) (*baseFile, error) {
	const chunkRows = 8192
	opened, err := lancefile.Open(ctx, s.Lake, s.Cache, key)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	f, stored := &baseFile{identity: opened.Identity(), bounds: func(int, int, pgtypes.Type) prune.Bounds { return prune.Bounds{} }}, opened.Fields()
	for _, field := range stored {
		f.fields = append(f.fields, arrow.Field{Name: field.Name, Type: field.Type})
	}
	for first := 0; first < opened.Rows(); first += chunkRows {
		f.chunks = append(f.chunks, parquet.Chunk{First: first, Rows: min(chunkRows, opened.Rows()-first)})
	}
	f.newReader = func() chunkReader {
		return func(ctx context.Context, chunk, field int) (arrow.Array, error) {
			reader, err := lancefile.OpenSized(ctx, s.Lake, s.Cache, key, f.identity.Size)
			if err != nil {
				return nil, err
			}
			defer reader.Close()
			return reader.Read(ctx, stored[field], []lancefile.Range{{Start: f.chunks[chunk].First, End: f.chunks[chunk].First + f.chunks[chunk].Rows}})
		}
	}
	return f, nil
}

// stored is some rows as a writer left them: a chunk of a base file, or a block of a log.
type stored struct {
	key, partition, instant string
	fields                  []arrow.Field
	rows                    int
	read                    func(ctx context.Context, field int) (arrow.Array, error)
}

// column returns one of the table's columns in its present type.
func (s *Source) column(ctx context.Context, from *stored, column int) (values arrow.Array, _ error) {
	field := s.fields[column]
	at, err := s.position(from.fields, column, from.instant)
	switch {
	case err != nil:
	case column >= metaColumns && s.config.isOn(dropKey) && s.isPartitionField(field.Name):
		return s.fromFolder(from, column)
	case at < 0:
		return columnar.Nulls(field.Type, from.rows), nil
	default:
		if values, err = from.read(ctx, at); err != nil {
			return nil, err
		}
		values, err = parquet.Conform(ctx, values, field.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("column %q of file %q: %w", field.Name, from.key, err)
	}
	return values, nil
}

func (s *Source) isPartitionField(name string) bool {
	for _, field := range s.config.partitionFields() {
		if strings.EqualFold(field, name) {
			return true
		}
	}
	return false
}

func (s *Source) fromFolder(from *stored, column int) (arrow.Array, error) {
	v, isKnown := s.partitionValues(from.partition)[column]
	if !isKnown {
		return nil, errProperty(dropKey, "true").WithDetail("The value of column %q cannot be told from folder %q.", s.fields[column].Name, from.partition)
	}
	return repeat(v, s.fields[column].Type, s.typeOf(column), from.rows)
}

func repeat(v pgtypes.Value, stored arrow.DataType, t pgtypes.Type, rows int) (arrow.Array, error) {
	builder := pgtypes.NewBuilder(stored, t)
	builder.Reserve(rows)
	for range rows {
		if err := builder.Append(v); err != nil {
			return nil, err
		}
	}
	return builder.Finish(), nil
}
