package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

const (
	// spoolBytes is the largest data file that a draft holds in memory until its commit.
	spoolBytes = 4 << 20
	// mergeWidth held files are merged at once. More would slow every scan, and fewer would copy rows more often.
	mergeWidth = 6
)

func (f stagedFragment) isHeld() bool { return f.spool != nil }

func (f stagedFragment) path() string { return f.GetFiles()[0].GetPath() }

// heldFiles returns where a preview finds the held files, by their paths.
func heldFiles(fragments []stagedFragment) map[string]store.Store {
	held := map[string]store.Store{}
	for _, fragment := range fragments {
		if fragment.isHeld() {
			held[fragment.path()] = fragment.spool
		}
	}
	return held
}

// persist makes the held files durable.
func (d *Draft) persist(ctx context.Context) error {
	for i, fragment := range d.fragments {
		if !fragment.isHeld() {
			continue
		} else if err := fragment.spool.Persist(ctx); errors.Is(err, fs.ErrNotExist) {
			return errFilesRemoved()
		} else if err != nil {
			return err
		}
		d.fragments[i].spool = nil
	}
	return nil
}

// mayMerge reports whether nothing in the draft depends on where its new rows are.
func (d *Draft) mayMerge() bool { return len(d.added)+len(d.fills) == 0 }

// Tidy bounds the number of held files, of which each statement of a long transaction may leave one. It reports
// whether it has moved rows. If so, earlier previews can still be read, but Delete and Replace must not be given them.
func (d *Draft) Tidy(ctx context.Context) (moved bool, _ error) {
	if !d.mayMerge() {
		return false, d.persist(ctx)
	}
	// A file joins the newer ones only once they have half its rows, so a row is copied a logarithmic number of times.
	first, rows := len(d.fragments), int64(0)
	for i, fragment := range slices.Backward(d.fragments) {
		if !fragment.isHeld() || rows > 0 && fragment.liveRows() > 2*rows {
			break
		}
		first, rows = i, rows+max(fragment.liveRows(), 1)
	}
	if len(d.fragments)-first < mergeWidth {
		return false, nil
	}
	return true, d.merge(ctx, first, len(d.fragments))
}

// finishRows ends the draft's rows. Each run of held files becomes one, without the rows that the draft itself has deleted.
func (d *Draft) finishRows(ctx context.Context) error {
	if err := d.finishFragment(); err != nil || !d.mayMerge() {
		return err
	}
	for end := len(d.fragments); end > 0; end-- {
		first := end
		for first > 0 && d.fragments[first-1].isHeld() {
			first--
		}
		if end-first > 1 || end-first == 1 && d.fragments[first].deleted != nil {
			if err := d.merge(ctx, first, end); err != nil {
				return err
			}
		}
		end = min(end, first+1)
	}
	return nil
}

// merge replaces some consecutive held files. Their live rows keep their order and their origins.
func (d *Draft) merge(ctx context.Context, first, end int) error {
	merged := &Draft{table: d.table, fields: d.fields, version: d.version}
	holder := &Snapshot{Table: d.table, contents: contents{held: heldFiles(d.fragments[first:end])}}
	copyRows := func(staged stagedFragment) error {
		ranges, origins := staged.live()
		if ranges == nil {
			return nil
		}
		batch, err := (&Fragment{Rows: int(staged.GetPhysicalRows()), snapshot: holder, message: staged.Fragment}).Read(ctx, d.fields, ranges)
		if err != nil {
			return err
		}
		return merged.append(ctx, batch, origins)
	}
	var err error
	for i := first; i < end && err == nil; i++ {
		err = copyRows(d.fragments[i])
	}
	if err == nil {
		err = merged.finishFragment()
	}
	if err != nil {
		_ = merged.removeFiles(context.WithoutCancel(ctx), &Draft{}) // a failure only leaves garbage
		return err
	}
	passSerials(d.fragments[first:end], merged.fragments)
	d.fragments = slices.Concat(d.fragments[:first], merged.fragments, d.fragments[end:])
	return nil
}

// live returns the rows that are not deleted, and the origin of each.
func (f stagedFragment) live() (ranges []file.Range, origins []origin) {
	offset := 0
	origins = make([]origin, 0, f.liveRows())
	for _, run := range f.origins {
		for i := range run.rows {
			if f.deleted == nil || !f.deleted.ContainsInt(offset+i) {
				ranges = extend(ranges, offset+i, 1)
				origins = append(origins, origin{rows: 1, isNew: run.isNew, id: run.id + uint64(i), created: run.created})
			}
		}
		offset += run.rows
	}
	return ranges, origins
}
