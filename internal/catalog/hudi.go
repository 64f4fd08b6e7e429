package catalog

import (
	"context"
	"fmt"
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

// Place is a folder that may hold a table of any format. Lance comes first.
type Place struct{ lance.Location }

// Hudi returns the same folder as that of a Hudi table.
func (p Place) Hudi() hudi.Location {
	return hudi.Location{Name: p.Name, Lake: p.Table.Lake, Cache: p.Table.Cache, Folder: p.Table.Folder}
}

// IsHudi reports whether the table is a Hudi table.
func (p Place) IsHudi(ctx context.Context) (bool, error) {
	if isLance, err := p.Location.Exists(ctx); isLance || err != nil {
		return false, err
	}
	return p.Hudi().Exists(ctx)
}

// Exists reports whether there is a table, readable or not.
func (p Place) Exists(ctx context.Context) (bool, error) {
	if exists, err := p.Location.Exists(ctx); exists || err != nil {
		return exists, err
	}
	return p.Hudi().Exists(ctx)
}

// Seal returns a text that tells the table from any other, or "" if there is none.
func (p Place) Seal(ctx context.Context) (string, error) {
	if seal, err := p.Location.Seal(ctx); seal != "" || err != nil {
		return seal, err
	}
	return p.Hudi().Seal(ctx)
}

// HasSeal reports whether the table is still the one that a seal was taken from.
func (p Place) HasSeal(ctx context.Context, seal string) (bool, error) {
	if has, err := p.Location.HasSeal(ctx, seal); has || err != nil {
		return has, err
	}
	now, err := p.Hudi().Seal(ctx)
	return now != "" && now == seal, err
}

// Drop deletes the table.
func (p Place) Drop(ctx context.Context) error {
	if isHudi, err := p.IsHudi(ctx); err != nil {
		return err
	} else if isHudi {
		return p.Hudi().Drop(ctx)
	}
	return p.Location.Drop(ctx)
}

// OpenHudi returns a Hudi table as it stands, or nil. "table@cursor" names an earlier state, and table_ro the base files alone.
func (s *State) OpenHudi(ctx context.Context, name tabledef.Name) (source *hudi.Source, err error) {
	source, err = s.openHudi(ctx, name)
	table, cursor := splitCursor(name)
	if source == nil && err == nil && cursor != "" {
		source, err = s.openHudi(ctx, table)
	}
	if bare, isOptimized := strings.CutSuffix(table.Table, readOptimizedSuffix); source == nil && err == nil && isOptimized {
		if source, err = s.openHudi(ctx, tabledef.Name{Schema: name.Schema, Table: bare}); source != nil && err == nil {
			source = source.ReadOptimized()
		}
	}
	if source != nil && err == nil && source.Name != name {
		source, err = source.At(ctx, history.PointOf(cursor, &pgtypes.Env{Zone: time.UTC}))
	}
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", name.Table, err)
	}
	return source, nil
}

func (s *State) openHudi(ctx context.Context, name tabledef.Name) (source *hudi.Source, _ error) {
	folders, err := s.folders(ctx, name)
	for i := 0; i < len(folders) && source == nil && err == nil; i++ {
		source, err = s.catalog.at(name, folders[i]).Hudi().Open(ctx)
	}
	return source, err
}

// CreateHudiTable returns where a new Hudi table goes: in a folder of just its name, unless that holds anything.
func (d *Draft) CreateHudiTable(ctx context.Context, name tabledef.Name) (location hudi.Location, _ error) {
	state, err := d.State(ctx)
	if err == nil {
		err = state.checkNew(ctx, name)
	}
	if err != nil {
		return location, err
	}
	folder, isTaken, err := state.bareFolder(ctx, name)
	if err != nil {
		return location, err
	} else if _, isDropped := state.Dropped[folder]; isTaken || isDropped || state.claimed[folder] {
		folder = d.catalog.spareFolder(name)
	}
	return d.catalog.at(name, folder).Hudi(), d.takeFolder(ctx, name, folder, true)
}

// bareFolder returns the folder that a Hudi table of some name belongs in. It is taken if it holds files, or is a schema.
func (s *State) bareFolder(ctx context.Context, name tabledef.Name) (folder string, isTaken bool, _ error) {
	own := s.catalog.ownFolders(name)
	folder = own[len(own)-1]
	entries, err := s.catalog.lake.List(ctx, folder)
	if _, isSchemaName := s.catalog.schemaFolder(folder); err != nil || len(entries) > 0 || !isSchemaName || folder == s.catalog.root {
		return folder, len(entries) > 0, err
	}
	isTaken, err = s.HasSchema(ctx, folder)
	return folder, isTaken, err
}

// ownFolder returns the folder that a placed table should move to, and whether something is in the way.
func (s *State) ownFolder(ctx context.Context, name tabledef.Name) (folder string, isTaken bool, _ error) {
	if isHudi, err := s.catalog.at(name, s.Folders[name][0]).IsHudi(ctx); err != nil {
		return "", false, err
	} else if isHudi {
		return s.bareFolder(ctx, name)
	}
	folder = s.catalog.ownFolders(name)[0]
	isTaken, err := s.catalog.at(name, folder).Exists(ctx)
	return folder, isTaken, err
}
