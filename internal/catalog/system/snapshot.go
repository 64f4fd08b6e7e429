package system

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Lake is the tables as a transaction sees them. Its methods may run concurrently.
type Lake interface {
	List(ctx context.Context) (Contents, error)
	// ListOwn leaves out the Foreign tables, and so asks no metastore.
	ListOwn(ctx context.Context) (Contents, error)
	// Exists reports whether there is a table, readable or not.
	Exists(ctx context.Context, name tabledef.Name) (bool, error)
	// History and Summary return nil if there is no table.
	History(ctx context.Context, name tabledef.Name) (tabledef.History, error)
	Summary(ctx context.Context, name tabledef.Name) (*tabledef.Summary, error)
	// Prewarm loads a committed table's index into the cache, or for "" all that its searches read.
	Prewarm(ctx context.Context, table tabledef.Name, index string) (bytes int64, isWhole bool, err error)
	// Inspect describes a committed table's indexes, for searches that aim at some recall. With verify it reads them whole.
	Inspect(ctx context.Context, table tabledef.Name, recall float64, verify bool) ([]tabledef.IndexHealth, error)
}

// Contents is what can be said of a lake without opening a table.
type Contents struct {
	// Schemas holds the comment of each.
	Schemas map[string]string
	// Tables has a name for all that may be a table, in any order and with repeats.
	Tables []tabledef.Name
	// Foreign is the same for those of a metastore, and of refs that only the search path shows.
	Foreign []tabledef.Name
	Views   map[tabledef.Name]*tabledef.View
	// Links holds the tables of each foreign key, by its id.
	Links map[string]tabledef.Link
}

// Snapshot is the catalog for one statement. It asks the lake only for what is needed, and for each thing once.
// Once its fields are set, its methods may run concurrently.
type Snapshot struct {
	Lake    Lake
	Session Session
	Known   *KnownOIDs

	listed            memo[*listing]
	indexed, numbered memo[*relationSet]
	constrained       memo[*constraintSet]
	// foundSequences holds those that were looked up by name, under that and under their oids.
	foundSequences sync.Map
}

// memo holds a value that is computed when first needed. A failure, such as a cancelled FETCH, is not kept.
type memo[T any] struct {
	lock  sync.Mutex
	done  bool
	value T
}

func (m *memo[T]) set(value T) { m.value, m.done = value, true }

func (m *memo[T]) get(compute func() (T, error)) (_ T, err error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if !m.done {
		m.value, err = compute()
		m.done = err == nil
	}
	return m.value, err
}

// The values of pg_class.relkind.
const (
	tableKind    = "r"
	viewKind     = "v"
	indexKind    = "i"
	sequenceKind = "S"
)

// relation is a row of pg_class, or a folder that may turn out to be one.
type relation struct {
	oid, schemaOID uint32
	name           tabledef.Name
	kind           string
	shared         bool
	exists         memo[bool]
	// summary is of the table itself, or of an index's table.
	summary memo[*tabledef.Summary]
	// index is set for an index, counter for a sequence, and table for both.
	index   *tabledef.Index
	counter *tabledef.Counter
	table   *relation
}

type relationSet struct {
	all    []*relation
	byName map[tabledef.Name]*relation
	byOID  map[uint32]*relation
}

func newRelationSet(relations []*relation) *relationSet {
	set := &relationSet{all: relations, byName: map[tabledef.Name]*relation{}, byOID: map[uint32]*relation{}}
	for _, r := range slices.Backward(relations) {
		set.byName[r.name], set.byOID[r.oid] = r, r
	}
	return set
}

// listing is what the names of folders alone tell.
type listing struct {
	schemas  map[string]uint32
	comments map[string]string
	// tables holds the views too.
	tables *relationSet
	links  map[string]tabledef.Link
}

func (s *Snapshot) listing(ctx context.Context) (*listing, error) {
	return s.listed.get(func() (*listing, error) {
		contents, err := s.Lake.List(ctx)
		if err != nil {
			return nil, err
		}
		listed := &listing{schemas: maps.Clone(fixedSchemas), comments: contents.Schemas, links: contents.Links}
		schemas := slices.Sorted(maps.Keys(contents.Schemas))
		for i, oid := range schemaOIDs.assign(schemas) {
			listed.schemas[schemas[i]] = cmp.Or(listed.schemas[schemas[i]], oid)
		}
		names, oids := contents.numbered()
		tables := make([]*relation, len(names))
		for i, oid := range oids {
			tables[i] = &relation{oid: oid, schemaOID: listed.schemas[names[i].Schema], name: names[i], kind: tableKind}
			if view := contents.Views[names[i]]; view != nil {
				tables[i].kind = viewKind
				tables[i].exists.set(true)
				tables[i].summary.set(&tabledef.Summary{Table: view.Definition(names[i]), Rows: -1})
			}
		}
		listed.tables = newRelationSet(tables)
		s.Known.remember(nil, names, oids)
		listed.hide(s.Session.Grants)
		return listed, nil
	})
}

