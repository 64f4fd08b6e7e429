package lance

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Change is a transaction's writes to one table. It must end in Abort, which after a Commit only tidies up.
type Change struct {
	// Definition describes the columns that Append takes.
	Definition *tabledef.Table
	location   Location
	draft      *table.Draft
	// from is the version that was edited, or nil.
	from *table.Snapshot
	// claimed holds, for each key, the values that rows have been given. A rival must not commit them first.
	claimed []map[KeyHash]struct{}
}

func newChange(location Location, definition *tabledef.Table, draft *table.Draft) *Change {
	c := &Change{Definition: definition, location: location, draft: draft}
	if draft != nil && definition.Keys != nil {
		for range definition.Keys {
			c.claimed = append(c.claimed, map[KeyHash]struct{}{})
		}
		draft.OnRebase, draft.Claims = c.checkClaims, c.claims
	}
	return c
}

// Create starts a new table. If replacing is not nil, it takes that one's place in a single commit.
func (l Location) Create(columns []tabledef.Column, rules tabledef.Rules, replacing *Source) (*Change, error) {
	fields, err := newFields(columns, rules)
	if err != nil {
		return nil, err
	}
	var replaced *table.Snapshot
	if replacing != nil {
		replaced = replacing.snapshot
	}
	draft, err := l.Table.Define(fields, replaced)
	return newChange(l, define(l.Name, fields), draft), err
}

func newFields(columns []tabledef.Column, rules tabledef.Rules) ([]*file.Field, error) {
	described := make([]arrow.Field, len(columns))
	for i, column := range columns {
		var err error
		if described[i], err = expr.TypeOf(column).ArrowField(column.Name, !column.NotNull); err != nil {
			return nil, err
		}
		if err := checkColumnName(column.Name); err != nil {
			return nil, err
		}
	}
	fields, err := file.Fields(described)
	if err != nil {
		return nil, err
	}
	for i, column := range columns {
		if column.Comment != "" {
			metadata := map[string]string{commentKey: column.Comment}
			maps.Copy(metadata, fields[i].Metadata)
			fields[i].Metadata = metadata
		}
	}
	return fields, storeRules(fields, columns, rules)
}

// checkColumnName refuses the names that would make a table unreadable to official Lance.
func checkColumnName(name string) error {
	system := []string{"_rowid", "_rowaddr", "_rowoffset", "_row_created_at_version", "_row_last_updated_at_version"}
	if slices.Contains(system, name) {
		return sqlerr.New(sqlerr.DuplicateColumn, "column name %q conflicts with a Lance system column", name)
	} else if slices.Contains([]byte(name), '.') {
		return sqlerr.New(sqlerr.InvalidName, "column name %q has a dot, which Lance reserves for nested fields", name)
	}
	return nil
}

// Edit starts changes to an existing table.
func (s *Source) Edit() (*Change, error) {
	if s.Location.Fixed != nil {
		return nil, s.Location.Fixed
	} else if _, err := loadRules(s.snapshot.Fields); err != nil {
		return nil, err
	}
	draft, err := s.snapshot.Edit()
	change := newChange(s.Location, s.definition, draft)
	change.from = s.snapshot
	return change, err
}

// IsNew reports whether the change came from Create.
func (c *Change) IsNew() bool { return c.draft.Defines() }

// StoredTypes returns the Arrow type of each column that Append takes.
func (c *Change) StoredTypes() ([]arrow.DataType, error) {
	var types []arrow.DataType
	for _, field := range c.draft.Fields() {
		types = append(types, field.Type)
	}
	return types, c.draft.CheckWritable()
}

// Append adds rows.
func (c *Change) Append(ctx context.Context, batch columnar.Batch) error {
	return c.draft.Append(ctx, batch)
}

// Delete removes the rows at some addresses of a version that the transaction sees.
func (c *Change) Delete(ctx context.Context, seen *Source, addresses []uint64) error {
	return c.draft.Delete(ctx, seen.snapshot, addresses)
}

// DeleteAll removes all rows of a version that the transaction sees.
func (c *Change) DeleteAll(ctx context.Context, seen *Source) error {
	return c.draft.DeleteAll(ctx, seen.snapshot)
}

