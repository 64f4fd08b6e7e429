package tabledef

import (
	"context"
	"time"

	"lancegate/internal/sqlerr"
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
	// IsWallClock is set if CommittedAt is what the writer's clock read, in a zone that the table does not record.
	IsWallClock bool
}

// Tag is a name for a version. What the table does not record is zero.
type Tag struct {
	Name, Cursor string
	// Branch is empty for a version of the table itself.
	Branch    string
	UpdatedAt time.Time
}

// Point is a place in a table's history. Its zero value is an open end.
type Point struct {
	// Cursor may also be a tag. If IsTime is set too, it is the text that Time was read from.
	Cursor string
	// Time is in the zone of the timelines that do not record their own.
	Time   time.Time
	IsTime bool
}

// IsOpen reports whether the point is an open end.
func (p Point) IsOpen() bool { return p.Cursor == "" && !p.IsTime }

// Period is the commits after one point, up to and including another.
type Period struct {
	After, Through Point
	// OfDeleted asks for the rows that were there at its start and are gone at its end.
	OfDeleted bool
}

// ErrBackwards is the error for a period that ends before it starts.
func ErrBackwards(after, through any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the range of commits starts at %v, after its end at %v", after, through)
}

// Stamp marks a column that says which commit wrote each row. Its zero value marks none.
type Stamp struct {
	IsSet bool
	// Lack says why the column holds nothing, and is otherwise empty.
	Lack, Remedy string
}

// Check refuses to compare a column that holds nothing, which would look like a table without changes.
func (s Stamp) Check() error {
	if s.Lack == "" {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s", s.Lack).WithHint("%s", s.Remedy)
}
