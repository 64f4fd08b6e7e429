package arrayfile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
)

// maxBatchRows limits a batch whose size the metadata understates, as it does for long strings in a dictionary.
const maxBatchRows = 16384

var errFewerRows = errors.New("it has fewer rows than the file says")

// columnReader returns the next rows of one column of a row group.
type columnReader func(rows int) (arrow.Array, error)

type parquetFile struct {
	file   *pqarrow.FileReader
	fields []arrow.Field
	// chosen holds the position in the file of each field.
	chosen  []int
	readers []columnReader
	// group is the next row group, and left the rows that remain of the current one.
	group           int
	left, batchRows int64
}

// guard reports the library's failures, and its panics on damaged files, as faults of the file.
func guard(work func() error) error {
	err := sqlerr.Guard(work)
	if sqlerr.Is(err, sqlerr.InternalError) {
		return damaged("cannot read it as Parquet: %v", err)
	}
	return err
}

// OpenParquet reads the columns that choose accepts, or all if it is nil.
func OpenParquet(input *io.SectionReader, choose func(position int) bool) (File, error) {
	p := &parquetFile{}
	return p, guard(func() error {
		properties := parquet.NewReaderProperties(memory.DefaultAllocator)
		properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
		reader, err := file.NewParquetReader(input, file.WithReadProps(properties))
		if err != nil {
			return err
		}
		if p.file, err = pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: 1024}, memory.DefaultAllocator); err != nil {
			return err
		}
		for i := range p.file.Manifest.Fields {
			if choose == nil || choose(i) {
				p.chosen, p.fields = append(p.chosen, i), append(p.fields, simplify(&p.file.Manifest.Fields[i]))
			}
		}
		return nil
	})
}

// simplify has the library read a field in a plain layout, and returns what the result is then to be seen as.
func simplify(node *pqarrow.SchemaField) arrow.Field {
	field := *node.Field
	if extension, ok := field.Type.(arrow.ExtensionType); ok {
		field.Type, field.Metadata = extension.StorageType(), arrow.MetadataFrom(map[string]string{"ARROW:extension:name": extension.ExtensionName()})
	}
	if dictionary, ok := field.Type.(*arrow.DictionaryType); ok {
		field.Type = dictionary.ValueType
	}
	var seen, read []arrow.Field
	for i := range node.Children {
		seen = append(seen, simplify(&node.Children[i]))
		read = append(read, *node.Children[i].Field)
	}
	asRead := field
	if asRead.Type, field.Type = plainType(field.Type, read), plainType(field.Type, seen); field.Type.ID() == arrow.DURATION {
		asRead.Type = arrow.PrimitiveTypes.Int64 // the library reads no durations
	}
	node.Field = &asRead
	return field
}

func plainType(t arrow.DataType, children []arrow.Field) arrow.DataType {
	switch t := t.(type) {
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.StructType:
		return arrow.StructOf(children...)
	case *arrow.MapType:
		entry := children[0].Type.(*arrow.StructType)
		return arrow.MapOfFields(entry.Field(0), entry.Field(1))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), children[0])
	case arrow.ListLikeType:
		return arrow.ListOfField(children[0])
	}
	return t
}

func (p *parquetFile) Fields() []arrow.Field { return p.fields }

func (p *parquetFile) Next(ctx context.Context) (columnar.Batch, error) {
	for p.left <= 0 {
		if p.group == p.file.ParquetReader().NumRowGroups() {
			return columnar.Batch{}, io.EOF
		} else if err := guard(func() error { return p.startGroup(ctx) }); err != nil {
			return columnar.Batch{}, err
		}
	}
	rows := min(p.left, p.batchRows)
	batch := columnar.Batch{Columns: make([]arrow.Array, len(p.readers)), Rows: int(rows)}
	p.left -= rows
	return batch, guard(func() error {
		return parallel.For(ctx, len(p.readers), func(_, i int) (err error) {
			if batch.Columns[i], err = p.readers[i](batch.Rows); err != nil {
				return fmt.Errorf("column %q: %w", p.fields[i].Name, err)
			}
			return nil
		})
	})
}

func (p *parquetFile) startGroup(ctx context.Context) error {
	const usualWidth = 4
	group, leaves, size := p.file.ParquetReader().MetaData().RowGroup(p.group), map[int]bool{}, int64(1)
	for leaf := range group.NumColumns() {
		chunk, err := group.ColumnChunk(leaf)
		if err != nil {
			return err
		}
		leaves[leaf], size = true, size+max(chunk.TotalUncompressedSize(), usualWidth*chunk.NumValues())
	}
	p.left, p.readers = group.NumRows(), nil
	p.batchRows = max(min(int64(float64(p.left)*batchBytes/float64(size)), maxBatchRows), 1)
	for i, field := range p.fields {
		// A NULL takes no room in the file, but in a batch as much as any other fixed-size list.
		p.batchRows = max(min(p.batchRows, batchBytes/usualWidth/int64(max(fixedLength(field.Type), 1))), 1)
		reader, err := p.openColumn(ctx, p.chosen[i], field.Type, leaves)
		if err != nil {
			return err
		}
		p.readers = append(p.readers, reader)
	}
	p.group++
	return nil
}

// openColumn reads the field at a position, in the next row group.
func (p *parquetFile) openColumn(ctx context.Context, position int, kind arrow.DataType, leaves map[int]bool) (columnReader, error) {
	lists, err := openFloatLists(p.file.ParquetReader().RowGroup(p.group), &p.file.Manifest.Fields[position], kind)
	if lists != nil || err != nil {
		return lists, err
	}
	reader, err := p.file.GetFieldReader(ctx, position, leaves, []int{p.group})
	return func(rows int) (arrow.Array, error) {
		chunks, err := reader.NextBatch(int64(rows))
		if err != nil {
			return nil, err
		} else if chunks.Len() != rows {
			return nil, errFewerRows
		}
		column, err := columnar.Concat(chunks.DataType(), chunks.Chunks())
		if err != nil {
			return nil, err
		}
		return Retype(column, kind), nil
	}, err
}
