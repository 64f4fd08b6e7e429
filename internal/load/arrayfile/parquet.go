package arrayfile

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	shared "lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// maxBatchRows limits a batch whose size the metadata understates, as it does for long strings in a dictionary.
const maxBatchRows = 16384

type parquetFile struct {
	file   *pqarrow.FileReader
	fields []arrow.Field
	// chosen holds the position in the file of each field.
	chosen  []int
	readers []shared.ColumnReader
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
				p.chosen, p.fields = append(p.chosen, i), append(p.fields, shared.Simplify(&p.file.Manifest.Fields[i]))
			}
		}
		return nil
	})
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
	group, size := p.file.ParquetReader().MetaData().RowGroup(p.group), int64(1)
	for leaf := range group.NumColumns() {
		chunk, err := group.ColumnChunk(leaf)
		if err != nil {
			return err
		}
		size += max(chunk.TotalUncompressedSize(), usualWidth*chunk.NumValues())
	}
	p.left, p.readers = group.NumRows(), nil
	p.batchRows = max(min(int64(float64(p.left)*batchBytes/float64(size)), maxBatchRows), 1)
	for i, field := range p.fields {
		// A NULL takes no room in the file, but in a batch as much as any other fixed-size list.
		p.batchRows = max(min(p.batchRows, batchBytes/usualWidth/int64(max(shared.FixedLength(field.Type), 1))), 1)
		reader, err := shared.OpenColumn(ctx, p.file, p.group, p.chosen[i], field.Type)
		if err != nil {
			return err
		}
		p.readers = append(p.readers, reader)
	}
	p.group++
	return nil
}
