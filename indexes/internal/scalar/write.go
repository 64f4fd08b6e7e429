package scalar

import (
	"context"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// fields returns columns of the key's type under some names, and then others.
func (b *Builder) fields(names []string, others ...arrow.Field) []*file.Field {
	var fields []*file.Field
	for _, name := range names {
		field := *b.key
		field.Name, field.Nullable, field.Metadata = name, true, nil
		fields = append(fields, &field)
	}
	rest, _ := file.Fields(others) // it takes all of these types
	return file.Renumber(append(fields, rest...))
}

func (b *Builder) entryFields() []*file.Field {
	return b.fields([]string{"values"}, arrow.Field{Name: "ids", Type: arrow.PrimitiveTypes.Uint64})
}

// write makes a file. Filling it may add to the metadata.
func (b *Builder) write(ctx context.Context, name string, fields []*file.Field, metadata map[string]string, fill func(w *file.Writer) error) (table.IndexFile, error) {
	written := table.IndexFile{Name: name}
	w, err := file.Create(ctx, b.table.Lake, b.folder+"/"+name, fields, file.V21)
	if err != nil {
		return written, err
	}
	defer w.Abort()
	if err = fill(w); err == nil {
		written.Size, err = w.Finish(metadata)
	}
	return written, err
}

// WriteTree writes the entries as a btree.
func (b *Builder) WriteTree(ctx context.Context) ([]table.IndexFile, error) {
	b.created = []string{dataFile, lookupFile}
	count := arrow.PrimitiveTypes.Uint32
	lookupFields := b.fields([]string{"min", "max"}, arrow.Field{Name: "null_count", Type: count}, arrow.Field{Name: "page_idx", Type: count})
	metadata := map[string]string{pageRowsKey: strconv.Itoa(pageRows), partitionedKey: "false"}
	var data table.IndexFile
	lookup, err := b.write(ctx, lookupFile, lookupFields, metadata, func(lookup *file.Writer) (err error) {
		data, err = b.write(ctx, dataFile, b.entryFields(), nil, func(w *file.Writer) error {
			return b.eachPage(ctx, func(page *entries) error {
				ends, err := columnar.Take(page.values, []int32{0, int32(len(page.ids) - 1)}, nil)
				if err != nil {
					return err
				}
				both := columnar.Batch{Columns: []arrow.Array{ends}, Rows: 2}
				if err := lookup.Write(columnar.Batch{Rows: 1, Columns: []arrow.Array{
					both.Slice(0, 1).Columns[0], both.Slice(1, 2).Columns[0],
					numbers(count, []uint32{uint32(page.values.NullN())}), numbers(count, []uint32{uint32(w.Rows() / pageRows)}),
				}}); err != nil {
					return err
				}
				return w.Write(page.batch())
			})
		})
		return err
	})
	return []table.IndexFile{data, lookup}, err
}

// WriteBitmaps writes the entries as a bitmap index.
func (b *Builder) WriteBitmaps(ctx context.Context) ([]table.IndexFile, error) {
	b.created = []string{bitmapFile}
	fields, metadata := b.fields([]string{"keys"}, arrow.Field{Name: "bitmaps", Type: arrow.BinaryTypes.Binary, Nullable: true}), map[string]string{}
	written, err := b.write(ctx, bitmapFile, fields, metadata, func(w *file.Writer) error {
		groups := grouper{writer: w}
		err := b.eachPage(ctx, groups.add)
		if err == nil && groups.last != nil {
			err = groups.add(nil)
		}
		metadata["lance:index_stats"] = fmt.Sprintf(`{"num_bitmaps":%d}`, w.Rows())
		return err
	})
	return []table.IndexFile{written}, err
}

// grouper gathers the ids of equal values. It runs a page behind, since only the next page tells whether a value goes on.
type grouper struct {
	writer *file.Writer
	last   *entries
	open   IDSet
}

// add takes the next page, or nil after all.
func (g *grouper) add(next *entries) (err error) {
	page := g.last
	if g.last = next; page == nil {
		return nil
	}
	var (
		rows []int32
		data []byte
	)
	offsets := []int32{0}
	for row, id := range page.ids {
		g.open = g.open.with(id)
		if isLast := row == len(page.ids)-1; !isLast && page.compareValues(row, page, row+1) == 0 || isLast && next != nil && page.compareValues(row, next, 0) == 0 {
			continue
		}
		if data, err = g.open.appendTo(data); err != nil {
			return err
		} else if len(data) > 1<<30 {
			return columnar.ErrTooLarge()
		}
		rows, offsets, g.open = append(rows, int32(row)), append(offsets, int32(len(data))), nil
	}
	if rows == nil {
		return nil
	}
	keys, err := columnar.Take(page.values, rows, nil)
	if err != nil {
		return err
	}
	bitmaps := columnar.Make(arrow.BinaryTypes.Binary, columnar.Validity{Len: len(rows)}, [][]byte{columnar.Bytes(offsets), data})
	return g.writer.Write(columnar.Batch{Columns: []arrow.Array{keys, bitmaps}, Rows: len(rows)})
}
