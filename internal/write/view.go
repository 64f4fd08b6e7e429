package write

import (
	"context"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// view implements system.Lake.
type view struct {
	catalog *catalog.Catalog
	pinned  map[tabledef.Name]pushdown.Source
	// touched holds nil for a table that the transaction has dropped.
	touched map[tabledef.Name]*tabledef.Summary
}

// View returns the tables as the transaction sees them now. It does not follow the transaction's
// later changes, so any goroutine may use it.
func (t *Transaction) View() system.Lake {
	v := &view{catalog: t.Catalog, pinned: t.pinned}
	if len(t.touched) > 0 {
		v.touched = map[tabledef.Name]*tabledef.Summary{}
	}
	for _, table := range t.touched {
		v.touched[table.location.Name] = table.summary()
	}
	return v
}

func (table *touchedTable) summary() *tabledef.Summary {
	if table.change == nil {
		return nil
	}
	summary := table.change.Summary()
	if table.rows != nil {
		summary.Rows += int64(table.rows.rows)
	}
	return summary
}

func (v *view) Names(ctx context.Context) (schemas []string, tables []tabledef.Name, err error) {
	schemas, tables, err = v.catalog.Names(ctx)
	for name := range v.touched {
		tables = append(tables, name)
	}
	for name, source := range v.pinned {
		if name == source.Definition().Name { // and not an earlier version by name
			tables = append(tables, name)
		}
	}
	return schemas, tables, err
}

func (v *view) Exists(ctx context.Context, name tabledef.Name) (bool, error) {
	if summary, isTouched := v.touched[name]; isTouched || v.pinned[name] != nil {
		return !isTouched || summary != nil, nil
	}
	_, exists, err := v.catalog.Locate(ctx, name)
	return exists, err
}

func (v *view) Summary(ctx context.Context, name tabledef.Name) (_ *tabledef.Summary, err error) {
	if summary, isTouched := v.touched[name]; isTouched {
		return summary, nil
	}
	source := v.pinned[name]
	if source == nil {
		source, err = v.catalog.Open(ctx, name)
	}
	if table, ok := source.(*lance.Source); ok {
		return table.Summary(), nil
	}
	return nil, err
}
