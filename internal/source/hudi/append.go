package hudi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	format "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/uuid"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

const (
	// fileBytes of rows are gathered before they are written. It is about the size that Hudi aims for.
	fileBytes = 128 << 20
	groupRows = 128 << 10
	// maxFolderBytes is the longest name that file systems take.
	maxFolderBytes = 255
)

// Append adds rows, which have the columns that are not computed.
func (c *Change) Append(ctx context.Context, batch columnar.Batch) error {
	parts, err := c.partition(batch)
	if err != nil || batch.Rows == 0 {
		return err
	} else if c.buffered == nil {
		c.buffered = map[string][]columnar.Batch{}
	}
	for path, rows := range parts {
		part := batch
		if len(parts) > 1 {
			if part, err = batch.Take(rows); err != nil {
				return err
			}
		}
		c.buffered[path], c.bufferedBytes = append(c.buffered[path], part), c.bufferedBytes+part.Size()
	}
	if c.bufferedBytes < fileBytes {
		return nil
	}
	return c.flush(ctx)
}

// readers reads the columns of a batch that a property names.
func (c *Change) readers(batch columnar.Batch, key string) (readers []fieldReader) {
	for _, name := range c.described.config.names(key) {
		if column := c.Definition().Position(name); column >= metaColumns {
			t := c.described.typeOf(column)
			readers = append(readers, fieldReader{name: name, t: t, read: pgtypes.NewReader(batch.Columns[column-metaColumns], t)})
		}
	}
	return readers
}

// partition returns the rows of each partition. It also refuses a row without a record key, as Hudi does.
func (c *Change) partition(batch columnar.Batch) (map[string][]int32, error) {
	fields, keys, parts := c.readers(batch, partitionKey), c.readers(batch, recordKeyKey), map[string][]int32{}
	folders := make([]string, len(fields))
	for row := range batch.Rows {
		for _, key := range keys {
			if v, err := key.read(row); err != nil || v.Null || len(keys) == 1 && textOf(v, key.t) == "" {
				return nil, sqlerr.New(sqlerr.NotNullViolation, "column %q is in the record key of table %q, and so cannot be NULL or empty", key.name, c.described.Name.Table)
			}
		}
		for i, field := range fields {
			v, err := field.read(row)
			if err != nil {
				return nil, err
			} else if folders[i] = folderOf(field.name, v, field.t); len(folders[i]) > maxFolderBytes {
				return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a value of partition column %q is too long for the name of a folder", field.name)
			}
		}
		path := strings.Join(folders, "/")
		parts[path] = append(parts[path], int32(row))
	}
	return parts, nil
}

// flush writes a new file group for each partition that has rows.
func (c *Change) flush(ctx context.Context) error {
	if c.buffered == nil {
		return nil
	} else if err := c.takeInstant(ctx); err != nil {
		return err
	}
	first, buffered := len(c.files), c.buffered
	for _, path := range slices.Sorted(maps.Keys(buffered)) {
		id := uuid.NewString() + "-0"
		base := dataFile{name: fmt.Sprintf("%s_%d-0-0_%s.parquet", id, len(c.files), c.instant), id: id, instant: c.instant}
		c.files = append(c.files, writtenFile{slice: slice{Group: timeline.Group{Partition: path, ID: id}, base: base}, mode: c.described.config.mode})
	}
	c.buffered, c.bufferedBytes = nil, 0
	return parallel.For(ctx, len(buffered), func(_, i int) error { return c.writeFile(ctx, first+i, buffered[c.files[first+i].Partition]) })
}

// counter counts bytes, and hides the Close that the library would call.
type counter struct {
	io.Writer
	bytes int64
}

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	return c.Writer.Write(data)
}

