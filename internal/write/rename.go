package write

import (
	"cmp"
	"context"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// altered finds the relation of an ALTER. The name is zero if IF EXISTS found none.
func (t *Transaction) altered(ctx context.Context, target plan.Altered, notify Notify) (_ tabledef.Name, isView bool, _ error) {
	name, isView, err := t.relation(ctx, target.Name)
	if err == nil && name.Schema == "" {
		err = tolerate(errNoRelation(target.Name), target.IfExists, notify)
	} else if err == nil && target.MustBeView && !isView {
		return tabledef.Name{}, false, errNotA(name, "view")
	} else if denied := t.mayWrite(name); err == nil && denied != nil {
		return tabledef.Name{}, false, denied
	}
	return name, isView, err
}

// Rename gives a table or a view another name or schema.
func (t *Transaction) Rename(ctx context.Context, command *plan.Rename, notify Notify) error {
	from, _, err := t.altered(ctx, command.Altered, notify)
	to := tabledef.Name{Schema: cmp.Or(command.To.Schema, from.Schema), Table: cmp.Or(command.To.Table, from.Table)}
	if from.Schema == "" || from == to && command.To.Table == "" {
		return err
	} else if to.Schema != from.Schema && (from.Schema == system.Temporary || to.Schema == system.Temporary) {
		return sqlerr.Unsupported("cannot move objects into or out of temporary schemas")
	}
	return t.rename(ctx, from, to)
}

func (t *Transaction) rename(ctx context.Context, from, to tabledef.Name) error {
	if err := t.mayWrite(from, to); err != nil {
		return err
	} else if err := t.stageSequences(ctx); err != nil { // while their tables' names still hold
		return err
	}
	_, isView, err := t.relation(ctx, from)
	if err == nil && isView {
		err = t.namesOf(from.Schema).RenameView(ctx, from, to)
	} else if err == nil {
		err = t.namesOf(from.Schema).RenameTable(ctx, from, to)
	}
	if err != nil {
		return err
	}
	if table := t.find(from); table != nil {
		table.change.Rename(to)
		table.location.Name, table.preview, table.keys = to, nil, nil
	}
	if table := t.hudi.find(from); table != nil {
		table.change.Rename(to)
	}
	if t.unpin(to); t.Repeatable {
		t.movePin(from, to)
		t.unpins = append(t.unpins, func() { t.movePin(to, from) })
	}
	return t.applyToAll(ctx, catalog.FollowRename(from, to))
}

// RenameColumn renames one of a table or of a view. The views that read it go on doing so.
func (t *Transaction) RenameColumn(ctx context.Context, command *plan.RenameColumn, notify Notify) error {
	name, isView, err := t.altered(ctx, command.Altered, notify)
	if name.Schema == "" {
		return err
	}
	locate := func(definition *tabledef.Table) (int, error) {
		if definition.Position(command.From) < 0 {
			return 0, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", command.From)
		} else if definition.Position(command.To) >= 0 {
			return 0, errDuplicateColumn(command.To, name)
		}
		return definition.Position(command.From), nil
	}
	if isView {
		err = t.namesOf(name.Schema).ChangeView(ctx, name, func(view *tabledef.View) error {
			column, err := locate(view.Definition(name))
			if err == nil {
				view.Columns[column].Name, view.IsRelabelled = command.To, true
			}
			return err
		})
	} else {
		err = t.alterTable(ctx, name, func(table *touchedTable) error {
			column, err := locate(table.change.Definition)
			if err != nil {
				return err
			}
			return table.change.RenameColumn(column, command.To)
		})
	}
	if err != nil {
		return err
	}
	return t.applyToAll(ctx, catalog.FollowColumn(name, command.From, command.To))
}
