// Package lance answers requests from Lance tables, and applies changes to them.
package lance

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/history"
	"lancegate/internal/pgtypes"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// Location is where a table is, or would be.
type Location struct {
	Name  tabledef.Name
	Table table.Table
	// Fixed is the error for any write, or nil.
	Fixed error
}

// At returns the location of a table in a folder of a lake.
func At(name tabledef.Name, lake store.Store, cache *store.Cache, folder string) Location {
	return Location{Name: name, Table: table.Table{Lake: lake, Cache: cache, Folder: folder}}
}

// Exists reports whether there is a table, readable or not.
func (l Location) Exists(ctx context.Context) (bool, error) { return l.Table.Exists(ctx) }

// Seal returns a text that tells the newest version from that of any other table, or "" if there is none.
func (l Location) Seal(ctx context.Context) (string, error) { return l.Table.Seal(ctx) }

// HasSeal reports whether the table still has the version that a seal was taken from.
func (l Location) HasSeal(ctx context.Context, seal string) (bool, error) {
	return l.Table.HasSeal(ctx, seal)
}

// IsAnchored reports whether the table's folder must not move.
func (l Location) IsAnchored(ctx context.Context) (bool, error) { return l.Table.IsAnchored(ctx) }

// Drop deletes the table.
func (l Location) Drop(ctx context.Context) error { return l.Table.Drop(ctx) }

// Open returns the newest version, or with a cursor the version of that number, tag or time. It returns nil if there is no table.
func (l Location) Open(ctx context.Context, cursor string) (*Source, error) {
	snapshot, err := l.snapshot(ctx, cursor)
	if errors.Is(err, table.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l.sourceOf(snapshot)
}

func (l Location) sourceOf(snapshot *table.Snapshot) (*Source, error) {
	// Where folders cannot move, one version may be known by several names.
	key := store.CacheKey{Object: snapshot.Identity, Kind: "source " + l.Name.Schema + "/" + l.Name.Table}
	if l.Fixed != nil {
		key.Part[0] = 1
	}
	return store.Cached(l.Table.Cache, key, func() (*Source, int, error) {
		return newSource(l, snapshot), 8 * int(snapshot.Identity.Size), nil
	})
}

func (l Location) snapshot(ctx context.Context, cursor string) (*table.Snapshot, error) {
	if cursor == "" {
		return l.Table.Latest(ctx)
	}
	return l.snapshotAt(ctx, history.PointOf(cursor, &pgtypes.Env{Zone: time.UTC}))
}

// Source is one version of a table. It implements pushdown.Source and pushdown.Storage.
type Source struct {
	Location Location

	snapshot   *table.Snapshot
	definition *tabledef.Table
	rows       int64
	// candidates, unless nil, holds the addresses that Splits is confined to.
	candidates *roaring64.Bitmap
	// share, unless nil, holds the only rows that queries see.
	share *indexes.Share
}

func newSource(location Location, snapshot *table.Snapshot) *Source {
	definition := define(location.Name, snapshot.Fields)
	definition.Comment = snapshot.Metadata(commentKey)
	return &Source{Location: location, snapshot: snapshot, definition: definition, rows: snapshot.Rows()}
}

// Named returns the same version under a name.
func (s *Source) Named(name tabledef.Name) *Source {
	if name == s.Location.Name {
		return s
	}
	return newSource(Location{Name: name, Table: s.Location.Table, Fixed: s.Location.Fixed}, s.snapshot)
}

func define(name tabledef.Name, fields []*file.Field) *tabledef.Table {
	definition := &tabledef.Table{Name: name}
	for _, field := range fields {
		// A column that cannot be read still has its place; reading it says why.
		t := pgtypes.Bytea
		if field.Unreadable == nil {
			t = pgtypes.FromArrow(field.Arrow())
		}
		definition.Columns = append(definition.Columns, tabledef.Column{
			Name: field.Name, TypeOID: t.OID, TypeMod: t.Mod, NotNull: !field.Nullable, Comment: field.Metadata[commentKey],
		})
	}
	applyRules(definition, fields)
	return definition
}

// IsSameVersion reports whether two sources, either of which may be nil, have the same rows for sure.
func (s *Source) IsSameVersion(other *Source) bool {
	return s == other || s != nil && other != nil && s.snapshot.Identity == other.snapshot.Identity
}

// Definition implements pushdown.Source.
func (s *Source) Definition() *tabledef.Table { return s.definition }

func (s *Source) fields(columns []int) []*file.Field {
	fields := make([]*file.Field, len(columns))
	for i, column := range columns {
		if column < len(s.snapshot.Fields) {
			fields[i] = s.snapshot.Fields[column]
		} else {
			fields[i] = stampFields[column-s.firstStamp()]
		}
	}
	return fields
}

// Fetch implements pushdown.Storage.
func (s *Source) Fetch(ctx context.Context, columns []int, addresses []uint64) (columnar.Batch, error) {
	return s.snapshot.Take(ctx, s.fields(columns), addresses)
}

// Plan implements pushdown.Source.
func (s *Source) Plan(ctx context.Context, request *pushdown.Request) (access pushdown.Access, err error) {
	if request.Nearest == nil {
		return s.planScan(ctx, request, func(narrowed *Source) pushdown.Storage { return narrowed })
	}
	access, err = s.planSearch(ctx, request)
	access.TableRows = s.rows
	return s.withShard(access), err
}

// Observe implements pushdown.Source.
func (s *Source) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return store.Observe(ctx, func(key string, bytes int64) {
		switch key = strings.TrimPrefix(key, s.Location.Table.Folder); {
		case strings.Contains(key, "/_indices/"):
			stats.IndexReads.Add(1)
			stats.IndexBytes.Add(bytes)
		case strings.HasSuffix(key, ".lance"), strings.HasSuffix(key, ".blob"):
			stats.DataReads.Add(1)
			stats.DataBytes.Add(bytes)
		}
	})
}
