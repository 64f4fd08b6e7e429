package write

import (
	"context"
	"fmt"

	"lancegate/internal/catalog"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// alter writes out the buffered rows before a change of the table's definition, and then forgets all that was made for the old one.
func (table *touchedTable) alter(ctx context.Context, change func() error) error {
	err := table.flush(ctx)
	if err == nil {
		err = change()
	}
	table.rows, table.keys, table.preview = nil, nil, nil
	return err
}

func (t *Transaction) alterTable(ctx context.Context, name tabledef.Name, change func(table *touchedTable) error) error {
	table, err := t.edit(ctx, name)
	if err != nil {
		return err
	}
	return table.alter(ctx, func() error { return change(table) })
}

// AlterTable makes changes to a table, one after another.
func (t *Transaction) AlterTable(ctx context.Context, command *plan.AlterTable, notify Notify) error {
	name, isView, err := t.altered(ctx, command.Altered, notify)
	if name.Schema == "" {
		return err
	} else if isView && command.Actions != nil {
		return sqlerr.New(sqlerr.WrongObjectType, "ALTER action cannot be performed on relation %q", name.Table).WithDetail("This operation is not supported for views.")
	}
	for i := 0; i < len(command.Actions) && err == nil; i++ {
		if options, setsOptions := command.Actions[i].(*plan.SetOptions); setsOptions {
			err = t.setOptions(ctx, name, options.Values)
			continue
		}
		err = t.alterTable(ctx, name, func(table *touchedTable) error { return t.takeAction(ctx, table, command.Actions[i], notify) })
	}
	return err
}

func (t *Transaction) takeAction(ctx context.Context, table *touchedTable, action any, notify Notify) error {
	switch action := action.(type) {
	case *plan.AddColumn:
		isNew := table.change.Definition.Position(action.Column.Name) < 0
		err := t.addColumn(ctx, table, action, notify)
		for i := 0; i < len(action.Constraints) && isNew && err == nil; i++ {
			table.rows, table.keys, table.preview = nil, nil, nil
			err = t.editRules(ctx, table, action.Constraints[i])
		}
		return err
	case *plan.DropColumn:
		return t.dropColumn(ctx, table, action, notify)
	case *plan.SetIndependentCovering:
		if table.change.SetIndependentCovering(action.IsOn); action.IsOn {
			t.Report("WARNING", sqlerr.New(sqlerr.Warning, "Lance releases without independent covering fields will refuse table %q", table.location.Name.Table).
				WithHint("SET (independent_covering = off) converts it back."))
		}
		return nil
	case *plan.EditRules:
		return t.editRules(ctx, table, action)
	case *plan.DropConstraint:
		return t.dropConstraint(ctx, table, action, notify)
	}
	return fmt.Errorf("no way to run %T", action)
}

func errDuplicateColumn(column string, relation tabledef.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", column, relation.Table)
}

func (t *Transaction) addColumn(ctx context.Context, table *touchedTable, action *plan.AddColumn, notify Notify) error {
	name, column := table.location.Name, action.Column
	if table.change.Definition.Position(column.Name) >= 0 {
		return tolerate(errDuplicateColumn(column.Name, name), action.IfNotExists, notify)
	} else if len(table.change.Definition.Columns) >= tabledef.MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", tabledef.MaxColumns)
	}
	seen, err := t.preview(ctx, table)
	if err == nil {
		err = table.change.AddColumn(column)
	}
	if err != nil {
		return err
	}
	column = table.change.Definition.Columns[len(table.change.Definition.Columns)-1]
	if !column.HasDefault() && !column.NotNull {
		return nil
	} else if err := table.change.UseSequences(&t.Numbering); err != nil {
		return err
	}
	compute, err := t.DefaultOf(ctx, column)
	if err != nil {
		return err
	}
	return table.change.FillColumn(ctx, seen, func() (pgtypes.Value, error) {
		value, err := compute()
		if err == nil && value.Null && column.NotNull {
			err = sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", column.Name, name.Table)
		}
		return value, err
	})
}

func (t *Transaction) dropColumn(ctx context.Context, table *touchedTable, action *plan.DropColumn, notify Notify) error {
	name, column := table.location.Name, table.change.Definition.Position(action.Name)
	if column < 0 {
		return tolerate(sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", action.Name, name.Table), action.IfExists, notify)
	} else if len(table.change.Definition.Columns) == 1 {
		return sqlerr.Unsupported("a table without columns is not supported").WithHint("Add another column first, or drop the table.")
	}
	loss := catalog.Loss{Relation: name, Column: action.Name, Description: fmt.Sprintf("column %s of table %s", action.Name, name.Table)}
	if err := t.dropDependents(ctx, []catalog.Loss{loss}, action.Cascade, notify); err != nil {
		return err
	}
	seen, err := t.preview(ctx, table)
	if err != nil {
		return err
	}
	return t.losingRules(ctx, table, loss.Description, action.Cascade, notify, func() error { return table.change.DropColumn(ctx, seen, column) })
}
