package scalar

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	// defaultRunBytes keeps the sort of one run, which cannot be cancelled, under a second.
	defaultRunBytes = 64 << 20
	// entryBytes is what an entry takes beside its value while it is sorted.
	entryBytes = 32
)

// Builder sorts entries and writes an index of them. Those that outgrow memory wait in sorted runs in the index's folder.
type Builder struct {
	table    table.Table
	folder   string
	key      *file.Field
	runBytes int

	values []arrow.Array
	ids    []uint64
	bytes  int
	// runs holds the names of the spilled files, and created those of the index's own.
	runs, created []string
}

// NewBuilder starts an index on a field that CanHold. It must end in Close.
func NewBuilder(t table.Table, folder string, key *file.Field) *Builder {
	return &Builder{table: t, folder: folder, key: key, runBytes: defaultRunBytes}
}

// Add takes some values with their row ids, and keeps the values.
func (b *Builder) Add(ctx context.Context, values arrow.Array, ids []uint64) error {
	b.values, b.ids = append(b.values, values), append(b.ids, ids...)
	if b.bytes += 2*columnar.Size(values) + entryBytes*len(ids); b.bytes < b.runBytes {
		return ctx.Err()
	}
	return b.spill(ctx)
}

func (b *Builder) spill(ctx context.Context) error {
	name := fmt.Sprintf("run_%d.lance", len(b.runs))
	b.runs = append(b.runs, name)
	_, err := b.write(ctx, name, b.entryFields(), nil, func(w *file.Writer) error {
		return b.sortHeld(ctx, func(page *entries) error { return w.Write(page.batch()) })
	})
	return err
}

// Close removes the runs, and unless the index is kept, its files.
func (b *Builder) Close(ctx context.Context, keep bool) {
	if !keep {
		b.runs = append(b.runs, b.created...)
	}
	for _, name := range b.runs {
		_ = b.table.Lake.Remove(context.WithoutCancel(ctx), b.folder+"/"+name) // a failure only leaves garbage
	}
}

// eachPage visits all entries in order, pageRows at a time.
func (b *Builder) eachPage(ctx context.Context, visit func(page *entries) error) error {
	if len(b.runs) == 0 {
		return b.sortHeld(ctx, visit)
	} else if err := b.spill(ctx); err != nil {
		return err
	}
	return b.merge(ctx, visit)
}

func (b *Builder) sortHeld(ctx context.Context, visit func(page *entries) error) error {
	if len(b.ids) == 0 {
		return nil
	}
	values, err := columnar.Concat(b.key.Type, b.values)
	if err != nil {
		return err
	}
	type place struct {
		head uint64
		row  int
	}
	held, order := newEntries(values, b.ids), make([]place, len(b.ids))
	b.values, b.ids, b.bytes = nil, nil, 0
	for row, head := range held.heads {
		order[row] = place{head: head, row: row}
	}
	slices.SortFunc(order, func(x, y place) int {
		if x.head != y.head {
			return cmp.Compare(x.head, y.head)
		}
		return held.compare(x.row, held, y.row)
	})
	for places := range slices.Chunk(order, pageRows) {
		rows, ids := make([]int32, len(places)), make([]uint64, len(places))
		for i, p := range places {
			rows[i], ids[i] = int32(p.row), held.ids[p.row]
		}
		page, err := columnar.Take(values, rows, nil)
		if err != nil {
			return err
		} else if err := cmp.Or(visit(newEntries(page, ids)), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// cursor is a place in a run.
type cursor struct {
	run       *stored
	page      *entries
	row, read int
	// source is the page's place among those that the next merged page takes from, or -1.
	source int
}

// advance reports false at the end of the run.
func (c *cursor) advance(ctx context.Context) (bool, error) {
	if c.row++; c.page != nil && c.row < len(c.page.ids) {
		return true, nil
	} else if c.read == c.run.rows {
		return false, nil
	}
	rows := file.Range{Start: c.read, End: min(c.read+pageRows, c.run.rows)}
	values, err := c.run.read(ctx, 0, rows)
	if err != nil {
		return false, err
	}
	ids, err := c.run.read(ctx, 1, rows)
	if err != nil {
		return false, err
	}
	c.page, c.row, c.read, c.source = newEntries(values, columnar.View[uint64](columnar.FixedBytes(ids))), 0, rows.End, -1
	return true, nil
}

// merge holds a page of each run. Its cursors are kept in descending order, so that the next entry is the last one's.
func (b *Builder) merge(ctx context.Context, visit func(page *entries) error) error {
	var cursors []*cursor
	advance := func(c *cursor) error {
		more, err := c.advance(ctx)
		if more {
			at, _ := slices.BinarySearchFunc(cursors, c, func(x, y *cursor) int { return y.page.compare(y.row, x.page, x.row) })
			cursors = slices.Insert(cursors, at, c)
		}
		return err
	}
	for _, name := range b.runs {
		run, _, err := openStored(ctx, b.table, &table.Index{Folder: b.folder}, name, b.key.Type, arrow.PrimitiveTypes.Uint64)
		if err != nil {
			return err
		} else if err := advance(&cursor{run: run}); err != nil {
			return err
		}
	}
	for len(cursors) > 0 {
		var sources []arrow.Array
		picks, ids := make([]columnar.Pick, 0, pageRows), make([]uint64, 0, pageRows)
		for _, c := range cursors {
			c.source = -1
		}
		for len(cursors) > 0 && len(ids) < pageRows {
			c := cursors[len(cursors)-1]
			if cursors = cursors[:len(cursors)-1]; c.source < 0 {
				c.source, sources = len(sources), append(sources, c.page.values)
			}
			picks, ids = append(picks, columnar.Pick{Source: int32(c.source), Row: int32(c.row)}), append(ids, c.page.ids[c.row])
			if err := advance(c); err != nil {
				return err
			}
		}
		values, err := columnar.Gather(b.key.Type, sources, picks)
		if err != nil {
			return err
		} else if err := cmp.Or(visit(newEntries(values, ids)), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
