package lance

import (
	"context"
	"slices"
	"time"

	"lancegate/indexes"
	"lancegate/internal/sqlerr"
)

// BuildSite is what index builds take from their surroundings.
type BuildSite = indexes.Site

// BuildProgress says how far a build is.
type BuildProgress = indexes.Progress

// BuildEnded is the phase of a build's last report.
const BuildEnded = indexes.Ended

// BuildingAt returns a context whose index builds run at a site.
func BuildingAt(ctx context.Context, site BuildSite) context.Context { return indexes.At(ctx, site) }

// HasVectorIndex reports whether the table has an index that may be ours. It reads nothing.
func (s *Source) HasVectorIndex() bool { return indexes.Names(s.snapshot) != nil }

// CatchUp brings those of our indexes up to date that lag far behind, each in one version, and returns the rows
// that it indexed. It moves no row, so that no write of rows can conflict with it. Each commit happens inside admit.
// A build looks at the table once in every period, and ends with 40001 if another has come first.
func (s *Source) CatchUp(ctx context.Context, period time.Duration, admit indexes.Admit) (rows int, _ error) {
	plans, err := indexes.PlanUpkeep(ctx, s.snapshot, false)
	for _, index := range slices.DeleteFunc(plans, func(u *indexes.Upkeep) bool { return !u.IsDue() }) {
		if err := s.runUnlessOvertaken(ctx, index, period, admit); err != nil {
			return rows, err
		}
		rows += index.Rows()
	}
	return rows, err
}

func (s *Source) runUnlessOvertaken(ctx context.Context, index *indexes.Upkeep, period time.Duration, admit indexes.Admit) error {
	building, stop := context.WithCancel(ctx)
	isOvertaken := make(chan bool, 1)
	go func() { isOvertaken <- s.awaitRival(building, index, period); stop() }()
	err := sqlerr.Guard(func() error { return index.Run(building, admit) })
	if stop(); <-isOvertaken && err != nil {
		return sqlerr.New(sqlerr.SerializationFailure, "index %q has changed", index.Name)
	}
	return err
}

// awaitRival reports false once ctx ends. It leaves a failure to be met by the commit.
func (s *Source) awaitRival(ctx context.Context, index *indexes.Upkeep, period time.Duration) (isOvertaken bool) {
	for !isOvertaken {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(period):
		}
		_ = sqlerr.Guard(func() error {
			head, err := s.Location.Table.Latest(ctx)
			isOvertaken = err == nil && index.IsOvertaken(head)
			return err
		})
	}
	return true
}
