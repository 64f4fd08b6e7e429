package write

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

func (t *Transaction) lakeNames() *catalog.Draft {
	if t.names == nil {
		t.names = new(t.Catalog.Draft())
	}
	return t.names
}

// namesOf returns the names that a schema is among, or nil for the temporary schema until that is used.
func (t *Transaction) namesOf(schema string) *catalog.Draft {
	if schema != system.Temporary {
		return t.lakeNames()
	} else if t.temporary.catalog == nil {
		return nil
	}
	return &t.temporary.names
}

// state is namesOf(schema).State, or nil.
func (t *Transaction) state(ctx context.Context, schema string) (*catalog.State, error) {
	if t.namesOf(schema) == nil {
		return nil, nil
	}
	state, err := t.namesOf(schema).State(ctx)
	if err != nil {
		return nil, err
	}
	return state, nil
}

func (t *Transaction) resetNames() {
	*t.lakeNames() = t.Catalog.Draft()
	t.temporary.rewind(catalog.Draft{})
}

// StartStatement makes the transaction see the views and renames that others have committed since the last one.
func (t *Transaction) StartStatement() { t.lakeNames().Refresh() }

// IsUntouched reports whether the transaction has changed nothing.
func (t *Transaction) IsUntouched() bool {
	return len(t.touched)+len(t.hudi.touched) == 0 && t.lakeNames().IsEmpty() && t.temporary.names.IsEmpty()
}

// schemasFor returns the schemas in which a name may be.
func (t *Transaction) schemasFor(name tabledef.Name) []string {
	if name.Schema != "" {
		return []string{name.Schema}
	}
	schemas := t.SearchPath
	if strings.HasPrefix(name.Table, "pg_") && !slices.Contains(schemas, system.Catalog) {
		schemas = append([]string{system.Catalog}, schemas...)
	}
	if t.temporary.catalog != nil && !slices.Contains(schemas, system.Temporary) {
		schemas = append([]string{system.Temporary}, schemas...)
	}
	return schemas
}

// search returns what find gives in the first schema where that is not nil. Before it gives up it
// looks again at the lake as it is, since an old record may lead to a folder that is gone.
func search[T comparable](ctx context.Context, t *Transaction, name tabledef.Name, find func(context.Context, tabledef.Name) (T, error)) (none T, _ error) {
	for range 2 {
		for _, schema := range t.schemasFor(name) {
			qualified := tabledef.Name{Schema: schema, Table: name.Table}
			if found, err := find(ctx, qualified); found != none || err != nil {
				if denied := t.mayRead(ctx, qualified, found); denied != nil {
					return none, denied
				}
				return found, err
			}
		}
		ctx = store.Fresh(ctx)
		t.StartStatement()
	}
	return none, nil
}

// Open returns a table with the transaction's own changes.
func (t *Transaction) Open(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	if source, err := search(ctx, t, name, t.open); source != nil || err != nil {
		return source, err
	}
	return t.openSequence(ctx, name)
}

// Definition describes a table or a view, without writing out buffered rows.
func (t *Transaction) Definition(ctx context.Context, name tabledef.Name) (*tabledef.Table, error) {
	if definition, err := search(ctx, t, name, t.definition); definition != nil || err != nil {
		return definition, err
	}
	sequence, err := t.openSequence(ctx, name)
	if err != nil {
		return nil, err
	}
	return sequence.Definition(), nil
}

func (t *Transaction) definition(ctx context.Context, name tabledef.Name) (*tabledef.Table, error) {
	if table := t.find(name); table != nil {
		return table.change.Definition, nil
	} else if table := t.hudi.find(name); table != nil {
		return table.change.Definition(), nil
	} else if source := system.Open(name); source != nil {
		return source.Definition(), nil
	}
	table, view, err := t.committed(ctx, name)
	if view != nil {
		return view.Definition(name), nil
	} else if !table.Exists() {
		return nil, err
	}
	return table.Source().Definition(), nil
}

