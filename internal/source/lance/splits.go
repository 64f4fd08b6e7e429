package lance

import (
	"context"
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// A split aims for splitBytes. Its rows are a power of two, so that scans of different columns
// often cut at the same places and share what is cached.
const (
	splitBytes   = 4 << 20
	minSplitRows = 16
	maxSplitRows = 16 << 10
)

// Splits implements pushdown.Storage.
func (s *Source) Splits(ctx context.Context, columns []int) ([]pushdown.Split, error) {
	all := make([]indexes.Rows, 0, len(s.snapshot.Fragments))
	for _, fragment := range s.snapshot.Fragments {
		if rows := (file.Range{End: fragment.Rows}); s.countCandidates(fragment, rows) > 0 {
			all = append(all, indexes.Rows{Fragment: fragment, Range: rows})
		}
	}
	return s.splitsOf(ctx, columns, all)
}

func (s *Source) countCandidates(fragment *table.Fragment, rows file.Range) int {
	if s.candidates == nil || rows.Start == rows.End {
		return rows.End - rows.Start
	}
	first := table.Address(fragment.ID, rows.Start)
	count := s.candidates.Rank(table.Address(fragment.ID, rows.End-1))
	if first > 0 {
		count -= s.candidates.Rank(first - 1)
	}
	return int(count)
}

func (s *Source) splitsOf(ctx context.Context, columns []int, ranges []indexes.Rows) ([]pushdown.Split, error) {
	if s.share != nil {
		return s.splitsInShare(ctx, columns, ranges)
	}
	var splits []pushdown.Split
	for _, rows := range ranges {
		size := minSplitRows
		if rows.End-rows.Start > size {
			rowBytes, err := rows.Fragment.RowBytes(ctx, s.fields(columns))
			if err != nil {
				return nil, err
			}
			size = min(max(1<<bits.Len(uint(splitBytes/max(rowBytes, 1)))/2, minSplitRows), maxSplitRows)
		}
		for start := rows.Start / size * size; start < rows.End; start += size {
			part := file.Range{Start: max(start, rows.Start), End: min(start+size, rows.End)}
			if candidates := s.countCandidates(rows.Fragment, part); candidates > 0 {
				splits = append(splits, &split{source: s, fragment: rows.Fragment, rows: part, isNarrowed: candidates < part.End-part.Start})
			}
		}
	}
	return splits, nil
}

type split struct {
	source   *Source
	fragment *table.Fragment
	rows     file.Range
	// isNarrowed is set if only some rows are among the source's candidates; Live leaves out the others.
	isNarrowed bool
}

func (s *split) Span() (first uint64, rows int) {
	return table.Address(s.fragment.ID, s.rows.Start), s.rows.End - s.rows.Start
}

func (s *split) Live(ctx context.Context) ([]int32, error) {
	deleted, err := s.fragment.Deleted(ctx)
	if s.isNarrowed && err == nil {
		return s.liveCandidates(deleted), nil
	} else if deleted == nil || !deleted.IntersectsWithInterval(uint64(s.rows.Start), uint64(s.rows.End)) {
		return nil, err
	}
	live, holes := make([]int32, 0, s.rows.End-s.rows.Start), deleted.Iterator()
	holes.AdvanceIfNeeded(uint32(s.rows.Start))
	for row := s.rows.Start; row < s.rows.End; row++ {
		if holes.HasNext() && int(holes.PeekNext()) == row {
			holes.Next()
		} else {
			live = append(live, int32(row-s.rows.Start))
		}
	}
	return live, nil
}

func (s *split) liveCandidates(deleted *roaring.Bitmap) []int32 {
	first, size := s.Span()
	live, candidates := []int32{}, s.source.candidates.Iterator()
	for candidates.AdvanceIfNeeded(first); candidates.HasNext() && candidates.PeekNext() < first+uint64(size); {
		if address := candidates.Next(); deleted == nil || !deleted.Contains(uint32(address)) {
			live = append(live, int32(address-first))
		}
	}
	return live
}

func (s *split) Read(ctx context.Context, columns []int, keep bool) (columnar.Batch, error) {
	if keep {
		return s.fragment.ReadCached(ctx, s.source.fields(columns), s.rows)
	}
	return s.fragment.Read(ctx, s.source.fields(columns), []file.Range{s.rows})
}

func (s *split) Pick(ctx context.Context, columns []int, rows []int32, arena *columnar.Arena) (columnar.Batch, error) {
	return s.fragment.ReadRows(ctx, s.source.fields(columns), file.Rows{Ranges: []file.Range{s.rows}, Picks: rows, Arena: arena})
}
