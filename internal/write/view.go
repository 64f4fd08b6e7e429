package write

import (
	"context"
	"maps"
	"sync"

	"lancegate/internal/access"
	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/tabledef"
)

// view implements system.Lake.
type view struct {
	// lock guards the drafts, which read the record when first asked.
	lock             sync.Mutex
	names, temporary catalog.Draft
	hasTemporary     bool
	searchPath       []string

	pinned  map[tabledef.Name]catalog.Table
	touched map[tabledef.Name]*tabledef.Summary
	// grants and sharding may be nil.
	grants   *access.Grants
	sharding *Sharding
}

// View returns the tables as the transaction sees them now. It does not follow the transaction's
// later changes, so any goroutine may use it.
func (t *Transaction) View() system.Lake {
	v := &view{
		names: t.lakeNames().ForListing(), temporary: t.temporary.names, hasTemporary: t.temporary.catalog != nil,
		searchPath: t.SearchPath, pinned: t.pinned, grants: t.Grants,
	}
	if len(t.touched)+len(t.hudi.touched) > 0 {
		v.touched = map[tabledef.Name]*tabledef.Summary{}
	}
	for _, table := range t.touched {
		v.touched[table.location.Name] = table.summary()
	}
	for _, table := range t.hudi.touched {
		summary := table.change.Summary()
		v.touched[summary.Name] = summary
	}
	return v
}

func (table *touchedTable) summary() *tabledef.Summary {
	summary := table.change.Summary()
	if table.rows != nil {
		summary.Rows += int64(table.rows.rows)
	}
	return summary
}

func (v *view) state(ctx context.Context, schema string) (*catalog.State, error) {
	v.lock.Lock()
	defer v.lock.Unlock()
	if schema == system.Temporary && v.hasTemporary {
		return v.temporary.State(ctx)
	}
	return v.names.State(ctx)
}

func (v *view) listIn(ctx context.Context, schema string, isWhole bool) (system.Contents, error) {
	state, err := v.state(ctx, schema)
	if err != nil {
		return system.Contents{}, err
	} else if !isWhole {
		return state.ListOwn(ctx)
	}
	return state.List(ctx, v.searchPath)
}

func (v *view) List(ctx context.Context) (system.Contents, error) { return v.list(ctx, true) }

func (v *view) ListOwn(ctx context.Context) (system.Contents, error) { return v.list(ctx, false) }

func (v *view) list(ctx context.Context, isWhole bool) (system.Contents, error) {
	listed, err := v.listIn(ctx, system.Public, isWhole)
	if err == nil && v.hasTemporary {
		var own system.Contents
		own, err = v.listIn(ctx, system.Temporary, false)
		maps.Copy(listed.Schemas, own.Schemas)
		maps.Copy(listed.Views, own.Views)
		maps.Copy(listed.Links, own.Links)
		listed.Tables = append(listed.Tables, own.Tables...)
	}
	for name, table := range v.pinned {
		if name == table.Source().Definition().Name && table.Fixed == nil { // and not an earlier version by name
			listed.Tables = append(listed.Tables, name)
		}
	}
	return listed, err
}

func (v *view) Exists(ctx context.Context, name tabledef.Name) (bool, error) {
	if v.touched[name] != nil || v.pinned[name].Exists() {
		return true, nil
	}
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return false, err
	}
	return state.Exists(ctx, name)
}

func (v *view) Summary(ctx context.Context, name tabledef.Name) (*tabledef.Summary, error) {
	if summary := v.touched[name]; summary != nil {
		return summary, nil
	}
	table, err := v.committed(ctx, name)
	if err != nil {
		return nil, err
	}
	return table.Summary(ctx)
}

func (v *view) committed(ctx context.Context, name tabledef.Name) (catalog.Table, error) {
	if table := v.pinned[name]; table.Exists() {
		return table, nil
	}
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return catalog.Table{}, err
	} else if err := checkRead(ctx, v.grants, state, name); err != nil {
		return catalog.Table{}, err
	}
	return state.Open(ctx, name)
}

// History does not open a Lance table, whose newest version may be the only one that is damaged.
func (v *view) History(ctx context.Context, name tabledef.Name) (tabledef.History, error) {
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return nil, err
	} else if state.Views[name] != nil {
		return nil, errNotA(name, "table")
	}
	place, exists, err := state.Locate(ctx, name)
	if !exists || err != nil {
		return nil, err
	} else if err := checkRead(ctx, v.grants, state, name); err != nil {
		return nil, err
	} else if !place.IsDeclared() && (place.Format == tabledef.LanceFormat || place.Format == "") {
		return place.Location, nil
	}
	table, err := v.committed(ctx, name)
	if table.Lance != nil {
		return table.Lance.Location, nil
	}
	return table.Other, err
}

func (v *view) Prewarm(ctx context.Context, table tabledef.Name, index string) (bytes int64, isWhole bool, _ error) {
	committed, err := v.committed(ctx, table)
	source := committed.Lance
	if source == nil {
		return 0, true, err
	}
	if v.sharding.appliesTo(table) {
		if source, err = source.Limited(ctx, v.sharding.Shard, source.KeyOf(index)); err != nil {
			return 0, false, err
		}
	}
	return source.Prewarm(ctx, index)
}
