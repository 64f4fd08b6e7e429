package program

import (
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

func (p *printer) group(rows source, g *plan.Grouping) source {
	for _, functions := range g.Expansions {
		rows = p.expand(rows, functions, false)
	}
	before, keyed, after := &stage{printer: p}, &stage{printer: p}, &stage{printer: p}
	keys, shown := make([]operand, len(g.Keys)), make([]*expr.Node, len(g.Keys))
	for i, key := range g.Keys {
		value := before.add(p.expression(key.Value))
		if keys[i], shown[i] = value, key.Value; !value.isOwnKey() {
			// Any row of the group can show its value, but for the sets that leave the key out.
			keys[i] = keyed.add(p.key(value))
			value = value.spelled("CASE WHEN %s IS NOT NULL THEN first(%s) END", keys[i], value)
		}
		p.columns[key.Column.Index] = after.add(value)
	}
	order := before.carry(rows.order)
	var total *grandTotal
	if p.dependents > 0 && slices.ContainsFunc(g.Sets, func(set []int) bool { return len(set) == 0 }) {
		total = &grandTotal{real: before.add(computed(pgtypes.Bool, "true")), always: p.name()}
		before.required = total.real.sql
	}
	for _, call := range g.Aggregates {
		p.columns[call.Column.Index] = after.add(p.aggregate(before, call, order, ""))
	}
	for _, mask := range g.Masks {
		value := literal(pgtypes.Int4, pgtypes.Value{})
		if g.Sets != nil {
			value = computed(pgtypes.Int4, "CAST(grouping(%s) AS INTEGER)", list(pick(keys, mask.Keys)))
		}
		p.columns[mask.Column.Index] = after.add(value)
	}
	after.add(computed(pgtypes.Int8, "count(*)")) // so that DuckDB groups even where nothing else tells it to
	before.project(&rows, "")
	keyed.extend(&rows)
	if total != nil {
		after.project(&rows, total.pad(&rows, keys, g.Sets))
	} else {
		after.project(&rows, groupClause(keys, g.Sets))
	}
	rows.order, rows.step = nil, rows.step.then(func(child *explain.Node) *explain.Node {
		if len(keys) == 0 {
			return explain.Blocking("Aggregate", 1, child)
		}
		return explain.Blocking("HashAggregate", p.groupCount(shown, child.Rows), child).With("Group Key", explain.Expressions(&p.frame, shown...))
	})
	return rows
}

// grandTotal stands in for an empty grouping set within a subquery. Where an outer row has no rows to
// group, DuckDB would give it a total whose GROUPING is NULL, and only one however many sets are empty.
type grandTotal struct {
	// real is a column that is NULL only in the row that pads an empty input, and always is a key of every set.
	real   operand
	always string
}

// pad makes sure that there is a row, and returns the clauses that group them.
func (t *grandTotal) pad(rows *source, keys []operand, sets [][]int) string {
	rows.from, rows.where = "(SELECT true AS "+t.always+") LEFT JOIN "+rows.item()+" ON true", nil
	padded, isTotal := make([][]int, len(sets)), "true"
	for i, set := range sets {
		padded[i] = append(slices.Clone(set), len(keys))
	}
	for _, key := range keys {
		isTotal += " AND grouping(" + key.sql + ") = 1"
	}
	return groupClause(append(slices.Clone(keys), operand{sql: t.always}), padded) + " HAVING count(" + t.real.sql + ") > 0 OR " + isTotal
}

func pick(operands []operand, positions []int) []operand {
	picked := make([]operand, len(positions))
	for i, at := range positions {
		picked[i] = operands[at]
	}
	return picked
}

func groupClause(keys []operand, sets [][]int) string {
	if sets == nil {
		return clause("GROUP BY", keys)
	}
	texts := make([]string, len(sets))
	for i, set := range sets {
		texts[i] = "(" + list(pick(keys, set)) + ")"
	}
	return " GROUP BY GROUPING SETS (" + list(texts) + ")"
}
