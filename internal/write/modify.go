package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// pendingRows is the most rows whose old values are read, or whose deletion is recorded, at once.
const pendingRows = 8192

// Addressed returns a table with the column of plan.WithAddress.
func Addressed(source pushdown.Source) (pushdown.Source, error) {
	table, ok := source.(*lance.Source)
	if isOtherFormat(source.Definition()) {
		return nil, errNotTaken(source.Definition())
	} else if !ok {
		return nil, errSystemCatalog(source.Definition().Name)
	}
	return table.Addressed(), nil
}

// Modifier carries out the actions of one statement. It must end in Finish, or in a rollback.
type Modifier struct {
	transaction *Transaction
	command     *plan.Modify
	table       *touchedTable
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
	checks    checker
	referrers referrers
	losses    []*loss
}

// Modify starts a statement. source is that of its target, or nil if it only inserts.
func (t *Transaction) Modify(ctx context.Context, command *plan.Modify, source pushdown.Source) (_ *Modifier, err error) {
	if err := t.mayWrite(command.Target.Definition.Name); err != nil {
		return nil, err
	} else if command.Target.Definition.Format == tabledef.HudiFormat {
		return t.modifyHudi(ctx, command)
	} else if isReadOnly(command.Target.Definition) {
		return nil, errNotTaken(command.Target.Definition)
	}
	m, definition := &Modifier{transaction: t, command: command, actions: make([]pendingAction, len(command.Actions))}, command.Target.Definition
	if addressed, ok := lance.Unstamped(source).(*lance.Addressed); ok {
		m.seen, m.reached, definition = addressed.Source, roaring64.New(), addressed.Source.Definition()
		if t.find(definition.Name) == nil {
			// Starting from the version that is read has every later one checked for rival keys.
			if _, err := t.editFrom(m.seen); err != nil {
				return nil, err
			}
		}
	}
	if m.table, err = t.editAsPlanned(ctx, definition); err != nil {
		return nil, err
	}
	if m.seen != nil {
		if m.table.keys = nil; writesKeys(definition, command.Actions) {
			m.table.keys = newKeyChecker(m.table.change, m.seen, m.table.base)
			m.table.keys.clashes = map[uint64]int{}
		}
	}
	for i, action := range command.Actions {
		switch action.Kind {
		case plan.InsertRow:
			m.actions[i].inserter, err = t.insert(ctx, m.table, action.Columns)
			if err == nil && m.seen == nil {
				err = t.checkKeysOf(ctx, m.table)
			}
		case plan.UpdateRow:
			m.actions[i].referrers = t.referrersOf(definition, action.Columns)
			if m.actions[i].values, err = newRowBuffer(m.table.change, action.Columns); err == nil {
				m.actions[i].checks, err = t.newChecker(ctx, definition)
			}
		case plan.DeleteRow:
		}
		if err == nil && action.Kind != plan.InsertRow {
			m.actions[i].losses, err = t.lossesOf(ctx, m.table, action)
		}
		if err != nil {
			return nil, err
		} else if action.Kind == plan.InsertRow {
			m.actions[i].inserter.onConflict = command.OnConflict
		}
	}
	return m, nil
}

// writesKeys reports whether some actions can give a row a key that it did not have.
func writesKeys(table *tabledef.Table, actions []plan.Action) bool {
	return slices.ContainsFunc(table.Keys, func(key tabledef.Key) bool {
		return slices.ContainsFunc(actions, func(action plan.Action) bool {
			return action.Kind == plan.InsertRow || slices.ContainsFunc(action.Columns, func(column int) bool { return slices.Contains(key.Columns, column) })
		})
	})
}

// Apply takes the action that a row asks for, and returns it, or nil if nothing was changed. For an insert it
// also returns the table's new row, which lasts until the next call.
func (m *Modifier) Apply(ctx context.Context, row []pgtypes.Value) (_ *plan.Action, inserted []pgtypes.Value, _ error) {
	if err := m.judgeProposal(row); err != nil {
		return nil, nil, err
	} else if row[plan.ActionValue].Null {
		return nil, nil, nil
	}
	at := int(row[plan.ActionValue].Int)
	action, pending := &m.command.Actions[at], &m.actions[at]
	values := row[action.First : action.First+len(action.Columns)]
	var (
		changed bool
		err     error
	)
	if action.Kind == plan.InsertRow {
		changed, err = pending.inserter.add(ctx, values)
		inserted = pending.inserter.row
	} else {
		changed, err = m.replace(ctx, pending, uint64(row[plan.AddressValue].Int), values)
	}
	if !changed {
		return nil, nil, err
	}
	return action, inserted, err
}

