package write

import (
	"context"

	"lancegate/internal/access"
	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// A statement finds what it reads through search, at every execution, and that asks mayRead.
// Whatever starts a table's change or edits the names asks mayWrite.

// mayRead judges a name by the table or view that it has led to, if any: "items@3" is items.
func (t *Transaction) mayRead(ctx context.Context, name tabledef.Name, found any) error {
	if t.Grants.Allows(tabledef.Name{}, access.Read) || system.IsSchema(name.Schema) || name.Schema == system.Temporary {
		return nil
	} else if source, isSource := found.(pushdown.Source); isSource {
		name = source.Definition().Name
	} else if definition, _ := found.(*tabledef.Table); definition != nil {
		name = definition.Name
	}
	state, err := t.state(ctx, name.Schema)
	if err != nil {
		return err
	}
	return checkRead(ctx, t.Grants, state, name)
}

// checkRead judges a table under a ref by the table whose ref that is. The schema public is no ref.
func checkRead(ctx context.Context, grants *access.Grants, state *catalog.State, name tabledef.Name) (err error) {
	if grants.Allows(tabledef.Name{}, access.Read) {
		return nil
	} else if name.Schema != system.Public && name.Schema != system.Temporary {
		if name, err = state.BaseOf(ctx, name); err != nil {
			return err
		}
	}
	return grants.Check(name, access.Read)
}

// mayWrite takes names with schemas. An empty Table stands for the schema itself.
func (t *Transaction) mayWrite(names ...tabledef.Name) error {
	for _, name := range names {
		name.Schema = t.Catalog.BranchOf(name.Schema)
		if err := t.Grants.Check(name, access.Write); err != nil {
			return err
		}
	}
	return nil
}
