package write

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lancegate/internal/catalog/system"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/hudi"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// hudiTables is a transaction's Hudi tables. They have no keys or references, and rows are only added.
type hudiTables struct {
	// pinned is shared with views, so it is replaced and never changed.
	pinned  map[tabledef.Name]*hudi.Source
	touched []*hudiTable
	// changes also holds those of dropped tables.
	changes []*hudi.Change
}

// hudiTable is one that the transaction has made or changed.
type hudiTable struct {
	change *hudi.Change
	rows   *rowBuffer
	// follows holds the changes of the Lance tables that were written first, and so commit first.
	follows []*lance.Change
}

func (h *hudiTables) find(name tabledef.Name) *hudiTable {
	for _, table := range h.touched {
		if table.change.Definition().Name == name {
			return table
		}
	}
	return nil
}

// pin takes nil to let a name go.
func (h *hudiTables) pin(name tabledef.Name, source *hudi.Source) {
	h.pinned = withPin(h.pinned, name, source)
}

// committedHudi returns a table without the transaction's changes, or nil.
func (t *Transaction) committedHudi(ctx context.Context, name tabledef.Name) (*hudi.Source, error) {
	if source := t.hudi.pinned[name]; source != nil || name.Schema == system.Temporary {
		return source, nil
	}
	state, err := t.state(ctx, name.Schema)
	if state == nil {
		return nil, err
	}
	source, err := state.OpenHudi(ctx, name)
	if source != nil && t.Repeatable {
		t.hudi.pin(name, source)
	}
	return source, err
}

// openHudi returns a table with the transaction's own rows, or nil.
func (t *Transaction) openHudi(ctx context.Context, name tabledef.Name) (_ pushdown.Source, err error) {
	var source *hudi.Source
	table := t.hudi.find(name)
	if table == nil || !table.change.IsNew() {
		if source, err = t.committedHudi(ctx, name); source == nil {
			return nil, err
		} else if table == nil {
			return source, nil
		}
	}
	if err := table.flush(ctx); err != nil {
		return nil, err
	}
	return table.change.Preview(ctx, source)
}

func (t *Transaction) hudiDefinition(ctx context.Context, name tabledef.Name) (*tabledef.Table, error) {
	if table := t.hudi.find(name); table != nil {
		return table.change.Definition(), nil
	}
	source, err := t.committedHudi(ctx, name)
	if source == nil {
		return nil, err
	}
	return source.Definition(), nil
}

func errHudiWrite(name tabledef.Name) error {
	return sqlerr.Unsupported("this statement is not supported on Hudi table %q", name.Table).
		WithHint("A Hudi table that Lancegate has made takes INSERT, COPY and ALTER TABLE ... SET (meta_fields = ...). Any can be renamed or dropped.")
}

// errNotLance is the error for a name that no Lance table has, in a statement that needs one.
func (t *Transaction) errNotLance(ctx context.Context, name tabledef.Name) error {
	if definition, err := t.hudiDefinition(ctx, name); err != nil {
		return err
	} else if definition != nil {
		return errHudiWrite(name)
	}
	return errNoRelation(name)
}

func (t *Transaction) touchHudi(change *hudi.Change) *hudiTable {
	table := &hudiTable{change: change, follows: slices.Clone(t.changes)}
	t.hudi.touched, t.hudi.changes = append(t.hudi.touched, table), append(t.hudi.changes, change)
	return table
}

func (t *Transaction) editHudi(ctx context.Context, name tabledef.Name) (*hudiTable, error) {
	if table := t.hudi.find(name); table != nil {
		return table, nil
	}
	source, err := t.committedHudi(ctx, name)
	if err != nil {
		return nil, err
	} else if source == nil {
		return nil, errNoRelation(name)
	}
	change, err := source.Edit(ctx)
	if err != nil {
		return nil, err
	}
	return t.touchHudi(change), nil
}

func (t *Transaction) createHudi(ctx context.Context, name tabledef.Name, command *plan.CreateTable) (*tabledef.Table, error) {
	if name.Schema == system.Temporary {
		return nil, sqlerr.Unsupported("a temporary Hudi table is not supported")
	}
	location, err := t.lakeNames().CreateHudiTable(ctx, name)
	if err != nil {
		return nil, err
	}
	change, err := location.Create(command.Columns, command.Options)
	if err != nil {
		return nil, err
	}
	return t.touchHudi(change).change.Definition(), nil
}

func (t *Transaction) setOptions(ctx context.Context, name tabledef.Name, options map[string]string) error {
	if definition, err := t.Definition(ctx, name); err != nil {
		return err
	} else if definition.Format != tabledef.HudiFormat {
		return sqlerr.Unsupported("table option %q is not supported", slices.Min(slices.Collect(maps.Keys(options))))
	}
	table, err := t.editHudi(ctx, name)
	if err == nil {
		err = table.flush(ctx)
	}
	if err != nil {
		return err
	}
	return table.change.SetOptions(options)
}

