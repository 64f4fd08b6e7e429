package delta

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Commits implements tabledef.History. It starts at the oldest version that the log can still give.
func (s *state) Commits(ctx context.Context) ([]tabledef.Commit, error) {
	all, err := s.history(ctx)
	return all[:min(int64(len(all)), max(s.version-s.oldest()+1, 0))], err
}

// history gives each version the time that its commit records, or else that of its file. Times never go back.
func (g *log) history(ctx context.Context) ([]tabledef.Commit, error) {
	first := g.oldest()
	return store.Cached(g.Cache, g.keyAt("history", 0, 0), func() (listed []tabledef.Commit, _ int, _ error) {
		after := first - 1
		if !g.hasCommits(after, first) {
			after, listed = first, []tabledef.Commit{{}} // only its checkpoint is left
		}
		commits, err := g.readCommits(ctx, after, g.head)
		if err != nil {
			return nil, 0, err
		}
		for _, commit := range commits {
			listed = append(listed, tabledef.Commit{Operation: strings.ToLower(commit.info.Operation)})
			if millis := cmp.Or(commit.info.InCommitTimestamp, commit.info.Timestamp); millis > 0 && time.UnixMilli(millis).Year() <= 9999 {
				listed[len(listed)-1].CommittedAt = time.UnixMilli(millis)
			}
		}
		if err := g.dateByFiles(ctx, first, listed); err != nil {
			return nil, 0, err
		}
		for i := range listed {
			commit := &listed[i]
			commit.Cursor = strconv.FormatInt(first+int64(i), 10)
			if commit.CommitTime = commit.Cursor; i > 0 && !commit.CommittedAt.After(listed[i-1].CommittedAt) {
				commit.CommittedAt = listed[i-1].CommittedAt.Add(time.Millisecond)
			}
		}
		const bytesPerCommit = 128
		return listed, bytesPerCommit * len(listed), nil
	})
}

func (g *log) dateByFiles(ctx context.Context, first int64, listed []tabledef.Commit) error {
	if !slices.ContainsFunc(listed, func(commit tabledef.Commit) bool { return commit.CommittedAt.IsZero() }) {
		return nil
	}
	items, err := g.Lake.Inventory(ctx, g.Key(logFolder))
	for _, item := range items {
		name, isOfLog := parseName(store.Entry{Name: item.Path})
		if at := name.version - first; isOfLog && name.parts == 0 && at >= 0 && at < int64(len(listed)) && listed[at].CommittedAt.IsZero() {
			listed[at].CommittedAt = item.Modified.Truncate(time.Millisecond)
		}
	}
	return err
}

// Tags implements tabledef.History. Delta has none.
func (*state) Tags(context.Context) ([]tabledef.Tag, error) { return nil, nil }

// versionAt returns -1 for a time before the table was made. The log that it returns has the version.
func (g *log) versionAt(ctx context.Context, point tabledef.Point) (*log, int64, error) {
	if point.IsTime {
		all, err := g.history(ctx)
		if err != nil {
			return nil, 0, err
		}
		earlier := sort.Search(len(all), func(i int) bool { return all[i].CommittedAt.After(point.Time) })
		if first := g.oldest(); first > 0 && (earlier == 0 || all[earlier-1].CommittedAt.IsZero()) {
			return nil, 0, errNoState(point, first)
		}
		return g, g.oldest() + int64(earlier) - 1, nil
	}
	number, err := strconv.ParseUint(point.Cursor, 10, 62)
	if err != nil {
		return nil, 0, sqlerr.New(sqlerr.UndefinedObject, "%q is not a cursor of a Delta table", point.Cursor).WithHint("A cursor is the number of a version. See commits().")
	} else if int64(number) <= g.head {
		return g, int64(number), nil
	}
	// The cursor may come from a listing that is newer than this one.
	now, err := g.openLog(store.Fresh(ctx))
	if err == nil && (now == nil || int64(number) > now.head) {
		err = sqlerr.New(sqlerr.UndefinedObject, "version %d does not exist; the newest is %d", number, cmp.Or(now, g).head)
	}
	return now, int64(number), err
}

