package fastpath

import (
	"context"
	"math"

	"lancegate/internal/explain"
)

const (
	// skippedRowCost is for a row that a filter drops. A kernel tests it in a small part of the time that sending it takes.
	skippedRowCost = explain.RowCost / 10
	// firstRoundShare of a lazy search's work comes before its first row.
	firstRoundShare = 0.1
)

// estimate returns the rows and costs of an execution's source. Where the filter compares with a value that is
// not known yet, the execution gets the way of access that a usual value would have.
func (r *Run) estimate(ctx context.Context, e *execution) (*explain.Node, error) {
	access, table := &e.access, r.Samples.Of(e.source, e.access.TableRows, e.env)
	rows := float64(access.TableRows)
	if typical := table.Typical(ctx, e.request.Filter); typical != nil && e.request.Nearest == nil {
		request := e.request
		request.Filter = typical
		usual, err := e.source.Plan(ctx, &request)
		if err != nil {
			return nil, err
		}
		access.Method, access.Index, access.ExaminedRows = usual.Method, usual.Index, usual.ExaminedRows
	}
	examined := float64(access.ExaminedRows)
	if e.From.SearchKey == nil {
		rows *= table.Share(ctx, e.request.Filter)
	}
	if e.request.Nearest == nil && e.From.SearchKey == nil && !access.IsIndexedSearch() {
		rows = min(max(math.Round(rows), 1), examined)
		return &explain.Node{Rows: max(rows, 1), Total: rows*explain.RowCost + (examined-rows)*skippedRowCost}, ctx.Err()
	}
	node := &explain.Node{Rows: max(min(math.Round(rows), float64(e.request.Limit)), 1), Startup: examined * explain.RowCost}
	if node.Total = node.Startup + node.Rows*explain.RowCost; access.IsLazy {
		node.Startup *= firstRoundShare
	}
	return node, ctx.Err()
}
