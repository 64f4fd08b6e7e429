package metastoresync

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// maxRounds bounds how often an entry is read and merged again because another writer came first.
const maxRounds = 8

// writer makes the entries of one database what they should be.
type writer struct {
	Job
	// isOurs reports whether an entry may be changed without Adopt.
	isOurs func(Table) bool
	// makeDatabase comes before each creation of a table.
	makeDatabase func() error
}

func (j Job) writer(ctx context.Context, isOurs func(Table) bool, hasDatabase bool) writer {
	var making sync.Mutex
	return writer{Job: j, isOurs: isOurs, makeDatabase: func() (err error) {
		making.Lock()
		defer making.Unlock()
		if !hasDatabase {
			err = j.Metastore.CreateDatabase(ctx, j.Database)
			hasDatabase = err == nil
		}
		return err
	}}
}

// apply takes the entry as it was listed, or nil. It reads that again whenever a write finds it outdated.
func (w writer) apply(ctx context.Context, wanted target, stored *Table) (result Result) {
	for round := 1; ; round++ {
		earlier := result
		result = Result{Table: wanted.Name, Format: wanted.format(), Notes: wanted.notes}
		err := w.attempt(ctx, wanted, stored, &result)
		if err == nil && result.isEchoOf(earlier) {
			result.Action, result.Changes = earlier.Action, earlier.Changes
		}
		if round == maxRounds || !errors.Is(err, ErrExists) && !errors.Is(err, ErrChanged) && !errors.Is(err, ErrNotFound) {
			return result.failed(err)
		} else if stored, err = w.lookUp(ctx, wanted.Name); err != nil {
			return result.failed(err)
		}
	}
}

// isEchoOf reports whether a round found done what the one before had tried, whose reply must have been lost.
func (r Result) isEchoOf(earlier Result) bool {
	return (earlier.Action == Create || earlier.Action == Update) && len(r.Changes) == 0 && (r.Action == Update || r.Action == Unchanged)
}

func (j Job) lookUp(ctx context.Context, name string) (*Table, error) {
	table, err := j.Metastore.Table(ctx, j.Database, name)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return &table, err
}

func (w writer) attempt(ctx context.Context, wanted target, stored *Table, result *Result) error {
	if stored == nil {
		result.Action = Create
		return w.create(ctx, wanted.Table, wanted.partitions, result)
	}
	isSame := stored.format() == wanted.format() && plain(stored.root()) == plain(wanted.root())
	switch {
	case stored.isView() || stored.isTransactional():
		return sqlerr.New(sqlerr.DuplicateTable, "the metastore has a view or a transactional table of this name, which is never taken over")
	case isSame && stored.isCommittedTo():
		*result = result.noted(Unchanged, "Another engine commits to this Iceberg table through the metastore, so the entry is left to it.")
		return nil
	case w.isOurs(*stored) || w.Adopt:
		return w.update(ctx, wanted, *stored, result)
	case isSame:
		return w.compareForeign(ctx, wanted, *stored, result)
	}
	return sqlerr.New(sqlerr.DuplicateTable, "the metastore has another's table of this name, at %s", store.WithoutUser(stored.root())).
		WithHint("--adopt replaces that entry, and leaves its files alone.")
}

func (w writer) create(ctx context.Context, table Table, partitions []Partition, result *Result) error {
	if result.Partitions.Added = len(partitions); w.DryRun {
		return nil
	} else if err := w.makeDatabase(); err != nil {
		return err
	} else if err := w.Metastore.CreateTable(ctx, table); err != nil {
		return err
	}
	return w.Metastore.AddPartitions(ctx, table, partitions)
}

func (w writer) update(ctx context.Context, wanted target, stored Table, result *Result) error {
	merged := merge(stored, wanted.Table)
	result.Action, result.Changes = Update, differences(stored, merged)
	if !slices.EqualFunc(stored.PartitionKeys, merged.PartitionKeys, func(a, b Column) bool { return a.Name == b.Name }) {
		return w.recreate(ctx, merged, wanted.partitions, result)
	}
	changes, err := w.comparePartitions(ctx, stored, wanted.partitions)
	if err != nil {
		return err
	}
	result.Partitions = PartitionCounts{Added: len(changes.added), Updated: len(changes.updated), Dropped: len(changes.gone)}
	if !w.Prune {
		result.Partitions.Stale, result.Partitions.Dropped, changes.gone = len(changes.gone), 0, nil
	}
	if len(result.Changes)+len(changes.added)+len(changes.updated)+len(changes.gone) == 0 {
		if result.Action = Unchanged; result.Partitions.Stale > 0 {
			result.Action = Stale
		}
		return nil
	} else if w.DryRun {
		return nil
	}
	if len(result.Changes) > 0 {
		if err := w.Metastore.UpdateTable(ctx, merged); err != nil {
			return err
		}
	}
	return changes.write(ctx, w.Metastore, merged)
}

// recreate is for new partition keys, which Hive cannot give a table, and under which Glue's old partitions would make no sense.
func (w writer) recreate(ctx context.Context, merged Table, partitions []Partition, result *Result) error {
	if !w.Prune {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "its partition columns have changed, so its entry has to be dropped and made again").
			WithHint("--prune allows that.")
	}
	if result.Changes = append(result.Changes, "drop the entry and make it again"); !w.DryRun {
		if err := w.Metastore.DropTable(ctx, merged); err != nil {
			return err
		}
	}
	return w.create(ctx, merged, partitions, result)
}

// compareForeign is for another's entry of the very same table. Only columns and partitions count, since each engine has its own ways.
// Where the table's metadata holds both, an entry often has a placeholder for its columns.
func (w writer) compareForeign(ctx context.Context, wanted target, stored Table, result *Result) error {
	if theirs, ours := declaredColumns(stored), declaredColumns(wanted.Table); len(theirs) > 0 && conventions[wanted.format()].hasPartitions {
		result.Changes = columnDifferences("column", theirs, ours)
	}
	if len(wanted.PartitionKeys) > 0 && !stored.findsOwnPartitions() {
		changes, err := w.comparePartitions(ctx, stored, wanted.partitions)
		if err != nil {
			return err
		}
		result.Partitions = PartitionCounts{Added: len(changes.added), Stale: len(changes.gone)}
	}
	if result.Action = Unchanged; len(result.Changes) > 0 || result.Partitions != (PartitionCounts{}) {
		*result = result.noted(Foreign, "The entry is another's, and is left as it is. --adopt takes it over.")
	}
	return nil
}

func declaredColumns(t Table) []Column {
	fields, _, _ := t.fields()
	return sortedColumns(fields)
}

// sortedColumns returns names and types in the order of the names.
func sortedColumns(fields []tabledef.Field) (columns []Column) {
	for _, field := range fields {
		if !slices.Contains(hudiMetaColumns, field.Name) {
			columns = append(columns, Column{Name: columnName(field.Name), Type: field.Type.Hive()})
		}
	}
	slices.SortFunc(columns, func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
	return columns
}

// remove drops an entry of ours whose table is gone, unless it has become another's since it was listed.
func (w writer) remove(ctx context.Context, listed Table) Result {
	result := Result{Table: listed.Name, Action: Drop, Format: listed.format()}
	if !w.Prune {
		return result.noted(Stale, "The lake has no such table. --prune drops the entry.")
	} else if w.DryRun {
		return result
	}
	stored, err := w.lookUp(ctx, listed.Name)
	if err != nil || stored == nil {
		return result.failed(err)
	} else if !w.isOurs(*stored) {
		return result.noted(Skip, "The entry has become another's.")
	}
	return result.failed(w.Metastore.DropTable(ctx, *stored))
}
