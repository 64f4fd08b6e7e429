package system

import (
	"context"

	"lancegate/internal/sqlerr"
)

// Prewarm implements expr.Catalog.
func (s *Snapshot) Prewarm(ctx context.Context, oid uint32) (int64, error) {
	r, err := s.relationWith(ctx, oid)
	switch {
	case err != nil:
		return 0, err
	case r == nil:
		return 0, sqlerr.New(sqlerr.UndefinedTable, "relation with OID %d does not exist", oid)
	case r.kind == viewKind:
		return 0, sqlerr.New(sqlerr.WrongObjectType, "relation %q does not have storage", r.name.Table)
	case r.kind == sequenceKind, IsSchema(r.name.Schema):
		return 0, nil
	}
	table, index := r.name, ""
	if r.kind == indexKind {
		table, index = r.table.name, r.name.Table
	}
	bytes, isWhole, err := s.Lake.Prewarm(ctx, table, index)
	if err == nil && !isWhole {
		s.Session.Warnings.Warn(sqlerr.New(sqlerr.Warning, "%q does not fit in the cache, so only %d bytes of it were loaded", r.name.Table, bytes).
			WithHint("Start the server with a larger --cache-size."))
	}
	return bytes, err
}
