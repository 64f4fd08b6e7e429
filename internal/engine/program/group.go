package program

import (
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
	after.project(&rows, groupClause(keys, g.Sets))
	rows.order, rows.step = nil, rows.step.then(func(child *explain.Node) *explain.Node {
		if len(keys) == 0 {
			return explain.Blocking("Aggregate", 1, child)
		}
		const guessedGroups = 200 // PostgreSQL's DEFAULT_NUM_DISTINCT
		return explain.Blocking("HashAggregate", min(child.Rows, guessedGroups), child).With("Group Key", explain.Expressions(&p.frame, shown...))
	})
	return rows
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
