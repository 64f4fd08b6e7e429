package fileset

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Step is what one commit did to the list of files, by their keys. A file that only had rows deleted is in neither list.
type Step struct {
	Cursor, Operation string
	Added, Removed    []string
	// Writes is set if the added files may hold rows that the commit wrote, and Copies if they may hold rows of the removed ones.
	Writes, Copies bool
	// Restores is set if the commit may have brought deleted rows back.
	Restores bool
	// Appended is nil unless the commit changed no row that was there. It returns the files of the new ones, in the columns of the period's end.
	Appended func() ([]*File, error)
}

// At returns the table as it stood at a point, with the columns that it had then.
func (s *Source) At(ctx context.Context, point tabledef.Point) (*Source, error) {
	if point.IsOpen() {
		return s, nil
	}
	return s.State.At(ctx, point, true)
}

// AsOf implements history.Versioned.
func (s *Source) AsOf(ctx context.Context, point tabledef.Point) (pushdown.Source, error) {
	if point.IsOpen() {
		return s, nil
	}
	return s.State.At(ctx, point, false)
}

// Changes implements history.Versioned. No row says which commit wrote it, so it goes by whole files.
func (s *Source) Changes(ctx context.Context, period tabledef.Period) (pushdown.Source, error) {
	if period.OfDeleted {
		return nil, sqlerr.Unsupported("the deleted rows of a table in %s are not supported in changes()", tabledef.FormatTitle(s.Format))
	} else if period.After.IsOpen() && s.Format != tabledef.ParquetFormat {
		return s.AsOf(ctx, period.Through)
	}
	end, steps, err := s.Steps(ctx, period)
	if err != nil {
		return nil, err
	}
	changed := *end
	if changed.only, err = written(steps); err == nil || slices.ContainsFunc(steps, func(step Step) bool { return step.Appended == nil }) {
		return &changed, err
	}
	// Only a compaction has mixed the new rows with others, so the files that it replaced still tell them.
	files := []*File{}
	for _, step := range steps {
		own, err := step.Appended()
		if err != nil {
			return nil, err
		} else if files = append(files, own...); changed.Earlier == end.Earlier && len(own) > 0 {
			changed.Earlier = step.Cursor
		}
	}
	changed.appended = files
	return &changed, nil
}

// written returns the files whose rows were all written by some steps. It fails if one that remains mixes such rows with older ones.
func written(steps []Step) (map[string]bool, error) {
	// mixed holds the step that first mixed a file's rows.
	fresh, mixed := map[string]bool{}, map[string]int{}
	for at, step := range steps {
		if step.Restores {
			return nil, errUntold(step, "brings back an earlier state")
		}
		hasFresh, hasOld, mixer := step.Writes, false, at
		for _, key := range step.Removed {
			first, isMixed := mixed[key]
			if step.Copies {
				if hasFresh, hasOld = hasFresh || fresh[key] || isMixed, hasOld || !fresh[key]; isMixed {
					mixer = min(mixer, first)
				}
			}
			delete(fresh, key)
			delete(mixed, key)
		}
		for _, key := range step.Added {
			if hasFresh && hasOld {
				mixed[key] = mixer
			} else if hasFresh {
				fresh[key] = true
			}
		}
	}
	if len(mixed) > 0 {
		return nil, errUntold(steps[slices.Min(slices.Collect(maps.Values(mixed)))], "may have put new rows and older ones into the same files")
	}
	return fresh, nil
}

func errUntold(step Step, cause string) error {
	return sqlerr.Unsupported("changes() across commit %s (%s) is not supported, because it %s", step.Cursor, step.Operation, cause).
		WithHint("Start at that commit or later, or compare two results of as_of() with EXCEPT.")
}
