package program

import (
	"fmt"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// subquery prints one that is not independent. With selects, false may stand for NULL.
func (p *printer) subquery(n *expr.Node, selects bool) operand {
	sub := p.plan.Subqueries[n.Index]
	defer p.bind(sub.Inputs, p.nodes(n.Args))()
	if sub.Kind == plan.Scalar && sub.Query.OnlyComputes() && !sub.Query.Targets[0].IsVolatile() {
		return p.expression(sub.Query.Targets[0])
	}
	p.withinLimit(len(p.subplans)+1, maxSubplans, "correlated subqueries at one level")
	p.dependents++
	rows := p.derive(sub.Derived, nil)
	p.dependents--
	p.subplans = append(p.subplans, rows.step.then(func(node *explain.Node) *explain.Node {
		node.Label = fmt.Sprintf("SubPlan %d", n.Index+1)
		return node
	}))
	kind := sub.Kind
	if readsOuterRow := len(sub.Inputs) > len(sub.Columns); selects && kind == plan.Any && readsOuterRow {
		// Inside the subquery, the test narrows the rows that DuckDB pairs with each outer one.
		kind, rows = plan.Exists, p.filter(rows, expr.Conjuncts(sub.Test))
	}
	switch kind {
	case plan.Scalar:
		value := p.column(sub.Columns[0])
		if p.branching && !sub.Query.HasOneRowAtMost() {
			// DuckDB would complain of several rows even where the branch is not taken.
			return p.pure(n.Type, onlyValue, operand{form: List}.spelled("SELECT list(%s) FROM %s", p.packRow(value), rows.body()))
		}
		return value.spelled("SELECT %s FROM %s", value, rows.body())
	case plan.Exists:
		return computed(n.Type, "EXISTS (SELECT 1 FROM %s)", rows.body())
	case plan.Array:
		gathered := operand{form: List}.spelled("SELECT list(%s%s) FROM %s", p.packRow(p.column(sub.Columns[0])), clause("ORDER BY", rows.order), rows.body())
		return p.pure(n.Type, func(args []pgtypes.Value) (pgtypes.Value, error) {
			items := []pgtypes.Value{}
			for _, row := range gatheredRows(args[0]) {
				items = append(items, row.Items()[0])
			}
			return pgtypes.ArrayValue(items), nil
		}, gathered)
	default:
		return p.quantified(sub, rows)
	}
}

func onlyValue(args []pgtypes.Value) (pgtypes.Value, error) {
	switch rows := gatheredRows(args[0]); len(rows) {
	case 0:
		return pgtypes.Null, nil
	case 1:
		return rows[0].Items()[0], nil
	}
	return pgtypes.Null, expr.ErrSeveralRows()
}

// bind gives some columns values for a time.
func (p *printer) bind(columns []int, values []operand) (restore func()) {
	previous := map[int]operand{}
	for i, column := range columns {
		if o, ok := p.columns[column]; ok {
			previous[column] = o
		}
		p.columns[column] = values[i]
	}
	return func() {
		for _, column := range columns {
			if o, ok := previous[column]; ok {
				p.columns[column] = o
			} else {
				delete(p.columns, column)
			}
		}
	}
}

// quantified prints ANY or ALL. Comparisons become DuckDB's own, which hashes equality, but
// compares several columns only if the subquery is not correlated.
func (p *printer) quantified(sub *plan.Subquery, rows source) operand {
	word, tests := map[plan.SubqueryKind]string{plan.Any: "ANY", plan.All: "ALL"}[sub.Kind], expr.Conjuncts(sub.Test)
	if !slices.ContainsFunc(tests, func(n *expr.Node) bool { return !isComparison(n) }) && (len(tests) == 1 || sub.Kind == plan.Any && len(sub.Inputs) == len(tests)) {
		var left, right []operand
		for _, test := range tests {
			keys := p.keys(p.expressions(test.Args)...)
			left, right = append(left, keys[0]), append(right, keys[1])
		}
		return computed(pgtypes.Bool, "(%s) %s %s (SELECT %s FROM %s)", list(left), tests[0].Function.Name, word, list(right), rows.body())
	}
	decisive, tested := sub.Kind == plan.Any, &stage{printer: p}
	outcome := tested.compute(sub.Test)
	tested.project(&rows, "")
	return computed(pgtypes.Bool, "SELECT CASE WHEN bool_or(%s = %t) THEN %t WHEN bool_or(%s IS NULL) THEN NULL ELSE %t END FROM %s",
		outcome, decisive, decisive, outcome, !decisive, rows.body())
}
