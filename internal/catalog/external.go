package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Metastore is a catalog outside the lake, whose databases are served as schemas. All methods may run concurrently.
type Metastore interface {
	Databases(ctx context.Context) ([]string, error)
	// Tables returns none for a database that is gone.
	Tables(ctx context.Context, database string) ([]Registered, error)
}

// Registered is a metastore's table.
type Registered struct {
	tabledef.Entry
	// Failure says, with a SQLSTATE, why the table cannot be read, or is nil. The Name is set anyway.
	Failure error
	// Partitions lists those of a partitioned Parquet table. If it is nil or returns nil, the folders decide.
	Partitions func(ctx context.Context) ([]tabledef.Partition, error)
}

const (
	// databasesTimeout bounds how long a statement waits to learn of an outage.
	databasesTimeout, tablesTimeout = 10 * time.Second, 2 * time.Minute
	// recoveryWait is how long one that can do without the metastore waits to see whether an outage has ended.
	recoveryWait = 100 * time.Millisecond
)

// external is what a metastore has said.
type external struct {
	metastore Metastore
	delay     time.Duration
	databases remembered[[]string]
	// tables holds a *remembered[map[string]*declaration] for each database that was looked into.
	tables sync.Map
}

func newExternal(metastore Metastore, delay time.Duration) *external {
	e := &external{metastore: metastore, delay: delay}
	e.databases.timeout, e.databases.ask = databasesTimeout, func(ctx context.Context) ([]string, error) {
		names, err := metastore.Databases(ctx)
		if last := e.databases.latest.Load(); err != nil && (last == nil || last.failure == nil) {
			slog.WarnContext(ctx, "the metastore does not answer, so its tables are left out of listings", "error", err)
		}
		return names, errMetastore(err)
	}
	return e
}

// errMetastore does not wrap its cause, whose deadline is not the statement's.
func errMetastore(cause error) error {
	if cause == nil {
		return nil
	}
	return sqlerr.New(sqlerr.IOError, "asking the metastore: %v", cause).WithHint("The lake's own tables can be used without it.")
}

// need lets only queries reuse answers from before their statement.
func (s *State) need(ctx context.Context) (n need) {
	if s.sight != nil {
		n.since = s.sight.started
	} else {
		n.since = time.Now()
	}
	if store.AllowsStale(ctx) {
		n.delay = s.catalog.external.delay
	}
	return n
}

// databases returns the list as it was last given, which is empty without a metastore. It waits for a new one unless there is an outage.
func (s *State) databases(ctx context.Context) []string {
	if s.catalog.external == nil {
		return nil
	}
	list, n := &s.catalog.external.databases, s.need(ctx)
	switch latest := list.latest.Load(); {
	case latest.meets(n):
	case latest == nil || latest.failure == nil:
		_, _ = list.get(ctx, n)
	case s.sight == nil || !s.sight.hasWaited.Swap(true):
		select {
		case <-list.refresh(ctx):
		case <-time.After(recoveryWait):
		}
	}
	if latest := list.latest.Load(); latest != nil {
		return latest.value
	}
	return nil
}

// liveDatabases returns those that can be schemas, and none during an outage.
func (s *State) liveDatabases(ctx context.Context) []string {
	names := s.databases(ctx)
	if len(names) == 0 || s.catalog.external.databases.latest.Load().failure != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.catalog.canBeDatabase(name) })
}

func (c *Catalog) canBeDatabase(name string) bool {
	_, ok := c.schemaFolder(name)
	return ok && !strings.HasPrefix(name, "pg_")
}

// isDatabase reports whether the metastore has a schema. During an outage, one of the lake's own is taken for none, unless it was one before.
func (s *State) isDatabase(ctx context.Context, schema string) (bool, error) {
	if s.catalog.external == nil || !s.catalog.canBeDatabase(schema) {
		return false, nil
	}
	list := &s.catalog.external.databases
	if !slices.Contains(s.databases(ctx), schema) {
		if latest := list.latest.Load(); latest == nil || latest.failure == nil {
			return false, ctx.Err()
		} else if isOwn, err := s.hasOwnSchema(ctx, schema); isOwn || err != nil {
			return false, err
		}
	}
	names, err := list.get(ctx, s.need(ctx))
	return err == nil && slices.Contains(names, schema), err
}

