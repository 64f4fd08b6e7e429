package tabledef

import (
	"context"
	"time"
)

// History tells of a table's committed versions.
type History interface {
	// Commits returns them oldest first.
	Commits(ctx context.Context) ([]Commit, error)
	// Tags returns their tags by name.
	Tags(ctx context.Context) ([]Tag, error)
}

// Commit is one version of a table. What the table does not record is zero.
type Commit struct {
	// Cursor names the version in other statements, and CommitTime is the format's own name for it.
	Cursor, CommitTime string
	CommittedAt        time.Time
	Operation          string
}

// Tag is a name for a version. What the table does not record is zero.
type Tag struct {
	Name, Cursor string
	// Branch is empty for a version of the table itself.
	Branch    string
	UpdatedAt time.Time
}
