package indexes

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
)

// spill brings carried values from the table's order into that of the lists, through a temporary file.
// Each stretch of the table is read once and leaves a piece for each group of lists, and each piece is read once.
type spill struct {
	*builder
	scratch *store.Scratch
	schema  *arrow.Schema
	// bounds holds where each group starts in rows, and where the last ends.
	bounds      []int
	stretchRows int
	// pieces has an extent for each group and stretch, which is empty if they share no row.
	pieces [][]store.Extent
}

func (b *builder) newSpill(scratch *store.Scratch, rowBytes int) *spill {
	// Groups are smaller than memory allows, because the last one's garbage lingers while the next is read.
	groupRows := b.site.MemoryBytes / 4 / rowBytes
	s := &spill{builder: b, scratch: scratch, bounds: b.cuts(0, len(b.rows), groupRows), stretchRows: max(groupRows/parallel.Workers()/2, 1)}
	for range s.bounds[1:] {
		s.pieces = append(s.pieces, make([]store.Extent, (len(b.rows)+s.stretchRows-1)/s.stretchRows))
	}
	var fields []arrow.Field
	for _, field := range b.layout.Carried {
		fields = append(fields, arrow.Field{Name: field.Name, Type: field.Type, Nullable: true})
	}
	s.schema = arrow.NewSchema(fields, nil)
	return s
}

func (s *spill) stretchOf(row buildRow) int { return int(row.ordinal) / s.stretchRows }

func (s *spill) fill(ctx context.Context, rowsPerRead int) error {
	s.meter.enter(Sorting, len(s.rows))
	stretches := make([][]int32, len(s.pieces[0]))
	for at, row := range s.rows {
		stretches[s.stretchOf(row)] = append(stretches[s.stretchOf(row)], int32(at))
	}
	return parallel.For(ctx, len(stretches), func(_, stretch int) error {
		places, rows := stretches[stretch], make([]buildRow, len(stretches[stretch]))
		for i, at := range places {
			rows[i] = s.rows[at]
		}
		read, err := s.readGroup(parallel.Within(ctx, 1), rows, rowsPerRead)
		for g, lo := 0, 0; lo < len(places) && err == nil; g++ {
			hi, _ := slices.BinarySearch(places, int32(s.bounds[g+1]))
			if hi > lo {
				s.pieces[g][stretch], err = s.writePiece(read, lo, hi)
			}
			lo = hi
		}
		s.meter.advance(len(rows))
		return err
	})
}

func (s *spill) writePiece(from *group, lo, hi int) (store.Extent, error) {
	batch, err := s.gather(from, lo, hi)
	if err != nil {
		return store.Extent{}, err
	}
	return s.scratch.Append(func(out io.Writer) error {
		writer := ipc.NewWriter(out, ipc.WithSchema(s.schema))
		if err := writer.Write(array.NewRecordBatch(s.schema, batch.Columns, int64(batch.Rows))); err != nil {
			return err
		}
		return writer.Close()
	})
}

// load reads a group back. Within each piece, its rows are in the group's order.
func (s *spill) load(ctx context.Context, number int) (*group, error) {
	rows := s.rows[s.bounds[number]:s.bounds[number+1]]
	g := &group{rows: rows, picks: make([]columnar.Pick, len(rows))}
	var pieces []store.Extent
	next := make([]columnar.Pick, len(s.pieces[number]))
	for stretch, piece := range s.pieces[number] {
		if next[stretch].Source = int32(len(pieces)); piece.Size > 0 {
			pieces = append(pieces, piece)
		}
	}
	for i, row := range rows {
		pick := &next[s.stretchOf(row)]
		g.picks[i] = *pick
		pick.Row++
	}
	for range s.layout.Carried {
		g.parts = append(g.parts, make([]arrow.Array, len(pieces)))
	}
	return g, parallel.For(ctx, len(pieces), func(_, i int) error {
		reader, err := ipc.NewReader(s.scratch.Reader(pieces[i]))
		var batch arrow.RecordBatch
		if err == nil {
			batch, err = reader.Read()
		}
		if err != nil {
			return fmt.Errorf("reading a temporary file: %w", err)
		}
		s.scratch.Discard(pieces[i])
		for field, column := range batch.Columns() {
			g.parts[field][i] = column
		}
		return nil
	})
}
