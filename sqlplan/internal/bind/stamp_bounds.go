package bind

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

func (b *binder) isStamp(n *expr.Node) bool {
	return n.Kind == expr.Column && b.columns[n.Index].stamp.IsSet
}

// withStampBounds returns a condition, which may be nil, together with what it implies for each commit time that it compares with
// another of some FROM items. That is put in terms of a subquery, which runs first, so that the scan can skip files by it.
func (s *scope) withStampBounds(condition *expr.Node, items ...plan.From) (*expr.Node, error) {
	whole := wholeItems{conditions: expr.Conjuncts(condition)}
	for _, item := range items {
		whole.add(item)
	}
	var implied []*expr.Node
	for _, conjunct := range whole.conditions {
		if !slices.ContainsFunc(conjunct.Args, s.isStamp) {
			continue
		} else if bound, err := s.impliedBound(conjunct, whole.conditions, whole.items); err != nil {
			return nil, err
		} else if bound != nil {
			implied = append(implied, bound)
		}
	}
	if implied != nil {
		condition = expr.AllOf(append(implied, expr.Conjuncts(condition)...))
	}
	return condition, nil
}

// wholeItems is the parts of a FROM that no outer join fills with NULLs, and conditions that all its rows meet.
type wholeItems struct {
	items      []plan.From
	conditions []*expr.Node
}

func (w *wholeItems) add(from plan.From) {
	join, isJoin := from.(*plan.Join)
	if !isJoin {
		if from != nil {
			w.items = append(w.items, from)
		}
		return
	} else if !join.KeepsLeft && !join.KeepsRight {
		w.conditions = append(w.conditions, expr.Conjuncts(join.On)...)
	}
	if !join.KeepsRight {
		w.add(join.Left)
	}
	if !join.KeepsLeft {
		w.add(join.Right)
	}
}

// mirrored gives each comparison that bounds its left operand the one that does the same with the operands swapped.
var mirrored = map[string]string{"=": "=", ">": "<", ">=": "<=", "<": ">", "<=": ">="}

// impliedBound returns nil for a condition that implies none.
func (s *scope) impliedBound(condition *expr.Node, all []*expr.Node, items []plan.From) (*expr.Node, error) {
	stamp, test := (*expr.Node)(nil), condition
	if condition.Kind == expr.Subquery {
		sub := s.plan.Subqueries[condition.Index]
		if sub.Kind != plan.Any || len(condition.Args) != 1 || !s.isStamp(condition.Args[0]) {
			return nil, nil
		}
		stamp, test, items, all = condition.Args[0], sub.Test, []plan.From{&sub.Derived}, nil
	}
	if test.Kind != expr.Call || test.Function.Form != expr.OperatorForm || mirrored[test.Function.Name] == "" || len(test.Args) != 2 {
		return nil, nil
	}
	for side, operator := range []string{test.Function.Name, mirrored[test.Function.Name]} {
		bounded, other := test.Args[side], test.Args[1-side]
		if stamp != nil && side == 0 && bounded.Kind == expr.Column {
			bounded = stamp
		}
		at := slices.IndexFunc(items, func(item plan.From) bool { return s.readsOnly(other, item) })
		if !s.isStamp(bounded) || s.columns[bounded.Index].depth != s.depth || s.isStamp(other) || at < 0 || s.readsOnly(bounded, items[at]) {
			continue
		} else if from := s.standalone(items[at]); from != nil {
			own := slices.DeleteFunc(slices.Clone(all), func(n *expr.Node) bool { return !s.readsOnly(n, from) })
			return s.boundBy(bounded, operator, &plan.Select{From: from, Filter: expr.AllOf(own), Targets: []*expr.Node{other}})
		}
	}
	return nil, nil
}

// readsOnly reports whether an expression is one of an item's columns and of nothing else, and can be computed twice.
func (s *scope) readsOnly(n *expr.Node, item plan.From) bool {
	columns := expr.Columns(nil, n)
	return columns != nil && !n.IsVolatile() && !s.plan.NeedsEngine(n) && !slices.ContainsFunc(columns, func(column int) bool {
		return !slices.ContainsFunc(item.Defines(), func(defined *expr.Node) bool { return defined.Index == column })
	})
}

// standalone returns an item as one that can also be read on its own, before the statement, or nil.
func (s *scope) standalone(item plan.From) plan.From {
	if use, isCTE := item.(*plan.CTEUse); isCTE && use.CTE.Step == nil && use.CTE.Query != nil {
		item = &plan.Derived{Columns: use.Columns, Query: use.CTE.Query}
	}
	isClosed := !isUnsteady(item)
	plan.VisitFrom(item, func(root *expr.Node) {
		isClosed = isClosed && !s.plan.NeedsEngine(root) && root.Find(func(n *expr.Node) bool {
			// The statement's tables are opened first, so both runs of commits() list all that these hold.
			return n.Kind == expr.Column && s.columns[n.Index].depth <= s.depth || n.Kind == expr.Call && n.Function.Volatile && n.Function.Name != "commits"
		}) == nil
	})
	if !isClosed {
		return nil
	}
	return item
}

// isUnsteady reports whether an item reads a CTE, or takes some rows in no certain order, so that two runs could differ.
func isUnsteady(from plan.From) bool {
	isOpen := func(query *plan.Select) bool {
		return query.With != nil || query.IsLimited() && query.Order == nil || isUnsteady(query.From)
	}
	switch from := from.(type) {
	case *plan.CTEUse:
		return true
	case *plan.Derived:
		return isOpen(from.Query)
	case *plan.SetOperation:
		return slices.ContainsFunc(from.Arms, isOpen)
	case *plan.Join:
		return isUnsteady(from.Left) || isUnsteady(from.Right)
	}
	return false
}

// boundBy compares a commit time with the least, the greatest or all of a query's values.
func (s *scope) boundBy(stamp *expr.Node, operator string, query *plan.Select) (*expr.Node, error) {
	value := query.Targets[0]
	sub := &plan.Subquery{Kind: plan.Scalar, Independent: true, Derived: plan.Derived{Query: query, Columns: plan.Columns{s.inner().newColumn("bound", value.Type, columnInfo{})}}}
	n := &expr.Node{Kind: expr.Subquery, Type: value.Type, Index: len(s.plan.Subqueries), Location: -1}
	s.plan.Subqueries = append(s.plan.Subqueries, sub)
	if operator != "=" {
		query.Order, query.Limit = []plan.SortKey{{Value: value, Descending: operator[0] == '<'}}, expr.Constant(pgtypes.Int8, pgtypes.Value{Int: 1})
		return s.operator(operator, -1, stamp, n)
	}
	sub.Kind, query.Distinct = plan.Array, query.Targets
	n.Type, _ = value.Type.Array()
	return s.quantified(operator, -1, stamp, n, false)
}
