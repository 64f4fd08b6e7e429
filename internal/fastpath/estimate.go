package fastpath

import (
	"context"
	"math"

	"lancegate/internal/explain"
)

// Costs are in PostgreSQL's units, of about 10 µs. The rows of a result are paid for at the top of its plan.
const (
	// scannedRowCost is for decoding and testing a row, or for estimating its distance from a code.
	scannedRowCost = explain.RowCost / 10
	// firstRoundCost is what a lazy search spends beyond any with a limit. Without it, postgres_fdw would keep a LIMIT to itself.
	firstRoundCost = 128 * explain.RowCost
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
	if e.From.SearchKey == nil {
		rows *= table.Share(ctx, e.request.Filter)
	}
	examined := float64(access.ExaminedRows)
	node := &explain.Node{Rows: max(min(math.Round(rows), examined), 1), Total: examined * scannedRowCost}
	if e.request.Nearest == nil && e.From.SearchKey == nil {
		return node, ctx.Err()
	} else if !access.IsIndexedSearch() {
		node.Total = examined * explain.RowCost
	} else if access.IsLazy {
		node.Total += firstRoundCost
	}
	node.Rows, node.Startup = max(min(math.Round(rows), float64(e.request.Limit)), 1), node.Total
	node.Total += node.Rows * scannedRowCost
	return node, ctx.Err()
}
