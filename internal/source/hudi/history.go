package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

const (
	secondsLayout = "20060102150405"
	dayDigits     = 8
	instantDigits = 17
)

func formatInstant(moment time.Time) string {
	return strings.Replace(moment.Format(secondsLayout+".000"), ".", "", 1)
}

// parseInstant returns zero for digits that are no time.
func parseInstant(instant string, zone *time.Location) time.Time {
	if len(instant) > len(secondsLayout) {
		instant = instant[:len(secondsLayout)] + "." + instant[len(secondsLayout):]
	}
	moment, _ := time.ParseInLocation(secondsLayout, instant, zone)
	return moment
}

func (c *config) isInUTC() bool { return strings.EqualFold(c.properties[timeZoneKey], "UTC") }

// settled returns the commits that no other can come before any more, and the pending write that holds back the rest, if any.
func (s *state) settled(ctx context.Context) (commits []*timeline.Commit, horizon string, err error) {
	if commits, err = s.timeline.All(ctx); err == nil {
		horizon, err = s.timeline.Horizon(ctx)
	}
	if horizon != "" {
		commits = commitsUpTo(commits, horizon)
	}
	return commits, horizon, err
}

func commitsUpTo(commits []*timeline.Commit, cursor string) []*timeline.Commit {
	return commits[:sort.Search(len(commits), func(i int) bool { return commits[i].Cursor > cursor })]
}

