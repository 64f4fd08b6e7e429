package catalog

import (
	"context"

	"lancegate/internal/source/hudi"
	"lancegate/internal/tabledef"
)

// CreateHudiTable returns where a new Hudi table goes: in a folder of just its name, unless that holds anything.
func (d *Draft) CreateHudiTable(ctx context.Context, name tabledef.Name) (location hudi.Location, _ error) {
	state, err := d.State(ctx)
	if err == nil {
		err = state.checkNewTable(ctx, name)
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
	return d.catalog.at(name, folder).hudi(), d.takeFolder(ctx, name, folder, true)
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
	if format, err := s.catalog.at(name, s.Folders[name][0]).versionedFormat(ctx); err != nil {
		return "", false, err
	} else if format == tabledef.HudiFormat {
		return s.bareFolder(ctx, name)
	}
	folder = s.catalog.ownFolders(name)[0]
	format, err := s.catalog.at(name, folder).versionedFormat(ctx)
	return folder, format != "", err
}
