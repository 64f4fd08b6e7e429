package table

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// Mark is a state of a draft that Rewind can return to.
type Mark struct{ saved Draft }

// Mark ends the current fragment, because a data file cannot be cut back.
func (d *Draft) Mark() (Mark, error) {
	err := d.finishFragment()
	return Mark{saved: d.clone()}, err
}

func (d *Draft) clone() Draft {
	copied := *d
	copied.fragments, copied.added, copied.removed = slices.Clone(d.fragments), slices.Clone(d.added), slices.Clone(d.removed)
	copied.indexFolders, copied.deletions = slices.Clone(d.indexFolders), maps.Clone(d.deletions)
	return copied
}

// Rewind undoes all that came after a mark, and removes its files. Later marks become invalid.
func (d *Draft) Rewind(ctx context.Context, mark Mark) error {
	err := d.removeFiles(ctx, &mark.saved)
	*d = mark.saved.clone()
	return err
}

// removeFiles spares those that an earlier state of the draft had in the lake.
func (d *Draft) removeFiles(ctx context.Context, earlier *Draft) error {
	if d.writer != nil {
		d.writer.Abort()
	}
	var failures []error
	for _, fragment := range d.fragments {
		if !fragment.isHeld() && !slices.ContainsFunc(earlier.fragments, func(f stagedFragment) bool { return f.Fragment == fragment.Fragment && !f.isHeld() }) {
			failures = append(failures, d.table.Lake.Remove(ctx, d.dataKey(fragment.path())))
		}
	}
	for _, f := range d.fills[len(earlier.fills):] {
		failures = append(failures, d.table.Lake.Remove(ctx, d.dataKey(f.data.GetPath())))
	}
	for _, folder := range d.indexFolders[len(earlier.indexFolders):] {
		failures = append(failures, d.table.Lake.RemoveTree(ctx, folder))
	}
	d.writer, d.origins, d.fragments, d.indexFolders, d.fills = nil, nil, nil, nil, nil
	return errors.Join(failures...)
}
