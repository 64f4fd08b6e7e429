package metastoresync

import (
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// Action is what a run did about a table, or in a dry run would do.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Drop      Action = "drop"
	Unchanged Action = "unchanged"
	// Stale is for what only Prune would remove.
	Stale Action = "stale"
	// Foreign is for an entry or a definition that differs, and that only Adopt would change.
	Foreign Action = "foreign"
	// Missing is Diff's word for a metastore's table that the lake could have, and lacks.
	Missing Action = "missing"
	// Skip is for a table that the other side cannot have.
	Skip Action = "skip"
	Fail Action = "fail"
)

// Report has a result for each table that a run looked at, in the order of their names.
type Report struct {
	Database string   `json:"database"`
	DryRun   bool     `json:"dry_run"`
	Tables   []Result `json:"tables"`
}

// Result is about one entry of the metastore, or one definition.
type Result struct {
	Table  string `json:"table"`
	Action Action `json:"action"`
	Format string `json:"format,omitempty"`
	// Changes says in words what differs, apart from partitions.
	Changes    []string        `json:"changes,omitempty"`
	Partitions PartitionCounts `json:"partitions,omitzero"`
	Notes      []string        `json:"notes,omitempty"`
	// Error and SQLState are set for Fail. Some of the changes may have been made.
	Error    string `json:"error,omitempty"`
	SQLState string `json:"sqlstate,omitempty"`

	cause error
}

// PartitionCounts counts a table's partitions by what was done about them.
type PartitionCounts struct {
	Added   int `json:"added,omitempty"`
	Updated int `json:"updated,omitempty"`
	Dropped int `json:"dropped,omitempty"`
	Stale   int `json:"stale,omitempty"`
}

func (j Job) report(results []Result) Report {
	slices.SortStableFunc(results, func(a, b Result) int { return strings.Compare(a.Table, b.Table) })
	return Report{Database: j.Database, DryRun: j.DryRun, Tables: append([]Result{}, results...)}
}

// Count returns the number of tables with any of some actions.
func (r Report) Count(actions ...Action) (count int) {
	for _, result := range r.Tables {
		if slices.Contains(actions, result.Action) {
			count++
		}
	}
	return count
}

// failed returns the result as it is for a nil error.
func (r Result) failed(err error) Result {
	if err == nil {
		return r
	}
	described := sqlerr.From(err)
	r.Action, r.Error, r.SQLState, r.cause = Fail, described.Message, string(described.Code), err
	for _, note := range []string{described.Detail, described.Hint} {
		if note != "" {
			r.Notes = append(slices.Clip(r.Notes), note)
		}
	}
	return r
}

func (r Result) noted(action Action, note string) Result {
	r.Action, r.Notes = action, append(slices.Clip(r.Notes), note)
	return r
}
