package session

import (
	"context"
	"fmt"
	"io"
	"math"

	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// seek moves to a row and returns it. Before the first and after the last it returns io.EOF.
func (c *cursor) seek(ctx context.Context, target int64) (row []pgtypes.Value, err error) {
	if c.failure != nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor %q cannot be run after an error: %v", c.Name, c.failure)
	} else if !c.Scroll && target <= c.position && c.position > 0 {
		return nil, errForwardOnly()
	}
	for c.read < target && c.rows != nil {
		if row, err = c.readRow(ctx); err != nil && err != io.EOF { //nolint:errorlint // Rows never wraps it, and a wrapped one is a failure
			c.failure = err
			return nil, err
		}
	}
	if c.position = min(max(target, 0), c.read+1); !c.isOnRow() {
		return nil, io.EOF
	} else if c.Scroll {
		row = c.kept[c.position-1]
	}
	return row, nil
}

func errForwardOnly() error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward").WithHint("Declare it with SCROLL option to enable backward scan.")
}

func (c *cursor) isOnRow() bool { return c.position > 0 && c.position <= c.read }

func (c *cursor) readRow(ctx context.Context) ([]pgtypes.Value, error) {
	row, err := c.rows.Next(ctx)
	if err == nil && c.Scroll {
		kept := make([]pgtypes.Value, len(row))
		for i, v := range row {
			kept[i], c.keptBytes = v.Detached(), c.keptBytes+v.Size()+pgtypes.ValueOverhead
		}
		if c.kept, c.keptBytes = append(c.kept, kept), c.keptBytes+pgtypes.ValueOverhead; c.keptBytes > maxScrollBytes {
			err = sqlerr.New(sqlerr.ProgramLimitExceeded, "a SCROLL cursor can hold at most %d MB of rows", maxScrollBytes>>20).WithHint("Declare it without SCROLL.")
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	c.read++
	return row, nil
}

const maxScrollBytes = 256 << 20

// fetched is the rows of one FETCH. Closing them leaves the cursor open.
type fetched struct {
	cursor *cursor
	// left is how many more steps it may take, and step how many rows each is long.
	left, step int64
}

func (f *fetched) Next(ctx context.Context) ([]pgtypes.Value, error) {
	if f.left == 0 {
		return nil, io.EOF
	}
	f.left--
	return f.cursor.seek(ctx, f.cursor.position+f.step)
}

func (f *fetched) Close() {}

// take returns the rows that a command asks for.
func (c *cursor) take(ctx context.Context, command *plan.Fetch) (*fetched, error) {
	count := command.Count
	switch {
	case count < 0 && !c.Scroll:
		return nil, errForwardOnly()
	case count == 0 && command.Direction != plan.Absolute:
		return &fetched{cursor: c, left: pgtypes.BoolValue(c.isOnRow()).Int}, nil
	case command.Direction == plan.Stepping:
		return &fetched{cursor: c, left: max(count, -count), step: count / max(count, -count)}, nil
	case command.Direction == plan.Absolute && count < 0:
		if _, err := c.seek(ctx, math.MaxInt64); err != io.EOF { //nolint:errorlint // seek never wraps it
			return nil, err
		}
	case command.Direction == plan.Absolute:
		count -= c.position
	}
	return &fetched{cursor: c, left: 1, step: count}, nil
}

func (s *Session) fetch(ctx context.Context, command *plan.Fetch, described []plan.Output) (Result, error) {
	c, err := s.cursor(command.Name)
	if err != nil {
		return Result{}, err
	} else if !command.Move && !plan.SameOutput(c.Output, described) {
		return Result{}, errResultChanged()
	}
	rows, err := c.take(ctx, command)
	if err != nil {
		return Result{}, err
	} else if !command.Move {
		return Result{Rows: rows, Tag: "FETCH", Counted: true}, nil
	}
	moved := rows.left
	if command.Count != 0 || command.Direction == plan.Absolute {
		moved = 0
		err = fastpath.Drain(ctx, rows, func([]pgtypes.Value) error { moved++; return nil })
	}
	return Result{Tag: fmt.Sprintf("MOVE %d", moved)}, err
}
