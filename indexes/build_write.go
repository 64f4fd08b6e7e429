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
	"lancegate/knn"
)

const (
	// groupBytes of carried values are held at once. A larger table is read in several groups of lists.
	groupBytes = 512 << 20
	// chunkBytes are encoded by one job; at this size each becomes a page without another copy.
	chunkBytes = 8 << 20
)

// cut returns the end of a run of at least n rows from start. It never divides a list.
func (b *builder) cut(start, n, limit int) int {
	end := min(start+max(n, 1), limit)
	for end < limit && b.rows[end].part == b.rows[end-1].part && int(b.rows[end].part) < b.model.Lists() {
		end++
	}
	return end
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
	for start := 0; start < len(b.rows); {
		end := b.cut(start, groupBytes/rowBytes, len(b.rows))
		g, err := b.readGroup(ctx, b.rows[start:end], max(readBytes/rowBytes, 1))
		if err != nil {
			return err
		}
		bounds := []int{0}
		for at := start; at < end; {
			at = b.cut(at, chunkBytes/(4*b.layout.Dimension)+1, end)
			bounds = append(bounds, at-start)
		}
		if err := b.writeGroup(ctx, writer, g, bounds); err != nil {
			return err
		}
		start = end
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

func (b *builder) writeGroup(ctx context.Context, writer *segment.Writer, g *group, bounds []int) error {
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
	}
}

func (b *builder) encode(g *group, lo, hi int) (chunk, error) {
	rows := g.rows[lo:hi]
	c := chunk{ids: make([]uint64, len(rows)), carried: columnar.Batch{Rows: len(rows)}}
	for i, field := range b.layout.Carried {
		column, err := columnar.Gather(field.Type, g.parts[i], g.picks[lo:hi])
		if err != nil {
			return c, err
		}
		c.carried.Columns = append(c.carried.Columns, column)
	}
	keys := columnar.VectorsOf(c.carried.Columns[len(c.carried.Columns)-1])
	var listed [][]float32
	for i, row := range rows {
		if c.ids[i] = row.id; int(row.part) < b.model.Lists() {
			listed = append(listed, keys.At(i))
		}
	}
	for start, end := 0, 0; start < len(listed); start = end {
		end = start + int(b.layout.ListRows[rows[start].part])
		c.codes = append(c.codes, b.model.Encode(int(rows[start].part), listed[start:end]))
	}
	b.calibration.add(listed, rows)
	return c, nil
}
