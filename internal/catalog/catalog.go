// Package catalog resolves names to tables. A lake's root is schema public, and each folder in it
// that is not a table is a schema. Nothing is remembered: every lookup asks the lake.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/catalog/system"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

const lanceSuffix = ".lance"

// Catalog is the tables of one lake. It may be shared.
type Catalog struct {
	lake  store.Store
	cache *store.Cache
}

// New returns the catalog of a lake. The cache may be nil.
func New(lake store.Store, cache *store.Cache) *Catalog { return &Catalog{lake: lake, cache: cache} }

// AllowStale returns a context under which lookups may miss what others changed within the lake's delay.
func (c *Catalog) AllowStale(ctx context.Context) context.Context { return store.AllowStale(ctx) }

// isFolderName reports whether a name is one visible folder, and so cannot lead anywhere else.
func isFolderName(name string) bool {
	return name != "" && name[0] != '.' && !strings.Contains(name, "/") && pgtypes.CheckEncoding(name) == nil
}

func schemaFolder(schema string) (prefix string, ok bool) {
	if schema == system.Public {
		return "", true
	}
	return schema + "/", !system.IsSchema(schema) && isFolderName(schema) && !strings.HasSuffix(schema, lanceSuffix)
}

// locations returns where a table may be: in NAME.lance, or in a folder of just its name.
func (c *Catalog) locations(name tabledef.Name) []lance.Location {
	prefix, ok := schemaFolder(name.Schema)
	if !ok || !isFolderName(name.Table) {
		return nil
	}
	folder := prefix + name.Table + lanceSuffix
	found := []lance.Location{lance.At(name, c.lake, c.cache, folder), lance.At(name, c.lake, c.cache, folder[:len(folder)-len(lanceSuffix)])}
	if strings.HasSuffix(name.Table, lanceSuffix) {
		return found[:1] // the other is the folder of the table without the suffix
	}
	return found
}

// Open returns the newest version of a table, or nil. The name has a schema. "table@cursor" names an earlier version.
func (c *Catalog) Open(ctx context.Context, name tabledef.Name) (pushdown.Source, error) {
	if system.IsSchema(name.Schema) {
		return system.Open(name), nil
	}
	source, err := c.open(ctx, name, "")
	if at := strings.LastIndexByte(name.Table, '@'); source == nil && err == nil && at > 0 && at < len(name.Table)-1 {
		source, err = c.open(ctx, tabledef.Name{Schema: name.Schema, Table: name.Table[:at]}, name.Table[at+1:])
	}
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", name.Table, err)
	} else if source == nil {
		return nil, nil
	}
	return source, nil
}

func (c *Catalog) open(ctx context.Context, name tabledef.Name, cursor string) (*lance.Source, error) {
	for _, location := range c.locations(name) {
		if source, err := location.Open(ctx, cursor); source != nil || err != nil {
			return source, err
		}
	}
	return nil, nil
}

// Locate finds a table without opening it, so that a damaged one can still be dropped.
func (c *Catalog) Locate(ctx context.Context, name tabledef.Name) (location lance.Location, exists bool, err error) {
	for _, location := range c.locations(name) {
		if exists, err := location.Exists(ctx); exists || err != nil {
			return location, exists, err
		}
	}
	return location, false, nil
}

// Place returns where a new table goes.
func (c *Catalog) Place(name tabledef.Name) (lance.Location, error) {
	locations := c.locations(name)
	if system.IsSchema(name.Schema) {
		return lance.Location{}, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to create %q", name)
	} else if locations == nil || strings.Contains(name.Table, "@") {
		return lance.Location{}, sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a table", name.Table).
			WithHint(`A table is a folder, so its name cannot start with "." or hold "/" or "@".`)
	}
	return locations[0], nil
}

// HasSchema reports whether a schema exists.
func (c *Catalog) HasSchema(ctx context.Context, schema string) (bool, error) {
	if _, ok := schemaFolder(schema); !ok || schema == system.Public {
		return ok || system.IsSchema(schema), nil
	}
	entries, err := c.lake.List(ctx, "")
	if err != nil || !slices.Contains(entries, store.Entry{Name: schema, Folder: true}) {
		return false, err
	}
	isTable, err := lance.At(tabledef.Name{}, c.lake, c.cache, schema).Exists(ctx)
	return !isTable, err
}

// Candidates returns a name for each folder of a schema that may be a table.
func (c *Catalog) Candidates(ctx context.Context, schema string) ([]tabledef.Name, error) {
	prefix, ok := schemaFolder(schema)
	if !ok {
		return nil, nil
	}
	entries, err := c.lake.List(ctx, strings.TrimSuffix(prefix, "/"))
	return candidatesIn(schema, entries), err
}

func candidatesIn(schema string, entries []store.Entry) (names []tabledef.Name) {
	for _, entry := range entries {
		if entry.Folder && isFolderName(entry.Name) {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(entry.Name, lanceSuffix)})
		}
	}
	return names
}

// Names returns the schemas that are folders, and a name for each folder that may be a table. It opens no table.
func (c *Catalog) Names(ctx context.Context) (schemas []string, tables []tabledef.Name, err error) {
	entries, err := c.lake.List(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	inside := make([][]tabledef.Name, len(entries))
	isSchema := make([]bool, len(entries))
	err = parallel.For(ctx, len(entries), func(_, i int) error {
		if prefix, ok := schemaFolder(entries[i].Name); ok && prefix != "" && entries[i].Folder {
			// A folder that cannot be listed is passed over, so that it hides no other.
			isTable, err := lance.At(tabledef.Name{}, c.lake, c.cache, entries[i].Name).Exists(ctx)
			if isSchema[i] = !isTable && err == nil; isSchema[i] {
				inside[i], err = c.Candidates(ctx, entries[i].Name)
			}
			return store.Outage(err)
		}
		return nil
	})
	for i, entry := range entries {
		if isSchema[i] {
			schemas = append(schemas, entry.Name)
		}
	}
	return schemas, append(candidatesIn(system.Public, entries), slices.Concat(inside...)...), cmp.Or(err, ctx.Err())
}
