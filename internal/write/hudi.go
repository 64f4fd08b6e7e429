package write

import (
	"cmp"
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

// previewHudi returns a table with the transaction's own rows.
func (t *Transaction) previewHudi(ctx context.Context, table *hudiTable) (_ pushdown.Source, err error) {
	var base *hudi.Source
	if !table.change.IsNew() {
		if base, err = t.committedHudi(ctx, table.change.Definition().Name); err != nil {
			return nil, err
		}
	}
	if err := table.flush(ctx); err != nil {
		return nil, err
	}
	return table.change.Preview(ctx, base)
}

// committedHudi returns a table that can be written, without the transaction's changes.
func (t *Transaction) committedHudi(ctx context.Context, name tabledef.Name) (*hudi.Source, error) {
	table, _, err := t.committed(ctx, name)
	if source, isHudi := table.Other.(*hudi.Source); isHudi || err != nil {
		return source, cmp.Or(err, table.Fixed)
	}
	return nil, errNoRelation(name)
}

func (t *Transaction) touchHudi(change *hudi.Change) *hudiTable {
	table := &hudiTable{change: change, follows: slices.Clone(t.changes)}
	t.hudi.touched, t.hudi.changes = append(t.hudi.touched, table), append(t.hudi.changes, change)
	return table
}

func (t *Transaction) editHudi(ctx context.Context, name tabledef.Name) (*hudiTable, error) {
	if err := t.mayWrite(name); err != nil {
		return nil, err
	} else if table := t.hudi.find(name); table != nil {
		return table, nil
	}
	source, err := t.committedHudi(ctx, name)
	if err != nil {
		return nil, err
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
	} else if isReadOnly(definition) {
		return errNotTaken(definition)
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
		return nil, errNotTaken(into)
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

// rollbackTo takes the zero savepoint for the start of the transaction.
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
