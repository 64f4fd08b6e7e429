package catalog

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"lancegate/internal/catalog/record"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Edit changes a state, or refuses to. It runs again whenever a rival has changed the record, and at
// the commit, so it checks all that it relies on and has no other effect.
type Edit func(ctx context.Context, s *State) error

// Draft is a transaction's view of a lake's names, with the edits that it has made to them. One goroutine
// may use it. A copy is independent, and so serves as a savepoint.
type Draft struct {
	catalog *Catalog
	edits   []Edit
	// created holds the folders of the tables that the transaction makes.
	created []string
	// state is the edits on top of base. Both are nil until they are needed.
	base, state *State
	// isFresh is set if base was read in this statement.
	isFresh bool
	// pins is nil unless the lake is a lakeFS repository.
	pins *pins
	// isListing is set if a statement may look up very many names.
	isListing bool
}

// Draft returns one without edits.
func (c *Catalog) Draft() Draft {
	if c.refs != nil {
		return Draft{catalog: c, pins: &pins{}}
	}
	return Draft{catalog: c}
}

// ForListing returns a copy that reads the record again, and then asks for each schema's definitions only once.
func (d *Draft) ForListing() Draft {
	copied := *d
	copied.isFresh, copied.isListing = false, true
	return copied
}

// IsEmpty reports whether there are no edits.
func (d *Draft) IsEmpty() bool { return len(d.edits) == 0 }

// Refresh makes the next lookup read the record again.
func (d *Draft) Refresh() { d.isFresh = false }

// State returns the names as the transaction sees them.
func (d *Draft) State(ctx context.Context) (*State, error) {
	if d.isFresh {
		return d.state, nil
	} else if d.pins != nil || d.isListing || !store.AllowsStale(ctx) {
		return d.read(ctx, d.newSight())
	} else if !d.IsEmpty() || !d.catalog.absence.Holds(d.catalog.lake) {
		return d.read(ctx, nil)
	}
	d.base, d.state, d.isFresh = d.catalog.bare, d.catalog.bare, true
	return d.state, nil
}

