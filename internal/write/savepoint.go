package write

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"lancegate/internal/catalog"
	"lancegate/internal/source/lance"
)

// Savepoint is a state of a transaction that RollbackTo can return to.
type Savepoint struct {
	tables           []savedTable
	changes, unpins  int
	names, temporary catalog.Draft
	restarts         lance.Restarts
	hudi             hudiSavepoint
}

type savedTable struct {
	touchedTable

	mark lance.Mark
}

// Savepoint writes out buffered rows, so that what follows can be told from them.
func (t *Transaction) Savepoint(ctx context.Context) (*Savepoint, error) {
	point := &Savepoint{changes: len(t.changes), unpins: len(t.unpins), names: *t.lakeNames(), temporary: t.temporary.names, restarts: t.Numbering.Mark()}
	for _, table := range t.touched {
		saved := savedTable{touchedTable: touchedTable{location: table.location, change: table.change}}
		err := table.flush(ctx)
		if err == nil {
			saved.mark, err = table.change.Mark()
		}
		if err != nil {
			return nil, err
		}
		point.tables = append(point.tables, saved)
	}
	var err error
	point.hudi, err = t.hudi.savepoint(ctx)
	return point, err
}

// RollbackTo undoes all that came after a savepoint, failed writes included. Later savepoints become invalid.
func (t *Transaction) RollbackTo(ctx context.Context, point *Savepoint) {
	failures := t.hudi.rollbackTo(ctx, point.hudi)
	t.touched = nil
	for _, saved := range point.tables {
		t.touched = append(t.touched, &saved.touchedTable)
		failures = append(failures, saved.change.Rewind(context.WithoutCancel(ctx), saved.mark))
	}
	t.Numbering.Rewind(point.restarts)
	for _, undo := range slices.Backward(t.unpins[point.unpins:]) {
		undo()
	}
	*t.lakeNames(), t.unpins = point.names, t.unpins[:point.unpins]
	t.temporary.rewind(point.temporary)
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
	for _, schema := range t.newSchemas {
		t.Catalog.Abandon(context.WithoutCancel(ctx), schema)
	}
	t.changes = slices.Delete(t.changes, kept, len(t.changes))
}
