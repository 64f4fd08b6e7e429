package fastpath

import (
	"context"
	"io"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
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

func detached(row []pgtypes.Value) []pgtypes.Value {
	row = slices.Clone(row)
	for i, v := range row {
		row[i] = v.Detached()
	}
	return row
}

// sortsInRuns reports whether the source gives all rows in the order of the first key.
func (e *execution) sortsInRuns() bool {
	return e.request.Nearest != nil && e.request.Limit == pushdown.NoLimit
}

// sorted orders rows that end in their sort keys. complete, which may be nil, fills in the other values of the latest one.
func (e *execution) sorted(input Rows, complete func() error) Rows {
	compare := rowOrder(e.narrowed.Order, len(e.Targets))
	sort := func(ctx context.Context, input Rows) (Fixed, error) { return e.sort(ctx, input, compare, complete) }
	if !e.sortsInRuns() {
		return &blocking{input: input, compute: sort}
	}
	return &sortedRuns{run: run{input: input, compare: rowOrder(e.narrowed.Order[:1], len(e.Targets))}, sort: sort}
}

// sortedRuns sorts each run of rows with the same first key.
type sortedRuns struct {
	run    run
	sort   func(ctx context.Context, input Rows) (Fixed, error)
	output Fixed
}

func (s *sortedRuns) Next(ctx context.Context) (_ []pgtypes.Value, err error) {
	if len(s.output) == 0 {
		s.run.first = s.run.first[:0]
		if s.output, err = s.sort(ctx, &s.run); err != nil {
			return nil, err
		}
	}
	return s.output.Next(ctx)
}

func (s *sortedRuns) Close() { s.run.input.Close() }

// run yields the rows that compare equal to its first. The one after them waits for the next run.
type run struct {
	input          Rows
	compare        func(a, b []pgtypes.Value) int
	first, waiting []pgtypes.Value
	ended          error
}

func (r *run) Next(ctx context.Context) (row []pgtypes.Value, _ error) {
	if row, r.waiting = r.waiting, nil; row == nil && r.ended == nil {
		row, r.ended = r.input.Next(ctx)
	}
	if r.ended != nil {
		return nil, r.ended
	} else if len(r.first) == 0 {
		r.first = append(r.first, row...)
	} else if r.compare(row, r.first) != 0 {
		r.waiting = row
		return nil, io.EOF
	}
	return row, nil
}

func (*run) Close() {}

// sort reads most columns only of the rows that may be kept. It is stable. Under a limit it holds at most about twice the rows that are needed.
func (e *execution) sort(ctx context.Context, input Rows, compare func(a, b []pgtypes.Value) int, complete func() error) (Fixed, error) {
	var (
		kept  Fixed
		last  []pgtypes.Value
		bytes int
	)
	width, needed := len(e.Targets), e.needed()
	err := Drain(ctx, input, func(row []pgtypes.Value) error {
		if last != nil && compare(row, last) >= 0 {
			return nil
		} else if complete != nil {
			if err := complete(); err != nil {
				return err
			}
		}
		row = detached(row)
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
