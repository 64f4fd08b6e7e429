package write

import (
	"context"

	"lancegate/internal/catalog"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// ownerOf returns the table that has an index, or nil. It looks in every table of each schema
// that the name may mean, because Lance names an index only within its table.
func (t *Transaction) ownerOf(ctx context.Context, index tabledef.Name) (owner *lance.Source, _ error) {
	for schemas := t.schemasFor(index); len(schemas) > 0 && owner == nil; schemas = schemas[1:] {
		var names []tabledef.Name
		state, err := t.state(ctx, schemas[0])
		if state != nil {
			names, err = state.Candidates(ctx, schemas[0])
		}
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			// A table that cannot be opened must not hide the others' indexes.
			source, err := t.open(ctx, name)
			if store.Outage(err) != nil {
				return nil, err
			}
			table, isStored := source.(*lance.Source)
			if !isStored || !table.HasIndex(index.Table) && !table.Definition().HasIndex(index.Table) {
				continue
			} else if owner != nil {
				return nil, sqlerr.New(sqlerr.DuplicateObject, "tables %q and %q both have an index named %q", owner.Location.Name.Table, name.Table, index.Table)
			}
			owner = table
		}
	}
	return owner, ctx.Err()
}

func (t *Transaction) dropIndex(ctx context.Context, index tabledef.Name, cascade bool, notify Notify) (found bool, err error) {
	owner, err := t.ownerOf(ctx, index)
	if owner == nil || err != nil {
		return false, err
	}
	table, err := t.edit(ctx, owner.Location.Name)
	if err != nil {
		return false, err
	}
	if table.change.DropIndex(owner, index.Table); owner.Definition().HasIndex(index.Table) {
		return true, t.dropDeclared(ctx, table, index.Table, cascade, notify)
	}
	return true, nil
}

// CreateIndex builds an index over the rows that the transaction sees.
func (t *Transaction) CreateIndex(ctx context.Context, command *plan.CreateIndex, notify Notify) error {
	definition := command.On.Definition
	table, err := t.editAsPlanned(ctx, definition)
	if err != nil {
		return err
	}
	seen, err := t.preview(ctx, table)
	if err != nil {
		return err
	}
	spec, err := specFor(command, seen, notify)
	if spec == nil {
		return err
	}
	if seen.IsEmpty() {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q holds no rows, so searches will scan the table", spec.Name).
			WithHint("Run OPTIMIZE once the table has its rows."))
	}
	table.preview = nil
	return table.change.CreateIndex(BuildingOn(ctx, table.location.Name), seen, *spec)
}

// specFor returns nil if the name is taken.
func specFor(command *plan.CreateIndex, seen *lance.Source, notify Notify) (*lance.IndexSpec, error) {
	spec := &lance.IndexSpec{Name: command.Name, Key: command.Key, Include: command.Include, Metric: command.Metric, Lists: command.Lists, FlagFree: command.FlagFree}
	if spec.Name == "" {
		spec.Name = chooseIndexName(seen, append([]int{spec.Key}, spec.Include...))
	} else if seen.HasIndex(spec.Name) || command.On.Definition.HasIndex(spec.Name) {
		return nil, tolerate(catalog.ErrDuplicate(spec.Name), command.IfNotExists, notify)
	}
	for _, notice := range command.Notices {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", notice))
	}
	return spec, nil
}

func chooseIndexName(source *lance.Source, columns []int) string {
	words := []string{source.Definition().Name.Table}
	for _, column := range columns {
		words = append(words, source.Definition().Columns[column].Name)
	}
	return tabledef.ChooseName(words, "idx", func(name string) bool { return source.HasIndex(name) || source.Definition().HasIndex(name) })
}
