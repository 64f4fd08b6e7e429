package hudi

import (
	"context"
	"slices"
	"strings"

	"lancegate/internal/parallel"
	"lancegate/internal/source/hudi/internal/timeline"
)

// state is a table at one point of its timeline.
type state struct {
	Location
	config   *config
	timeline *timeline.Timeline
	// commits holds those up to that point, in the order of their cursors. In the present it leaves out the archived ones.
	commits []*timeline.Commit
	// through is the cursor of the point, or empty for the present.
	through string
}

// has reports whether an instant had completed.
func (s *state) has(requested string) bool {
	cursor, isCompleted := s.timeline.CursorOf(requested)
	return isCompleted && (s.through == "" || cursor <= s.through)
}

// ledger is what some commits say of the file groups. The listing of the files is checked against it.
type ledger struct {
	commits  []*timeline.Commit
	writes   map[timeline.Group][]write
	replaced map[timeline.Group]bool
	// accounted holds the requested times of the commits whose writes are all there.
	accounted map[string]bool
}

type write struct {
	*timeline.Write
	commit *timeline.Commit
}

// readLedger takes in the commits from a position on, and all that replace groups.
func (s *state) readLedger(ctx context.Context, first int) (*ledger, error) {
	l := &ledger{writes: map[timeline.Group][]write{}, replaced: map[timeline.Group]bool{}, accounted: map[string]bool{}}
	var unread []*timeline.Commit
	for i, commit := range s.commits {
		if i >= first || commit.Action == timeline.Replace {
			if l.commits = append(l.commits, commit); commit.Known() == nil {
				unread = append(unread, commit)
			}
		}
	}
	if err := parallel.For(ctx, len(unread), func(_, i int) error {
		_, err := s.timeline.Metadata(ctx, unread[i])
		return err
	}); err != nil {
		return nil, err
	}
	for _, commit := range l.commits {
		m := commit.Known()
		l.accounted[commit.Requested] = !m.IsBlank
		for i, w := range m.Writes {
			l.writes[w.Group] = append(l.writes[w.Group], write{Write: &m.Writes[i], commit: commit})
		}
		for _, group := range m.Replaced {
			l.replaced[group] = true
		}
	}
	return l, nil
}

// creator returns the commit that began a group with new rows, or nil if the ledger does not show one.
func (l *ledger) creator(group timeline.Group) *timeline.Commit {
	if writes := l.writes[group]; writes != nil && writes[0].Previous == "" && !isLogName(writes[0].Name) && !mayCarryRows(writes[0].commit) {
		return writes[0].commit
	}
	return nil
}

// mayCarryRows reports whether a commit can begin a group with the rows of older commits.
func mayCarryRows(commit *timeline.Commit) bool {
	operation := commit.Known().Operation
	return !strings.Contains(operation, "insert") && !strings.Contains(operation, "upsert")
}

// holders returns the groups in which the rows of some commits may be: those that they wrote, and those that
// clustering has moved these to. With older, the rows from before the ledger are wanted too, and a group that
// the result does not have is wanted unless it has a creator. The result is nil if the commits do not say.
func (l *ledger) holders(wanted map[*timeline.Commit]bool, older bool) map[timeline.Group]bool {
	held := map[timeline.Group]bool{}
	mayHold := func(group timeline.Group) bool { return held[group] || older && l.creator(group) == nil }
	for _, commit := range l.commits {
		m := commit.Known()
		if m.IsBlank && (wanted[commit] || commit.Action == timeline.Replace) {
			return nil
		} else if wanted[commit] || mayCarryRows(commit) && slices.ContainsFunc(m.Replaced, mayHold) {
			for _, w := range m.Writes {
				held[w.Group] = true
			}
		}
	}
	return held
}
