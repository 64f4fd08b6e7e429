package fastpath

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

const (
	// maxSortBytes bounds the rows that one sort holds.
	maxSortBytes = 1 << 30
)

func sortInputs(targets []*expr.Node, order []plan.SortKey) []*expr.Node {
	inputs := slices.Clone(targets)
	for _, key := range order {
		inputs = append(inputs, key.Value)
	}
	return inputs
}

// rowOrder compares rows whose sort keys start at a position.
func rowOrder(order []plan.SortKey, first int) func(a, b []pgtypes.Value) int {
	comparators := make([]func(a, b pgtypes.Value) int, len(order))
	for i, key := range order {
		comparators[i] = pgtypes.NullsLast(key.Value.Type.Info().Comparator())
	}
	return func(a, b []pgtypes.Value) int {
		for i, key := range order {
			x, y := a[first+i], b[first+i]
			if result := comparators[i](x, y); result != 0 {
				if hasNull := x.Null || y.Null; hasNull && key.NullsFirst || !hasNull && key.Descending {
					return -result
				}
				return result
			}
		}
		return 0
	}
}

func rowSize(row []pgtypes.Value) int {
	size := 0
	for _, v := range row {
		size += pgtypes.ValueOverhead + v.Size()
	}
	return size
}

// sort orders the projection's rows, which input yields, and reads most columns only of those that may be kept.
// It is stable. Under a limit it holds at most about twice the rows that are needed.
func (p *projection) sort(ctx context.Context, input Rows) (Fixed, error) {
	var (
		kept  Fixed
		last  []pgtypes.Value
		bytes int
	)
	width, needed := len(p.Targets), p.needed()
	compare := rowOrder(p.narrowed.Order, width)
	err := Drain(ctx, input, func(row []pgtypes.Value) error {
		if last != nil && compare(row, last) >= 0 {
			return nil
		} else if err := p.complete(); err != nil {
			return err
		}
		row = slices.Clone(row)
		for i, v := range row {
			row[i] = v.Detached()
		}
		if kept, bytes = append(kept, row), bytes+rowSize(row); len(kept)/2 > needed {
			slices.SortStableFunc(kept, compare)
			for _, dropped := range kept[needed:] {
				bytes -= rowSize(dropped)
			}
			kept, last = slices.Delete(kept, needed, len(kept)), kept[needed-1]
		}
		if bytes > maxSortBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the sort needs more than %d MB of memory", maxSortBytes>>20).
				WithHint("Add a LIMIT, or select fewer columns.")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(kept, compare)
	for i, row := range kept {
		kept[i] = row[:width]
	}
	return kept, ctx.Err()
}
