package program

import (
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// People guard what may fail, as in n <> 0 AND total / n > 1. DuckDB heeds such a guard in a filter
// and in CASE, but it computes both sides of any other AND or OR, and every subquery for every row.

// mayFail reports whether a node itself, apart from its arguments, could raise an error.
func mayFail(n *expr.Node) bool {
	if n.Kind != expr.Call {
		return n.Kind == expr.Subquery
	} else if n.Function.Form == expr.CastForm {
		return !expr.CanCast(n.Args[0].Type, n.Type, expr.Implicit)
	}
	return !isComparison(n) && !strings.HasPrefix(n.Function.Name, "IS ") && !slices.Contains([]string{"NOT", "= ANY", "<> ALL", "~~", "!~~"}, n.Function.Name)
}

// condition prints a folded expression that only selects rows.
func (p *printer) condition(n *expr.Node) operand {
	if p.isCorrelated(n) {
		return p.subquery(n, true)
	} else if n.Kind != expr.And && n.Kind != expr.Or || !p.mayBeNative(n) {
		return p.node(n)
	}
	p.depth++
	defer func() { p.depth-- }()
	return connective(n, p.condition)
}

func connective(n *expr.Node, printArgument func(*expr.Node) operand) operand {
	texts := make([]string, len(n.Args))
	for i, arg := range n.Args {
		texts[i] = printArgument(arg).sql
	}
	return computed(n.Type, "%s", strings.Join(texts, map[expr.Kind]string{expr.And: " AND ", expr.Or: " OR "}[n.Kind]))
}

// prepared folds an expression, and guards its subqueries.
func (p *printer) prepared(n *expr.Node) *expr.Node {
	if n = p.frame.Fold(n); !p.plan.NeedsEngine(n) {
		return n
	}
	return p.guarded(n, nil)
}

// guarded gives NULLs to the subqueries that could fail on their inputs, for the rows that do not reach them.
// A row reaches n only if it meets the guards.
func (p *printer) guarded(n *expr.Node, guards []*expr.Node) *expr.Node {
	if len(n.Args) == 0 {
		return n
	}
	result := *n
	result.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		reached := guards
		if isResult := n.Kind == expr.Case && i%2 == 1; isResult {
			reached = p.guardedBy(guards, n.Args[i-1], "IS TRUE", pgtypes.Value.IsTrue)
			guards = p.guardedBy(guards, n.Args[i-1], "IS NOT TRUE", isNotTrue)
		}
		result.Args[i] = p.guarded(arg, reached)
		switch n.Kind {
		case expr.And:
			guards = p.guardedBy(guards, arg, "IS NOT FALSE", func(v pgtypes.Value) bool { return v.Null || v.IsTrue() })
		case expr.Or:
			guards = p.guardedBy(guards, arg, "IS NOT TRUE", isNotTrue)
		case expr.Coalesce:
			guards = p.guardedBy(guards, arg, "IS NULL", func(v pgtypes.Value) bool { return v.Null })
		case expr.Subquery:
			if sub := p.plan.Subqueries[n.Index]; guards != nil && mayFailOn(sub.Query, sub.Inputs[i]) {
				result.Args[i] = expr.OnlyIf(expr.AllOf(guards), result.Args[i])
			}
		default:
		}
	}
	return &result
}

func isNotTrue(v pgtypes.Value) bool { return !v.IsTrue() }

// guardedBy adds a test of a value to some guards, if it is cheap to compute again and sure to come out the same.
func (p *printer) guardedBy(guards []*expr.Node, n *expr.Node, test string, holds func(pgtypes.Value) bool) []*expr.Node {
	const maxGuards, maxNodes = 20, 100
	if len(guards) >= maxGuards || n.Exceeds(maxNodes) || n.IsVolatile() || p.plan.NeedsEngine(n) || n.Type.Is(pgtypes.Record) ||
		n.Find(func(n *expr.Node) bool { return n.Kind == expr.Subject }) != nil {
		return guards
	}
	return append(slices.Clone(guards), expr.Test(test, n, holds))
}

// mayFailOn reports whether a query hands an outside column to something that may fail.
func mayFailOn(query *plan.Select, column int) (found bool) {
	query.Visit(func(root *expr.Node) {
		root.Replace(func(n *expr.Node) *expr.Node {
			if !mayFail(n) {
				return nil
			}
			found = found || slices.Contains(expr.Columns(nil, n), column)
			return n
		})
	})
	return found
}