func (t *Transaction) insertHudi(ctx context.Context, into *tabledef.Table, columns []int) (*Inserter, error) {
	table, err := t.editHudi(ctx, into.Name)
	if err != nil {
		return nil, err
	} else if !table.change.Definition().Equal(into) {
		return nil, errChangedMeanwhile(into.Name)
	} else if at := slices.IndexFunc(columns, func(column int) bool { return into.Columns[column].IsComputed }); at >= 0 {
		return nil, sqlerr.New(sqlerr.GeneratedAlways, "cannot insert into column %q, which Hudi fills", into.Columns[columns[at]].Name)
	}
	if table.rows == nil {
		table.rows = bufferFor(into, table.change.StoredTypes(), into.Writable())
	}
	inserter, err := t.newInserter(ctx, into, columns)
	if err == nil {
		inserter.hudi = table
	}
	return inserter, err
}

func (t *Transaction) modifyHudi(ctx context.Context, command *plan.Modify) (*Modifier, error) {
	into, action := command.Target.Definition, command.Actions[0]
	if command.Target.Addressed || command.OnConflict != nil || len(command.Actions) > 1 {
		return nil, errHudiWrite(into.Name)
	} else if read := expr.Columns(nil, action.Returning...); read != nil && read[0] < len(into.Columns) && into.Columns[read[0]].IsComputed {
		return nil, sqlerr.Unsupported("Hudi's meta columns in RETURNING are not supported").WithHint("Name the other columns.")
	}
	inserter, err := t.insertHudi(ctx, into, action.Columns)
	return &Modifier{transaction: t, command: command, table: &touchedTable{}, actions: []pendingAction{{inserter: inserter}}}, err
}

// add takes a whole row, whose computed columns come first.
func (table *hudiTable) add(ctx context.Context, row []pgtypes.Value) error {
	definition, buffer := table.change.Definition(), table.rows
	values := row[buffer.columns[0]:]
	if err := checkNotNull(definition, buffer.columns, values); err != nil {
		return err
	} else if err := buffer.add(definition, values); err != nil || buffer.bytes < bufferBytes {
		return err
	}
	return table.flush(ctx)
}

func (table *hudiTable) addBatch(ctx context.Context, whole columnar.Batch) error {
	for column, values := range whole.Columns {
		if err := checkNotNull(table.change.Definition(), []int{column}, []pgtypes.Value{{Null: values.NullN() > 0}}); err != nil {
			return err
		}
	}
	if err := table.flush(ctx); err != nil {
		return err
	}
	return table.change.Append(ctx, columnar.Batch{Rows: whole.Rows, Columns: whole.Columns[table.rows.columns[0]:]})
}

func (table *hudiTable) flush(ctx context.Context) error {
	if table.rows == nil || table.rows.rows == 0 {
		return nil
	}
	return table.change.Append(ctx, table.rows.take())
}

func (h *hudiTables) check(ctx context.Context) error {
	for _, table := range h.touched {
		err := table.flush(ctx)
		if err == nil {
			err = table.change.Check(ctx)
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table.change.Definition().Name.Table, err)
		}
	}
	return nil
}

// commitBefore commits the tables that were written before a Lance table, or with nil all that are left.
func (h *hudiTables) commitBefore(ctx context.Context, next *lance.Change, landed *[]string) error {
	for len(h.touched) > 0 && !slices.Contains(h.touched[0].follows, next) {
		change := h.touched[0].change
		if *landed != nil {
			ctx = context.WithoutCancel(ctx)
		}
		if err := change.Commit(ctx); err != nil {
			return fmt.Errorf("table %q: %w", change.Definition().Name.Table, err)
		}
		h.touched, *landed = h.touched[1:], append(*landed, change.Definition().Name.String())
	}
	return nil
}

// hudiSavepoint is the part of a Savepoint that concerns Hudi tables.
type hudiSavepoint struct {
	hudiTables
	marks []hudi.Mark
}

func (h *hudiTables) savepoint(ctx context.Context) (point hudiSavepoint, _ error) {
	point.hudiTables, point.touched = *h, slices.Clone(h.touched)
	for _, table := range h.touched {
		if err := table.flush(ctx); err != nil {
			return point, err
		}
		mark, err := table.change.Mark(ctx)
		if point.marks = append(point.marks, mark); err != nil {
			return point, err
		}
	}
	return point, nil
}

// rollbackTo takes the zero savepoint for the start of the transaction. It keeps the states that were first seen since.
func (h *hudiTables) rollbackTo(ctx context.Context, point hudiSavepoint) (failures []error) {
	for i, table := range point.touched {
		table.rows, failures = nil, append(failures, table.change.Rewind(context.WithoutCancel(ctx), point.marks[i]))
	}
	for _, change := range h.changes[len(point.changes):] {
		failures = append(failures, change.Abort(context.WithoutCancel(ctx)))
	}
	h.touched, h.changes = slices.Clone(point.touched), h.changes[:len(point.changes)]
	return failures
}
