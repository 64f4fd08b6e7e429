package write

import (
	"context"

	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// IndexPlan is the build of an index in segments, with the name that its table has now.
type IndexPlan struct {
	*lance.IndexPlan
	Table tabledef.Name
}

// Division says how a plan divides its table.
type Division = lance.Division

// DefaultSegmentRows suits a Division.
const DefaultSegmentRows = lance.DefaultSegmentRows

// PlanIndex stores the plan for a CREATE INDEX or a REINDEX INDEX. It returns nil where IF NOT EXISTS leaves nothing to do.
func (t *Transaction) PlanIndex(ctx context.Context, command any, division Division, notify Notify) (*IndexPlan, error) {
	switch command := command.(type) {
	case *plan.CreateIndex:
		source, err := t.newest(ctx, command.On.Definition.Name)
		if err != nil {
			return nil, err
		} else if !source.Definition().Equal(command.On.Definition) {
			return nil, errChangedMeanwhile(source.Location.Name)
		}
		spec, err := specFor(command, source, notify)
		if spec == nil {
			return nil, err
		}
		planned, err := source.PlanIndex(ctx, *spec, division)
		return &IndexPlan{IndexPlan: planned, Table: source.Location.Name}, err
	case *plan.Reindex:
		if !command.IsTable {
			return t.planReindex(ctx, command.Name, division)
		}
	}
	return nil, sqlerr.Unsupported("only CREATE INDEX of a vector index, and REINDEX INDEX, can be run in segments")
}

func (t *Transaction) planReindex(ctx context.Context, index tabledef.Name, division Division) (*IndexPlan, error) {
	table, err := t.tableOfIndex(ctx, index)
	if err != nil {
		return nil, err
	}
	source, err := t.newest(ctx, table)
	if err != nil {
		return nil, err
	}
	planned, err := source.PlanReindex(ctx, index.Table, division)
	return &IndexPlan{IndexPlan: planned, Table: table}, err
}

func (t *Transaction) newest(ctx context.Context, name tabledef.Name) (*lance.Source, error) {
	location, err := t.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	source, err := location.Open(ctx, "")
	if source == nil && err == nil {
		err = errNoRelation(name)
	}
	return source, err
}

// OpenIndexPlan reads a stored plan.
func (t *Transaction) OpenIndexPlan(ctx context.Context, table tabledef.Name, id string) (*IndexPlan, error) {
	location, err := t.locate(ctx, table)
	if err != nil {
		return nil, err
	}
	planned, err := location.OpenIndexPlan(ctx, id)
	return &IndexPlan{IndexPlan: planned, Table: location.Name}, err
}
