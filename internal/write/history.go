package write

import (
	"context"

	"lancegate/internal/history"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// Historic returns the rows of a call of as_of() or changes(), which see only what has been committed.
func (t *Transaction) Historic(ctx context.Context, source pushdown.Source, relation *plan.Relation) (pushdown.Source, error) {
	name := source.Definition().Name
	table, isVersioned := source.(history.Versioned)
	if !isVersioned {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table of the lake, and has no versions", name.Table)
	}
	if touched := t.find(name); touched != nil {
		base, err := t.baseOf(ctx, touched)
		if table, isVersioned = base, base != nil; err != nil {
			return nil, err
		}
	} else if touched := t.hudi.find(name); touched != nil {
		base, _, err := t.committed(ctx, name)
		if table, isVersioned = base.Other, base.Other != nil && !touched.change.IsNew(); err != nil {
			return nil, err
		}
	}
	if !isVersioned {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "table %q has no versions until it is committed", name.Table)
	}
	return &history.Source{Table: table, Relation: relation}, nil
}

// Stamped returns a table with the columns of plan.WithStamps.
func Stamped(source pushdown.Source) (pushdown.Source, error) {
	table, hasStamps := source.(history.Stamper)
	if !hasStamps {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "only Lance tables have hidden columns for versions, and %q is none", source.Definition().Name.Table)
	}
	return table.Stamped()
}
