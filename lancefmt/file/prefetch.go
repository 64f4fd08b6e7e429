package file

import (
	"context"
	"errors"
	"slices"

	"lancegate/internal/store"
	"lancegate/lancefmt/internal/page"
)

// smallBuffer is a size that costs nothing to fetch on the chance that it is needed.
const smallBuffer = 16 << 10

// guidesOf returns the buffers that say where a page's rows are: its chunk table, dictionary or row offsets.
// They are taken to be all but the largest; a wrong guess costs only a round trip.
func guidesOf(p *page.Page) []store.Extent {
	largest := int64(smallBuffer + 1)
	for _, buffer := range p.Buffers {
		largest = max(largest, buffer.Size)
	}
	return slices.DeleteFunc(slices.Clone(p.Buffers), func(buffer store.Extent) bool { return buffer.Size == largest })
}

// eachColumn visits the columns of one of the file's own fields.
func (r *Reader) eachColumn(ctx context.Context, field *Field, visit func(id int32, column *page.Column)) error {
	all := r.footer.version.ColumnFields(r.footer.fields)
	for _, id := range r.footer.version.ColumnFields([]*Field{field}) {
		column, err := r.column(ctx, slices.Index(all, id))
		if err != nil {
			return r.failure(err)
		}
		visit(id, column)
	}
	return nil
}

// PrefetchGuides fetches from an object store, in one round trip, what it takes to find any row of some fields.
func (r *Reader) PrefetchGuides(ctx context.Context, fields []*Field) error {
	var extents []store.Extent
	for _, field := range fields {
		if err := r.eachColumn(ctx, field, func(_ int32, column *page.Column) {
			for _, p := range column.Pages {
				extents = append(extents, guidesOf(p)...)
			}
		}); err != nil {
			return err
		}
	}
	return store.Prefetch(ctx, r.object, extents...)
}

// Wanted is rows of one of a file's own fields.
type Wanted struct {
	Field *Field
	Rows  Range
}

// Prefetch fetches rows from an object store. After PrefetchGuides, that takes one round trip.
// It learns where they are by starting to read each page that they touch.
func (r *Reader) Prefetch(ctx context.Context, wanted []Wanted) error {
	noted := &notingObject{Object: r.object}
	for _, w := range wanted {
		if err := r.eachColumn(ctx, w.Field, func(id int32, column *page.Column) {
			column.Object = noted
			alone := func(other int32) (*page.Column, error) { return map[int32]*page.Column{id: column}[other], nil }
			for _, p := range column.Pages {
				if rows := (Range{Start: max(w.Rows.Start, p.First), End: min(w.Rows.End, p.First+p.Rows)}); rows.Start < rows.End {
					noted.guides = guidesOf(p)
					_, _ = r.footer.version.read(ctx, w.Field, Rows{Ranges: []Range{rows}}, alone) // the real read reports damage
				}
			}
		}); err != nil {
			return err
		}
	}
	return store.Prefetch(ctx, r.object, noted.extents...)
}

var errNoted = errors.New("the read was only noted")

// notingObject serves reads of a page's guides, and notes and fails any other.
type notingObject struct {
	store.Object
	guides, extents []store.Extent
}

func (o *notingObject) Read(ctx context.Context, extents ...store.Extent) ([][]byte, error) {
	return o.ReadInto(ctx, func(size int) []byte { return make([]byte, size) }, extents...)
}

func (o *notingObject) ReadInto(ctx context.Context, room func(size int) []byte, extents ...store.Extent) ([][]byte, error) {
	for _, e := range extents {
		if !slices.ContainsFunc(o.guides, func(g store.Extent) bool { return g.Offset <= e.Offset && e.Offset+e.Size <= g.Offset+g.Size }) {
			o.extents = append(o.extents, extents...)
			return nil, errNoted
		}
	}
	return o.Object.ReadInto(ctx, room, extents...)
}
