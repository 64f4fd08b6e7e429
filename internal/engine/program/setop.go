package program

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// share gives each column of some rows one form, and returns new columns of these forms.
func (p *printer) share(columns plan.Columns, rows [][]operand) (shared []operand) {
	for i, column := range columns {
		cells := make([]operand, len(rows))
		for j, row := range rows {
			cells[j] = row[i]
		}
		cells, common := p.alike(column.Type, cells)
		for j, row := range rows {
			row[i] = cells[j]
		}
		shared = append(shared, common.named(p.name()))
	}
	p.define(columns, shared)
	return shared
}

func (p *printer) setOperation(operation *plan.SetOperation, conditions []*expr.Node) source {
	var (
		arms  []source
		cells [][]operand
		steps []step
	)
	for _, arm := range operation.Arms {
		rows := p.derive(plan.Derived{Columns: operation.Columns, Query: arm}, conditions)
		arms, cells, steps = append(arms, rows), append(cells, p.nodes(operation.Columns)), append(steps, rows.step)
		if operation.Operator == "EXCEPT" {
			conditions = nil // the rows come from the left, and a condition may tell them from their equals, as 1.0 from 1.00
		}
	}
	columns := p.share(operation.Columns, cells)
	operator := operation.Operator + map[bool]string{true: " ALL"}[operation.All]
	isNative := operator == "UNION ALL" || allOwnKeys(columns)
	// A last column tells the sides apart where that is needed, and otherwise just makes sure that there is one.
	isLeft, statements := operand{t: pgtypes.Bool}.named(p.name()), make([]string, len(arms))
	for i, arm := range arms {
		statements[i] = "(" + arm.statement(append(cells[i], computed(pgtypes.Bool, "%t", isNative || i == 0))) + ")"
	}
	combined := balanced(statements, map[bool]string{true: operator, false: "UNION ALL"}[isNative])
	rows := source{from: fmt.Sprintf("%s AS %s(%s)", combined, p.name(), list(append(slices.Clone(columns), isLeft)))}
	if !isNative {
		rows.wrap("*", " QUALIFY "+survives(operator, list(p.eachKey(columns)), isLeft))
	}
	rows.step = above(func(children []*explain.Node) *explain.Node {
		size := 0.0
		for _, child := range children {
			size += child.Rows
		}
		node := explain.Above("Append", size, children...)
		if node.Width = explain.Width(operation.Columns); operator != "UNION ALL" {
			node = explain.Blocking("SetOp "+operator, size, node)
		}
		return node
	}, steps...)
	return rows
}

// balanced combines statements in a tree of little depth. An operator with more than two is associative.
func balanced(statements []string, operator string) string {
	if half := len(statements) / 2; half > 0 {
		return "(" + balanced(statements[:half], operator) + " " + operator + " " + balanced(statements[half:], operator) + ")"
	}
	return statements[0]
}

// survives is the condition under which a row of either side is in the result of an operation by keys.
func survives(operator, keys string, isLeft operand) string {
	if operator == "UNION" {
		return fmt.Sprintf("row_number() OVER (PARTITION BY %s ORDER BY %s DESC) = 1", keys, isLeft)
	}
	nth := fmt.Sprintf("row_number() OVER (PARTITION BY %s, %s)", keys, isLeft)
	onRight := fmt.Sprintf("count(*) FILTER (WHERE NOT %s) OVER (PARTITION BY %s)", isLeft, keys)
	test := nth + map[bool]string{true: " <= ", false: " > "}[strings.HasPrefix(operator, "INTERSECT")] + onRight
	if !strings.HasSuffix(operator, "ALL") {
		test += " AND " + nth + " = 1"
	}
	return isLeft.sql + " AND " + test
}

// values feeds a long list of constants from Go, which saves DuckDB from parsing it.
func (p *printer) values(values *plan.Values) source {
	const maxPrintedRows = 20
	described := leaf("Values Scan", len(values.Rows), values.Columns)
	if len(values.Rows) > maxPrintedRows && !slices.ContainsFunc(slices.Concat(values.Rows...), func(n *expr.Node) bool {
		return expr.Columns(nil, n) != nil || p.plan.NeedsEngine(n)
	}) {
		env := &p.run.Env
		rows, _ := p.feed(values.Columns, len(values.Rows), func(_ context.Context, _ []pgtypes.Value, yield func([]pgtypes.Value) error) (err error) {
			frame, row := expr.Frame{Env: env}, make([]pgtypes.Value, len(values.Columns))
			for i := 0; i < len(values.Rows) && err == nil; i++ {
				if err = frame.EvalAll(values.Rows[i], row); err == nil {
					err = yield(row)
				}
			}
			return err
		})
		rows.step = described
		return rows
	}
	cells, texts := make([][]operand, len(values.Rows)), make([]string, len(values.Rows))
	for i, row := range values.Rows {
		cells[i] = p.expressions(row)
	}
	columns := p.share(values.Columns, cells)
	for i, row := range cells {
		texts[i] = "(" + list(row) + ")"
	}
	return source{from: fmt.Sprintf("(VALUES %s) AS %s(%s)", list(texts), p.name(), list(columns)), step: described}
}
