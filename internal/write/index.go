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

// dropIndex looks in every table of the schema, because Lance names an index only within its table.
func (t *Transaction) dropIndex(ctx context.Context, index tabledef.Name, cascade bool, notify Notify) (found bool, err error) {
	state, err := t.state(ctx, index.Schema)
	if state == nil {
		return false, err
	}
	names, err := state.Candidates(ctx, index.Schema)
	if err != nil {
		return false, err
	}
	var owners []*lance.Source
	for _, name := range names {
		// A table that cannot be opened must not keep the others' indexes from being dropped.
		source, err := t.open(ctx, name)
		if store.Outage(err) != nil {
			return false, err
		}
		if owner, ok := source.(*lance.Source); ok && (owner.HasIndex(index.Table) || owner.Definition().HasIndex(index.Table)) {
			owners = append(owners, owner)
		}
	}
	if len(owners) == 0 {
		return false, ctx.Err()
	} else if len(owners) > 1 {
		return false, sqlerr.New(sqlerr.DuplicateObject, "tables %q and %q both have an index named %q",
			owners[0].Location.Name.Table, owners[1].Location.Name.Table, index.Table)
	}
	table, err := t.edit(ctx, owners[0].Location.Name)
	if err != nil {
		return false, err
	}
	if table.change.DropIndex(owners[0], index.Table); owners[0].Definition().HasIndex(index.Table) {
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
	spec := lance.IndexSpec{Name: command.Name, Key: command.Key, Include: command.Include, Metric: command.Metric, Lists: command.Lists}
	if spec.Name == "" {
		spec.Name = chooseIndexName(seen, append([]int{spec.Key}, spec.Include...))
	} else if seen.HasIndex(spec.Name) || definition.HasIndex(spec.Name) {
		return tolerate(catalog.ErrDuplicate(spec.Name), command.IfNotExists, notify)
	}
	for _, notice := range command.Notices {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", notice))
	}
	if seen.IsEmpty() {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q holds no rows, so searches will scan the table", spec.Name).
			WithHint("Run OPTIMIZE once the table has its rows."))
	}
	table.preview = nil
	return table.change.CreateIndex(ctx, seen, spec)
}

func chooseIndexName(source *lance.Source, columns []int) string {
	words := []string{source.Definition().Name.Table}
	for _, column := range columns {
		words = append(words, source.Definition().Columns[column].Name)
	}
	return tabledef.ChooseName(words, "idx", func(name string) bool { return source.HasIndex(name) || source.Definition().HasIndex(name) })
}
