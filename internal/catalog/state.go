package catalog

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lancegate/internal/catalog/record"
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
	// sight is nil where asking again costs less than remembering.
	sight *sight
}

// sight is what one statement has seen besides the record. It may be shared.
type sight struct {
	started time.Time
	// pins is the transaction's, and nil unless the lake is a lakeFS repository.
	pins *pins
	// definitions holds a *definitions for each prefix.
	definitions sync.Map
	// hasWaited is set once the statement has waited for an outage of the metastore to end.
	hasWaited atomic.Bool
}

// seenWith returns the same names for a statement.
func (s *State) seenWith(seen *sight) *State {
	if s.sight == seen {
		return s
	}
	copied := *s
	copied.sight = seen
	return &copied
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
	copied.sight = s.sight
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
