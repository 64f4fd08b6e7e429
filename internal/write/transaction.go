// Package write is a transaction's view of the lake: it buffers the transaction's changes, shows
// them to its own reads, and commits them table by table.
package write

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Transaction is used by one goroutine, and ends in Commit or Rollback. It can then be used again.
// After any failed write it must be rolled back, whole or to a savepoint.
type Transaction struct {
	Catalog *catalog.Catalog
	// SearchPath lists the schemas in which a bare name is looked up, after pg_catalog.
	SearchPath []string
	// Repeatable keeps each table at the version that the transaction first saw.
	Repeatable bool

	Numbering Numbering
	Commits   *Commits
	// DefaultOf returns a function that computes a column's default.
	DefaultOf func(ctx context.Context, column tabledef.Column) (func() (pgtypes.Value, error), error)
	// ConditionOf binds a CHECK constraint for one statement.
	ConditionOf func(ctx context.Context, table *tabledef.Table, check tabledef.Check) (Condition, error)

	// pinned is shared with views, so it is replaced and never changed.
	pinned map[tabledef.Name]pushdown.Source
	// touched is in the order of each table's first write, which is the order of the commits.
	touched []*touchedTable
	// changes also holds those of dropped tables, whose files stay in case of a rollback to a savepoint.
	changes []*lance.Change
}

// touchedTable is a table that the transaction has changed, dropped, or dropped and made again.
type touchedTable struct {
	location lance.Location
	// dropped is set if the committed table must go. With a change, the new one replaces it.
	dropped bool
	change  *lance.Change
	rows    *rowBuffer
	// keys is nil if it must be made again.
	keys *keyChecker
	// preview is change on top of base, or nil if it must be made again.
	preview, base *lance.Source
}

func (t *Transaction) find(name tabledef.Name) *touchedTable {
	for _, table := range t.touched {
		if table.location.Name == name {
			return table
		}
	}
	return nil
}

// schemasFor returns the schemas in which a name may be.
func (t *Transaction) schemasFor(name tabledef.Name) []string {
	if name.Schema != "" {
		return []string{name.Schema}
	} else if strings.HasPrefix(name.Table, "pg_") && !slices.Contains(t.SearchPath, system.Catalog) {
		return append([]string{system.Catalog}, t.SearchPath...)
	}
	return t.SearchPath
}

func errSystemCatalog(name tabledef.Name) error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system catalog", name.Table)
}

func errNoRelation(name tabledef.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
}

// ForQuery returns the context for a statement that only reads. Until the transaction writes, such a
// statement may see tables as they were within the lake's delay. All others see them as they are.
func (t *Transaction) ForQuery(ctx context.Context) context.Context {
	if len(t.touched) > 0 {
		return ctx
	}
	return t.Catalog.AllowStale(ctx)
}

// Open returns a table with the transaction's own changes.
func (t *Transaction) Open(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	for _, schema := range t.schemasFor(name) {
		if source, err := t.open(ctx, tabledef.Name{Schema: schema, Table: name.Table}); source != nil || err != nil {
			return source, err
		}
	}
	return t.openSequence(ctx, name)
}

// Definition is Open(name).Definition(), without writing out buffered rows.
func (t *Transaction) Definition(ctx context.Context, name tabledef.Name) (*tabledef.Table, error) {
	for _, schema := range t.schemasFor(name) {
		qualified := tabledef.Name{Schema: schema, Table: name.Table}
		if table := t.find(qualified); table != nil && table.change != nil {
			return table.change.Definition, nil
		}
		if source, err := t.open(ctx, qualified); err != nil {
			return nil, err
		} else if source != nil {
			return source.Definition(), nil
		}
	}
	sequence, err := t.openSequence(ctx, name)
	if err != nil {
		return nil, err
	}
	return sequence.Definition(), nil
}

func (t *Transaction) open(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	table := t.find(name)
	if table == nil {
		return t.committed(ctx, name)
	} else if table.change == nil {
		return nil, nil
	}
	preview, err := t.preview(ctx, table)
	if err != nil {
		return nil, err
	}
	return preview, nil
}

func (t *Transaction) committed(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	if source, ok := t.pinned[name]; ok {
		return source, nil
	}
	source, err := t.Catalog.Open(ctx, name)
	if source != nil && t.Repeatable && !system.IsSchema(name.Schema) {
		pinned := map[tabledef.Name]pushdown.Source{name: source}
		maps.Copy(pinned, t.pinned)
		t.pinned = pinned
	}
	return source, err
}

// baseOf returns the committed version under a table's change, which is nil for a new table.
func (t *Transaction) baseOf(ctx context.Context, table *touchedTable) (*lance.Source, error) {
	if table.change.IsNew() {
		return nil, nil
	}
	source, err := t.committed(ctx, table.location.Name)
	base, _ := source.(*lance.Source)
	return base, err
}

func (t *Transaction) preview(ctx context.Context, table *touchedTable) (*lance.Source, error) {
	base, err := t.baseOf(ctx, table)
	if err != nil {
		return nil, err
	}
	if table.preview != nil && base == table.base {
		return table.preview, nil
	}
	if err := table.flush(ctx); err != nil {
		return nil, err
	}
	table.base = base
	table.preview, err = table.change.Preview(ctx, base)
	return table.preview, err
}

// edit returns a table with a change under way. The name has a schema.
func (t *Transaction) edit(ctx context.Context, name tabledef.Name) (*touchedTable, error) {
	if table := t.find(name); table != nil {
		table.preview = nil
		return table, nil
	}
	source, err := t.committed(ctx, name)
	if err != nil {
		return nil, err
	} else if source == nil {
		return nil, errNoRelation(name)
	}
	writable, ok := source.(*lance.Source)
	if !ok {
		return nil, errSystemCatalog(name)
	}
	return t.editFrom(writable)
}

// editFrom starts the change of a table that has none.
func (t *Transaction) editFrom(source *lance.Source) (*touchedTable, error) {
	change, err := source.Edit()
	if err != nil {
		return nil, err
	}
	table := &touchedTable{location: source.Location, change: change, base: source}
	t.touched = append(t.touched, table)
	return table, t.adopt(change)
}

func (t *Transaction) adopt(change *lance.Change) error {
	t.changes = append(t.changes, change)
	return change.UseSequences(&t.Numbering)
}

// Rollback forgets the transaction and removes the files that it did not commit.
func (t *Transaction) Rollback(ctx context.Context) {
	t.abortChanges(ctx, 0)
	t.touched, t.pinned = nil, nil
	t.Numbering.End()
}
