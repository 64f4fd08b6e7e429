package session

import (
	"context"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
)

// The steps of an index's build in segments. Each takes effect at once, so the session must be outside a transaction.

// Division says how a plan divides its table.
type Division = write.Division

// DefaultSegmentRows suits a Division.
const DefaultSegmentRows = write.DefaultSegmentRows

// PlannedIndex is a stored plan.
type PlannedIndex struct {
	ID string `json:"plan"`
	// Table is spelled as in a statement.
	Table    string `json:"table"`
	Index    string `json:"index"`
	Version  uint64 `json:"version"`
	Segments int    `json:"segments"`
	// Rows holds those of each segment.
	Rows []int `json:"rows"`
}

// PlanIndex takes a CREATE INDEX or a REINDEX INDEX. The plan has no segments where IF NOT EXISTS leaves nothing to do.
func (s *Session) PlanIndex(ctx context.Context, text string, division Division) (none PlannedIndex, _ error) {
	if err := pgtypes.CheckEncoding(text); err != nil {
		return none, err
	}
	statements, err := s.Parse(text)
	if err != nil {
		return none, err
	} else if len(statements) != 1 {
		return none, sqlerr.New(sqlerr.SyntaxError, "a plan is for one statement, not for %d", len(statements))
	}
	p, err := s.Prepare(ctx, text, statements[0], nil)
	if err != nil {
		return none, err
	}
	planned, err := s.lake().PlanIndex(ctx, p.bound.Command, division, s.notify)
	if planned == nil || err != nil {
		return PlannedIndex{Rows: []int{}}, err
	}
	rows := planned.Rows()
	if len(rows) < division.Segments {
		s.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "a segment takes whole fragments, so the table allows only %d", len(rows)))
	}
	table := expr.Identifier(planned.Table.Schema) + "." + expr.Identifier(planned.Table.Table)
	return PlannedIndex{ID: planned.ID, Table: table, Index: planned.Name(), Version: planned.Version(), Segments: len(rows), Rows: rows}, nil
}

func (s *Session) openIndexPlan(ctx context.Context, table, id string) (*write.IndexPlan, error) {
	name, err := tabledef.ParseName(table)
	if err != nil {
		return nil, err
	}
	return s.lake().OpenIndexPlan(ctx, name, id)
}

// BuildSegment reports false if another attempt has built the segment.
func (s *Session) BuildSegment(ctx context.Context, table, id string, number int) (isNew bool, _ error) {
	planned, err := s.openIndexPlan(ctx, table, id)
	if err != nil {
		return false, err
	}
	return planned.Build(write.BuildingOn(s.watchBuilds(ctx, "CREATE INDEX"), planned.Table), number)
}

// CommitIndex returns the number of segments that it has committed, which is 0 if another attempt has.
func (s *Session) CommitIndex(ctx context.Context, table, id string) (segments int, _ error) {
	planned, err := s.openIndexPlan(ctx, table, id)
	if err != nil {
		return 0, err
	}
	done, err := planned.Commit(ctx)
	for _, number := range done.Outdated {
		s.client.Notice("WARNING", sqlerr.New(sqlerr.Warning, "segment %d was left out, because its rows were compacted, replaced or restored during the build", number).
			WithHint("OPTIMIZE, or background indexing, takes them in."))
	}
	return done.Segments, err
}
