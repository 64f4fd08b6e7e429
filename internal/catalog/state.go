package catalog

import (
	"context"
	"fmt"
	"slices"

	"lancegate/internal/catalog/record"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

// State resolves names by one version of the record, with any edits of a transaction. Only an edit may change it;
// otherwise it may be shared. All its names have a schema.
type State struct {
	record.Record
	catalog *Catalog
	version *record.Version
	// claimed holds the folders that Folders lists.
	claimed map[string]bool
	// planned says, of each folder in which the transaction makes a table, whether its edits so far leave one there.
	planned map[string]bool
}

func newState(c *Catalog, version *record.Version, contents record.Record) *State {
	s := &State{Record: contents, catalog: c, version: version, claimed: map[string]bool{}, planned: map[string]bool{}}
	for _, folders := range contents.Folders {
		for _, folder := range folders {
			s.claimed[folder] = true
		}
	}
	return s
}

func (s *State) clone() *State {
	copied := newState(s.catalog, s.version, s.Clone())
	for folder, holds := range s.planned {
		copied.planned[folder] = holds
	}
	return copied
}

// place says where a table is, or with no folder that the record has nothing to say of the name.
func (s *State) place(name tabledef.Name, folders ...string) {
	for _, folder := range s.Folders[name] {
		delete(s.claimed, folder)
	}
	if delete(s.Folders, name); len(folders) == 0 || len(folders) == 1 && slices.Contains(s.catalog.ownFolders(name), folders[0]) {
		return
	}
	s.Folders[name] = folders
	s.declare(name.Schema)
	for _, folder := range folders {
		s.claimed[folder] = true
	}
}

// folders returns where a table may be, in the order in which to look.
func (s *State) folders(ctx context.Context, name tabledef.Name) ([]string, error) {
	if placed := s.Folders[name]; placed != nil || s.Views[name] != nil {
		return placed, nil
	}
	var failure error
	return slices.DeleteFunc(s.catalog.ownFolders(name), func(folder string) bool {
		dropped, err := s.isDropped(ctx, folder)
		if err != nil {
			failure = err
		}
		return dropped || s.claimed[folder]
	}), failure
}

// isDropped no longer holds once another writer has committed to the folder, so that a drop which
// was cut short hides and deletes nothing but what it was meant for.
func (s *State) isDropped(ctx context.Context, folder string) (bool, error) {
	dropped, isListed := s.Dropped[folder]
	if !isListed || dropped.Version == "" {
		return isListed, nil
	}
	seal, err := s.catalog.at(dropped.Name, folder).Seal(ctx)
	return seal == dropped.Version, err
}

// Locate finds a table without opening it, so that a damaged one can still be dropped.
func (s *State) Locate(ctx context.Context, name tabledef.Name) (location Place, exists bool, _ error) {
	folders, err := s.folders(ctx, name)
	for i := 0; i < len(folders) && !exists && err == nil; i++ {
		location = s.catalog.at(name, folders[i])
		holds, isPlanned := s.planned[folders[i]]
		if exists = holds; !isPlanned {
			exists, err = location.Exists(ctx)
		}
	}
	return location, exists, err
}

// Exists reports whether there is a view or a table, readable or not.
func (s *State) Exists(ctx context.Context, name tabledef.Name) (bool, error) {
	_, exists, err := s.Locate(ctx, name)
	return exists || s.Views[name] != nil, err
}

// Open returns the newest committed version of a table, or nil. "table@cursor" names an earlier version.
func (s *State) Open(ctx context.Context, name tabledef.Name) (*lance.Source, error) {
	source, err := s.open(ctx, name, "")
	if table, cursor := splitCursor(name); source == nil && err == nil && cursor != "" {
		source, err = s.open(ctx, table, cursor)
	}
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", name.Table, err)
	}
	return source, nil
}

func (s *State) open(ctx context.Context, name tabledef.Name, cursor string) (source *lance.Source, _ error) {
	folders, err := s.folders(ctx, name)
	for i := 0; i < len(folders) && source == nil && err == nil; i++ {
		source, err = s.catalog.at(name, folders[i]).Open(ctx, cursor)
	}
	return source, err
}
