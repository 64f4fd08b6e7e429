package catalog

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Schema is the tables that the lake itself has in one schema, for telling other programs of them. It may be shared.
type Schema struct {
	Store store.Store
	// Folder is the schema's key, and empty for the root.
	Folder string

	catalog *Catalog
	name    string
	// listed is the names as Names last saw them.
	listed atomic.Pointer[State]
}

// Schema takes one that need not exist yet.
func (c *Catalog) Schema(name string) (*Schema, error) {
	prefix, ok := c.schemaFolder(name)
	if !ok {
		return nil, sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a schema", name)
	}
	return &Schema{Store: c.lake, Folder: strings.TrimSuffix(prefix, "/"), catalog: c, name: name}, nil
}

// Names returns, in order, those that may be tables. It fails with 3F000 if there is no such schema.
func (s *Schema) Names(ctx context.Context) (names []string, _ error) {
	state, err := s.catalog.current(ctx)
	if err != nil {
		return nil, err
	} else if exists, err := state.hasOwnSchema(ctx, s.name); !exists {
		return nil, cmp.Or(err, error(ErrNoSchema(s.name)))
	}
	candidates, err := state.ownCandidates(ctx, s.name)
	for _, name := range candidates {
		names = append(names, name.Table)
	}
	s.listed.Store(state)
	return names, err
}

// Open goes by the record and the definitions as Names last saw them. The table does not exist if the name is none's.
func (s *Schema) Open(ctx context.Context, name string) (_ Table, err error) {
	state := s.listed.Load()
	if state == nil {
		if state, err = s.catalog.current(ctx); err != nil {
			return Table{}, err
		}
	}
	return state.open(ctx, tabledef.Name{Schema: s.name, Table: name}, "", inLake)
}

// current returns a state that asks for each schema's definitions once.
func (c *Catalog) current(ctx context.Context) (*State, error) {
	names := c.Draft()
	return names.State(store.Fresh(ctx))
}

// Entry describes a table that exists. Its locations are keys of the store.
func (t Table) Entry(ctx context.Context) (entry tabledef.Entry, err error) {
	if t.Lance != nil {
		entry, err = t.lanceEntry()
	} else {
		entry, err = t.Other.Entry(ctx)
	}
	if t.declared != nil {
		entry.Comment = cmp.Or(entry.Comment, t.declared.Comment)
	}
	return entry, err
}

func (t Table) lanceEntry() (tabledef.Entry, error) {
	fields, err := t.Lance.ArrowFields()
	definition := t.Lance.Definition()
	entry := tabledef.Entry{
		Name: definition.Name.Table, Format: tabledef.LanceFormat, Location: t.Lance.Location.Table.Folder, Comment: definition.Comment, Fields: parquet.FieldsOf(fields),
	}
	for i := range entry.Fields {
		entry.Fields[i].Comment = definition.Columns[i].Comment
	}
	return entry, err
}

// Partitions returns the files of a table that exists, under their keys. It refuses a Lance table.
func (t Table) Partitions(ctx context.Context) ([]tabledef.Partition, error) {
	if t.Lance != nil {
		return nil, sqlerr.Unsupported("listing the files of a Lance table is not supported").WithDetail("The files alone do not give the table's rows.")
	}
	return t.Other.Partitions(ctx)
}
