package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

func cursorOf(s *snapshot) string { return strconv.FormatInt(s.ID, 10) }

// timeOf returns zero for a time that no clock has shown.
func timeOf(millis int64) time.Time {
	const year10000 = 253_402_300_800_000
	if millis <= 0 || millis >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Commits implements tabledef.History. They are the snapshot and its ancestors, so those that were rolled back are left out.
// Ids are random, so times are made to rise even where the writers' clocks did not.
func (s *state) Commits(context.Context) (commits []tabledef.Commit, _ error) {
	var millis int64
	for _, each := range slices.Backward(s.ancestors(s.snapshot)) {
		millis = max(each.Millis, millis+1)
		commits = append(commits, tabledef.Commit{Cursor: cursorOf(each), CommitTime: cursorOf(each), CommittedAt: timeOf(millis), Operation: each.says("operation")})
	}
	return commits, nil
}

// Tags implements tabledef.History. The head of a branch other than main counts as one, on that branch.
func (s *state) Tags(context.Context) (tags []tabledef.Tag, _ error) {
	for _, name := range slices.Sorted(maps.Keys(s.Refs)) {
		tag := tabledef.Tag{Name: name, Cursor: strconv.FormatInt(s.Refs[name].ID, 10)}
		if s.Refs[name].Type == "branch" {
			tag.Branch = name
		}
		if name != "main" {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// idAt returns the id of the snapshot at a point, which may have expired, or nil for a time before the first.
func (t *table) idAt(point tabledef.Point) (*int64, error) {
	if named, isRef := t.Refs[point.Cursor]; isRef {
		return &named.ID, nil
	} else if point.Cursor == "main" && t.current != nil {
		return &t.current.ID, nil
	} else if !point.IsTime {
		id, err := strconv.ParseInt(point.Cursor, 10, 64)
		if err != nil {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "%q is not a snapshot, a tag or a branch of the Iceberg table", point.Cursor).WithHint("See commits() and tags().")
		}
		return &id, nil
	}
	log := t.SnapshotLog
	if len(log) == 0 {
		for _, each := range slices.Backward(t.ancestors(t.current)) {
			log = append(log, logEntry{ID: each.ID, Millis: each.Millis})
		}
	}
	for _, each := range slices.Backward(log) {
		if !time.UnixMilli(each.Millis).After(point.Time) {
			return &each.ID, nil
		}
	}
	if len(log) > 0 && (t.byID[log[0].ID] == nil || t.byID[log[0].ID].ParentID != nil) {
		return nil, t.errNoState(point)
	}
	return nil, nil
}

func (t *table) errNoState(point tabledef.Point) error {
	at, oldest := cmp.Or(point.Cursor, point.Time.Format(time.RFC3339Nano)), "it has no snapshot"
	if line := t.ancestors(t.current); line != nil {
		oldest = "the oldest readable one is " + cursorOf(line[len(line)-1])
	}
	return sqlerr.New(sqlerr.UndefinedObject, "the table has no state at %s, or that has been cleaned; %s", at, oldest)
}

// knowing returns the table, or its newest metadata if that lacks a point. A cursor may come from a newer listing than this one.
func (t *table) knowing(ctx context.Context, points ...tabledef.Point) (*table, error) {
	for _, point := range points {
		if id, err := t.idAt(point); !point.IsOpen() && !point.IsTime && (err != nil || t.byID[*id] == nil) {
			now, err := t.openTable(store.Fresh(ctx))
			return cmp.Or(now, t), err
		}
	}
	return t, nil
}

func (t *table) snapshotAt(point tabledef.Point) (*snapshot, error) {
	id, err := t.idAt(point)
	if err != nil {
		return nil, err
	} else if id == nil || t.byID[*id] == nil {
		return nil, t.errNoState(point)
	}
	return t.byID[*id], nil
}

// At implements fileset.State. A branch has the table's columns, as in Spark.
func (s *state) At(ctx context.Context, point tabledef.Point, ownColumns bool) (*fileset.Source, error) {
	t, err := s.knowing(ctx, point)
	if err != nil {
		return nil, err
	}
	at, err := t.snapshotAt(point)
	if err != nil {
		return nil, err
	} else if ownColumns && at.SchemaID != nil && t.Refs[point.Cursor].Type != "branch" {
		return t.source(at, cmp.Or(t.schemaOf(*at.SchemaID), t.schema))
	}
	return t.source(at, s.readAs)
}

// Steps implements fileset.State.
func (s *state) Steps(ctx context.Context, period tabledef.Period) (*fileset.Source, []fileset.Step, error) {
	t, err := s.knowing(ctx, period.After, period.Through)
	if err != nil {
		return nil, nil, err
	}
	after, err := t.idAt(period.After)
	if err != nil {
		return nil, nil, err
	}
	end := s.snapshot
	if !period.Through.IsOpen() {
		if end, err = t.snapshotAt(period.Through); err != nil {
			return nil, nil, err
		}
	}
	line, err := t.lineTo(end, after, period)
	if err != nil {
		return nil, nil, err
	}
	source, err := t.source(end, s.readAs)
	if err != nil {
		return nil, nil, err
	}
	steps := make([]fileset.Step, len(line))
	return source, steps, t.Each(ctx, len(line), func(i int) (err error) {
		steps[len(line)-1-i], err = source.State.(*state).stepOf(ctx, line[i])
		return err
	})
}

// lineTo returns the snapshots after one, the newest first. That one may have expired since.
func (t *table) lineTo(end *snapshot, after *int64, period tabledef.Period) ([]*snapshot, error) {
	line := t.ancestors(end)
	for i, each := range line {
		if after != nil && each.ID == *after {
			return line[:i], nil
		} else if after == nil && each.ParentID == nil || after != nil && each.ParentID != nil && *each.ParentID == *after {
			return line[:i+1], nil
		}
	}
	if after == nil && end == nil {
		return nil, nil
	} else if after == nil || t.byID[*after] == nil {
		return nil, t.errNoState(period.After)
	}
	switch isLater := end == nil || slices.ContainsFunc(t.ancestors(t.byID[*after]), func(each *snapshot) bool { return each.ID == end.ID }); {
	case isLater && !period.Through.IsOpen():
		return nil, tabledef.ErrBackwards(*after, end.ID)
	case isLater && (end == nil || t.current == nil || t.current.ID != end.ID):
		return nil, nil // the start is newer than the state that the statement reads
	}
	return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "snapshot %d is not an ancestor of snapshot %d", *after, end.ID).
		WithDetail("It was rolled back, lies on another branch, or the snapshots between them have expired.")
}

// stepOf takes any overwrite that removes files for one that copies rows, unless it replaces whole partitions.
func (s *state) stepOf(ctx context.Context, commit *snapshot) (fileset.Step, error) {
	operation := cmp.Or(commit.says("operation"), "unknown")
	step := fileset.Step{
		Cursor: cursorOf(commit), Operation: operation, Writes: operation != "replace" && operation != "delete",
		Copies: operation != "append" && commit.says("replace-partitions") != "true",
	}
	var appended []*entry
	manifests, err := s.manifests(ctx, commit)
	for _, manifest := range manifests {
		if manifest.SnapshotID() != commit.ID || manifest.ManifestContent() != iceberg.ManifestContentData {
			continue
		}
		entries, err := s.entries(ctx, manifest)
		if err != nil {
			return step, err
		}
		for _, e := range entries {
			key, _ := s.resolve(e.path) // which matters only for a file that remains
			if e.status == iceberg.EntryStatusDELETED {
				step.Removed = append(step.Removed, key)
			} else if e.status == iceberg.EntryStatusADDED && e.snapshotID == commit.ID {
				step.Added, appended = append(step.Added, key), append(appended, e)
			}
		}
	}
	switch operation {
	case "append":
		step.Appended = func() ([]*fileset.File, error) { return s.filesOf(appended) }
	case "replace":
		step.Appended = func() ([]*fileset.File, error) { return nil, nil }
	}
	return step, err
}
