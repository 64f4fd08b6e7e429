package pushdown

import (
	"slices"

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
	Distance
	// Key sees the distance as the Targets do.
	Key     plan.SortKey
	Ranking knn.Ranking
	// WithTies is set if rows with the same key as the last are needed too. Blurs is set if these may be farther.
	WithTies, Blurs bool
}

// Narrow applies the pushdown rules to a query over a table. The result depends only on the plan.
func Narrow(query *plan.Simple) *Narrowed {
	return narrow(query, query.From.SearchKey == nil && !query.From.Addressed)
}

// NarrowScan is Narrow without the rule for searches.
func NarrowScan(query *plan.Simple) *Narrowed { return narrow(query, false) }

func narrow(query *plan.Simple, maySearch bool) *Narrowed {
	n := &Narrowed{Targets: query.Targets, Order: query.Order}
	width := len(query.From.Definition.Columns)
	if len(query.Order) > 0 && maySearch {
		n.pushOrder(width)
	}
	if n.Search != nil && query.KeepsTies {
		n.Search.WithTies = true
	}
	n.LimitsSource = n.Order == nil || n.Search != nil
	n.Columns = expr.Columns(expr.Columns(nil, n.Targets...), query.Per...)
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
	m := measureOf(first.Value)
	if m == nil || m.falls != first.Descending {
		return
	}
	// PostgreSQL takes NaN for the greatest number.
	n.Search = &Search{
		Distance: m.Distance, Key: first, Ranking: knn.Ranking{NullsFirst: first.NullsFirst, NaNFirst: first.Descending},
		WithTies: len(n.Order) > 1, Blurs: m.blurs,
	}
	if m.IsRough {
		return
	}
	distance := &expr.Node{Kind: expr.Column, Type: pgtypes.Float8, Index: width, Name: "distance"}
	targets, order := n.Targets, n.Order
	n.Search.Key.Value, n.Targets, n.Order = m.substitute(first.Value, distance), nil, nil
	for _, target := range targets {
		n.Targets = append(n.Targets, m.substitute(target, distance))
	}
	if n.Search.WithTies {
		for _, key := range order {
			key.Value = m.substitute(key.Value, distance)
			n.Order = append(n.Order, key)
		}
	}
}

// DistanceIn returns the first call of a distance function that reads a column, or nil.
func DistanceIn(n *expr.Node) *expr.Node {
	return n.Find(func(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Distance != nil && !n.IsConstant() })
}

// WhyNoSearch says what keeps an order that has a distance from being a search. It is "" for a search, and if there is no distance.
func WhyNoSearch(order []plan.SortKey) string {
	at := slices.IndexFunc(order, func(key plan.SortKey) bool { return DistanceIn(key.Value) != nil })
	if at < 0 {
		return ""
	}
	switch m := measureOf(order[0].Value); {
	case at > 0:
		return "the distance is not the first key of the order"
	case distanceOf(DistanceIn(order[0].Value)) == nil:
		return "the distance is not between a column and one vector"
	case m == nil:
		return "the order is by more than the distance"
	case m.falls != order[0].Descending:
		return "the order is farthest first"
	case m.IsRough:
		return "an index on floats cannot give the exact order of their halves"
	}
	return ""
}
