// Package timeline reads the instants of a Hudi table: the active ones, the archive, and what each commit wrote.
package timeline

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Layout says where a table keeps its instants.
type Layout struct {
	Lake  store.Store
	Cache *store.Cache
	// Active and Archive are folders.
	Active, Archive string
	// HasCompletionTimes is set from table version 8 on.
	HasCompletionTimes bool
}

// Commit is a completed instant that wrote data files, or replaced some.
type Commit struct {
	// Requested is in the names of its files and in its rows. Cursor is the completion time, or Requested where that is not recorded.
	Requested, Cursor string
	Action            string
	// File is its name in the active timeline, and empty in the archive.
	File string

	metadata atomic.Pointer[Metadata]
}

// Replace is the action of the commits that retire file groups.
const Replace = "replacecommit"

func isCommit(action string) bool {
	return action == "commit" || action == "deltacommit" || action == Replace
}

// Timeline is the active instants at one moment. It may be shared.
type Timeline struct {
	Layout
	// Commits is in the order of the cursors.
	Commits []*Commit
	// Start is the requested time before which all instants have been archived. It is empty if there are no commits.
	Start string
	// HasOtherActions is set if any instant but a commit has completed.
	HasOtherActions bool

	byRequested map[string]*Commit
	// pending holds the file of each write that has not completed.
	pending  map[string]string
	archived atomic.Pointer[history]
}

// history is the active and the archived commits together.
type history struct {
	commits     []*Commit
	byRequested map[string]*Commit
}

// IsInstant reports whether a text is all digits.
func IsInstant(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// New makes a timeline from the listing of its folder.
func New(layout Layout, entries []store.Entry) (*Timeline, error) {
	t := &Timeline{Layout: layout, byRequested: make(map[string]*Commit, len(entries)/3), pending: map[string]string{}}
	saved := map[string]bool{}
	for _, entry := range entries {
		times, suffix, _ := strings.Cut(entry.Name, ".")
		requested, completed, hasCompletion := strings.Cut(times, "_")
		action, state, _ := strings.Cut(suffix, ".")
		switch {
		case entry.Folder || !IsInstant(requested) || hasCompletion && !IsInstant(completed):
		case suffix == "inflight" || state == "requested" || state == "inflight":
			if isCommit(action) || slices.Contains([]string{"inflight", "compaction", "logcompaction", "clustering"}, action) {
				t.pending[requested] = max(t.pending[requested], entry.Name) // which prefers the plan
			}
		case state != "":
		case !isCommit(action):
			t.HasOtherActions, saved[requested] = true, saved[requested] || action == "savepoint"
		case hasCompletion != layout.HasCompletionTimes:
			return nil, sqlerr.Corrupt("instant %q does not belong in a timeline of this table version", entry.Name)
		case t.byRequested[requested] == nil:
			t.byRequested[requested] = &Commit{Requested: requested, Cursor: cmp.Or(completed, requested), Action: action, File: entry.Name}
			t.Commits = append(t.Commits, t.byRequested[requested])
		}
	}
	for _, commit := range t.Commits {
		// A savepoint stays behind while later instants are archived.
		if delete(t.pending, commit.Requested); t.Start == "" || saved[t.Start] || commit.Requested < t.Start && !saved[commit.Requested] {
			t.Start = commit.Requested
		}
	}
	sortByCursor(t.Commits)
	return t, nil
}

func sortByCursor(commits []*Commit) {
	slices.SortFunc(commits, func(a, b *Commit) int {
		return cmp.Or(strings.Compare(a.Cursor, b.Cursor), strings.Compare(a.Requested, b.Requested))
	})
}

// Find returns the commit of a requested time, or nil. It knows the archived ones only after All.
func (t *Timeline) Find(requested string) *Commit {
	if all := t.archived.Load(); all != nil {
		return all.byRequested[requested]
	}
	return t.byRequested[requested]
}

// CursorOf reports whether an instant has completed, and when. One that is older than the active
// timeline has. Unless Find knows better, its requested time stands for its cursor.
func (t *Timeline) CursorOf(requested string) (cursor string, isCompleted bool) {
	if commit := t.Find(requested); commit != nil {
		return commit.Cursor, true
	}
	return requested, t.isArchived(requested)
}

func (t *Timeline) isArchived(requested string) bool {
	return requested < t.Start && t.pending[requested] == ""
}

// Horizon returns the oldest pending write of rows on a timeline without completion times, or "". That write may yet
// complete, under a cursor that is older than others. Compaction and clustering only move rows, and so do not count.
func (t *Timeline) Horizon(ctx context.Context) (oldest string, _ error) {
	for requested, file := range t.pending {
		if t.HasCompletionTimes || strings.Contains(file, "compaction") || oldest != "" && oldest < requested {
			continue
		} else if isClustering, err := t.isClustering(ctx, file); err != nil {
			return "", err
		} else if !isClustering {
			oldest = requested
		}
	}
	return oldest, nil
}
