package system

import (
	"context"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// History implements expr.Catalog.
func (s *Snapshot) History(ctx context.Context, table string) (tabledef.History, error) {
	name, err := tabledef.ParseName(table)
	if err != nil {
		return nil, err
	}
	for _, schema := range s.searched(name) {
		if full := (tabledef.Name{Schema: schema, Table: name.Table}); Open(full) != nil {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a system catalog, and has no versions", name.Table)
		} else if history, err := s.Lake.History(ctx, full); history != nil || err != nil {
			return history, err
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
}
