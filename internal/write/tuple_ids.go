package write

import (
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// Identified returns a table with the columns of plan.WithAddress and plan.WithTupleID.
func Identified(source pushdown.Source) (pushdown.Source, error) {
	table, isLance := source.(*lance.Source)
	if !isLance {
		return nil, sqlerr.Unsupported("the system column ctid is not supported on %q, which is not a whole Lance table", source.Definition().Name.Table)
	}
	return table.Identified()
}
