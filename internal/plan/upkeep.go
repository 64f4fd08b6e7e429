package plan

import (
	"time"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

// Upkeep is OPTIMIZE, VACUUM, or VACUUM FULL, which is both.
type Upkeep struct {
	Tag string
	// Tables is empty for all of the lake.
	Tables           []tabledef.Name
	Optimize, Vacuum bool
	Full, Verbose    bool
	DryRun           bool
	// VersionAge and OrphanAge are how old replaced versions, and files that no version lists, must be to go.
	VersionAge, OrphanAge time.Duration
}

// Reindex builds an index, or those of a table, again.
type Reindex struct {
	Name    tabledef.Name
	IsTable bool
}

// Procedure is the name of a built-in procedure.
type Procedure string

// The procedures.
const (
	CreateTag Procedure = "create_tag"
	MoveTag   Procedure = "move_tag"
	DropTag   Procedure = "drop_tag"
	Restore   Procedure = "restore"
)

// Call runs a procedure. All its arguments are text, and the first names a table.
type Call struct {
	Procedure Procedure
	Args      []*expr.Node
}
