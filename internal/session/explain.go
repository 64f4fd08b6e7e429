package session

import (
	"context"

	"lancegate/internal/execute"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// explain also makes the changes of a statement that it analyses, as PostgreSQL does.
func (s *Session) explain(ctx context.Context, run *execute.Run, command *plan.Explain) (Result, error) {
	sink := execute.Sink{Take: func([]pgtypes.Value) error { return nil }, Finish: func() error { return nil }}
	if command.Modify != nil && command.Analyze {
		if err := s.admitWrite(); err != nil {
			return Result{}, err
		}
		modifier, err := s.lake().Modify(ctx, command.Modify, run.Sources[command.Modify.Target.Position])
		if err != nil {
			return Result{}, err
		}
		sink.Take = func(row []pgtypes.Value) error { _, _, err := modifier.Apply(ctx, row); return err }
		sink.Finish = func() error { return modifier.Finish(ctx) }
	}
	run.Samples = s.manager.samples
	lines, err := run.Explain(ctx, command, sink)
	return Result{Rows: &lines, Tag: "EXPLAIN"}, err
}
