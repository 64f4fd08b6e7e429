package lance

import (
	"context"
	"slices"

	"lancegate/indexes"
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
func (s *Source) CatchUp(ctx context.Context, admit indexes.Admit) (rows int, _ error) {
	plans, err := indexes.PlanUpkeep(ctx, s.snapshot, false)
	for _, index := range slices.DeleteFunc(plans, func(u *indexes.Upkeep) bool { return !u.IsDue() }) {
		if err := index.Run(ctx, admit); err != nil {
			return rows, err
		}
		rows += index.Rows()
	}
	return rows, err
}
