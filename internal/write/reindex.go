package write

import (
	"context"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Reindex builds our indexes again, over the rows that the transaction sees. A key has no files, and needs nothing.
func (t *Transaction) Reindex(ctx context.Context, command *plan.Reindex, notify Notify) (err error) {
	name := command.Name
	if !command.IsTable {
		if name, err = t.tableOfIndex(ctx, command.Name); err != nil {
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
		if isOurs, err := table.change.Reindex(BuildingOn(ctx, location.Name), seen, index); err != nil {
			return err
		} else if !isOurs && !command.IsTable {
			return sqlerr.Unsupported("index %q was not built by Lancegate, and cannot be built again here", index)
		} else if !isOurs {
			notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q was not built by Lancegate, skipping", index))
		}
	}
	return nil
}

func (t *Transaction) tableOfIndex(ctx context.Context, index tabledef.Name) (none tabledef.Name, _ error) {
	if owner, err := t.ownerOf(ctx, index); err != nil {
		return none, err
	} else if owner != nil {
		return owner.Location.Name, nil
	} else if _, err := t.Definition(ctx, index); err == nil {
		return none, sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", index.Table)
	}
	return none, errNoRelation(index)
}
