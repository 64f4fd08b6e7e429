package session

import (
	"context"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// standAlone prepares for a statement that no rollback can undo. It commits what came before it in the same message,
// so that a script can load, OPTIMIZE and VACUUM in one go.
func (s *Session) standAlone(ctx context.Context, statement string) error {
	if s.status != Idle {
		return sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", statement)
	}
	return s.lake().Commit(ctx)
}

func (s *Session) upkeep(ctx context.Context, command *plan.Upkeep) error {
	if err := s.standAlone(ctx, command.Tag); err != nil {
		return err
	}
	defer s.transaction.Rollback(ctx) // to let go of the versions that it has seen
	return s.lake().Upkeep(ctx, command, func(severity string, message *sqlerr.Error) {
		if severity == "NOTICE" {
			s.notify(message)
		} else {
			s.client.Notice(severity, message)
		}
	})
}

func (s *Session) call(ctx context.Context, env *expr.Env, command *plan.Call) error {
	frame, args := expr.Frame{Env: env}, make([]string, len(command.Args))
	for i, arg := range command.Args {
		value, err := frame.Eval(arg)
		if err != nil {
			return err
		} else if value.Null {
			return sqlerr.New(sqlerr.NullValueNotAllowed, "argument %d of %s cannot be null", i+1, command.Procedure)
		} else if args[i] = strings.Clone(value.Text); args[i] == "" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "argument %d of %s cannot be empty", i+1, command.Procedure)
		}
	}
	if err := s.standAlone(ctx, string(command.Procedure)); err != nil {
		return err
	}
	defer s.transaction.Rollback(ctx) // to let go of the versions that it has seen
	return s.lake().Call(ctx, command.Procedure, args)
}
