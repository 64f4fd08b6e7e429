package write

import (
	"context"
	"slices"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Notify sends a notice to the client.
type Notify func(notice *sqlerr.Error)

// tolerate turns an error into the notice that IF EXISTS or IF NOT EXISTS asks for.
func tolerate(err *sqlerr.Error, asked bool, notify Notify) error {
	if !asked {
		return err
	}
	if err.Message += ", skipping"; !slices.Contains([]sqlerr.Code{sqlerr.DuplicateTable, sqlerr.DuplicateSchema, sqlerr.DuplicateColumn}, err.Code) {
		err.Code = sqlerr.SuccessfulCompletion
	}
	notify(err)
	return nil
}

// checkFree reports false, after a notice, if IF NOT EXISTS finds a relation.
func (t *Transaction) checkFree(ctx context.Context, name tabledef.Name, ifNotExists bool, notify Notify) (bool, error) {
	found, _, err := t.relation(ctx, name)
	if err != nil || found == (tabledef.Name{}) {
		return err == nil, err
	}
	return false, tolerate(catalog.ErrDuplicate(name.Table), ifNotExists, notify)
}

// CreateTable makes an empty table. It returns nil if IF NOT EXISTS found one.
func (t *Transaction) CreateTable(ctx context.Context, command *plan.CreateTable, notify Notify) (*tabledef.Table, error) {
	name, err := t.qualifyNew(ctx, command.Name)
	if err != nil {
		return nil, err
	} else if err := t.mayWrite(name); err != nil {
		return nil, err
	} else if command.OnCommit != tabledef.KeepOnCommit && name.Schema != system.Temporary {
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	} else if isFree, err := t.checkFree(ctx, name, command.IfNotExists, notify); !isFree {
		return nil, err
	} else if command.Format == tabledef.HudiFormat {
		return t.createHudi(ctx, name, command)
	}
	location, replacing, err := t.namesOf(name.Schema).CreateTable(ctx, name)
	if err != nil {
		return nil, err
	}
	rules, _, err := t.linkNew(ctx, name, command.Rules)
	if err != nil {
		return nil, err
	}
	change, err := location.Create(command.Columns, rules, replacing)
	if err != nil {
		return nil, err
	} else if command.OnCommit != tabledef.KeepOnCommit {
		change.SetOnCommit(command.OnCommit)
	}
	t.touched = append(t.touched, &touchedTable{location: location, change: change})
	return change.Definition, t.adopt(change)
}

// CreateView stores a view. One that reads a temporary relation is temporary itself.
func (t *Transaction) CreateView(ctx context.Context, command *plan.CreateView, notify Notify) (err error) {
	name := command.Name
	if slices.ContainsFunc(command.View.Uses, func(use tabledef.Use) bool { return use.Relation.Schema == system.Temporary }) {
		if name.Schema == "" {
			notify(sqlerr.New(sqlerr.SuccessfulCompletion, "view %q will be a temporary view", name.Table))
		} else if name.Schema != system.Temporary {
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
		}
		name.Schema = system.Temporary
	}
	if name, err = t.qualifyNew(ctx, name); err != nil {
		return err
	} else if err := t.mayWrite(name); err != nil {
		return err
	} else if found, isView, err := t.relation(ctx, name); err != nil {
		return err
	} else if command.Replace && found == name && !isView {
		return errNotA(name, "view")
	}
	t.unpin(name)
	return t.namesOf(name.Schema).PutView(ctx, name, command.View, command.Replace)
}

// unpin lets go of the version that a name has meant so far.
func (t *Transaction) unpin(name tabledef.Name) {
	if t.Repeatable {
		was := t.pinned[name]
		t.pin(name, catalog.Table{})
		t.unpins = append(t.unpins, func() { t.pin(name, was) })
	}
}

// Comment sets or removes the comment on a schema, a relation or a column.
func (t *Transaction) Comment(ctx context.Context, command *plan.Comment) error {
	if command.On == nil {
		if system.IsSchema(command.Schema) {
			return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of schema %s", command.Schema)
		} else if err := t.mayWrite(tabledef.Name{Schema: command.Schema}); err != nil {
			return err
		}
		return t.lakeNames().CommentOnSchema(ctx, command.Schema, command.Text)
	}
	definition := command.On.Definition
	if err := t.mayWrite(definition.Name); err != nil {
		return err
	} else if definition.View != nil {
		return t.namesOf(definition.Name.Schema).ChangeView(ctx, definition.Name, func(view *tabledef.View) error {
			if command.Column < 0 {
				view.Comment = command.Text
			} else if command.Column < len(view.Columns) {
				view.Columns[command.Column].Comment = command.Text
			}
			return nil
		})
	}
	table, err := t.editAsPlanned(ctx, definition)
	if err != nil {
		return err
	}
	return table.alter(ctx, func() error { return table.change.Comment(command.Column, command.Text) })
}
