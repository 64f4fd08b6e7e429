package system

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

// fillForeignColumns lists what a statement can read of each table and view of the lake, and of the search
// relations, which no other catalog shows.
func fillForeignColumns(q *query) error {
	start := func(r *relation) row { return row{"schema_name": r.name.Schema, "table_name": r.name.Table} }
	return q.eachTable(true, start, func(r *relation, listed row) {
		if IsSchema(r.name.Schema) || len(r.name.Table) > plan.MaxNameBytes {
			return
		}
		table := r.summary.value.Table
		q.addColumns(table, listed.with(row{"relation_name": r.name.Table, "kind": choose(table.View == nil, "table", "view")}))
		for key, column := range table.Columns {
			if name := plan.SearchName(r.name.Table, column.Name); plan.SearchedColumn(table, name) == key {
				q.addColumns(plan.WithSearch(table, key), listed.with(row{"relation_name": name, "kind": "search"}))
			}
		}
	})
}

func (q *query) addColumns(table *tabledef.Table, relation row) {
	for i, column := range table.Columns {
		t := expr.TypeOf(column)
		item := t
		if t.IsArray() {
			item = t.Elem()
		}
		if len(column.Name) <= plan.MaxNameBytes && !slices.ContainsFunc(table.Columns[:i], func(c tabledef.Column) bool { return c.Name == column.Name }) {
			q.add(relation.with(row{
				"column_name": column.Name, "column_number": i + 1, "type": t.String(), "needs_pgvector": item.IsVector(), "is_text": item.Info().Category == 'S',
			}))
		}
	}
}
