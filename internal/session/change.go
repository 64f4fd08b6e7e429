package session

import (
	"context"
	"fmt"
	"io"

	"lancegate/internal/copyformat"
	"lancegate/internal/execute"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

// change runs the statements that write to the lake.
func (s *Session) change(ctx context.Context, run *execute.Run, bound *boundPlan) (tag string, err error) {
	switch command := bound.Command.(type) {
	case *plan.Insert:
		if err := run.Subqueries(ctx); err != nil {
			return "", err
		}
		return fmt.Sprintf("INSERT 0 %d", len(command.Rows)), s.insert(ctx, command, &run.Env)
	case *plan.CopyFrom:
		rows, err := s.copyFrom(ctx, command, &run.Env.Env)
		return fmt.Sprintf("COPY %d", rows), err
	case *plan.CreateTable:
		return "CREATE TABLE", s.lake().CreateTable(ctx, command, s.notify)
	case *plan.CreateIndex:
		return "CREATE INDEX", s.lake().CreateIndex(ctx, command, s.notify)
	case *plan.Drop:
		return map[bool]string{false: "DROP TABLE", true: "DROP INDEX"}[command.Indexes], s.lake().Drop(ctx, command, s.notify)
	case *plan.CreateExtension:
		return "CREATE EXTENSION", nil
	}
	return "", fmt.Errorf("no way to run %T", bound.Command)
}

func (s *Session) insert(ctx context.Context, command *plan.Insert, env *expr.Env) error {
	inserter, err := s.lake().Insert(ctx, command.Into.Definition, command.Columns)
	if err != nil {
		return err
	}
	frame, values := expr.Frame{Env: env}, make([]pgtypes.Value, len(command.Columns))
	for _, row := range command.Rows {
		for i, n := range row {
			if values[i], err = frame.Eval(n); err != nil {
				return err
			}
		}
		if err := inserter.Add(ctx, values); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Session) copyFrom(ctx context.Context, command *plan.CopyFrom, env *pgtypes.Env) (rows int, err error) {
	table := command.Into.Definition
	inserter, err := s.lake().Insert(ctx, table, command.Columns)
	if err != nil {
		return 0, err
	}
	input, err := s.client.CopyIn(command.Options.Format == plan.CopyBinary, len(command.Columns))
	if err != nil {
		return 0, err
	}
	columns := make([]tabledef.Column, len(command.Columns))
	for i, column := range command.Columns {
		columns[i] = table.Columns[column]
	}
	reader := copyformat.NewReader(input, table.Name.Table, columns, &command.Options, env)
	for ; ctx.Err() == nil; rows++ {
		row, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // the reader never wraps it, and a wrapped one is a failure
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		if err := inserter.Add(ctx, row); err != nil {
			return rows, reader.Locate(err)
		}
	}
	return rows, ctx.Err()
}