// replace updates or deletes a row, unless the statement has done so already.
func (m *Modifier) replace(ctx context.Context, pending *pendingAction, address uint64, values []pgtypes.Value) (bool, error) {
	if isFirst := m.reached.CheckedAdd(address); !isFirst && m.command.RefusesRepeats {
		return false, errRepeated()
	} else if !isFirst {
		return false, nil
	}
	if pending.addresses = append(pending.addresses, address); pending.values != nil {
		definition := m.table.change.Definition
		if err := cmp.Or(checkNotNull(definition, pending.values.columns, values), pending.values.add(definition, values)); err != nil {
			return false, err
		}
	}
	if len(pending.addresses) < pendingRows && (pending.values == nil || pending.values.bytes < bufferBytes) {
		return true, nil
	}
	return true, m.flush(ctx, pending)
}

func errRepeated() error {
	return sqlerr.New(sqlerr.CardinalityViolation, "the command cannot affect a row a second time").
		WithHint("Ensure that not more than one source row matches any one target row.")
}

func (m *Modifier) flush(ctx context.Context, pending *pendingAction) error {
	addresses := pending.addresses
	if pending.addresses = nil; addresses == nil {
		return nil
	} else if pending.values == nil {
		return cmp.Or(m.noteLosses(ctx, pending, addresses, columnar.Batch{}), m.table.change.Delete(ctx, m.seen, addresses))
	}
	rows, err := m.table.change.Update(ctx, m.seen, addresses, pending.values.columns, pending.values.take())
	if err == nil {
		isRead := func(column int) bool { return pending.checks.reads(column) || pending.referrers.reads(column) }
		err = eachRowOf(m.seen.Definition(), rows, isRead, func(row []pgtypes.Value) error {
			pending.referrers.note(row)
			return pending.checks.admit(row)
		})
	}
	if err != nil {
		return err
	}
	return cmp.Or(m.table.keys.addBatch(ctx, rows), m.noteLosses(ctx, pending, addresses, rows))
}

// Finish makes the rest of the rows part of the transaction, and sees to the foreign keys.
func (m *Modifier) Finish(ctx context.Context) error {
	if err := m.finishRows(ctx); err != nil {
		return err
	}
	var losses []*loss
	for _, action := range m.actions {
		losses = append(losses, action.losses...)
	}
	return m.transaction.followLosses(ctx, losses)
}

func (m *Modifier) finishRows(ctx context.Context) (err error) {
	for i := 0; i < len(m.actions) && err == nil; i++ {
		err = m.flush(ctx, &m.actions[i])
	}
	if keys := m.table.keys; err == nil && m.seen != nil && keys != nil {
		m.table.keys = nil // the rows that it knows have moved
		err = keys.finish(ctx, m.reached)
	}
	return err
}

// Truncate deletes all rows that the transaction sees in some tables.
func (t *Transaction) Truncate(ctx context.Context, command *plan.Truncate) error {
	tables, err := t.truncated(ctx, command)
	if err != nil {
		return err
	}
	for _, definition := range tables {
		table, err := t.editAsPlanned(ctx, definition)
		if err != nil {
			return err
		}
		seen, err := t.preview(ctx, table)
		if err != nil {
			return err
		}
		if table.preview, table.keys = nil, nil; command.Restarts {
			t.restartSequences(table)
		}
		if definition.Keys != nil {
			t.references.shrink(table.change, nil)
		}
		if err := table.change.DeleteAll(ctx, seen); err != nil {
			return err
		}
	}
	return nil
}

// Tidy keeps a long run of small statements from slowing down. It may move the rows that the transaction has
// written, so it must come before a statement opens its tables.
func (t *Transaction) Tidy(ctx context.Context) error {
	for _, table := range t.touched {
		if moved, err := table.change.Tidy(ctx); err != nil {
			return err
		} else if moved {
			table.preview = nil
		}
	}
	return nil
}
