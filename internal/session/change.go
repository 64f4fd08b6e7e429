package session

import (
	"context"
	"fmt"
	"strings"

	"lancegate/internal/execute"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// change runs the statements that write to the lake.
func (s *Session) change(ctx context.Context, run *execute.Run, bound *boundPlan) (tag string, err error) {
	switch command := bound.Command.(type) {
	case *plan.Truncate:
		return "TRUNCATE TABLE", s.lake().Truncate(ctx, command)
	case *plan.CopyFrom:
		rows, err := s.copyFrom(ctx, command, &run.Env.Env)
		if err == nil {
			err = s.lake().CheckReferences(ctx)
		}
		return fmt.Sprintf("COPY %d", rows), err
	case *plan.CreateTable:
		return s.createTable(ctx, run, command)
	case *plan.CreateIndex:
		return "CREATE INDEX", s.lake().CreateIndex(s.watchBuilds(ctx, "CREATE INDEX"), command, s.notify)
	case *plan.DeclareIndex:
		return "CREATE INDEX", s.lake().DeclareIndex(ctx, command, s.notify)
	case *plan.Drop:
		return "DROP " + strings.ToUpper(string(command.Kind)), s.lake().Drop(ctx, command, s.notify)
	case *plan.Upkeep:
		return command.Tag, s.upkeep(s.watchBuilds(ctx, command.Tag), command)
	case *plan.Reindex:
		return "REINDEX", s.lake().Reindex(s.watchBuilds(ctx, "REINDEX"), command, s.notify)
	case *plan.Call:
		return "CALL", s.call(ctx, &run.Env, command)
	case *plan.CreateView:
		return "CREATE VIEW", s.lake().CreateView(ctx, command, s.notify)
	case *plan.CreateSchema:
		return "CREATE SCHEMA", s.lake().CreateSchema(ctx, command, s.notify)
	case *plan.RenameSchema:
		return "ALTER SCHEMA", s.lake().RenameSchema(ctx, command)
	case *plan.Rename:
		return command.Tag(), s.lake().Rename(ctx, command, s.notify)
	case *plan.RenameColumn:
		return command.Tag(), s.lake().RenameColumn(ctx, command, s.notify)
	case *plan.AlterTable:
		return command.Tag(), s.lake().AlterTable(ctx, command, s.notify)
	case *plan.Comment:
		return "COMMENT", s.lake().Comment(ctx, command)
	case *plan.DiscardTemporary:
		return "DISCARD TEMP", s.lake().DiscardTemporary(ctx)
	case *plan.CreateExtension:
		return "CREATE EXTENSION", nil
	}
	return "", fmt.Errorf("no way to run %T", bound.Command)
}

func (s *Session) createTable(ctx context.Context, run *execute.Run, command *plan.CreateTable) (tag string, err error) {
	created, err := s.lake().CreateTable(ctx, command, s.notify)
	if err != nil || command.Query == nil {
		return command.Tag, err
	} else if created == nil {
		return "CREATE TABLE AS", nil
	}
	count := 0
	inserter, err := s.lake().Insert(ctx, created, created.Writable())
	if err != nil {
		return "", err
	}
	rows, err := run.Open(ctx)
	if err == nil {
		err = fastpath.Drain(ctx, rows, func(row []pgtypes.Value) error { count++; return inserter.Add(ctx, row) })
	}
	return fmt.Sprintf("SELECT %d", count), err
}
