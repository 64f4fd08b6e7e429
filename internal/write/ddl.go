package write

import (
	"context"
	"fmt"
	"slices"

	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Notify sends a notice to the client.
type Notify func(notice *sqlerr.Error)

// tolerate turns an error into the notice that IF EXISTS or IF NOT EXISTS asks for.
func tolerate(err *sqlerr.Error, asked bool, notify Notify) error {
	if !asked {
		return err
	}
	if err.Message += ", skipping"; err.Code != sqlerr.DuplicateTable {
		err.Code = sqlerr.SuccessfulCompletion
	}
	notify(err)
	return nil
}

func errDuplicate(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

// CreateTable makes an empty table in the named schema, or in the first one of the search path that exists.
// It returns nil if IF NOT EXISTS found one.
func (t *Transaction) CreateTable(ctx context.Context, command *plan.CreateTable, notify Notify) (*tabledef.Table, error) {
	name, err := t.qualifyNew(ctx, command.Name)
	if err != nil {
		return nil, err
	}
	location, err := t.Catalog.Place(name)
	if err != nil {
		return nil, err
	}
	table := t.find(name)
	var replacing *lance.Source
	if table != nil && table.change == nil {
		if replacing, err = table.location.Open(ctx, ""); err != nil {
			return nil, sqlerr.From(fmt.Errorf("cannot replace table %q: %w", name.Table, err)).WithHint("Commit the DROP TABLE first.")
		}
		location = table.location
	} else if _, exists, err := t.Catalog.Locate(ctx, name); err != nil {
		return nil, err
	} else if exists || table != nil {
		return nil, tolerate(errDuplicate(name.Table), command.IfNotExists, notify)
	}
	change, err := location.Create(command.Columns, command.Rules, replacing)
	if err != nil {
		return nil, err
	}
	if table == nil {
		table = &touchedTable{location: location}
		t.touched = append(t.touched, table)
	}
	table.change = change
	return change.Definition, t.adopt(change)
}

func (t *Transaction) qualifyNew(ctx context.Context, name tabledef.Name) (tabledef.Name, error) {
	schemas := t.SearchPath
	if name.Schema != "" {
		schemas = []string{name.Schema}
	}
	for _, schema := range schemas {
		if exists, err := t.Catalog.HasSchema(ctx, schema); exists || err != nil {
			return tabledef.Name{Schema: schema, Table: name.Table}, err
		}
	}
	if name.Schema == "" {
		return name, sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in")
	}
	return name, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name.Schema).WithHint("A schema is a folder in the lake.")
}

// Drop removes tables or indexes.
func (t *Transaction) Drop(ctx context.Context, command *plan.Drop, notify Notify) error {
	drop, missing, kind := t.dropTable, sqlerr.UndefinedTable, "table"
	if command.Indexes {
		drop, missing, kind = t.dropIndex, sqlerr.UndefinedObject, "index"
	}
	for _, name := range command.Names {
		var (
			found bool
			err   error
		)
		for schemas := t.schemasFor(name); len(schemas) > 0 && !found && err == nil; schemas = schemas[1:] {
			found, err = drop(ctx, tabledef.Name{Schema: schemas[0], Table: name.Table})
		}
		if err == nil && !found {
			err = tolerate(sqlerr.New(missing, "%s %q does not exist", kind, name), command.IfExists, notify)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) dropTable(ctx context.Context, name tabledef.Name) (found bool, err error) {
	table := t.find(name)
	if table == nil {
		if system.Open(name) != nil {
			return false, errSystemCatalog(name)
		}
		location, exists, err := t.Catalog.Locate(ctx, name)
		if exists {
			t.touched = append(t.touched, &touchedTable{location: location, dropped: true})
		}
		return exists, err
	} else if table.change == nil {
		return false, nil
	}
	if table.change.IsNew() && !table.dropped {
		t.touched = slices.DeleteFunc(t.touched, func(other *touchedTable) bool { return other == table })
	}
	*table = touchedTable{location: table.location, dropped: true}
	return true, nil
}

// dropIndex looks in every table of the schema, because Lance names an index only within its table.
func (t *Transaction) dropIndex(ctx context.Context, index tabledef.Name) (found bool, err error) {
	names, err := t.Catalog.Candidates(ctx, index.Schema)
	if err != nil {
		return false, err
	}
	for _, table := range t.touched {
		if name := table.location.Name; name.Schema == index.Schema && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var owners []*lance.Source
	for _, name := range names {
		// A table that cannot be opened must not keep the others' indexes from being dropped.
		source, err := t.open(ctx, name)
		if store.Outage(err) != nil {
			return false, err
		}
		if owner, ok := source.(*lance.Source); ok && owner.HasIndex(index.Table) {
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
	table.change.DropIndex(owners[0], index.Table)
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
	} else if seen.HasIndex(spec.Name) || slices.ContainsFunc(definition.Keys, func(key tabledef.Key) bool { return key.Name == spec.Name }) {
		return tolerate(errDuplicate(spec.Name), command.IfNotExists, notify)
	}
	for _, notice := range command.Notices {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", notice))
	}
	if seen.IsEmpty() {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "index %q holds no rows, so searches will scan the table", spec.Name).
			WithHint("Drop the index and create it again once the table has its rows."))
	}
	table.preview = nil
	return table.change.CreateIndex(ctx, seen, spec)
}

func chooseIndexName(source *lance.Source, columns []int) string {
	words := []string{source.Definition().Name.Table}
	for _, column := range columns {
		words = append(words, source.Definition().Columns[column].Name)
	}
	return tabledef.ChooseName(words, "idx", source.HasIndex)
}
