package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

// constraint is a row of pg_constraint. It has a key, a check, or a foreign key and its parent.
type constraint struct {
	oid     uint32
	name    string
	table   *relation
	columns []int
	key     *tabledef.Key
	check   *tabledef.Check
	foreign *tabledef.ForeignKey
	parent  *relation
}

type constraintSet struct {
	all   []*constraint
	byOID map[uint32]*constraint
}

// constraints opens every table. A key has the oid of its index, since oids need only differ within one catalog.
func (s *Snapshot) constraints(ctx context.Context) (*constraintSet, error) {
	return s.constrained.get(func() (*constraintSet, error) {
		tables, err := s.opened(ctx)
		if err != nil {
			return nil, err
		}
		indexes, err := s.indexes(ctx)
		if err != nil {
			return nil, err
		}
		set := &constraintSet{byOID: map[uint32]*constraint{}}
		for _, table := range tables {
			for _, check := range table.summary.value.Checks {
				set.all = append(set.all, &constraint{name: check.Name, table: table, columns: check.Columns, check: &check})
			}
			foreign, err := s.foreignKeysOf(ctx, table)
			if set.all = append(set.all, foreign...); err != nil {
				return nil, err
			}
		}
		var keys []string
		for _, c := range set.all {
			keys = append(keys, keyOf(c.table.name)+"\x00"+c.name)
		}
		for i, oid := range constraintOIDs.assign(keys) {
			set.all[i].oid = oid
		}
		for _, r := range indexes.all {
			if key := r.index.Key; key != nil && !key.IsIndex {
				set.all = append(set.all, &constraint{oid: r.oid, name: key.Name, table: r.table, columns: key.Columns, key: key})
			}
		}
		for _, c := range set.all {
			set.byOID[c.oid] = c
		}
		return set, nil
	})
}

func (q *query) eachConstraint(visit func(c *constraint)) error {
	set, err := q.constraints(q.ctx)
	for i := 0; err == nil && i < len(set.all); i++ {
		visit(set.all[i])
	}
	return err
}

// kind returns the constraint's letter in pg_constraint, and its name in information_schema.
func (c *constraint) kind() (letter, words string) {
	if c.check != nil {
		return "c", "CHECK"
	} else if c.foreign != nil {
		return "f", "FOREIGN KEY"
	}
	return choose(c.key.Primary, "p", "u"), c.key.Kind()
}

func (c *constraint) condition(brief bool) string {
	return c.check.Condition.Spell(brief, expr.ColumnNames(c.table.summary.value.Table, c.columns))
}

// ConstraintDefinition implements expr.Catalog.
func (s *Snapshot) ConstraintDefinition(ctx context.Context, oid uint32, brief bool) (string, error) {
	set, err := s.constraints(ctx)
	if err != nil || set.byOID[oid] == nil {
		return "", err
	}
	c := set.byOID[oid]
	if c.check != nil {
		return "CHECK (" + c.condition(brief) + ")", nil
	}
	_, words := c.kind()
	definition := words + " " + expr.ColumnList(c.table.summary.value.Table, c.columns)
	if c.foreign != nil {
		definition += s.referenceClause(ctx, c)
	}
	return definition, nil
}

// numbered counts columns from 1, which makes 0 of the -1 that stands for an expression.
func numbered(columns []int) (numbers []int) {
	for _, column := range columns {
		numbers = append(numbers, column+1)
	}
	return numbers
}

func fillConstraints(q *query) error {
	return q.eachConstraint(func(c *constraint) {
		letter, _ := c.kind()
		described := row{
			"oid": c.oid, "conname": c.name, "connamespace": c.table.schemaOID, "contype": letter, "convalidated": true, "conrelid": c.table.oid,
			"conislocal": true, "connoinherit": c.check == nil, "conkey": nullUnless(c.columns != nil, numbered(c.columns)),
			"confupdtype": " ", "confdeltype": " ", "confmatchtype": " ",
		}
		switch {
		case c.check != nil:
			described["conbin"] = c.condition(false)
		case c.foreign != nil:
			described.with(q.describeReference(c))
		default:
			described["conindid"] = c.oid
		}
		q.add(described)
	})
}

// standardConstraint names a constraint, and a table that it concerns.
func (q *query) standardConstraint(c *constraint, table *relation) row {
	return q.standardName(table).with(row{"constraint_catalog": q.Session.Database, "constraint_schema": c.table.name.Schema, "constraint_name": c.name})
}

// fillStandardConstraints serves table_constraints and check_constraints.
func fillStandardConstraints(q *query) error {
	onlyChecks := q.definition.Name.Table == "check_constraints"
	return cmp.Or(fillNotNulls(q), q.eachConstraint(func(c *constraint) {
		letter, words := c.kind()
		described := q.standardConstraint(c, c.table).with(row{
			"constraint_type": words, "enforced": "YES", "nulls_distinct": nullUnless(letter == "u", "YES"),
			"is_deferrable": yesOrNo(c.foreign != nil && c.foreign.IsDeferrable), "initially_deferred": yesOrNo(c.foreign != nil && c.foreign.IsDeferred),
		})
		if c.check != nil {
			q.add(described.with(row{"check_clause": c.condition(false)}))
		} else if !onlyChecks {
			q.add(described)
		}
	}))
}

// fillNotNulls shows each NOT NULL as a check constraint, as PostgreSQL 17 does.
func fillNotNulls(q *query) error {
	start := func(r *relation) row {
		return q.standardName(r).with(row{"constraint_catalog": q.Session.Database, "constraint_schema": r.name.Schema, "constraint_type": "CHECK"})
	}
	return q.eachTable(true, start, func(r *relation, constraint row) {
		for i, column := range r.columns() {
			if column.NotNull {
				q.add(constraint.with(row{
					"constraint_name": fmt.Sprintf("%d_%d_%d_not_null", r.schemaOID, r.oid, i+1), "check_clause": column.Name + " IS NOT NULL",
					"is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES",
				}))
			}
		}
	})
}

func fillKeyColumns(q *query) error {
	return q.eachConstraint(func(c *constraint) {
		for i := 0; c.check == nil && i < len(c.columns); i++ {
			described := row{"column_name": c.table.columns()[c.columns[i]].Name, "ordinal_position": i + 1}
			if c.foreign != nil {
				described["position_in_unique_constraint"] = c.foreign.Positions[i] + 1
			}
			q.add(q.standardConstraint(c, c.table).with(described))
		}
	})
}

// fillConstraintUsage serves constraint_table_usage and constraint_column_usage.
func fillConstraintUsage(q *query) error {
	byColumn := slices.ContainsFunc(q.definition.Columns, func(column tabledef.Column) bool { return column.Name == "column_name" })
	return q.eachConstraint(func(c *constraint) {
		table, columns := c.table, c.columns
		if c.foreign != nil {
			table, columns = c.parent, c.parentColumns()
		}
		if !byColumn && c.check == nil {
			q.add(q.standardConstraint(c, table))
		}
		for i := 0; byColumn && i < len(columns); i++ {
			q.add(q.standardConstraint(c, table).with(row{"column_name": table.columns()[columns[i]].Name}))
		}
	})
}
