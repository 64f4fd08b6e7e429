package write

import (
	"context"
	"slices"

	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Reindex builds our indexes again, over the rows that the transaction sees. A key has no files, and needs nothing.
func (t *Transaction) Reindex(ctx context.Context, command *plan.Reindex, notify Notify) (err error) {
	name := command.Name
	if !command.IsTable {
		if name, err = t.ownerOf(ctx, command.Name); err != nil {
			return err
		}
	}
	location, err := t.locate(ctx, name)
	if err != nil {
		return err
	}
	table, err := t.edit(ctx, location.Name)
	if err != nil {
		return err
	}
	seen, err := t.preview(ctx, table)
	if err != nil {
		return err
	}
	table.preview = nil
	for _, index := range seen.IndexNames() {
		if !command.IsTable && index != command.Name.Table {
			continue
		}
		if isOurs, err := table.change.Reindex(ctx, seen, index); err != nil {
			return err
		} else if !isOurs && !command.IsTable {
			return sqlerr.Unsupported("index %q was not built by Lancegate, and cannot be built again here", index)
		} else if !isOurs {
			notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q was not built by Lancegate, skipping", index))
		}
	}
	return nil
}

// ownerOf looks in every table of a schema, because Lance names an index only within its table.
func (t *Transaction) ownerOf(ctx context.Context, index tabledef.Name) (owner tabledef.Name, _ error) {
	names, err := t.tableNames(ctx)
	if err != nil {
		return owner, err
	}
	for _, schema := range t.schemasFor(index) {
		for _, name := range names {
			if name.Schema != schema {
				continue
			}
			source, err := t.Open(ctx, name)
			if store.Outage(err) != nil {
				return owner, err
			}
			table, isStored := source.(*lance.Source)
			if !isStored || !slices.ContainsFunc(table.Summary().Indexes, func(i tabledef.Index) bool { return i.Name == index.Table }) {
				continue
			} else if owner.Table != "" {
				return owner, sqlerr.New(sqlerr.DuplicateObject, "tables %q and %q both have an index named %q", owner.Table, name.Table, index.Table)
			}
			owner = name
		}
		if owner.Table != "" {
			return owner, nil
		}
	}
	if _, err := t.Definition(ctx, index); err == nil {
		return owner, sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", index.Table)
	}
	return owner, errNoRelation(index)
}