// Update gives some columns new values in the rows at some addresses. The other columns are copied as
// they are stored, so they keep what SQL's types cannot hold. It returns the new rows.
func (c *Change) Update(ctx context.Context, seen *Source, addresses []uint64, columns []int, values columnar.Batch) (columnar.Batch, error) {
	others := slices.DeleteFunc(seen.definition.All(), func(column int) bool { return slices.Contains(columns, column) })
	kept, err := seen.Fetch(ctx, others, addresses)
	if err != nil {
		return kept, err
	}
	whole := columnar.Batch{Rows: len(addresses), Columns: make([]arrow.Array, len(seen.definition.Columns))}
	arrays := slices.Concat(values.Columns, kept.Columns)
	for i, column := range slices.Concat(columns, others) {
		whole.Columns[column] = arrays[i]
	}
	return whole, c.draft.Replace(ctx, seen.snapshot, addresses, whole)
}

// Preview returns the table as the transaction sees it: its changes on top of a committed version,
// which is nil for a new table.
func (c *Change) Preview(ctx context.Context, committed *Source) (*Source, error) {
	var head *table.Snapshot
	if committed != nil {
		head = committed.snapshot
	}
	preview, err := c.draft.Preview(ctx, head)
	if err != nil {
		return nil, err
	}
	return newSource(c.location, preview), nil
}

// IndexSpec describes a vector index. Columns are counted as in the table's definition.
type IndexSpec struct {
	Name    string
	Key     int
	Include []int
	Metric  knn.Metric
	Lists   int
	// FlagFree is that of indexes.Spec.
	FlagFree bool
}

func (spec IndexSpec) on(s *Source) indexes.Spec {
	return indexes.Spec{
		Name: spec.Name, Key: s.snapshot.Fields[spec.Key], Include: s.fields(spec.Include), Metric: spec.Metric, Lists: spec.Lists, FlagFree: spec.FlagFree,
	}
}

// CreateIndex builds an index over the rows of the latest preview.
func (c *Change) CreateIndex(ctx context.Context, over *Source, spec IndexSpec) error {
	entry, err := indexes.Build(ctx, over.snapshot, spec.on(over))
	if err == nil {
		c.draft.AddIndex(entry, over.snapshot)
	}
	return err
}

// DropIndex removes all segments of an index that the transaction sees in a source.
func (c *Change) DropIndex(from *Source, name string) {
	for _, entry := range from.snapshot.Indexes {
		if entry.Name == name {
			c.draft.RemoveIndex(entry)
		}
	}
}

// HasIndex reports whether the table has an index of any kind by a name.
func (s *Source) HasIndex(name string) bool {
	return slices.ContainsFunc(s.snapshot.Indexes, func(entry *table.Index) bool { return entry.Name == name })
}

// IsEmpty reports whether the table has no rows.
func (s *Source) IsEmpty() bool { return s.rows == 0 }

// Mark is a state of a Change.
type Mark struct {
	draft  table.Mark
	change Change
}

// Mark returns the present state.
func (c *Change) Mark() (Mark, error) {
	mark, err := c.draft.Mark()
	return Mark{draft: mark, change: *c}, err
}

// Rewind undoes all that came after a mark.
func (c *Change) Rewind(ctx context.Context, mark Mark) error {
	*c = mark.change
	return c.draft.Rewind(ctx, mark.draft)
}

// Check reports a conflict that Commit would meet now.
func (c *Change) Check(ctx context.Context) error { return c.draft.Check(ctx) }

// Tidy bounds what many small statements leave. After it reports true, earlier previews serve only for reading.
func (c *Change) Tidy(ctx context.Context) (bool, error) { return c.draft.Tidy(ctx) }

// Queue is where the changes of one server wait to be committed.
type Queue = table.Queue

// Commit publishes the changes, perhaps in one version with others.
func (c *Change) Commit(ctx context.Context, queue *Queue) error { return queue.Commit(ctx, c.draft) }

// Abort removes the files that were not committed.
func (c *Change) Abort(ctx context.Context) error { return c.draft.Abort(ctx) }
