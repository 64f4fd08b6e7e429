package pushdown

import (
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/knn"
)

// Narrowed is a query split into a request and the work that is left above it.
type Narrowed struct {
	Columns []int
	// Search is nil unless the source orders the rows.
	Search *Search
	// LimitsSource is set if the source may stop after LIMIT + OFFSET rows.
	LimitsSource bool
	// Targets and Order see a search's distance as a column after the table's own.
	Targets []*expr.Node
	// Order is the sort that is still needed.
	Order []plan.SortKey
}

// Search is a nearest-first order whose query vector is not known yet.
type Search struct {
	Key      plan.SortKey
	Column   int
	Metric   knn.Metric
	Query    *expr.Node
	WithTies bool
}

// Narrow applies the pushdown rules to a query over a table. The result depends only on the plan.
func Narrow(query *plan.Simple) *Narrowed {
	n := &Narrowed{Targets: query.Targets, Order: query.Order}
	width := len(query.From.Definition.Columns)
	if len(query.Order) > 0 {
		n.pushOrder(width)
	}
	if n.Search != nil && query.KeepsTies {
		n.Search.WithTies = true
	}
	n.LimitsSource = n.Order == nil || n.Search != nil
	n.Columns = expr.Columns(nil, n.Targets...)
	for _, key := range n.Order {
		n.Columns = expr.Columns(n.Columns, key.Value)
	}
	if last := len(n.Columns) - 1; last >= 0 && n.Columns[last] == width {
		n.Columns = n.Columns[:last]
	}
	return n
}

// pushOrder hands a leading distance to the source. Wherever the query uses that distance again, it
// gets the source's value, so the vector itself is not asked for.
func (n *Narrowed) pushOrder(width int) {
	first := n.Order[0]
	search := searchOf(first.Value)
	if search == nil || first.Descending || first.NullsFirst {
		return
	}
	search.Key, search.WithTies = first, len(n.Order) > 1
	distance := &expr.Node{Kind: expr.Column, Type: pgtypes.Float8, Index: width, Name: "distance"}
	reuse := func(node *expr.Node) *expr.Node {
		if other := searchOf(node); other != nil && other.Column == search.Column && other.Metric == search.Metric && expr.Equal(other.Query, search.Query) {
			return distance
		}
		return nil
	}
	targets, order := n.Targets, n.Order
	n.Search, n.Targets, n.Order = search, nil, nil
	for _, target := range targets {
		n.Targets = append(n.Targets, target.Replace(reuse))
	}
	if search.WithTies {
		for _, key := range order {
			key.Value = key.Value.Replace(reuse)
			n.Order = append(n.Order, key)
		}
	}
}

// searchOf recognises the distance between a column and a value that is the same for all rows.
func searchOf(node *expr.Node) *Search {
	if node.Kind != expr.Call || node.Function.Distance == nil || node.Function.Distance.Negated {
		return nil
	}
	for side, column := range node.Args {
		if query := node.Args[1-side]; column.Kind == expr.Column && query.IsConstant() {
			return &Search{Column: column.Index, Metric: node.Function.Distance.Metric, Query: query}
		}
	}
	return nil
}