// stateFor is State before a lookup in a schema. An object store is asked for the schema's definitions beside the record, and not after it.
func (d *Draft) stateFor(ctx context.Context, schema string) (*State, error) {
	if d.isFresh || d.pins != nil || d.catalog.lake.Folders() != nil {
		return d.State(ctx)
	}
	prefix, ok := d.catalog.schemaFolder(schema)
	if !ok || !store.SurveyAsks(ctx, d.catalog.lake, prefix+tabledef.DefinitionsFolder) {
		return d.State(ctx)
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	seen := d.newSight()
	asking.Go(func() {
		_ = sqlerr.Guard(func() error { // the lookup asks again, and reports a failure
			_, err := seen.definitionsIn(ctx, d.catalog, prefix)
			return err
		})
	})
	return d.read(ctx, seen)
}

func (d *Draft) newSight() *sight { return &sight{started: time.Now(), pins: d.pins} }

func (d *Draft) read(ctx context.Context, seen *sight) (*State, error) {
	base, err := d.catalog.committed(ctx)
	if err == nil && base != d.base {
		var state *State
		if state, err = d.replay(ctx, base.seenWith(seen)); err == nil {
			d.base, d.state = base, state
		}
	} else if err == nil {
		d.state = d.state.seenWith(seen)
	}
	d.isFresh = err == nil
	return d.state, err
}

func (d *Draft) replay(ctx context.Context, base *State) (*State, error) {
	if d.IsEmpty() {
		return base, nil
	}
	state := base.clone()
	for _, folder := range d.created {
		state.planned[folder] = false
	}
	for _, edit := range d.edits {
		if err := edit(ctx, state); err != nil {
			return nil, err
		}
	}
	return state, nil
}

// Apply adds an edit, unless that fails.
func (d *Draft) Apply(ctx context.Context, edit Edit) error {
	state, err := d.State(ctx)
	if err != nil {
		return err
	}
	state = state.clone()
	if err := edit(ctx, state); err != nil {
		return err
	}
	d.edits, d.state = append(slices.Clip(d.edits), edit), state
	return nil
}

// Open returns a view, or else what State.Open does. It looks again if folders may have moved meanwhile.
func (d *Draft) Open(ctx context.Context, name tabledef.Name) (Table, *tabledef.View, error) {
	for {
		state, err := d.stateFor(ctx, name.Schema)
		if err != nil {
			return Table{}, nil, err
		} else if view := state.Views[name]; view != nil {
			return Table{}, view, nil
		}
		table, err := state.Open(ctx, name)
		if d.catalog.lake.Folders() == nil || table.Exists() && len(state.Folders) == 0 {
			return table, nil, err
		} else if now, _ := d.catalog.committed(ctx); now == nil || now.version == state.version {
			return table, nil, err
		}
		d.Refresh()
	}
}

// Check reports a conflict that Commit would meet now.
func (d *Draft) Check(ctx context.Context) error {
	if d.IsEmpty() {
		return nil
	}
	d.base, d.isFresh = nil, false
	state, err := d.State(ctx)
	if err != nil || d.pins == nil || state.Equal(d.base.Record) {
		return err
	}
	return d.catalog.checkRecordable(ctx)
}

// Commit publishes all edits at once. It follows Check, and then the commits of the transaction's new tables.
// untidy is told if the edits have landed, but folders could not be deleted or moved to match.
func (d *Draft) Commit(ctx context.Context, untidy func(error)) error {
	if d.IsEmpty() || d.state.Equal(d.base.Record) {
		return nil
	}
	unlock, err := d.catalog.lockRecord(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	var dropped []string
	if err := d.catalog.update(ctx, func(base *State) (*State, error) {
		state, err := d.replay(ctx, base.seenWith(d.state.sight))
		if err != nil {
			return nil, err
		} else if location, ok := state.onlyDrop(base); ok {
			return base, location.Drop(ctx)
		}
		dropped, err = state.sealDrops(ctx)
		return state, err
	}); err != nil {
		return err
	}
	if err := d.catalog.tidy(context.WithoutCancel(ctx), dropped); err != nil {
		untidy(err)
	}
	return nil
}

// onlyDrop finds a drop that needs no record, because it is the only change and the folder can vanish at once.
func (s *State) onlyDrop(base *State) (location Place, ok bool) {
	for folder, dropped := range s.Dropped {
		if dropped.Version == "" {
			without := s.Clone()
			delete(without.Dropped, folder)
			return s.catalog.at(dropped.Name, folder), s.catalog.lake.Folders() != nil && without.Equal(base.Record)
		}
	}
	return location, false
}

// sealDrops returns the folders of the drops that are not committed yet.
func (s *State) sealDrops(ctx context.Context) (folders []string, err error) {
	for _, folder := range slices.Sorted(maps.Keys(s.Dropped)) {
		dropped := s.Dropped[folder]
		if dropped.Version != "" {
			continue
		} else if dropped.Version, err = s.catalog.at(dropped.Name, folder).Seal(ctx); err != nil {
			return nil, err
		}
		if delete(s.Dropped, folder); dropped.Version != "" {
			dropped.At = time.Now().UTC()
			s.Dropped[folder], folders = dropped, append(folders, folder)
		}
	}
	return folders, nil
}

// lockRecord keeps other commits out while folders move. Where none can, the conditional write is enough.
func (c *Catalog) lockRecord(ctx context.Context) (unlock func(), _ error) {
	return store.Lock(ctx, c.lake, "", true)
}

// update commits the state that next makes of the newest one.
func (c *Catalog) update(ctx context.Context, next func(base *State) (*State, error)) error {
	const attempts, maxBackoff = 100, 100 * time.Millisecond
	for attempt := range attempts {
		base, err := c.committed(ctx)
		if err != nil {
			return err
		}
		state, err := next(base)
		if err != nil || state.Equal(base.Record) {
			return err
		} else if err := c.log.Append(ctx, base.version, state.Record); !errors.Is(err, record.ErrOvertaken) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(min(time.Millisecond<<min(attempt, 10), maxBackoff))):
		}
	}
	return errConcurrent("other writers came first %d times", attempts)
}

func errConcurrent(format string, args ...any) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change: "+format, args...).WithHint("Run the transaction again.")
}
