// Package catalog resolves names to tables and views. A lake's root is schema public, and each folder in it
// that is not a table is a schema. The lake's record adds what folders cannot say, and definition files and a metastore
// declare further tables. Every statement asks the lake anew.
package catalog

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"lancegate/internal/catalog/record"
	"lancegate/internal/catalog/system"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const (
	lanceSuffix = ".lance"
	// spareMark is in the name of a folder that only the record can lead to.
	spareMark = "@lg-"
)

// Catalog is the tables of one lake. It may be shared.
type Catalog struct {
	lake  store.Store
	cache *store.Cache
	// root is the schema of the lake's root.
	root   string
	log    record.Log
	latest atomic.Pointer[State]
	// bare is the names while absence holds: the root has neither a record nor definitions.
	bare    *State
	absence store.Absence
	// definitions holds those that were last read, by the prefix of their schema.
	definitions *otter.Cache[string, *definitions]
	// external and refs may be nil.
	external *external
	refs     *store.LakeFS
}

// Options holds what a catalog knows besides its lake.
type Options struct {
	// Metastore may be nil. Queries reuse its answers for MetastoreDelay.
	Metastore      Metastore
	MetastoreDelay time.Duration
	// LakeFS is nil unless the lake is a repository whose refs are to be pinned.
	LakeFS *store.LakeFS
}

// New returns the catalog of a lake. The cache may be nil.
func New(lake store.Store, cache *store.Cache) *Catalog { return NewWith(lake, cache, Options{}) }

// NewWith is New with some options.
func NewWith(lake store.Store, cache *store.Cache, options Options) *Catalog {
	c := &Catalog{lake: lake, cache: cache, root: system.Public, log: record.Log{Lake: lake}, refs: options.LakeFS}
	c.bare, c.absence.Names = newState(c, record.Blank, record.Record{}), []string{record.Root, tabledef.DefinitionsFolder}
	c.definitions = otter.Must(&otter.Options[string, *definitions]{
		MaximumWeight: keptDefinitions,
		Weigher:       func(_ string, d *definitions) uint32 { return uint32(len(d.files)) },
	})
	if options.Metastore != nil {
		c.external = newExternal(options.Metastore, options.MetastoreDelay)
	}
	return c
}

// Temporary returns an empty catalog of one schema, for a session's own tables, and a function that deletes it.
// It lies inside a folder of this machine, or for "" in the system's place for temporary files.
func (c *Catalog) Temporary(inside string) (_ *Catalog, remove func() error, _ error) {
	lake, err := store.NewTemporary(inside)
	if err != nil {
		return nil, nil, err
	}
	temporary := New(lake, c.cache)
	temporary.root = system.Temporary
	return temporary, lake.Close, nil
}

// AllowStale returns a context under which lookups may miss what others changed within the lake's delay.
func (c *Catalog) AllowStale(ctx context.Context) context.Context { return store.AllowStale(ctx) }

// committed returns the names as they stand, and the same pointer until the record changes.
func (c *Catalog) committed(ctx context.Context) (*State, error) {
	version, err := c.log.Latest(ctx)
	if err != nil {
		return nil, err
	} else if known := c.latest.Load(); known != nil && known.version == version {
		return known, nil
	}
	state := newState(c, version, version.Record)
	c.latest.Store(state)
	return state, nil
}

// isFolderName reports whether a name is one visible folder, and so cannot lead anywhere else.
func isFolderName(name string) bool {
	return name != "" && name[0] != '.' && !strings.Contains(name, "/") && !strings.Contains(name, spareMark) && pgtypes.CheckEncoding(name) == nil
}

func (c *Catalog) schemaFolder(schema string) (prefix string, ok bool) {
	if schema == c.root {
		return "", true
	} else if c.isLive(schema) {
		schema = strings.TrimSuffix(schema, liveSuffix)
	}
	isReserved := system.IsSchema(schema) || schema == system.Temporary || schema == record.Root || schema == tabledef.DefinitionsFolder
	return schema + "/", !isReserved && isFolderName(schema) && !strings.HasSuffix(schema, lanceSuffix)
}

// ownFolders returns where a table is unless the record says otherwise: in NAME.lance, or in a folder of just its name.
func (c *Catalog) ownFolders(name tabledef.Name) []string {
	prefix, ok := c.schemaFolder(name.Schema)
	if !ok {
		return nil
	}
	return foldersIn(prefix, name.Table)
}

func foldersIn(prefix, table string) []string {
	if !isFolderName(table) {
		return nil
	}
	folder := prefix + table + lanceSuffix
	if strings.HasSuffix(table, lanceSuffix) {
		return []string{folder} // the other is the folder of the table without the suffix
	}
	return []string{folder, strings.TrimSuffix(folder, lanceSuffix)}
}

// spareFolder returns a new folder for a table whose own is taken.
func (c *Catalog) spareFolder(name tabledef.Name) string {
	prefix, _ := c.schemaFolder(name.Schema)
	return prefix + name.Table + spareMark + strings.ToLower(rand.Text()[:10]) + lanceSuffix
}

// IsSpare reports whether only the record can lead to a table.
func IsSpare(location lance.Location) bool { return strings.Contains(location.Table.Folder, spareMark) }

func (c *Catalog) at(name tabledef.Name, folder string) Place {
	return Place{Location: lance.At(name, c.lake, c.cache, folder)}
}

// splitCursor takes "table@cursor" apart. The cursor is empty for any other name.
func splitCursor(name tabledef.Name) (table tabledef.Name, cursor string) {
	if at := strings.LastIndexByte(name.Table, '@'); at > 0 && at < len(name.Table)-1 {
		return tabledef.Name{Schema: name.Schema, Table: name.Table[:at]}, name.Table[at+1:]
	}
	return name, ""
}
