package lance

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/tabledef"
)

// Commits returns the table's versions, oldest first.
func (l Location) Commits(ctx context.Context) (commits []tabledef.Commit, _ error) {
	history, err := l.Table.History(ctx)
	for _, commit := range history {
		version := strconv.FormatUint(commit.Version, 10)
		commits = append(commits, tabledef.Commit{Cursor: version, CommitTime: version, CommittedAt: commit.Time, Operation: commit.Operation})
	}
	return commits, err
}

// Tags returns the table's tags by name.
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
