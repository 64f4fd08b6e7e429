package lance

import (
	"context"

	"lancegate/indexes"
	"lancegate/internal/sqlerr"
)

// IndexPlan is the build of an index in segments.
type IndexPlan = indexes.Plan

// DefaultSegmentRows is that of package indexes.
const DefaultSegmentRows = indexes.DefaultSegmentRows

// Division says how a plan divides a table: into so many segments, or if that is 0 into segments of up to about so many rows.
type Division struct {
	Segments, SegmentRows int
}

func (d Division) of(s *Source) int {
	if d.Segments > 0 {
		return d.Segments
	}
	return (int(s.rows)-1)/d.SegmentRows + 1
}

// PlanIndex stores the plan of a new index.
func (s *Source) PlanIndex(ctx context.Context, spec IndexSpec, division Division) (*IndexPlan, error) {
	return indexes.NewPlan(ctx, s.snapshot, spec.on(s), division.of(s))
}

// PlanReindex stores the plan to build one of our vector indexes again.
func (s *Source) PlanReindex(ctx context.Context, name string, division Division) (*IndexPlan, error) {
	spec, err := indexes.SpecOf(ctx, s.snapshot, name)
	if err != nil {
		return nil, err
	} else if spec == nil {
		return nil, sqlerr.Unsupported("%q is not a vector index of Lancegate's, and cannot be built in segments", name)
	}
	return indexes.NewPlan(ctx, s.snapshot, *spec, division.of(s))
}

// OpenIndexPlan reads a stored plan.
func (l Location) OpenIndexPlan(ctx context.Context, id string) (*IndexPlan, error) {
	return indexes.OpenPlan(ctx, l.Table, id)
}
