package write

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Condition reports whether a row of a table obeys a CHECK constraint. It reads only the constraint's columns.
type Condition func(row []pgtypes.Value) (bool, error)

// checker holds the rows of one statement to their table's CHECK constraints.
type checker struct {
	table      *tabledef.Table
	conditions []Condition
}

func (t *Transaction) newChecker(ctx context.Context, table *tabledef.Table) (c checker, _ error) {
	c.table = table
	for _, check := range table.Checks {
		condition, err := t.ConditionOf(ctx, table, check)
		if err != nil {
			return c, err
		}
		c.conditions = append(c.conditions, condition)
	}
	return c, nil
}

func (c checker) reads(column int) bool {
	return slices.ContainsFunc(c.table.Checks, func(check tabledef.Check) bool { return slices.Contains(check.Columns, column) })
}

// broken returns the first constraint that a row does not obey, or nil.
func (c checker) broken(row []pgtypes.Value) (*tabledef.Check, error) {
	for i, holds := range c.conditions {
		if ok, err := holds(row); err != nil {
			return nil, err
		} else if !ok {
			return &c.table.Checks[i], nil
		}
	}
	return nil, nil
}

func (c checker) admit(row []pgtypes.Value) error {
	check, err := c.broken(row)
	if check == nil {
		return err
	}
	return sqlerr.New(sqlerr.CheckViolation, "new row for relation %q violates check constraint %q", c.table.Name.Table, check.Name).
		WithDetail("Failing row contains %s.", describeValues(c.table, check.Columns, row, " = "))
}

// judgeProposal follows PostgreSQL, where the row that an upsert proposes must be fit to insert even if it only updates another.
func (m *Modifier) judgeProposal(row []pgtypes.Value) error {
	if m.command.OnConflict == nil || !m.command.OnConflict.Updates {
		return nil
	}
	insert, checks := &m.command.Actions[0], m.actions[0].inserter.checks
	proposed := row[insert.First : insert.First+len(insert.Columns)]
	if err := checkNotNull(checks.table, insert.Columns, proposed); err != nil {
		return err
	}
	return checks.admit(proposed)
}

// describeValues shows some columns of a row, as in (a, b)=(1, 2). Long values are cut.
func describeValues(table *tabledef.Table, columns []int, row []pgtypes.Value, equals string) string {
	const valueBytes = 256
	var names, values []string
	for _, at := range columns {
		text := "null"
		if !row[at].Null {
			text = string(expr.TypeOf(table.Columns[at]).Info().AppendText(nil, row[at], &pgtypes.Env{Zone: time.UTC}))
		}
		if len(text) > valueBytes {
			text = strings.ToValidUTF8(text[:valueBytes], "") + "..."
		}
		names, values = append(names, expr.Identifier(table.Columns[at].Name)), append(values, text)
	}
	return fmt.Sprintf("(%s)%s(%s)", strings.Join(names, ", "), equals, strings.Join(values, ", "))
}

// eachRowOf visits whole rows in columns, of which it decodes only those that are wanted.
func eachRowOf(table *tabledef.Table, rows columnar.Batch, isWanted func(column int) bool, visit func(row []pgtypes.Value) error) error {
	var columns []int
	wanted := columnar.Batch{Rows: rows.Rows}
	for column, values := range rows.Columns {
		if isWanted(column) {
			columns, wanted.Columns = append(columns, column), append(wanted.Columns, values)
		}
	}
	return lance.EachRow(table, columns, wanted, func(_ int, row []pgtypes.Value) error { return visit(row) })
}
