package bind

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// addLookup spares an upsert of listed rows the join, which would scan the table.
func (m *modification) addLookup() {
	if m.command.OnConflict == nil || !m.command.OnConflict.Updates {
		return
	}
	excluded := m.query.From.(*plan.Join).Left.(*plan.Derived)
	values, isListed := excluded.Query.From.(*plan.Values)
	if !isListed || slices.ContainsFunc(slices.Concat(slices.Concat(values.Rows...), excluded.Query.Targets, m.query.Targets), m.plan.NeedsEngine) {
		return
	}
	lookup := &plan.Lookup{
		Rows:     values.Rows,
		Proposed: countedIn(values.Columns, excluded.Query.Targets),
		Targets:  countedIn(slices.Concat(m.table.Columns, excluded.Columns), m.query.Targets),
	}
	lookup.Reads = slices.DeleteFunc(expr.Columns(nil, lookup.Targets...), func(column int) bool { return column >= len(m.definition.Columns) })
	m.command.OnConflict.Lookup = lookup
}

// countedIn returns expressions in which each column is known by its position in a list.
func countedIn(columns, nodes []*expr.Node) (counted []*expr.Node) {
	for _, n := range nodes {
		counted = append(counted, n.Replace(func(n *expr.Node) *expr.Node {
			if n.Kind != expr.Column {
				return nil
			}
			local := *n
			local.Index = slices.IndexFunc(columns, func(column *expr.Node) bool { return column.Index == n.Index })
			return &local
		}))
	}
	return counted
}
