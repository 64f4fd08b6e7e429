package lance

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
)

// Commits implements tabledef.History.
func (l Location) Commits(ctx context.Context) (commits []tabledef.Commit, _ error) {
	history, err := l.Table.History(ctx)
	for _, commit := range history {
		version := strconv.FormatUint(commit.Version, 10)
		commits = append(commits, tabledef.Commit{Cursor: version, CommitTime: version, CommittedAt: commit.Time, Operation: commit.Operation})
	}
	return commits, err
}

// Tags implements tabledef.History.
func (l Location) Tags(ctx context.Context) (tags []tabledef.Tag, _ error) {
	stored, err := l.Table.Tags(ctx)
	for i, tag := range stored {
		if tags = append(tags, tabledef.Tag{Name: tag.Name, Cursor: strconv.FormatUint(tag.Version, 10), UpdatedAt: tag.UpdatedAt}); tag.Branch != nil {
			tags[i].Branch = *tag.Branch
		}
	}
	slices.SortFunc(tags, func(a, b tabledef.Tag) int { return strings.Compare(a.Name, b.Name) })
	return tags, err
}

// ownVersion opens a version by its number or a tag, or with no cursor the newest.
func (l Location) ownVersion(ctx context.Context, cursor string) (*table.Snapshot, error) {
	snapshot, err := l.snapshot(ctx, cursor)
	if errors.Is(err, table.ErrNoTable) {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "the table has been dropped")
	} else if err == nil && snapshot.Table.Folder != l.Table.Folder {
		return nil, sqlerr.Unsupported("tag %q names a version of a branch, which can only be read", cursor)
	}
	return snapshot, err
}

// SetTag creates a tag, or moves one that exists.
func (l Location) SetTag(ctx context.Context, tag, cursor string, move bool) error {
	snapshot, err := l.ownVersion(ctx, cursor)
	if err != nil {
		return err
	} else if move {
		return snapshot.MoveTag(ctx, tag)
	}
	return snapshot.CreateTag(ctx, tag)
}

// Restore commits an earlier version as the newest. No sequence goes backwards.
func (l Location) Restore(ctx context.Context, cursor string) error {
	earlier, err := l.ownVersion(ctx, cursor)
	if err != nil {
		return err
	}
	return l.retrying(ctx, func(head *table.Snapshot) error { return earlier.Restore(ctx, head, isFurtherMark) })
}

// isFurtherMark holds for a sequence unless a restart has taken it back, below the numbers of the restored rows.
func isFurtherMark(key, now, then string) bool {
	current, damage := parseMark(now, tabledef.Sequence{})
	former, _ := parseMark(then, tabledef.Sequence{})
	return strings.HasPrefix(key, markPrefix) && damage == nil && (then == "" || current.Last >= former.Last)
}
