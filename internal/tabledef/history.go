package tabledef

import "time"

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
