// Package catalog resolves names to tables. A lake's root is schema public, and each folder in it
// that is not a table is a schema. Nothing is remembered: every lookup asks the lake.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// The schemas that always exist.
const (
	Public = "public"
	System = "pg_catalog"
)

const lanceSuffix = ".lance"

// Catalog is the tables of one lake. It may be shared.
type Catalog struct {
	lake  store.Store
	cache *store.Cache
}

// New returns the catalog of a lake. The cache may be nil.
func New(lake store.Store, cache *store.Cache) *Catalog { return &Catalog{lake: lake, cache: cache} }

// isFolderName reports whether a name is one visible folder, and so cannot lead anywhere else.
func isFolderName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

func schemaFolder(schema string) (prefix string, ok bool) {
	if schema == Public {
		return "", true
	}
	return schema + "/", schema != System && isFolderName(schema) && !strings.HasSuffix(schema, lanceSuffix)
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
	if name.Schema == System {
		return systemTables()[name.Table], nil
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
	if name.Schema == System {
		return lance.Location{}, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to create %q", name)
	} else if locations == nil || strings.Contains(name.Table, "@") {
		return lance.Location{}, sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a table", name.Table).
			WithHint(`A table is a folder, so its name cannot start with "." or hold "/" or "@".`)
	}
	return locations[0], nil
}

// HasSchema reports whether a schema exists.
func (c *Catalog) HasSchema(ctx context.Context, schema string) (bool, error) {
	if _, ok := schemaFolder(schema); !ok || schema == Public {
		return ok || schema == System, nil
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
	var names []tabledef.Name
	for _, entry := range entries {
		if entry.Folder && isFolderName(entry.Name) {
			names = append(names, tabledef.Name{Schema: schema, Table: strings.TrimSuffix(entry.Name, lanceSuffix)})
		}
	}
	return names, err
}
