package indexes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/knn"
)

// chunkBytes are encoded by one job; at this size each becomes a page without another copy.
const chunkBytes = 8 << 20

// cut returns the end of a run of at least n rows from start. It never divides a list.
func (b *builder) cut(start, n, limit int) int {
	end := min(start+max(n, 1), limit)
	for end < limit && b.rows[end].part == b.rows[end-1].part && int(b.rows[end].part) < b.model.Lists() {
		end++
	}
	return end
}

// cuts divides some rows into such runs. It returns where each starts and the last ends, counted from start.
func (b *builder) cuts(start, end, n int) []int {
	bounds := []int{0}
	for at := start; at < end; {
		at = b.cut(at, n, end)
		bounds = append(bounds, at-start)
	}
	return bounds
}

func (b *builder) writeRows(ctx context.Context, writer *segment.Writer) error {
	rowBytes := 4 * b.layout.Dimension
	for _, fragment := range b.fragments {
		bytes, err := fragment.RowBytes(ctx, b.layout.Carried)
		if err != nil {
			return err
		}
		rowBytes = max(rowBytes, bytes)
	}
	rowsPerRead := max(readBytes/rowBytes, 1)
	if len(b.rows) > b.site.MemoryBytes/rowBytes {
		return b.writeSpilled(ctx, writer, rowBytes, rowsPerRead)
	}
	b.meter.enter(Loading, len(b.rows))
	g, err := b.readGroup(ctx, b.rows, rowsPerRead)
	if err != nil {
		return err
	}
	return b.writeGroup(ctx, writer, g, 0)
}

func (b *builder) writeSpilled(ctx context.Context, writer *segment.Writer, rowBytes, rowsPerRead int) error {
	scratch, err := store.NewScratch(b.site.TempFolder)
	if err != nil {
		return err
	}
	defer scratch.Close()
	s := b.newSpill(scratch, rowBytes)
	if err := s.fill(ctx, rowsPerRead); err != nil {
		return err
	}
	b.meter.enter(Loading, len(b.rows))
	for number := range s.pieces {
		g, err := s.load(ctx, number)
		if err != nil {
			return err
		} else if err := b.writeGroup(ctx, writer, g, s.bounds[number]); err != nil {
			return err
		}
	}
	return nil
}

// group is the carried values of some rows, as read in the table's order.
type group struct {
	rows []buildRow
	// parts holds arrays for each carried field, and picks finds each row in them.
	parts [][]arrow.Array
	picks []columnar.Pick
}

func (b *builder) readGroup(ctx context.Context, rows []buildRow, rowsPerRead int) (*group, error) {
	order := make([]int32, len(rows))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(x, y int32) int { return cmp.Compare(rows[x].address, rows[y].address) })
	g := &group{rows: rows, picks: make([]columnar.Pick, len(rows))}
	for range b.layout.Carried {
		g.parts = append(g.parts, make([]arrow.Array, (len(rows)+rowsPerRead-1)/rowsPerRead))
	}
	return g, parallel.Chunks(ctx, len(rows), rowsPerRead, func(_, lo, hi int) error {
		wanted := make([]buildRow, hi-lo)
		for i, at := range order[lo:hi] {
			wanted[i], g.picks[at] = rows[at], columnar.Pick{Source: int32(lo / rowsPerRead), Row: int32(i)}
		}
		batch, err := b.take(ctx, b.layout.Carried, wanted)
		for field, column := range batch.Columns {
			g.parts[field][lo/rowsPerRead] = column
		}
		return err
	})
}

// chunk is some lists, ready to write.
type chunk struct {
	ids     []uint64
	codes   []knn.Codes
	carried columnar.Batch
}

// writeGroup writes a group whose first row is at start.
func (b *builder) writeGroup(ctx context.Context, writer *segment.Writer, g *group, start int) error {
	bounds := b.cuts(start, start+len(g.rows), chunkBytes/(4*b.layout.Dimension)+1)
	chunks := parallel.NewOrdered(ctx, len(bounds)-1, func(_ context.Context, i int) (chunk, error) { return b.encode(g, bounds[i], bounds[i+1]) })
	defer chunks.Close()
	for {
		c, err := chunks.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := writer.Write(c.ids, c.codes, c.carried); err != nil {
			return err
		}
		b.meter.advance(len(c.ids))
	}
}

func (b *builder) gather(g *group, lo, hi int) (columnar.Batch, error) {
	batch := columnar.Batch{Rows: hi - lo}
	for i, field := range b.layout.Carried {
		column, err := columnar.Gather(field.Type, g.parts[i], g.picks[lo:hi])
		if err != nil {
			return batch, err
		}
		batch.Columns = append(batch.Columns, column)
	}
	return batch, nil
}

func (b *builder) encode(g *group, lo, hi int) (c chunk, err error) {
	rows := g.rows[lo:hi]
	if c.carried, err = b.gather(g, lo, hi); err != nil {
		return c, err
	}
	c.ids = make([]uint64, len(rows))
	keys := columnar.VectorsOf(c.carried.Columns[len(c.carried.Columns)-1])
	var listed [][]float32
	for i, row := range rows {
		if c.ids[i] = row.id; int(row.part) < b.model.Lists() {
			listed = append(listed, keys.At(i))
		}
	}
	for start, end := 0, 0; start < len(listed); start = end {
		end = start + int(b.layout.ListRows[rows[start].part])
		codes := b.model.Encode(int(rows[start].part), listed[start:end])
		c.codes, b.spreads[rows[start].part] = append(c.codes, codes), codes.Spread
	}
	b.calibration.add(listed, rows)
	return c, nil
}