func (t *Transaction) open(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	if table := t.find(name); table != nil {
		source, err := t.preview(ctx, table)
		if source == nil || err != nil {
			return nil, err
		}
		return source, nil
	} else if table := t.hudi.find(name); table != nil {
		return t.previewHudi(ctx, table)
	} else if system.IsSchema(name.Schema) {
		return system.Open(name), nil
	}
	table, view, err := t.committed(ctx, name)
	if view != nil {
		return nil, errNotA(name, "table")
	}
	return table.Source(), err
}

func errNotA(name tabledef.Name, kind string) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", name.Table, kind)
}

// committed returns a table without the transaction's changes to its rows and columns, or a view, or neither.
func (t *Transaction) committed(ctx context.Context, name tabledef.Name) (catalog.Table, *tabledef.View, error) {
	if table := t.pinned[name]; table.Exists() || t.namesOf(name.Schema) == nil {
		return table, nil, nil
	}
	table, view, err := t.namesOf(name.Schema).Open(ctx, name)
	if table.Exists() && t.Repeatable {
		t.pin(name, table)
	}
	return table, view, err
}

// pin takes no table to let a name go.
func (t *Transaction) pin(name tabledef.Name, table catalog.Table) {
	pinned := map[tabledef.Name]catalog.Table{}
	maps.Copy(pinned, t.pinned)
	if pinned[name] = table; !table.Exists() {
		delete(pinned, name)
	}
	t.pinned = pinned
}

// movePin lets the version that the transaction has seen follow a rename.
func (t *Transaction) movePin(from, to tabledef.Name) {
	table := t.pinned[from]
	t.pin(from, catalog.Table{})
	t.pin(to, table.Named(to))
}

// relation finds a table or a view without opening it, so that a damaged table can be dropped or renamed.
// The name that it returns has a schema, and is zero if there is none.
func (t *Transaction) relation(ctx context.Context, name tabledef.Name) (_ tabledef.Name, isView bool, _ error) {
	for _, schema := range t.schemasFor(name) {
		qualified := tabledef.Name{Schema: schema, Table: name.Table}
		state, err := t.state(ctx, schema)
		exists := false
		if system.Open(qualified) != nil {
			err = errSystemCatalog(name)
		} else if state != nil {
			exists, err = state.Exists(ctx, qualified)
		}
		if err != nil {
			return tabledef.Name{}, false, err
		} else if exists {
			return qualified, state.Views[qualified] != nil, nil
		}
	}
	return tabledef.Name{}, false, nil
}

// qualifyNew puts a new relation in the named schema, or in the first one of the search path that exists.
func (t *Transaction) qualifyNew(ctx context.Context, name tabledef.Name) (tabledef.Name, error) {
	schemas := t.SearchPath
	if name.Schema != "" {
		schemas = []string{name.Schema}
	}
	for _, schema := range schemas {
		qualified := tabledef.Name{Schema: schema, Table: name.Table}
		if schema == system.Temporary {
			return qualified, t.temporary.start(t.Catalog, t.TempFolder)
		} else if exists, err := t.hasSchema(ctx, schema); exists || err != nil {
			return qualified, err
		}
	}
	if name.Schema == "" {
		return name, sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in")
	}
	return name, catalog.ErrNoSchema(name.Schema).WithHint("Make it with CREATE SCHEMA.")
}

func (t *Transaction) hasSchema(ctx context.Context, schema string) (bool, error) {
	state, err := t.state(ctx, schema)
	if state == nil {
		return false, err
	}
	return state.HasSchema(ctx, schema)
}

// applyToAll makes an edit to the lake's names and to the session's own.
func (t *Transaction) applyToAll(ctx context.Context, edit catalog.Edit) error {
	if err := t.lakeNames().Apply(ctx, edit); err != nil || t.temporary.catalog == nil {
		return err
	}
	return t.temporary.names.Apply(ctx, edit)
}

// Searched returns the rows of a table that a Lance query finds.
func Searched(ctx context.Context, source pushdown.Source, query []byte, recall float64) (pushdown.Source, error) {
	table, isStored := source.(*lance.Source)
	if !isStored {
		return nil, errNotA(source.Definition().Name, "Lance table")
	}
	return table.Searched(ctx, query, recall)
}