// exists takes a folder that cannot be listed for a table, which a query then reports on.
func (s *Snapshot) exists(ctx context.Context, r *relation) (bool, error) {
	return r.exists.get(func() (bool, error) {
		exists, err := s.Lake.Exists(ctx, r.name)
		return exists || err != nil, cmp.Or(ctx.Err(), store.Outage(err))
	})
}

// summaryOf gives a table that cannot be read no columns and an unknown number of rows, so that it breaks no list.
func (s *Snapshot) summaryOf(ctx context.Context, r *relation) (*tabledef.Summary, error) {
	return r.summary.get(func() (*tabledef.Summary, error) {
		summary, err := s.Lake.Summary(ctx, r.name)
		if summary == nil || err != nil {
			return &tabledef.Summary{Table: &tabledef.Table{Name: r.name}, Rows: -1}, cmp.Or(ctx.Err(), store.Outage(err))
		}
		return summary, nil
	})
}

// existing returns those of some relations that exist. With open, their summaries can then be read directly.
func (s *Snapshot) existing(ctx context.Context, relations []*relation, open bool) ([]*relation, error) {
	kept := make([]*relation, len(relations))
	err := parallel.For(ctx, len(relations), func(_, i int) error {
		exists, err := s.exists(ctx, relations[i])
		if exists && err == nil {
			if kept[i] = relations[i]; open {
				_, err = s.summaryOf(ctx, relations[i])
			}
		}
		return err
	})
	return slices.DeleteFunc(kept, func(r *relation) bool { return r == nil }), err
}

// opened returns every table of the lake, with its summary.
func (s *Snapshot) opened(ctx context.Context) ([]*relation, error) {
	listed, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	return s.existing(ctx, listed.tables.all, true)
}

// indexes opens every table.
func (s *Snapshot) indexes(ctx context.Context) (*relationSet, error) {
	return s.indexed.get(func() (*relationSet, error) {
		tables, err := s.opened(ctx)
		var (
			indexes []*relation
			keys    []string
		)
		for _, table := range tables {
			for i := 0; err == nil && i < len(table.summary.value.Indexes); i++ {
				index := &table.summary.value.Indexes[i]
				r := &relation{
					schemaOID: table.schemaOID, name: tabledef.Name{Schema: table.name.Schema, Table: index.Name}, kind: indexKind, index: index, table: table,
				}
				r.exists.set(true)
				r.summary.set(table.summary.value)
				indexes, keys = append(indexes, r), append(keys, keyOf(table.name)+"\x00"+index.Name)
			}
		}
		for i, oid := range indexOIDs.assign(keys) {
			indexes[i].oid = oid
		}
		return newRelationSet(indexes), err
	})
}

// relationWith returns the relation with an oid, or nil.
func (s *Snapshot) relationWith(ctx context.Context, oid uint32) (*relation, error) {
	switch {
	case indexOIDs.holds(oid):
		indexes, err := s.indexes(ctx)
		if err != nil {
			return nil, err
		}
		return indexes.byOID[oid], nil
	case sequenceOIDs.holds(oid):
		return s.sequenceWith(ctx, oid)
	case tableOIDs.holds(oid):
		return s.table(ctx, func(tables *relationSet) *relation { return tables.byOID[oid] })
	}
	return builtIn().byOID[oid], nil
}

// table returns a table of the lake if it exists, and otherwise nil.
func (s *Snapshot) table(ctx context.Context, pick func(tables *relationSet) *relation) (*relation, error) {
	listed, err := s.listing(ctx)
	if err != nil || pick(listed.tables) == nil {
		return nil, err
	}
	if exists, err := s.exists(ctx, pick(listed.tables)); !exists || err != nil {
		return nil, err
	}
	return pick(listed.tables), nil
}

// Relation implements expr.Catalog.
func (s *Snapshot) Relation(ctx context.Context, oid uint32) (*tabledef.Summary, *tabledef.Index, error) {
	r, err := s.relationWith(ctx, oid)
	if r == nil {
		return nil, nil, err
	}
	summary, err := s.summaryOf(ctx, r)
	return summary, r.index, err
}

// Tables implements expr.Catalog.
func (s *Snapshot) Tables(ctx context.Context) ([]*tabledef.Summary, error) {
	tables, err := s.opened(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]*tabledef.Summary, len(tables))
	for i, table := range tables {
		summaries[i] = table.summary.value
	}
	return summaries, nil
}
