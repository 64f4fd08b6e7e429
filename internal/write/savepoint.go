package write

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"lancegate/internal/source/lance"
)

// Savepoint is a state of a transaction that RollbackTo can return to.
type Savepoint struct {
	tables   []savedTable
	changes  int
	restarts lance.Restarts
}

type savedTable struct {
	touchedTable

	mark lance.Mark
}

// Savepoint writes out buffered rows, so that what follows can be told from them.
func (t *Transaction) Savepoint(ctx context.Context) (*Savepoint, error) {
	point := &Savepoint{changes: len(t.changes), restarts: t.Numbering.Mark()}
	for _, table := range t.touched {
		saved := savedTable{touchedTable: touchedTable{location: table.location, dropped: table.dropped, change: table.change}}
		err := table.flush(ctx)
		if err == nil && table.change != nil {
			saved.mark, err = table.change.Mark()
		}
		if err != nil {
			return nil, err
		}
		point.tables = append(point.tables, saved)
	}
	return point, nil
}

// RollbackTo undoes all that came after a savepoint, failed writes included. Later savepoints become invalid.
func (t *Transaction) RollbackTo(ctx context.Context, point *Savepoint) {
	var failures []error
	t.touched = nil
	for _, saved := range point.tables {
		if t.touched = append(t.touched, &saved.touchedTable); saved.change != nil {
			failures = append(failures, saved.change.Rewind(context.WithoutCancel(ctx), saved.mark))
		}
	}
	t.Numbering.Rewind(point.restarts)
	t.abortChanges(ctx, point.changes, failures...)
}

// abortChanges removes the uncommitted files of all changes but the first so many. A failure only leaves garbage.
func (t *Transaction) abortChanges(ctx context.Context, kept int, failures ...error) {
	for _, change := range slices.Backward(t.changes[kept:]) {
		failures = append(failures, change.Abort(context.WithoutCancel(ctx)))
	}
	if err := errors.Join(failures...); err != nil {
		slog.WarnContext(ctx, "files of an uncommitted write remain", "error", err)
	}
	t.changes = slices.Delete(t.changes, kept, len(t.changes))
}
