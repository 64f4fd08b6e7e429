package write

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// pendingRows is the most rows whose old values are read, or whose deletion is recorded, at once.
const pendingRows = 8192

// Addressed returns a table with the column of plan.WithAddress.
func Addressed(source pushdown.Source) (pushdown.Source, error) {
	table, ok := source.(*lance.Source)
	if !ok {
		return nil, errSystemCatalog(source.Definition().Name)
	}
	return table.Addressed(), nil
}

// Modifier carries out the actions of one statement. It must end in Finish, or in a rollback.
type Modifier struct {
	command *plan.Modify
	table   *touchedTable
	// seen is the version in which the addresses count, and reached holds those that were changed.
	seen    *lance.Source
	reached *roaring64.Bitmap
	actions []pendingAction
}

// pendingAction holds the rows of an action that are not yet part of the table's change.
type pendingAction struct {
	inserter  *Inserter
	addresses []uint64
	values    *rowBuffer
}

// Modify starts a statement. source is that of its target, or nil if it only inserts.
func (t *Transaction) Modify(ctx context.Context, command *plan.Modify, source pushdown.Source) (_ *Modifier, err error) {
	m, definition := &Modifier{command: command, actions: make([]pendingAction, len(command.Actions))}, command.Target.Definition
	if addressed, ok := source.(*lance.Addressed); ok {
		m.seen, m.reached, definition = addressed.Source, roaring64.New(), addressed.Source.Definition()
	}
	if m.table, err = t.editAsPlanned(ctx, definition); err != nil {
		return nil, err
	}
	for i, action := range command.Actions {
		switch action.Kind {
		case plan.InsertRow:
			m.actions[i].inserter, err = t.Insert(ctx, definition, action.Columns)
		case plan.UpdateRow:
			m.actions[i].values, err = newRowBuffer(m.table.change, action.Columns)
		case plan.DeleteRow:
		}
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Apply takes the action that a row asks for, and returns it. It returns nil if nothing was changed.
func (m *Modifier) Apply(ctx context.Context, row []pgtypes.Value) (*plan.Action, error) {
	if row[plan.ActionValue].Null {
		return nil, nil
	}
	at, address := int(row[plan.ActionValue].Int), uint64(row[plan.AddressValue].Int)
	action, pending := &m.command.Actions[at], &m.actions[at]
	values := row[action.First : action.First+len(action.Columns)]
	if action.Kind == plan.InsertRow {
		return action, pending.inserter.Add(ctx, values)
	} else if isFirst := m.reached.CheckedAdd(address); !isFirst && m.command.RefusesRepeats {
		return nil, sqlerr.New(sqlerr.CardinalityViolation, "%s command cannot affect row a second time", m.command.Tag).
			WithHint("Ensure that not more than one source row matches any one target row.")
	} else if !isFirst {
		return nil, nil
	}
	if pending.addresses = append(pending.addresses, address); action.Kind == plan.UpdateRow {
		if err := pending.values.add(m.table.change.Definition, values); err != nil {
			return nil, err
		}
	}
	if len(pending.addresses) < pendingRows && (pending.values == nil || pending.values.bytes < bufferBytes) {
		return action, nil
	}
	return action, m.flush(ctx, pending)
}

func (m *Modifier) flush(ctx context.Context, pending *pendingAction) error {
	addresses := pending.addresses
	if pending.addresses = nil; addresses == nil {
		return nil
	} else if pending.values == nil {
		return m.table.change.Delete(ctx, m.seen, addresses)
	}
	return m.table.change.Update(ctx, m.seen, addresses, pending.values.columns, pending.values.take())
}

// Finish makes the rest of the rows part of the transaction.
func (m *Modifier) Finish(ctx context.Context) (err error) {
	for i := 0; i < len(m.actions) && err == nil; i++ {
		err = m.flush(ctx, &m.actions[i])
	}
	return err
}

// Truncate deletes all rows that the transaction sees in some tables.
func (t *Transaction) Truncate(ctx context.Context, command *plan.Truncate) error {
	for _, relation := range command.Tables {
		table, err := t.editAsPlanned(ctx, relation.Definition)
		if err != nil {
			return err
		}
		seen, err := t.preview(ctx, table)
		if err != nil {
			return err
		}
		table.preview = nil
		if err := table.change.DeleteAll(ctx, seen); err != nil {
			return err
		}
	}
	return nil
}

// IsUntouched reports whether the transaction has changed nothing.
func (t *Transaction) IsUntouched() bool { return len(t.touched) == 0 }
