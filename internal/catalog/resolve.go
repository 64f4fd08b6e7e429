package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lancegate/internal/history"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

// readOptimizedSuffix is the one under which Hudi registers the base files of a table.
const readOptimizedSuffix = "_ro"

// reach says where a name is looked up. The lake comes first, so its tables never need a metastore.
type reach bool

const (
	// inLake is the record, then the definitions, then the folders.
	inLake reach = false
	// beyondLake is the metastore, then the branches and tags of Lance tables.
	beyondLake reach = true
)

// lead is where a name may have its table: in the first of some folders that holds one.
type lead struct {
	// Place has all but the folder.
	Place
	folders []string
}

func leadTo(place Place) lead { return lead{Place: place, folders: []string{place.Table.Folder}} }

func (l *lead) at(i int) Place {
	place := l.Place
	place.Table.Folder = l.folders[i]
	return place
}

// follow returns a lead without folders if there can be no such table.
func (s *State) follow(ctx context.Context, name tabledef.Name, where reach) (lead, error) {
	if s.Views[name] != nil {
		return lead{}, nil
	} else if where == beyondLake {
		return s.followBeyond(ctx, name)
	}
	found := lead{Place: s.catalog.at(name, ""), folders: s.Folders[name]}
	if found.folders != nil {
		return found, nil
	}
	scope, err := s.scopeOf(ctx, name.Schema)
	if !scope.exists {
		return lead{}, err
	}
	defined, err := s.definitionsIn(ctx, scope.prefix)
	if err != nil {
		return lead{}, err
	} else if declared := defined.byName[name.Table]; declared != nil {
		place, err := s.declaredPlace(ctx, name, declared, scope.fixed)
		return leadTo(place), err
	}
	found.Fixed, found.folders = scope.fixed, slices.DeleteFunc(foldersIn(scope.prefix, name.Table), func(folder string) bool {
		isDropped, failure := s.isDropped(ctx, folder)
		err = cmp.Or(err, failure)
		return isDropped || s.claimed[folder]
	})
	return found, err
}

func (s *State) followBeyond(ctx context.Context, name tabledef.Name) (lead, error) {
	declared, err := s.registered(ctx, name)
	if err != nil {
		return lead{}, err
	} else if declared != nil {
		place, err := s.declaredPlace(ctx, name, declared, nil)
		return leadTo(place), err
	}
	place, exists, err := s.lanceRef(ctx, name)
	if !exists {
		return lead{}, err
	}
	return leadTo(place), nil
}

// Locate finds a table without opening it, so that a damaged one can still be dropped. One that is
// declared exists, whatever is wrong with its declaration.
func (s *State) Locate(ctx context.Context, name tabledef.Name) (Place, bool, error) {
	if place, exists, err := s.locate(ctx, name, inLake); exists || err != nil {
		return place, exists, err
	}
	return s.locate(ctx, name, beyondLake)
}

func (s *State) locate(ctx context.Context, name tabledef.Name, where reach) (Place, bool, error) {
	found, err := s.follow(ctx, name, where)
	for i := 0; i < len(found.folders) && err == nil; i++ {
		place := found.at(i)
		holds, isPlanned := s.planned[place.Table.Folder]
		if !isPlanned && place.declared == nil {
			place.Format, err = s.formatIn(ctx, place)
		}
		if err == nil && (holds || place.Format != "" || place.declared != nil) {
			return place, true, nil
		}
	}
	return Place{}, false, err
}

// Exists reports whether there is a view or a table, readable or not.
func (s *State) Exists(ctx context.Context, name tabledef.Name) (bool, error) {
	_, exists, err := s.Locate(ctx, name)
	return exists || s.Views[name] != nil, err
}

// Open returns the newest committed state of a table, if there is one. "table@cursor" names an earlier state, and
// table_ro the base files of a Hudi table.
func (s *State) Open(ctx context.Context, name tabledef.Name) (Table, error) {
	table, err := s.openSpelled(ctx, name, inLake)
	if !table.Exists() && err == nil {
		table, err = s.openSpelled(ctx, name, beyondLake)
	}
	if err != nil {
		return Table{}, fmt.Errorf("table %q: %w", name.Table, err)
	}
	return table, nil
}

// OpenWritable returns the newest version of a Lance table that can be written, or nil. It opens no other table.
func (s *State) OpenWritable(ctx context.Context, name tabledef.Name) (*lance.Source, error) {
	place, _, err := s.Locate(ctx, name)
	if place.Format != tabledef.LanceFormat || place.Fixed != nil {
		return nil, err
	}
	table, err := s.Open(ctx, name)
	return table.Lance, err
}

func (s *State) openSpelled(ctx context.Context, name tabledef.Name, where reach) (Table, error) {
	table, err := s.open(ctx, name, "", where)
	bare, cursor := splitCursor(name)
	if !table.Exists() && err == nil && cursor != "" {
		table, err = s.open(ctx, bare, cursor, where)
	}
	stem, isOptimized := strings.CutSuffix(bare.Table, readOptimizedSuffix)
	if table.Exists() || err != nil || !isOptimized {
		return table, err
	}
	bare.Table = stem
	if place, _, err := s.locate(ctx, bare, where); place.Format != tabledef.HudiFormat {
		return Table{}, err
	}
	table, err = s.open(ctx, bare, cursor, where)
	return table.readOptimized(), err
}

func (t Table) readOptimized() Table {
	if source, isHudi := t.Other.(*hudi.Source); isHudi {
		t.Other = source.ReadOptimized()
	}
	return t
}

// open tries Lance in all places first, so that the other formats cost such a table nothing.
func (s *State) open(ctx context.Context, name tabledef.Name, cursor string, where reach) (table Table, _ error) {
	found, err := s.follow(ctx, name, where)
	if err == nil && found.declared != nil {
		return s.openDeclared(ctx, found.Place, cursor)
	}
	for i := 0; i < len(found.folders) && !table.Exists() && err == nil; i++ {
		table, err = found.at(i).open(ctx, nil, cursor)
	}
	for i := 0; i < len(found.folders) && !table.Exists() && err == nil; i++ {
		table, err = s.discover(ctx, found.at(i), cursor)
	}
	return table, err
}

// discover opens a table of any format but Lance.
func (s *State) discover(ctx context.Context, place Place, cursor string) (table Table, err error) {
	for _, f := range formats {
		isLikely := place.suits(f)
		if f.name == tabledef.ParquetFormat {
			isLikely, err = s.isPlainTable(ctx, place)
		}
		if isLikely && err == nil {
			table, err = place.open(ctx, f, cursor)
		}
		if table.Exists() || err != nil {
			break
		}
	}
	return table, err
}

// open takes a nil format for Lance.
func (p Place) open(ctx context.Context, f *format, cursor string) (table Table, err error) {
	table = Table{Fixed: p.Fixed, lake: p.Table.Lake, declared: p.declared}
	if f == nil {
		if cursor == "" {
			cursor = p.cursor
		}
		table.Lance, err = p.Open(ctx, cursor)
	} else if table.Other, err = f.open(ctx, p); table.Other != nil && cursor != "" {
		table.Other, err = f.earlier(ctx, table.Other, history.PointOf(cursor, &pgtypes.Env{Zone: time.UTC}))
	}
	if err != nil || !table.Exists() {
		return Table{}, err
	}
	return table, nil
}
