package write

import (
	"context"
	"log/slog"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// temporary is the tables and views of one session, in a lake of their own that is made on first use.
type temporary struct {
	catalog *catalog.Catalog
	remove  func() error
	names   catalog.Draft
}

func (t *temporary) start(lake *catalog.Catalog, inside string) (err error) {
	if t.catalog == nil {
		t.catalog, t.remove, err = lake.Temporary(inside)
		t.rewind(catalog.Draft{})
	}
	return err
}

// rewind takes a draft from before the first use for one without edits.
func (t *temporary) rewind(to catalog.Draft) {
	if t.names = to; to.IsEmpty() && t.catalog != nil {
		t.names = t.catalog.Draft()
	}
}

// Close rolls back, and deletes the session's temporary tables. The transaction can then be used again.
func (t *Transaction) Close(ctx context.Context) {
	if t.Rollback(ctx); t.temporary.catalog != nil {
		if err := t.temporary.remove(); err != nil {
			slog.WarnContext(ctx, "files of temporary tables remain", "error", err)
		}
	}
	t.temporary = temporary{}
}

// DiscardTemporary drops all temporary tables and views.
func (t *Transaction) DiscardTemporary(ctx context.Context) error {
	state, err := t.state(ctx, system.Temporary)
	if state == nil {
		return err
	}
	members, err := state.Members(ctx, system.Temporary)
	if err != nil {
		return err
	}
	return t.dropRelations(ctx, members, true, func(*sqlerr.Error) {})
}

// endTemporary does what ON COMMIT asks. Such a table has no rows unless this transaction has touched it.
func (t *Transaction) endTemporary(ctx context.Context) error {
	var doomed []tabledef.Name
	for _, table := range t.touched {
		if table.location.Name.Schema != system.Temporary {
			continue
		}
		switch table.change.OnCommit() {
		case tabledef.DropOnCommit:
			doomed = append(doomed, table.location.Name)
		case tabledef.EmptyOnCommit:
			if err := t.Truncate(ctx, &plan.Truncate{Tables: []*plan.Relation{{Definition: table.change.Definition}}}); err != nil {
				return err
			}
		case tabledef.KeepOnCommit:
		}
	}
	if doomed == nil {
		return nil
	}
	return t.dropRelations(ctx, doomed, true, func(*sqlerr.Error) {})
}
