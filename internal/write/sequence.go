package write

import (
	"context"
	"slices"

	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

type (
	// Sequences is what the transactions of one server share. Its zero value is ready for use.
	Sequences = lance.Sequences
	// Numbering is one session's use of them.
	Numbering = lance.Numbering
)

// openSequence serves a name that no table has.
func (t *Transaction) openSequence(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	for _, schema := range t.schemasFor(name) {
		if source, err := system.OpenSequence(ctx, t.View(), t.Grants, tabledef.Name{Schema: schema, Table: name.Table}); source != nil || err != nil {
			return source, err
		}
	}
	return nil, errNoRelation(name)
}

// restartSequences takes those of a table back to their starts.
func (t *Transaction) restartSequences(table *touchedTable) {
	for _, counter := range table.change.Summary().Counters {
		t.Numbering.Set(&counter, counter.Column.Sequence.Start, false)
	}
}

// stageSequences gives a change to each table whose sequence was used without it.
func (t *Transaction) stageSequences(ctx context.Context) error {
	for _, counter := range t.Numbering.Due() {
		holds := func(table *tabledef.Table) bool {
			return slices.ContainsFunc(table.Columns, func(column tabledef.Column) bool { return column.Sequence.ID == counter.Column.Sequence.ID })
		}
		if at := slices.IndexFunc(t.touched, func(table *touchedTable) bool { return holds(table.change.Definition) }); at >= 0 {
			t.touched[at].change.CommitSequences()
			continue
		}
		source, err := t.open(ctx, counter.Table)
		if err != nil {
			return err
		} else if source == nil || !holds(source.Definition()) {
			continue // it went with its table
		}
		table, err := t.edit(ctx, counter.Table)
		if err != nil {
			return err
		}
		table.change.CommitSequences()
	}
	return nil
}