// registered returns a metastore's table, or nil.
func (s *State) registered(ctx context.Context, name tabledef.Name) (*declaration, error) {
	if isDatabase, err := s.isDatabase(ctx, name.Schema); !isDatabase {
		return nil, err
	}
	tables, err := s.registeredIn(ctx, name.Schema)
	return tables[name.Table], err
}

// registeredNames is for listings, which pass over a database that cannot be read.
func (s *State) registeredNames(ctx context.Context, schema string) (names []tabledef.Name) {
	if !slices.Contains(s.liveDatabases(ctx), schema) {
		return nil
	}
	tables, err := s.registeredIn(ctx, schema)
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "a database of the metastore is left out of a listing", "database", schema, "error", err)
	}
	for table := range maps.Keys(tables) {
		names = append(names, tabledef.Name{Schema: schema, Table: table})
	}
	return names
}

func (s *State) registeredIn(ctx context.Context, database string) (map[string]*declaration, error) {
	type tables = map[string]*declaration
	c := s.catalog
	known, ok := c.external.tables.Load(database)
	if !ok {
		known, _ = c.external.tables.LoadOrStore(database, &remembered[tables]{timeout: tablesTimeout, ask: func(ctx context.Context) (tables, error) {
			listed, err := c.external.metastore.Tables(ctx, database)
			declared := tables{}
			for _, table := range listed {
				declared[table.Name] = c.declareRegistered(table)
			}
			return declared, errMetastore(err)
		}})
	}
	declared, err := known.(*remembered[tables]).get(ctx, s.need(ctx))
	if err != nil {
		return nil, err
	}
	return declared, nil
}

func (c *Catalog) declareRegistered(table Registered) *declaration {
	if table.Failure != nil {
		return &declaration{Entry: tabledef.Entry{Name: table.Name}, failure: table.Failure}
	}
	declared := c.declare(table.Entry, "", "")
	if table.Partitions == nil || table.Format != tabledef.ParquetFormat || len(table.PartitionColumns) == 0 {
		return declared
	}
	declared.partitions = &remembered[[]tabledef.Partition]{timeout: tablesTimeout, ask: func(ctx context.Context) ([]tabledef.Partition, error) {
		partitions, err := table.Partitions(ctx)
		if sqlerr.Is(err, sqlerr.FeatureNotSupported) || sqlerr.Is(err, sqlerr.InvalidTableDefinition) {
			return nil, err
		} else if err != nil {
			return nil, errMetastore(err)
		}
		partitions = slices.Clone(partitions)
		for i, partition := range partitions {
			if partitions[i].Location, err = c.partitionKey(table.Location, declared.Location, partition.Location); err != nil {
				return nil, fmt.Errorf("partition %q: %w", strings.Join(partition.Values, "/"), err)
			}
		}
		return partitions, nil
	}}
	return declared
}

// partitionKey spares the many partitions inside their table's folder the work of resolving.
func (c *Catalog) partitionKey(tableLocation, tableKey, location string) (string, error) {
	below, isInside := strings.CutPrefix(strings.TrimSuffix(location, "/"), strings.TrimSuffix(tableLocation, "/")+"/")
	if isInside && path.Clean("/"+below) == "/"+below {
		return tableKey + "/" + below, nil
	}
	key, err := c.keyOf("", location)
	if err == nil {
		err = store.CheckLinks(c.lake, key)
	}
	return key, err
}

// partitionsOf returns nil unless a metastore lists them, and then perhaps an empty list.
func (s *State) partitionsOf(ctx context.Context, place Place) ([]tabledef.Partition, error) {
	if place.declared.partitions == nil {
		return nil, nil
	}
	partitions, err := place.declared.partitions.get(ctx, s.need(ctx))
	if err != nil || s.catalog.refs == nil {
		return partitions, err
	}
	partitions = slices.Clone(partitions)
	for i := 0; i < len(partitions) && err == nil; i++ {
		partitions[i].Location, _, err = s.pinKey(ctx, partitions[i].Location)
	}
	return partitions, err
}
