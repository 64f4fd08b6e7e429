package system

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/access"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// hide takes from a listing what the user may not read. It follows the choice of oids, so that those are the same for all users.
func (l *listing) hide(grants *access.Grants) {
	if grants == nil {
		return
	}
	maps.DeleteFunc(l.schemas, func(schema string, _ uint32) bool { return fixedSchemas[schema] == 0 && !grants.Shows(schema) })
	l.tables = newRelationSet(slices.DeleteFunc(slices.Clone(l.tables.all), func(r *relation) bool { return !grants.Allows(r.name, access.Read) }))
}

// MayWrite implements expr.Catalog.
func (s *Snapshot) MayWrite(ctx context.Context, kind pgtypes.Type, oid uint32) (bool, error) {
	if s.Session.Grants == nil {
		return true, nil
	} else if kind.Is(pgtypes.Regnamespace) {
		listed, err := s.listing(ctx)
		return err == nil && s.Session.Grants.Allows(tabledef.Name{Schema: nameWith(listed.schemas, oid)}, access.Write), err
	}
	r, err := s.relationWith(ctx, oid)
	if r != nil && r.table != nil {
		r = r.table
	}
	return r != nil && s.Session.Grants.Allows(r.name, access.Write), err
}

// seesAllOf reports whether the user may know what a session does.
func (s *Session) seesAllOf(b Backend) bool { return b.User == s.User || s.Grants.IsAdmin() }
