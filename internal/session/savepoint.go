package session

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/write"
)

// maxSavepoints bounds those that are open at once.
const maxSavepoints = 10000

type savepoint struct {
	name             string
	number           uint64
	writes           *write.Savepoint
	lasting, current *state
	cursors          map[string]*cursor
	locks            int
}

// savepoint runs SAVEPOINT, RELEASE and ROLLBACK TO. A name means the latest savepoint that has it.
func (s *Session) savepoint(ctx context.Context, command *plan.Savepoint) (tag string, err error) {
	if s.status == Idle {
		return "", sqlerr.New(sqlerr.NoActiveTransaction, "savepoints can only be used in transaction blocks")
	} else if command.Action == plan.SetSavepoint {
		return "SAVEPOINT", s.setSavepoint(ctx, command.Name)
	}
	for at, point := range slices.Backward(s.savepoints) {
		if point.name != command.Name {
			continue
		} else if command.Action == plan.ReleaseSavepoint {
			s.savepoints = s.savepoints[:at]
			return "RELEASE", nil
		}
		s.closeCursors(func(c *cursor) bool { return point.cursors[c.Name] != c })
		s.client.ClosePortals(point.number)
		s.transaction.RollbackTo(ctx, point.writes)
		s.locker.keepLocal(point.locks)
		s.settings.restore(point.lasting, point.current)
		s.savepoints, s.status = s.savepoints[:at+1], InBlock
		return "ROLLBACK", nil
	}
	return "", sqlerr.New(sqlerr.InvalidSavepoint, "savepoint %q does not exist", command.Name)
}

func (s *Session) setSavepoint(ctx context.Context, name string) (err error) {
	if len(s.savepoints) >= maxSavepoints {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction can have at most %d open savepoints", maxSavepoints)
	}
	s.Savepoints++
	point := savepoint{name: name, number: s.Savepoints, cursors: maps.Clone(s.cursors), locks: s.locker.localCount()}
	point.lasting, point.current = s.settings.saved()
	if point.writes, err = s.transaction.Savepoint(ctx); err == nil {
		s.savepoints = append(s.savepoints, point)
	}
	return err
}