// Commits implements tabledef.History.
func (s *Source) Commits(ctx context.Context) (listed []tabledef.Commit, _ error) {
	commits, _, err := s.settled(ctx)
	if err == nil {
		_, err = s.readLedger(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		listed = append(listed, tabledef.Commit{
			Cursor: commit.Cursor, CommitTime: commit.Requested, Operation: commit.Known().Operation,
			CommittedAt: parseInstant(commit.Cursor, time.UTC), IsWallClock: !s.config.isInUTC(),
		})
	}
	return listed, nil
}

// Tags implements tabledef.History. Hudi has none.
func (*Source) Tags(context.Context) ([]tabledef.Tag, error) { return nil, nil }

// cursorOf returns "" for an open end.
func (s *Source) cursorOf(point tabledef.Point) (string, error) {
	switch cursor := point.Cursor; {
	case point.IsTime && point.Time.Year() < 1000:
		return "0", nil
	case point.IsTime && point.Time.Year() > 9998:
		return strings.Repeat("9", instantDigits), nil
	case point.IsTime && s.config.isInUTC():
		return formatInstant(point.Time.UTC()), nil
	case point.IsTime:
		return formatInstant(point.Time), nil
	case strings.Trim(cursor, "0") != "" && (!timeline.IsInstant(cursor) || len(cursor) < dayDigits || len(cursor) > instantDigits):
		return "", sqlerr.New(sqlerr.UndefinedObject, "%q is not a cursor of a Hudi table", cursor).WithHint("A cursor is an instant such as 20250131235959000. See commits().")
	}
	return point.Cursor, nil
}

// upTo returns a new source for the table as it stood at a cursor, or with "" at the last that commits() lists.
// It may have no commits, and reads its files in the columns of the later state.
func (s *Source) upTo(ctx context.Context, cursor string) (*Source, error) {
	from := s
	if cursor > s.head() {
		// The cursor may come from a listing that is newer than this source.
		if now, err := s.Open(store.Fresh(ctx)); err != nil {
			return nil, err
		} else if now != nil {
			from = now
		}
	}
	commits, horizon, err := from.settled(ctx)
	if err != nil {
		return nil, err
	}
	all, _ := from.timeline.All(ctx) // which settled has read
	if cursor = cmp.Or(cursor, s.through); cursor != "" && len(commitsUpTo(all, cursor)) > len(commits) {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the state at %s is not final, because the write of instant %s is still pending", cursor, horizon).
			WithHint("Use a cursor that commits() lists. If that write has failed, roll it back in Hudi.")
	} else if cursor != "" {
		commits = commitsUpTo(commits, cursor)
	}
	earlier := new(*from)
	if earlier.commits, earlier.through = commits, ""; len(commits) < len(all) {
		earlier.through = earlier.head()
	}
	if earlier.through != from.through || len(commits) != len(from.commits) {
		earlier.listed = &atomic.Pointer[inventory]{}
	}
	earlier.isBaseOnly = s.isBaseOnly
	return earlier, nil
}

// AsOf implements history.Versioned.
func (s *Source) AsOf(ctx context.Context, point tabledef.Point) (pushdown.Source, error) {
	return s.asOf(ctx, point)
}

// At returns the table as it stood at a point, with the columns that it had then.
func (s *Source) At(ctx context.Context, point tabledef.Point) (*Source, error) {
	earlier, err := s.asOf(ctx, point)
	if err == nil && earlier != s {
		earlier.schema, err = earlier.readSchema(ctx)
	}
	return earlier, err
}

func (s *Source) asOf(ctx context.Context, point tabledef.Point) (*Source, error) {
	cursor, err := s.cursorOf(point)
	if err != nil || cursor == "" {
		return s, err
	}
	earlier, err := s.upTo(ctx, cursor)
	if err != nil {
		return nil, err
	} else if len(earlier.commits) == 0 && earlier.through != "" {
		return nil, earlier.errUnreadable(ctx, fmt.Sprintf("the table has no state at %s", cursor))
	}
	return earlier, nil
}

// Changes returns the rows that were written in a period, as they stood at its end.
func (s *Source) Changes(ctx context.Context, period tabledef.Period) (pushdown.Source, error) {
	if err := s.definition.Columns[commitTimeColumn].Stamp.Check(); err != nil {
		return nil, err
	} else if period.OfDeleted {
		return nil, sqlerr.Unsupported("the deleted rows of a Hudi table are not supported in changes()")
	}
	after, err := s.cursorOf(period.After)
	if err != nil {
		return nil, err
	}
	through, err := s.cursorOf(period.Through)
	if err != nil {
		return nil, err
	} else if through != "" && after > through {
		return nil, tabledef.ErrBackwards(after, through)
	}
	changed, err := s.upTo(ctx, through)
	if err != nil {
		return nil, err
	} else if strings.Trim(after, "0") != "" {
		changed.after = after
	}
	return changed, nil
}

// checkOverwritten finds a cleaned file of a commit that even the archive has forgotten, by the later commit that replaced it.
func (s *state) checkOverwritten(ctx context.Context, all *inventory) error {
	if s.through == "" {
		return nil
	}
	bases := map[timeline.Group]string{}
	for _, each := range all.slices {
		bases[each.Group] = each.base.instant
	}
	for _, later := range s.timeline.Commits[len(commitsUpTo(s.timeline.Commits, s.through)):] {
		m, err := s.timeline.Metadata(ctx, later)
		if err != nil {
			return err
		}
		for _, w := range m.Writes {
			if w.Previous != "" && s.timeline.Find(w.Previous) == nil && s.has(w.Previous) && !isLogName(w.Name) && !onlyMoves(m) && bases[w.Group] < w.Previous {
				return errMissing(s.keyOf(w.Partition, w.ID), w.Previous)
			}
		}
	}
	return nil
}

// explainCleaned turns a file that is missing from an earlier state into an error that says which states remain.
func (s *state) explainCleaned(ctx context.Context, err error) error {
	if s.through == "" || !sqlerr.Is(err, sqlerr.UndefinedFile) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.errUnreadable(ctx, fmt.Sprintf("the state at %s has been cleaned", s.through))
}

// errUnreadable bisects the later states, since a cleaner removes the oldest first.
func (s *state) errUnreadable(ctx context.Context, cause string) error {
	all, failure := s.timeline.All(ctx)
	later := all[min(len(s.commits), len(all)):]
	oldest := sort.Search(len(later), func(i int) bool {
		candidate, listed := *s, &inventory{}
		candidate.through, candidate.commits = later[i].Cursor, commitsUpTo(all, later[i].Cursor)
		var err error
		if listed.ledger, err = candidate.readLedger(ctx, 0); err == nil {
			listed.slices, err = candidate.list(ctx, listed.ledger, nil)
		}
		if err == nil {
			err = candidate.checkOverwritten(ctx, listed)
		}
		if err != nil && !sqlerr.Is(err, sqlerr.UndefinedFile) {
			failure = err
		}
		return err == nil
	})
	if failure != nil {
		return failure
	} else if oldest == len(later) {
		return sqlerr.New(sqlerr.UndefinedObject, "%s, and no later one is whole", cause)
	}
	return sqlerr.New(sqlerr.UndefinedObject, "%s; the oldest readable one is %s", cause, later[oldest].Cursor).
		WithHint("changes() without an end needs only the present state, and can start at any cursor.")
}