// markPartition writes the file by which Hudi's readers know a partition's folder.
func (c *Change) markPartition(ctx context.Context, partition string) error {
	at := c.described
	key := at.keyOf(partition, ".hoodie_partition_metadata")
	_, err := at.Lake.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		err = at.Lake.PutIfAbsent(ctx, key, properties{"commitTime": c.instant, "partitionDepth": strconv.Itoa(len(at.config.names(partitionKey)))}.encode())
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (c *Change) writeFile(ctx context.Context, number int, batches []columnar.Batch) error {
	at, f := c.described, &c.files[number]
	if err := c.markPartition(ctx, f.Partition); err != nil {
		return err
	}
	upload, err := at.Lake.Create(ctx, at.keyOf(f.Partition, f.base.name))
	if err != nil {
		return err
	}
	defer upload.Abort()
	// The buffer keeps a failure to write until the end, where it is not taken for one of the library.
	buffer := bufio.NewWriterSize(upload, 1<<20)
	output := &counter{Writer: buffer}
	err = sqlerr.Guard(func() error { return c.encode(ctx, output, number, batches) })
	if failure := buffer.Flush(); failure != nil {
		return failure
	} else if f.bytes = output.bytes; err != nil {
		return err
	}
	return upload.Finish()
}

func (c *Change) encode(ctx context.Context, output io.Writer, number int, batches []columnar.Batch) error {
	var fields []arrow.Field
	for i, column := range c.Definition().Columns {
		fields = append(fields, arrow.Field{Name: column.Name, Type: writtenAs(c.described.typeOf(i)), Nullable: !column.NotNull})
	}
	options := []format.WriterProperty{format.WithCompression(compress.Codecs.Snappy), format.WithMaxRowGroupLength(groupRows)}
	for _, column := range []int{sequenceColumn, recordKeyColumn} {
		options = append(options, format.WithDictionaryFor(metaNames[column], false))
	}
	layout := arrow.NewSchema(fields, nil)
	writer, err := pqarrow.NewFileWriter(layout, output, format.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	// Hudi's own readers take the schema from there.
	avro, err := avroSchema(c.Definition().Columns)
	if err == nil {
		err = writer.AppendKeyValueMetadata("parquet.avro.schema", avro)
	}
	for i := 0; i < len(batches) && err == nil; i++ {
		var columns []arrow.Array
		columns, err = c.metaColumns(number, batches[i])
		for _, values := range batches[i].Columns {
			if err == nil {
				values, err = asWritten(ctx, values, fields[len(columns)].Type)
				columns = append(columns, values)
			}
		}
		if c.files[number].rows += int64(batches[i].Rows); err == nil {
			err = errors.Join(writer.WriteBuffered(array.NewRecordBatch(layout, columns, int64(batches[i].Rows))), ctx.Err())
		}
	}
	return errors.Join(err, writer.Close())
}

// asWritten leaves out the blank items that a NULL vector has in memory.
func asWritten(ctx context.Context, values arrow.Array, t arrow.DataType) (arrow.Array, error) {
	vectors, isFixed := values.(*array.FixedSizeList)
	if !isFixed || vectors.NullN() == 0 {
		return parquet.Conform(ctx, values, t)
	}
	lists, floats := array.NewListBuilder(memory.DefaultAllocator, arrow.PrimitiveTypes.Float32), columnar.VectorsOf(vectors)
	for row := range vectors.Len() {
		lists.Append(vectors.IsValid(row))
		lists.ValueBuilder().(*array.Float32Builder).AppendValues(floats.At(row), nil)
	}
	return lists.NewArray(), nil
}

// metaColumns returns those of the next rows of a file. What the mode does not fill is NULL.
func (c *Change) metaColumns(number int, batch columnar.Batch) ([]arrow.Array, error) {
	f, keys, columns := &c.files[number], c.readers(batch, recordKeyKey), make([]arrow.Array, metaColumns)
	constants, prefix := map[int]string{commitTimeColumn: c.instant, partitionColumn: f.Partition, fileNameColumn: f.base.name}, fmt.Sprintf("%s_%d_", c.instant, number)
	for column := range columns {
		if !f.mode.fills(column) {
			columns[column] = columnar.Nulls(arrow.BinaryTypes.String, batch.Rows)
			continue
		}
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		text, isConstant := constants[column]
		for row := range batch.Rows {
			var err error
			if column == recordKeyColumn && keys != nil {
				text, err = keyText(keys, row)
			} else if !isConstant {
				text = prefix + strconv.FormatInt(f.rows+int64(row), 10)
			}
			if texts.Append(text); err != nil {
				return nil, err
			}
		}
		columns[column] = texts.NewArray()
	}
	return columns, nil
}
