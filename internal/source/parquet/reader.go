package parquet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
)

// Reader decodes chunks for one scan. A column of a row group can only be decoded from its start, so the reader
// keeps its place there, and the last few chunks. It may be used concurrently, and is fastest in the file's order.
type Reader struct {
	file     *File
	lock     sync.Mutex
	decoders map[place]*decoder
}

type place struct{ group, field int }

type decoder struct {
	lock  sync.Mutex
	input input
	// read is nil before the first chunk and after the last.
	read columnReader
	// next is the chunk that read gives next, and recent holds those just before it.
	next   int
	recent []arrow.Array
}

// columnReader returns the next rows of one column of a row group.
type columnReader func(rows int) (arrow.Array, error)

// NewReader returns a reader that needs no closing.
func (f *File) NewReader() *Reader { return &Reader{file: f, decoders: map[place]*decoder{}} }

func (r *Reader) decoderAt(at place) *decoder {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.decoders[at] == nil {
		maps.DeleteFunc(r.decoders, func(other place, _ *decoder) bool { return other.group < at.group-1 })
		r.decoders[at] = &decoder{input: input{file: r.file}}
	}
	return r.decoders[at]
}

// Read returns one chunk of one of the file's fields.
func (r *Reader) Read(ctx context.Context, chunk, field int) (column arrow.Array, _ error) {
	chunks := r.file.Chunks
	at := place{group: chunks[chunk].Group, field: field}
	d := r.decoderAt(at)
	d.lock.Lock()
	defer d.lock.Unlock()
	d.input.ctx, d.input.failure = ctx, nil
	err := d.input.guard(func() (err error) {
		if chunk < d.next-len(d.recent) || chunk >= d.next && d.read == nil {
			for d.next, d.recent = chunk, nil; d.next > 0 && chunks[d.next-1].Group == at.group; {
				d.next--
			}
			d.read, err = d.start(ctx, at)
		}
		for ; d.next <= chunk && err == nil; d.next++ {
			if column, err = d.read(chunks[d.next].Rows); err == nil {
				d.recent, err = append(d.recent[max(len(d.recent)-2*parallel.Workers(), 0):], column), ctx.Err()
			}
		}
		return err
	})
	if err != nil {
		d.read, d.recent = nil, nil
		return nil, err
	} else if d.next == len(chunks) || chunks[d.next].Group != at.group {
		d.read = nil
	}
	column = d.recent[len(d.recent)-(d.next-chunk)]
	return column, d.input.guard(func() error { return r.file.checkCalendar(field, column) })
}

func (d *decoder) start(ctx context.Context, at place) (columnReader, error) {
	f := d.input.file
	if f.flatAt(at).Size > 0 {
		return d.input.startFlat(at), nil
	}
	opened, err := d.input.open(file.WithMetadata(f.metadata))
	if err != nil {
		return nil, err
	} else if node := &f.manifest.Fields[at.field]; f.isInt96(node) && node.LevelInfo.RepLevel == 0 && f.Fields[at.field].Type.ID() == arrow.TIMESTAMP {
		chunk, err := opened.RowGroup(at.group).Column(node.ColIndex)
		if err != nil {
			return nil, err
		}
		return f.flatInt96(chunk.(*file.Int96ColumnChunkReader), f.Fields[at.field].Type), nil
	}
	// The library reserves room for a whole batch at once.
	arrays, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: int64(f.Chunks[d.next].Rows)}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	arrays.Manifest = f.manifest
	node := &f.manifest.Fields[at.field]
	if !f.holdsInterval(node) {
		read, err := openColumn(ctx, arrays, at.group, at.field, f.Fields[at.field].Type)
		return f.mendInt96(read, opened.RowGroup(at.group), node), err
	} else if !node.IsLeaf() {
		return nil, errNestedInterval(node.Field.Name)
	}
	read, err := openColumn(ctx, arrays, at.group, at.field, node.Field.Type)
	return asIntervals(read), err
}

var errFewerRows = errors.New("it has fewer rows than the file says")

func shortRead(chunk file.ColumnChunkReader, err error) error {
	return cmp.Or(err, chunk.Err(), errFewerRows)
}

// openColumn reads one field of a row group, as the type that simplify gave it.
func openColumn(ctx context.Context, arrays *pqarrow.FileReader, group, field int, kind arrow.DataType) (columnReader, error) {
	node, leaves := &arrays.Manifest.Fields[field], map[int]bool{}
	if lists, err := openFloatLists(arrays.ParquetReader().RowGroup(group), node, kind); lists != nil || err != nil {
		return lists, err
	}
	markLeaves(node, leaves)
	reader, err := arrays.GetFieldReader(ctx, field, leaves, []int{group})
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
		return columnar.Retype(column, kind), nil
	}, err
}

func markLeaves(node *pqarrow.SchemaField, leaves map[int]bool) {
	if node.IsLeaf() {
		leaves[node.ColIndex] = true
	}
	for i := range node.Children {
		markLeaves(&node.Children[i], leaves)
	}
}
