// Package write is a transaction's view of the lake: it buffers the transaction's changes, shows
// them to its own reads, and commits them table by table.
package write

import (
	"context"

	"lancegate/internal/access"
	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Transaction is used by one goroutine, and ends in Commit or Rollback. It can then be used again.
// After any failed write it must be rolled back, whole or to a savepoint.
type Transaction struct {
	Catalog *catalog.Catalog
	// TempFolder is where temporary tables lie; "" is the system's place for such files.
	TempFolder string
	// SearchPath lists the schemas in which a bare name is looked up, after pg_catalog.
	SearchPath []string
	// Grants is nil if everything is allowed.
	Grants *access.Grants
	// Repeatable keeps each table at the version that the transaction first saw.
	Repeatable bool

	// Report takes the warnings of a commit.
	Report Report
	// Committed learns of each table of the lake that a commit has changed. It may be nil.
	Committed func(tabledef.Name)

	Numbering Numbering
	Commits   *Commits
	// Parents is the server's, and Owner tells this session from the others there.
	Parents *Parents
	Owner   uint32
	// DefaultOf returns a function that computes a column's default.
	DefaultOf func(ctx context.Context, column tabledef.Column) (func() (pgtypes.Value, error), error)
	// ConditionOf binds a CHECK constraint for one statement.
	ConditionOf func(ctx context.Context, table *tabledef.Table, check tabledef.Check) (Condition, error)

	// names and temporary hold the edits to the lake's names and to the session's own.
	names     *catalog.Draft
	temporary temporary
	// pinned is shared with views, so it is replaced and never changed. unpins undoes what renames and drops did to it.
	pinned map[tabledef.Name]catalog.Table
	unpins []func()
	// newSchemas holds all that the transaction has made, even where it has rolled back since.
	newSchemas []string
	// touched is in the order of each table's first write, which is the order of the commits.
	touched    []*touchedTable
	references references
	// changes also holds those of dropped tables, whose files stay in case of a rollback to a savepoint.
	changes []*lance.Change
	hudi    hudiTables
}

// touchedTable is a table that the transaction has made or changed.
type touchedTable struct {
	location lance.Location
	change   *lance.Change
	rows     *rowBuffer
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

func errSystemCatalog(name tabledef.Name) error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system catalog", name.Table)
}

func errNoRelation(name tabledef.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
}

// ForQuery returns the context for a statement that only reads. Until the transaction writes, such a
// statement may see tables as they were within the lake's delay. All others see them as they are.
func (t *Transaction) ForQuery(ctx context.Context) context.Context {
	if !t.IsUntouched() {
		return ctx
	}
	return t.Catalog.AllowStale(ctx)
}

// baseOf returns the committed version under a table's change, which is nil for a new table.
func (t *Transaction) baseOf(ctx context.Context, table *touchedTable) (*lance.Source, error) {
	if table.change.IsNew() {
		return nil, nil
	}
	base, _, err := t.committed(ctx, table.location.Name)
	return base.Lance, err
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
	if system.IsSchema(name.Schema) {
		return nil, errSystemCatalog(name)
	} else if err := t.mayWrite(name); err != nil {
		return nil, err
	} else if table := t.find(name); table != nil {
		table.preview = nil
		return table, nil
	}
	table, _, err := t.committed(ctx, name)
	if err != nil {
		return nil, err
	} else if table.Lance == nil {
		return nil, t.errNotLance(ctx, name)
	}
	return t.editFrom(table.Lance)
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
	t.abortChanges(ctx, 0, t.hudi.rollbackTo(ctx, hudiSavepoint{})...)
	t.hudi = hudiTables{}
	t.touched, t.pinned, t.unpins, t.newSchemas = nil, nil, nil, nil
	t.resetNames()
	t.Numbering.End()
	t.references = references{}
}
