package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

// view returns nil for a table, an index or a system view.
func (r *relation) view() *tabledef.View {
	if r.kind != viewKind {
		return nil
	}
	return r.summary.value.View
}

func (r *relation) takesChanges() bool { return r.kind == tableKind && !IsSchema(r.name.Schema) }

// ViewDefinition implements expr.Catalog.
func (s *Snapshot) ViewDefinition(ctx context.Context, oid uint32) (string, error) {
	r, err := s.relationWith(ctx, oid)
	if r == nil || r.view() == nil {
		return "", err
	}
	text := expr.ViewDefinition(r.view(), func(name tabledef.Name) *tabledef.Table {
		used, failure := s.table(ctx, func(tables *relationSet) *relation { return tables.byName[name] })
		if err = cmp.Or(err, failure); used == nil {
			return nil
		}
		summary, failure := s.summaryOf(ctx, used)
		err = cmp.Or(err, failure)
		return summary.Table
	})
	return text, err
}

// viewDefinition returns the value of a column, if the query reads that.
func (q *query) viewDefinition(r *relation, column string) any {
	if r.view() == nil || !q.reads(column) {
		return nil
	}
	text, err := q.ViewDefinition(q.ctx, r.oid)
	q.failure = cmp.Or(q.failure, err)
	return text
}

func (q *query) eachView(visit func(r *relation) error) error {
	listed, err := q.listing(q.ctx)
	for i := 0; err == nil && i < len(listed.tables.all); i++ {
		if r := listed.tables.all[i]; r.view() != nil {
			err = visit(r)
		}
	}
	return err
}

// fillRules gives the rule of a view the view's own oid.
func fillRules(q *query) error {
	return q.eachView(func(r *relation) error {
		q.add(row{"oid": r.oid, "rulename": "_RETURN", "ev_class": r.oid, "ev_type": "1", "ev_enabled": "O", "is_instead": true, "ev_qual": "<>", "ev_action": r.view().Query})
		return nil
	})
}

// eachUse visits once each column that a view reads, counted from 1, and with 0 each relation of which it reads none.
func (s *Snapshot) eachUse(ctx context.Context, view *relation, visit func(used *relation, column int)) error {
	seen := map[string]bool{}
	for _, use := range view.view().Uses {
		used, err := s.table(ctx, func(tables *relationSet) *relation { return tables.byName[use.Relation] })
		if err != nil {
			return err
		} else if used == nil {
			continue
		}
		summary, err := s.summaryOf(ctx, used)
		if err != nil {
			return err
		}
		var columns []int
		for _, column := range use.Columns {
			if !column.Unread {
				columns = append(columns, summary.Position(column.Current())+1)
			}
		}
		for _, column := range choose(columns == nil, []int{0}, columns) {
			if key := fmt.Sprint(used.oid, column); !seen[key] {
				seen[key] = true
				visit(used, column)
			}
		}
	}
	return nil
}

func fillViewDependencies(q *query) error {
	rule := row{"classid": catalogOID("pg_rewrite"), "refclassid": catalogOID("pg_class")}
	if !q.admits(rule) {
		return nil
	}
	return q.eachView(func(r *relation) error {
		q.add(rule.with(row{"objid": r.oid, "deptype": "i", "refobjid": r.oid, "refobjsubid": 0}))
		return q.eachUse(q.ctx, r, func(used *relation, column int) {
			q.add(rule.with(row{"deptype": "n", "refobjid": used.oid, "refobjsubid": column}))
		})
	})
}

func fillStandardViews(q *query) error {
	return q.eachTable(false, q.standardName, func(r *relation, described row) {
		if r.kind == viewKind {
			q.add(described.with(row{
				"view_definition": q.viewDefinition(r, "view_definition"), "check_option": "NONE", "is_updatable": "NO", "is_insertable_into": "NO",
				"is_trigger_updatable": "NO", "is_trigger_deletable": "NO", "is_trigger_insertable_into": "NO",
			}))
		}
	})
}

// fillViewUsage fills view_table_usage and view_column_usage.
func fillViewUsage(q *query) error {
	byColumn := strings.Contains(q.definition.Name.Table, "column")
	return q.eachView(func(r *relation) error {
		var tables []*relation
		return q.eachUse(q.ctx, r, func(used *relation, column int) {
			usage := q.standardName(used).with(row{"view_catalog": q.Session.Database, "view_schema": r.name.Schema, "view_name": r.name.Table})
			if byColumn && column > 0 {
				q.add(usage.with(row{"column_name": used.columns()[column-1].Name}))
			} else if !byColumn && !slices.Contains(tables, used) {
				q.add(usage)
			}
			tables = append(tables, used)
		})
	})
}
