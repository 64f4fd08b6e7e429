package session

import (
	"context"
	"math"
	"time"

	"lancegate/internal/execute"
	"lancegate/internal/headroom"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// maxCursors bounds a session's open cursors, each of which holds a few batches.
const maxCursors = 1000

// cursor is a query that is read a part at a time. Its tables are snapshots, so one
// WITH HOLD needs no copy of its rows to outlive the transaction.
type cursor struct {
	*plan.Declare
	// declared is the DECLARE, but with the result of its query.
	declared *Prepared
	created  time.Time
	// rows is nil once they have ended, and failure then says if they did so in an error.
	rows    Rows
	failure error
	// committed is set once a cursor WITH HOLD has outlived its transaction.
	committed bool
	// position is 0 before the first row, and read + 1 after the last. read counts those taken from rows.
	position, read int64
	// kept holds all that were read, in keptBytes, if the cursor can scroll.
	kept      [][]pgtypes.Value
	keptBytes int
}

func (c *cursor) close() {
	if c.rows != nil {
		c.rows.Close()
		c.rows = nil
	}
}

func (s *Session) cursor(name string) (*cursor, error) {
	if c := s.cursors[name]; c != nil {
		return c, nil
	} else if rows, output := s.client.Portal(name); rows != nil {
		return &cursor{Declare: &plan.Declare{Name: name, Output: output}, rows: rows}, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

// ReadCursor returns the rest of a cursor's rows as a running statement, or nil. Closing them leaves the cursor open.
func (s *Session) ReadCursor(name string) (*Prepared, Result) {
	c := s.cursors[name]
	if c == nil || s.status == Failed {
		return nil, Result{}
	}
	return c.declared, Result{Rows: &fetched{cursor: c, left: math.MaxInt64, step: 1}, Tag: "SELECT", Counted: true}
}

// CloseCursor closes the cursor of a name, if there is one.
func (s *Session) CloseCursor(name string) {
	s.closeCursors(func(c *cursor) bool { return c.Name == name })
}

func (s *Session) declare(ctx context.Context, run *execute.Run, command *plan.Declare, declared Prepared) error {
	switch _, unknown := s.cursor(command.Name); {
	case !s.isInBlock(&declared) && !command.Hold:
		return sqlerr.New(sqlerr.NoActiveTransaction, "DECLARE CURSOR can only be used in transaction blocks")
	case unknown == nil:
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", command.Name)
	case len(s.cursors) >= maxCursors:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d open cursors", maxCursors)
	}
	if err := headroom.Check(); err != nil {
		return err
	}
	rows, err := run.OpenLasting(ctx)
	if err == nil {
		declared.Output = command.Output
		s.cursors[command.Name] = &cursor{Declare: command, rows: rows, declared: &declared, created: time.Now()}
	}
	return err
}

// closeCursors closes those for which a test holds.
func (s *Session) closeCursors(test func(*cursor) bool) {
	for name, c := range s.cursors {
		if test(c) {
			c.close()
			c.failure = sqlerr.New(sqlerr.InvalidCursorName, "it was closed") // for a FETCH that is still suspended
			delete(s.cursors, name)
		}
	}
}

func anyCursor(*cursor) bool { return true }

func (s *Session) closeCursor(name string) (tag string, err error) {
	if name == "" {
		s.closeCursors(anyCursor)
		s.client.ClosePortals(0)
		return "CLOSE CURSOR ALL", nil
	}
	if _, err = s.cursor(name); err == nil {
		s.client.ClosePortal(name)
		s.CloseCursor(name)
	}
	return "CLOSE CURSOR", err
}

// endCursors keeps those WITH HOLD whose own transaction committed.
func (s *Session) endCursors(committed bool) {
	s.closeCursors(func(c *cursor) bool {
		c.committed = c.committed || c.Hold && committed
		return !c.committed
	})
}
