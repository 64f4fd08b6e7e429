package bind

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// flattened merges a query with the only item of its FROM, if that is a subquery that merely filters
// and computes. So a search stays a search when a tool wraps it, or names its distance in a subquery.
func (b *binder) flattened(query *plan.Select) *plan.Select {
	var derived plan.Derived
	switch from := query.From.(type) {
	case *plan.Derived:
		derived = *from
	case *plan.CTEUse:
		if from.CTE.IsInline() && slices.Contains(query.With, from.CTE) {
			derived = plan.Derived{Columns: from.Columns, Query: from.CTE.Query}
		}
	}
	inner := derived.Query
	if inner == nil || b.definesView || !inner.IsRowwise() || inner.IsLimited() || inner.Order != nil ||
		slices.ContainsFunc(inner.Targets, func(n *expr.Node) bool { return n.IsVolatile() || b.plan.NeedsEngine(n) }) {
		return query
	}
	fits := true
	merged := query.Map(func(n *expr.Node) *expr.Node {
		result := derived.Substitute(n, inner.Targets)
		fits = fits && !n.IsVolatile() && !result.Exceeds(plan.MaxRepeatedNodes)
		return result
	})
	if !fits {
		return query
	}
	merged.With, merged.From = slices.Concat(query.With, inner.With), inner.From
	merged.Filter = expr.AllOf(append(expr.Conjuncts(inner.Filter), expr.Conjuncts(merged.Filter)...))
	if use, ok := query.From.(*plan.CTEUse); ok {
		merged.With = slices.DeleteFunc(merged.With, func(c *plan.CTE) bool { return c == use.CTE })
	}
	return b.flattened(merged)
}
