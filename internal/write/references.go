package write

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// references holds what a transaction must look at to know that its foreign keys hold. Each look is at the rows
// as they then are, so what a savepoint has undone need not be forgotten. Its maps are keyed by a foreign key's id.
type references struct {
	watches map[string]*watch
	// shrunk holds the tables that have lost values of keys, each with the foreign keys that were watched all along.
	shrunk map[*lance.Change][]string
}

type watch struct {
	// given holds the values that rows of the child were given, and taken those that left the parent, until they are checked.
	given, taken lance.HashSet
	// checked holds those that the commit checks again. With isAudited it checks every row instead.
	checked   lance.HashSet
	isAudited bool
	// index is that of the parent's key in a committed version.
	index *lance.KeyIndex
	of    *lance.Source
}

func (r *references) watch(id string) *watch {
	if r.watches == nil {
		r.watches = map[string]*watch{}
	}
	if r.watches[id] == nil {
		r.watches[id] = &watch{given: lance.HashSet{}, taken: lance.HashSet{}, checked: lance.HashSet{}}
	}
	return r.watches[id]
}

func (r *references) audit(id string) { r.watch(id).isAudited = true }

// shrink notes that a statement takes values from a table's keys, and looks after some foreign keys.
func (r *references) shrink(change *lance.Change, watched []*link) {
	if r.shrunk == nil {
		r.shrunk = map[*lance.Change][]string{}
	}
	earlier, isRepeat := r.shrunk[change]
	r.shrunk[change] = nil
	for _, l := range watched {
		if !isRepeat || slices.Contains(earlier, l.ID) {
			r.shrunk[change] = append(r.shrunk[change], l.ID)
		}
	}
}

// referrer notes the values that a statement gives to one foreign key.
type referrer struct {
	lance.KeyHasher
	*watch
}

type referrers []*referrer

// referrersOf returns one for each foreign key that has one of some columns.
func (t *Transaction) referrersOf(table *tabledef.Table, written []int) (all referrers) {
	for _, key := range table.ForeignKeys {
		if slices.ContainsFunc(key.Columns, func(column int) bool { return slices.Contains(written, column) }) {
			all = append(all, &referrer{KeyHasher: lance.KeyHasher{Table: table, Key: key.AsKey()}, watch: t.references.watch(key.ID)})
		}
	}
	return all
}

func (all referrers) reads(column int) bool {
	return slices.ContainsFunc(all, func(r *referrer) bool { return slices.Contains(r.Key.Columns, column) })
}

func (all referrers) note(row []pgtypes.Value) {
	for _, r := range all {
		if hash, ok := r.Hash(row); ok {
			r.given[hash] = struct{}{}
		}
	}
}

// parentValues returns a test for the values of the key that a link refers to.
func (t *Transaction) parentValues(ctx context.Context, l *link) (func(hash lance.KeyHash) bool, error) {
	if table := t.find(l.parent.Name); table != nil {
		// The checker knows the buffered rows, so inserts into parent and child can take turns without writing them out.
		if err := t.checkKeysOf(ctx, table); err != nil {
			return nil, err
		}
		return table.keys.values(ctx, l.key)
	}
	parent, err := t.rowsOf(ctx, l.parent)
	w := t.references.watch(l.ID)
	if err == nil && !parent.IsSameVersion(w.of) {
		w.of = nil
		w.index, err = parent.KeyIndex(ctx, l.parent.Keys[l.key])
	}
	if err != nil {
		return nil, err
	}
	w.of = parent
	return func(hash lance.KeyHash) bool { _, found := w.index.Find(hash); return found }, nil
}

// rowsOf returns a table that was just seen to have a definition.
func (t *Transaction) rowsOf(ctx context.Context, definition *tabledef.Table) (*lance.Source, error) {
	if isOtherFormat(definition) {
		return nil, errNotTaken(definition)
	}
	opened, err := t.open(ctx, definition.Name)
	if source, ok := opened.(*lance.Source); err != nil || ok && source.Definition().Equal(definition) {
		return source, err
	}
	return nil, errChangedMeanwhile(definition.Name)
}

