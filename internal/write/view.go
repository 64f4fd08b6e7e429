package write

import (
	"context"
	"maps"
	"sync"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/source/hudi"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

// view implements system.Lake.
type view struct {
	// lock guards the drafts, which read the record when first asked.
	lock             sync.Mutex
	names, temporary catalog.Draft
	hasTemporary     bool

	pinned     map[tabledef.Name]*lance.Source
	pinnedHudi map[tabledef.Name]*hudi.Source
	touched    map[tabledef.Name]*tabledef.Summary
	// sharding may be nil.
	sharding *Sharding
}

// View returns the tables as the transaction sees them now. It does not follow the transaction's
// later changes, so any goroutine may use it.
func (t *Transaction) View() system.Lake {
	v := &view{names: *t.lakeNames(), temporary: t.temporary.names, hasTemporary: t.temporary.catalog != nil, pinned: t.pinned, pinnedHudi: t.hudi.pinned}
	if v.names.Refresh(); len(t.touched)+len(t.hudi.touched) > 0 {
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

func (v *view) list(ctx context.Context, schema string) (system.Contents, error) {
	state, err := v.state(ctx, schema)
	if err != nil {
		return system.Contents{}, err
	}
	return state.List(ctx)
}

func (v *view) List(ctx context.Context) (system.Contents, error) {
	listed, err := v.list(ctx, system.Public)
	if err == nil && v.hasTemporary {
		var own system.Contents
		own, err = v.list(ctx, system.Temporary)
		maps.Copy(listed.Schemas, own.Schemas)
		maps.Copy(listed.Views, own.Views)
		maps.Copy(listed.Links, own.Links)
		listed.Tables = append(listed.Tables, own.Tables...)
	}
	for name, source := range v.pinned {
		if name == source.Definition().Name { // and not an earlier version by name
			listed.Tables = append(listed.Tables, name)
		}
	}
	return listed, err
}

func (v *view) Exists(ctx context.Context, name tabledef.Name) (bool, error) {
	if v.touched[name] != nil || v.pinned[name] != nil {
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
	} else if source := v.pinned[name]; source != nil {
		return source.SizedSummary(ctx)
	}
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return nil, err
	}
	source, err := state.Open(ctx, name)
	if source != nil {
		return source.SizedSummary(ctx)
	} else if err != nil {
		return nil, err
	}
	other, err := v.openHudi(ctx, name)
	if other == nil {
		return nil, err
	}
	return other.Summary(ctx)
}

func (v *view) openHudi(ctx context.Context, name tabledef.Name) (*hudi.Source, error) {
	if source := v.pinnedHudi[name]; source != nil {
		return source, nil
	}
	state, err := v.state(ctx, name.Schema)
	if err != nil {
		return nil, err
	}
	return state.OpenHudi(ctx, name)
}

func (v *view) Prewarm(ctx context.Context, table tabledef.Name, index string) (bytes int64, isWhole bool, _ error) {
	state, err := v.state(ctx, table.Schema)
	source := v.pinned[table]
	if source == nil && err == nil {
		source, err = state.Open(ctx, table)
	}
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
