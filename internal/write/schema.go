package write

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// CreateSchema makes an empty schema.
func (t *Transaction) CreateSchema(ctx context.Context, command *plan.CreateSchema, notify Notify) error {
	if exists, err := t.hasSchema(ctx, command.Name); err != nil {
		return err
	} else if exists && command.Name != system.Catalog && command.Name != system.Temporary {
		return tolerate(sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", command.Name), command.IfNotExists, notify)
	} else if err := t.mayWrite(tabledef.Name{Schema: command.Name}); err != nil {
		return err
	}
	err := t.lakeNames().CreateSchema(ctx, command.Name)
	if err == nil {
		t.newSchemas = append(t.newSchemas, command.Name)
	}
	return err
}

// members returns the tables and views of a schema that is to be dropped or renamed.
func (t *Transaction) members(ctx context.Context, schema string) (_ []tabledef.Name, exists bool, err error) {
	if system.IsSchema(schema) || schema == system.Public || schema == system.Temporary {
		return nil, true, sqlerr.New(sqlerr.DependentObjectsStillExist, "schema %s is part of every lake, and cannot be dropped or renamed", schema)
	} else if exists, err = t.hasSchema(ctx, schema); !exists {
		return nil, false, err
	} else if err := t.mayWrite(tabledef.Name{Schema: schema}); err != nil {
		return nil, true, err
	}
	state, err := t.lakeNames().State(ctx)
	if err != nil {
		return nil, true, err
	}
	members, err := state.Members(ctx, schema)
	return members, true, err
}

func (t *Transaction) dropSchema(ctx context.Context, schema string, cascade bool, notify Notify) (bool, error) {
	members, exists, err := t.members(ctx, schema)
	if err == nil && cascade && members != nil {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %s in schema %s", english.Plural(len(members), "relation", ""), schema))
		err = t.dropRelations(ctx, members, true, notify)
	}
	if err != nil || !exists {
		return exists, err
	}
	return true, t.lakeNames().DropSchema(ctx, schema)
}

// RenameSchema moves all tables and views to a new schema.
func (t *Transaction) RenameSchema(ctx context.Context, command *plan.RenameSchema) error {
	members, exists, err := t.members(ctx, command.From)
	if err != nil {
		return err
	} else if !exists {
		return catalog.ErrNoSchema(command.From)
	} else if err := t.CreateSchema(ctx, &plan.CreateSchema{Name: command.To}, nil); err != nil {
		return err
	}
	for _, name := range members {
		if err := t.rename(ctx, name, tabledef.Name{Schema: command.To, Table: name.Table}); err != nil {
			return err
		}
	}
	state, err := t.lakeNames().State(ctx)
	if err == nil {
		err = t.lakeNames().CommentOnSchema(ctx, command.To, state.Schemas[command.From].Comment)
	}
	if err != nil {
		return err
	}
	return t.lakeNames().DropSchema(ctx, command.From)
}
