package scalar

import (
	"cmp"
	"context"
	"math"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
)

const (
	// pageRows is Lance's default.
	pageRows    = 4096
	maxPageRows = 1 << 20
)

// Tree is a btree. Its entries are numbered in their order. It may be shared.
type Tree struct {
	lookup, data    *stored
	pageRows, nulls int
}

// Bound returns a test of some values, which is false up to a point in their order and true from there on.
// It is never asked about a NULL or a NaN that is out of place.
type Bound func(values arrow.Array) func(row int) (bool, error)

// Entries counts the entries.
func (t *Tree) Entries() int { return t.data.rows }

// Nulls counts the entries that are NULL, which are the first.
func (t *Tree) Nulls() int { return t.nulls }

// FirstOrdered returns the entry after the NULLs and after the NaNs that are out of place.
func (t *Tree) FirstOrdered(ctx context.Context) (int, error) {
	if !arrow.IsFloating(t.data.fields[0].Type.ID()) {
		return t.nulls, nil
	}
	return t.Seek(ctx, func(arrow.Array) func(int) (bool, error) { return func(int) (bool, error) { return true, nil } })
}

// Seek returns the first entry that passes a bound, or Entries. It reads one page at most.
func (t *Tree) Seek(ctx context.Context, bound Bound) (int, error) {
	maxima, err := t.lookup.cached(ctx, 1, file.Range{End: t.lookup.rows})
	if err != nil {
		return 0, err
	}
	page, err := bisect(maxima, bound)
	if err != nil || page == maxima.Len() {
		return t.Entries(), err
	}
	values, err := t.data.cached(ctx, 0, t.page(page))
	if err != nil {
		return 0, err
	}
	row, err := bisect(values, bound)
	return page*t.pageRows + row, err
}

func (t *Tree) page(page int) file.Range {
	return file.Range{Start: page * t.pageRows, End: min((page+1)*t.pageRows, t.Entries())}
}

func bisect(values arrow.Array, bound Bound) (row int, failure error) {
	test := bound(values)
	row = sort.Search(values.Len(), func(row int) bool {
		if values.IsNull(row) || isLowNaN(values, row) {
			return false
		}
		passes, err := test(row)
		failure = cmp.Or(failure, err)
		return passes
	})
	return row, failure
}

func isLowNaN(values arrow.Array, row int) bool {
	switch floats := values.(type) {
	case *array.Float32:
		return math.Float32bits(floats.Value(row)) > math.Float32bits(float32(math.Inf(-1)))
	case *array.Float64:
		return math.Float64bits(floats.Value(row)) > math.Float64bits(math.Inf(-1))
	}
	return false
}

// EachID visits the row ids of some entries, a page at a time.
func (t *Tree) EachID(ctx context.Context, entries file.Range, visit func(ids []uint64)) error {
	for at := entries.Start; at < entries.End; {
		page := t.page(at / t.pageRows)
		ids, err := t.data.cached(ctx, 1, page)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		end := min(page.End, entries.End)
		visit(columnar.View[uint64](columnar.FixedBytes(ids))[at-page.Start : end-page.Start])
		at = end
	}
	return nil
}
