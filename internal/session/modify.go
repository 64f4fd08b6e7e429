package session

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"lancegate/internal/execute"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
	"lancegate/sqlplan"
)

// tidyBefore tidies the transaction before each statement that a client may repeat many times to write rows.
func (s *Session) tidyBefore(ctx context.Context, p *Prepared) error {
	switch p.bound.Command.(type) {
	case *plan.Modify, *plan.CopyFrom:
		return s.transaction.Tidy(ctx)
	}
	return nil
}

// modify runs INSERT, UPDATE, DELETE or MERGE to its end, and holds the rows of RETURNING.
func (s *Session) modify(ctx context.Context, run *execute.Run, command *plan.Modify, hasOutput bool) (Result, error) {
	modifier, err := s.lake().Modify(ctx, command, run.Sources[command.Target.Position])
	if err != nil {
		return Result{}, err
	}
	returning, count := &returning{frame: expr.Frame{Env: &run.Env}}, 0
	err = eachRow(ctx, run, command, modifier, func(row []pgtypes.Value) error {
		action, inserted, err := modifier.Apply(ctx, row)
		if err != nil || action == nil {
			return err
		}
		count++
		return returning.add(action.Returning, inserted, row)
	})
	if err == nil {
		err = modifier.Finish(ctx)
	}
	result := Result{Tag: fmt.Sprint(command.Tag, " ", count)}
	if hasOutput {
		result.Rows = &returning.rows
	}
	return result, err
}

func eachRow(ctx context.Context, run *execute.Run, command *plan.Modify, modifier *write.Modifier, visit func(row []pgtypes.Value) error) error {
	if command.OnConflict != nil && command.OnConflict.Lookup != nil && !run.EngineOnly {
		if err := run.Subqueries(ctx); err != nil {
			return err
		}
		return modifier.EachMatched(ctx, &run.Env, visit)
	} else if command.Query != nil {
		rows, err := run.Open(ctx)
		if err != nil {
			return err
		}
		return fastpath.Drain(ctx, rows, visit)
	}
	err := run.Subqueries(ctx)
	if err == nil {
		err = run.EachListed(command, visit)
	}
	if err != nil {
		return err
	}
	return ctx.Err()
}

// returning gathers a statement's result, which no client may see before the statement has succeeded.
type returning struct {
	frame expr.Frame
	input []pgtypes.Value
	rows  fastpath.Fixed
	bytes int
}

func (r *returning) add(targets []*expr.Node, inserted, values []pgtypes.Value) error {
	if targets == nil {
		return nil
	}
	r.input = append(append(r.input[:0], inserted...), values...)
	for i := len(r.frame.Readers); i < len(r.input); i++ {
		r.frame.Readers = append(r.frame.Readers, func(int) (pgtypes.Value, error) { return r.input[i], nil })
	}
	row := make([]pgtypes.Value, len(targets))
	if err := r.frame.EvalAll(targets, row); err != nil {
		return err
	}
	for i, v := range row {
		row[i], r.bytes = v.Detached(), r.bytes+v.Size()+pgtypes.ValueOverhead
	}
	r.rows = append(r.rows, row)
	return pgtypes.CheckGathered(r.bytes)
}

// defaultOf serves write.Transaction.
func (s *Session) defaultOf(ctx context.Context, column tabledef.Column) (func() (pgtypes.Value, error), error) {
	frame := &expr.Frame{Env: &s.newRun(ctx, nil).Env}
	n, err := sqlplan.BindDefault(column, &frame.Env.Env)
	if err != nil {
		return nil, err
	}
	n = frame.Fold(n)
	return func() (pgtypes.Value, error) { return frame.Eval(n) }, nil
}

// MayRetry reports whether ExecuteAlone would do more than Execute.
func (s *Session) MayRetry(p *Prepared) bool {
	if s.status != Idle || !s.transaction.IsUntouched() || s.settings.now().isRepeatable() {
		return false
	}
	switch command := p.bound.Command.(type) {
	case *plan.Execute:
		inner := s.prepared[command.Name]
		return inner != nil && inner.isPreparable() && s.MayRetry(inner)
	case *plan.Modify, *plan.Truncate, *plan.AlterTable, *plan.RenameColumn, *plan.Comment:
		return true
	}
	return false
}

// ExecuteAlone is Execute for a statement that ends its transaction. If that holds nothing else, it commits
// before it answers, and so can run the statement again on what a rival has written.
func (s *Session) ExecuteAlone(ctx context.Context, p *Prepared, params []pgtypes.Value) (Result, error) {
	const (
		attempts   = 1000
		maxBackoff = 200 * time.Millisecond
	)
	if !s.MayRetry(p) {
		return s.Execute(ctx, p, params)
	}
	for attempt := 0; ; attempt++ {
		result, err := s.Execute(ctx, p, params)
		if err == nil {
			err = s.transaction.Commit(ctx)
		}
		if !sqlerr.Is(err, sqlerr.SerializationFailure) || attempt == attempts {
			result.Committed = err == nil
			return result, err
		}
		s.transaction.Rollback(ctx)
		select {
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-time.After(rand.N(min(time.Millisecond<<min(attempt, 10), maxBackoff))):
		}
	}
}
