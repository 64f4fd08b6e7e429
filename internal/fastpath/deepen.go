package fastpath

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/pushdown"
)

// mostDeepened is the most rows that a round of deepening holds. Beyond it, all rows are streamed.
const mostDeepened = 1 << 16

// needsDeepening reports whether it takes the rows themselves to tell how many of the nearest are needed.
func (e *execution) needsDeepening() bool {
	search := e.narrowed.Search
	return search != nil && !search.IsRough && e.request.Limit != pushdown.NoLimit && e.request.Limit > 0 && (e.Per != nil || search.Blurs && search.WithTies)
}

// deepened searches with growing limits until it has the rows or groups that are needed, and all rows that tie with the last of them.
type deepened struct {
	*execution
	outputs []*expr.Node
	rows    Rows
}

func (d *deepened) Next(ctx context.Context) (_ []pgtypes.Value, err error) {
	for limit := 4*min(d.needed(), mostDeepened) + 8; d.rows == nil; limit *= 8 {
		if d.rows, err = d.round(ctx, limit); err != nil {
			return nil, err
		}
	}
	return d.rows.Next(ctx)
}

func (d *deepened) Close() {
	if d.rows != nil {
		d.rows.Close()
	}
}

// round returns nil if the limit is too low.
func (d *deepened) round(ctx context.Context, limit int) (_ Rows, err error) {
	if d.request.Limit = limit; limit > mostDeepened {
		d.request.Limit, d.request.Nearest.Recall, d.request.Nearest.Probes = pushdown.NoLimit, 1, 0
	}
	if d.access, err = pushdown.Plan(ctx, d.source, &d.request); err != nil {
		return nil, err
	} else if limit > mostDeepened {
		return newProjection(d.execution, d.outputs), nil
	}
	var found Fixed
	width := len(d.outputs)
	if err := Drain(ctx, newProjection(d.execution, slices.Concat(d.outputs, []*expr.Node{d.narrowed.Search.Key.Value}, d.Per)), func(row []pgtypes.Value) error {
		found = append(found, detached(row))
		return nil
	}); err != nil {
		return nil, err
	}
	if end := d.settled(found, width); end < len(found) {
		found = found[:end]
	} else if len(found) >= limit {
		return nil, nil
	}
	for i, row := range found {
		found[i] = row[:width]
	}
	return &found, nil
}

// settled returns how many rows are needed. Each has its key at a position, and then its group.
func (d *deepened) settled(rows Fixed, at int) int {
	compare := pgtypes.NullsLast(d.narrowed.Search.Key.Value.Type.Info().Comparator())
	groups, counted := map[string]bool{}, 0
	var group []byte
	for i, row := range rows {
		if counted >= d.needed() && compare(rows[i-1][at], row[at]) != 0 {
			return i
		} else if d.Per == nil {
			counted++
			continue
		} else if row[at].Null {
			break // which says nothing of its group: that may have any value among the later rows
		}
		group = group[:0]
		for j, key := range d.Per {
			if group = append(group, byte(pgtypes.BoolValue(row[at+1+j].Null).Int)); !row[at+1+j].Null {
				group = key.Type.AppendKey(group, row[at+1+j])
			}
		}
		groups[string(group)] = true
		counted = len(groups)
	}
	return len(rows)
}