func errNoState(point tabledef.Point, oldest int64) error {
	return sqlerr.New(sqlerr.UndefinedObject, "the table has no state at %s; the oldest readable one is %d", point.Time.Format(time.RFC3339Nano), oldest)
}

// At implements fileset.State. A version always has its own columns.
func (s *state) At(ctx context.Context, point tabledef.Point, _ bool) (*fileset.Source, error) {
	g, version, err := s.versionAt(ctx, point)
	if err != nil {
		return nil, err
	} else if version < 0 {
		return nil, errNoState(point, 0)
	}
	return g.source(ctx, version)
}

// Steps implements fileset.State.
func (s *state) Steps(ctx context.Context, period tabledef.Period) (_ *fileset.Source, steps []fileset.Step, _ error) {
	g, after, err := s.versionAt(ctx, period.After)
	if err != nil {
		return nil, nil, err
	}
	through := max(s.version, after)
	if !period.Through.IsOpen() {
		if g, through, err = g.versionAt(ctx, period.Through); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case after > through:
		return nil, nil, tabledef.ErrBackwards(after, through)
	case through < 0:
		return nil, nil, errNoState(period.Through, 0)
	case !g.hasCommits(after, through):
		return nil, nil, g.errCleaned(after)
	}
	commits, err := g.readCommits(ctx, after, through)
	if err != nil {
		return nil, nil, err
	}
	end, err := g.source(ctx, through)
	for i := 0; i < len(commits) && err == nil; i++ {
		steps = append(steps, end.State.(*state).stepOf(after+1+int64(i), commits[i]))
	}
	return end, steps, err
}

func (s *state) stepOf(version int64, commit *actions) fileset.Step {
	operation := strings.ToLower(commit.info.Operation)
	step := fileset.Step{
		Cursor: strconv.FormatInt(version, 10), Operation: cmp.Or(operation, "unknown"), Copies: commit.info.mayCopy(),
		Restores: operation == "restore" || operation == "clone" && version > 0,
	}
	// A file that is removed and added at once has a new deletion vector.
	mentions := map[string]int{}
	for _, action := range commit.files {
		key, _ := s.resolve(action.Path)
		mentions[key]++
	}
	for _, action := range commit.files {
		if key, _ := s.resolve(action.Path); mentions[key] > 1 {
			continue
		} else if action.isRemoval {
			step.Removed = append(step.Removed, key)
		} else {
			step.Added = append(step.Added, key)
			step.Writes, step.Copies = step.Writes || action.DataChange && operation != "delete", step.Copies || !action.DataChange
		}
	}
	if !step.Restores && !slices.ContainsFunc(commit.files, func(action *fileAction) bool { return action.isRemoval && action.DataChange }) {
		step.Appended = func() ([]*fileset.File, error) { return s.appended(commit) }
	}
	return step
}

func (s *state) appended(commit *actions) (files []*fileset.File, _ error) {
	partitions := map[string]*fileset.File{}
	for _, action := range commit.files {
		if action.DataChange {
			file, err := s.fileOf(action, partitions)
			if files = append(files, file); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// mayCopy is false only if the commit says that its new files hold no row of those that it removed.
func (c *commitInfo) mayCopy() bool {
	for _, metric := range []string{"numCopiedRows", "numTargetRowsCopied", "num_copied_rows", "num_target_rows_copied"} {
		if copied, isCounted := c.Metrics[metric]; isCounted {
			return fmt.Sprint(copied) != "0"
		}
	}
	overwrites := []string{"WRITE", "STREAMING UPDATE", "CREATE OR REPLACE TABLE", "CREATE OR REPLACE TABLE AS SELECT", "REPLACE TABLE AS SELECT"}
	predicate := c.Parameters["predicate"]
	return !slices.Contains(overwrites, c.Operation) || predicate != nil && predicate != "[]"
}