// forbidOrphans fails if a row of the child has one of some values, or for nil any, that the parent lacks.
func (t *Transaction) forbidOrphans(ctx context.Context, l *link, among lance.HashSet, report func(l *link, row []pgtypes.Value) error) error {
	if among != nil && len(among) == 0 {
		return nil
	}
	exists, err := t.parentValues(ctx, l)
	if err != nil {
		return err
	}
	var missing lance.HashSet
	for hash := range among {
		if !exists(hash) && missing == nil {
			missing = lance.HashSet{hash: {}}
		} else if !exists(hash) {
			missing[hash] = struct{}{}
		}
	}
	if among != nil && missing == nil {
		return nil
	}
	return t.forbidRows(ctx, l, missing, exists, report)
}

// forbidRows fails if a row of the child has one of some values, or for nil any, that is not excused.
func (t *Transaction) forbidRows(ctx context.Context, l *link, among lance.HashSet, isExcused func(lance.KeyHash) bool, report func(*link, []pgtypes.Value) error) error {
	child, err := t.rowsOf(ctx, l.child)
	if err != nil {
		return err
	}
	return child.EachKeyed(ctx, l.AsKey(), among, func(row lance.KeyedRow) error {
		if isExcused(row.Hash) {
			return nil
		}
		return withRow(ctx, child, l.Columns, row.Address, func(values []pgtypes.Value) error { return report(l, values) })
	})
}

// withRow reads some columns of one row.
func withRow(ctx context.Context, source *lance.Source, columns []int, address uint64, visit func(row []pgtypes.Value) error) error {
	batch, err := source.Fetch(ctx, columns, []uint64{address})
	if err != nil {
		return err
	}
	return lance.EachRow(source.Definition(), columns, batch, func(_ int, row []pgtypes.Value) error { return visit(row) })
}

func errNoParent(l *link, row []pgtypes.Value) error {
	return sqlerr.New(sqlerr.ForeignKeyViolation, "insert or update on table %q violates foreign key constraint %q", l.child.Name.Table, l.Name).
		WithDetail("Key %s is not present in table %q.", describeValues(l.child, l.Columns, row, "="), l.parent.Name.Table)
}

func errStillReferenced(l *link, row []pgtypes.Value) error {
	columns, inParent := l.ParentColumns(l.parent), make([]pgtypes.Value, len(l.parent.Columns))
	for i, column := range columns {
		inParent[column] = row[l.Columns[i]]
	}
	return sqlerr.New(sqlerr.ForeignKeyViolation, "update or delete on table %q violates foreign key constraint %q on table %q", l.parent.Name.Table, l.Name, l.child.Name.Table).
		WithDetail("Key %s is still referenced from table %q.", describeValues(l.parent, columns, inParent, "="), l.child.Name.Table)
}

// CheckReferences ends a statement that has added rows through an Inserter.
func (t *Transaction) CheckReferences(ctx context.Context) error {
	return t.checkReferences(ctx, false)
}

func (t *Transaction) checkReferences(ctx context.Context, isCommit bool) error {
	for _, id := range slices.Sorted(maps.Keys(t.references.watches)) {
		w := t.references.watches[id]
		if len(w.given)+len(w.taken) == 0 {
			continue
		}
		l, err := t.link(ctx, id)
		if l != nil && l.IsDeferred && !isCommit {
			continue
		} else if l != nil {
			if err = t.forbidOrphans(ctx, l, w.given, errNoParent); err == nil {
				err = t.forbidOrphans(ctx, l, w.taken, errStillReferenced)
			}
		}
		if err != nil {
			return err
		}
		maps.Copy(w.checked, w.given)
		maps.Copy(w.checked, w.taken)
		w.given, w.taken = lance.HashSet{}, lance.HashSet{}
	}
	return nil
}
