package catalog

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lancegate/internal/catalog/record"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// dropPatience is how long a drop is left to the server that committed it, where no lock can tell whether that is alive.
const dropPatience = time.Hour

// Tidy finishes the work of commits that were cut short. If it fails, names still mean the same.
func (c *Catalog) Tidy(ctx context.Context) error {
	state, err := c.committed(ctx)
	if err == nil && c.lake.Folders() != nil {
		err = c.removeDoomed(ctx, state)
	}
	if err != nil || len(state.Dropped)+len(state.Folders) == 0 {
		return err
	}
	unlock, err := c.lockRecord(ctx)
	if err == nil {
		defer unlock()
		err = c.tidy(ctx, nil)
	}
	return err
}

func (c *Catalog) removeDoomed(ctx context.Context, state *State) error {
	listed, err := state.ListOwn(ctx)
	failures := []error{err}
	for schema := range listed.Schemas {
		prefix, _ := c.schemaFolder(schema)
		entries, err := c.lake.List(ctx, strings.TrimSuffix(prefix, "/"))
		failures = append(failures, err)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name, store.Doomed) {
				failures = append(failures, c.lake.RemoveTree(ctx, prefix+entry.Name))
			}
		}
	}
	return errors.Join(failures...)
}

// tidy makes the folders follow the record, whose lock the caller holds, and then takes out of it what they
// say themselves. Names mean the same before, between and after its steps, so a failure only leaves work for the next time.
func (c *Catalog) tidy(ctx context.Context, justDropped []string) error {
	err := c.deleteDropped(ctx, justDropped)
	if folders := c.lake.Folders(); folders != nil {
		err = errors.Join(err, c.moveFolders(ctx, folders))
	}
	return errors.Join(err, c.settleSchemas(ctx))
}

// forget is update for a change that leaves it to the folders to say what the record has said. What they
// show is made durable first, since a step that failed or was cut short may not have done so.
func (c *Catalog) forget(ctx context.Context, next func(base *State) (*State, error)) error {
	return c.update(ctx, func(base *State) (*State, error) {
		state, err := next(base)
		if err != nil || state.Equal(base.Record) {
			return state, err
		}
		parents := []string{""}
		for _, folder := range slices.Concat(append(slices.Collect(maps.Values(base.Folders)), slices.Collect(maps.Keys(base.Dropped)))...) {
			if parent := path.Dir(folder); parent != "." && !slices.Contains(parents, parent) {
				parents = append(parents, parent)
			}
		}
		for i := 0; i < len(parents) && err == nil; i++ {
			err = store.Settle(ctx, c.lake, parents[i])
		}
		return state, err
	})
}

func (c *Catalog) deleteDropped(ctx context.Context, justDropped []string) error {
	state, err := c.committed(ctx)
	if err != nil {
		return err
	}
	var failures []error
	done := maps.Clone(state.Dropped)
	for folder, dropped := range state.Dropped {
		isOurs := slices.Contains(justDropped, folder)
		if !isOurs && c.lake.Folders() == nil && time.Since(dropped.At) < dropPatience {
			delete(done, folder)
			continue
		}
		isDropped, err := state.isDropped(ctx, folder)
		if err == nil && (isDropped || isOurs) {
			err = c.at(dropped.Name, folder).Drop(ctx)
		}
		if failures = append(failures, err); err != nil {
			delete(done, folder)
		}
	}
	return errors.Join(append(failures, c.forget(ctx, func(base *State) (*State, error) {
		next := base.clone()
		maps.DeleteFunc(next.Dropped, func(folder string, dropped record.Dropped) bool { return done[folder].Version == dropped.Version })
		return next, nil
	}))...)
}

// moveFolders works in rounds, because one table may be waiting for another's folder. The record
// announces each move before it is made, and the next round notes where the folder then is.
func (c *Catalog) moveFolders(ctx context.Context, folders store.Folders) error {
	var failures []error
	for stuck := map[tabledef.Name]bool{}; ; {
		var moves map[tabledef.Name][]string
		err := c.forget(ctx, func(base *State) (next *State, err error) {
			next = base.clone()
			moves, err = next.announceMoves(ctx, stuck)
			return next, err
		})
		if err != nil || len(moves) == 0 {
			return errors.Join(append(failures, err)...)
		}
		for name, move := range moves {
			unlock, err := folders.Lock(ctx, move[0], true)
			if err == nil {
				err = folders.Move(ctx, move[0], move[1])
				unlock()
			}
			failures, stuck[name] = append(failures, err), err != nil
		}
	}
}

func (s *State) announceMoves(ctx context.Context, stuck map[tabledef.Name]bool) (map[tabledef.Name][]string, error) {
	movable, err := s.settleFolders(ctx)
	movable = slices.DeleteFunc(movable, func(name tabledef.Name) bool { return stuck[name] })
	moves, wanted := map[tabledef.Name][]string{}, map[string]bool{}
	for i := 0; i < len(movable) && err == nil; i++ {
		own, isTaken, failure := s.ownFolder(ctx, movable[i])
		_, isDropped := s.Dropped[own]
		if wanted[own], err = true, failure; !isTaken && !isDropped && !s.claimed[own] {
			moves[movable[i]] = []string{s.Folders[movable[i]][0], own}
		}
	}
	// Tables that wait for each other's folders need one of them to step aside.
	if at := slices.IndexFunc(movable, func(name tabledef.Name) bool { return wanted[s.Folders[name][0]] }); len(moves) == 0 && at >= 0 {
		moves[movable[at]] = []string{s.Folders[movable[at]][0], s.catalog.spareFolder(movable[at])}
	}
	for name, move := range moves {
		s.place(name, move...)
	}
	return moves, err
}

// settleFolders notes the one folder in which each placed table is, and returns those that could move to their own.
func (s *State) settleFolders(ctx context.Context) (movable []tabledef.Name, _ error) {
	for _, name := range slices.SortedFunc(maps.Keys(s.Folders), tabledef.Name.Compare) {
		location, exists, err := s.locate(ctx, name, inLake)
		if err != nil {
			return nil, err
		} else if !exists {
			s.place(name)
			continue
		}
		s.place(name, location.Table.Folder)
		if isAnchored, err := location.IsAnchored(ctx); err != nil {
			return nil, err
		} else if s.Folders[name] != nil && !isAnchored && s.catalog.ownFolders(name) != nil {
			movable = append(movable, name)
		}
	}
	return movable, nil
}

// settleSchemas gives each schema a folder where there are folders, and removes those of dropped schemas if they are empty.
func (c *Catalog) settleSchemas(ctx context.Context) error {
	return c.forget(ctx, func(base *State) (*State, error) {
		if len(base.Schemas) == 0 {
			return base, nil
		}
		entries, err := c.lake.List(ctx, "")
		next, folders := base.clone(), c.lake.Folders()
		for name, schema := range base.Schemas {
			_, isValid := c.schemaFolder(name)
			switch hasFolder := slices.Contains(entries, store.Entry{Name: name, Folder: true}); {
			case err != nil || !isValid || name == c.root:
			case !schema.Dropped && !hasFolder && folders != nil:
				err = folders.Make(ctx, name)
			case schema.Dropped && (!hasFolder || folders != nil && c.lake.Remove(ctx, name) == nil):
				delete(next.Schemas, name)
			}
		}
		return next, err
	})
}
