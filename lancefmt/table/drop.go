package table

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/store"
)

// Drop deletes the table with all its versions. If it is cut short, the newest version is whole or the table is gone.
func (t Table) Drop(ctx context.Context) error {
	unlock, err := store.Lock(ctx, t.Lake, t.Folder, true)
	if err != nil {
		return err
	}
	defer unlock()
	return unlessRefused(store.Dismantle(ctx, t.Lake, t.Folder, func(remove store.Remover) error { return t.removeManifests(ctx, remove) }))
}

// removeManifests removes the head last, so that no reader falls back to an earlier version. It goes on
// while rivals commit on top, and spares a new table of the same name, whose numbers start over.
func (t Table) removeManifests(ctx context.Context, remove store.Remover) error {
	for removedUpTo := uint64(0); ; {
		entries, err := t.Lake.List(ctx, t.Folder+"/_versions")
		if err != nil {
			return err
		}
		keys := map[uint64]string{}
		for _, entry := range entries {
			if name, ok := parseVersionName(entry.Name); ok && (name.version > removedUpTo || removedUpTo == 0) {
				keys[name.version] = t.Folder + "/_versions/" + entry.Name
			}
		}
		if len(keys) == 0 {
			return nil
		}
		var ordered []string
		for _, removedUpTo = range slices.Sorted(maps.Keys(keys)) {
			ordered = append(ordered, keys[removedUpTo])
		}
		if err := remove(ordered[:len(ordered)-1]...); err != nil {
			return err
		}
		if err := remove(ordered[len(ordered)-1]); err != nil {
			return err
		}
	}
}
