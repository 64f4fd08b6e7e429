package session

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/catalog/system"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
)

// snapshot returns the catalog as a statement that starts now sees it. It does no I/O.
func (s *Session) snapshot() *system.Snapshot {
	current, lake := s.settings.now(), s.lake()
	return &system.Snapshot{Lake: current.sharding.Prewarming(lake.View()), Known: &s.manager.oids, Session: system.Session{
		User: current.user, Database: s.database, ProcessID: s.processID, SearchPath: current.searchPath, Settings: &s.settings, Roster: &s.manager.roster,
		Warnings: &s.locker, Grants: lake.Grants, Cache: s.manager.catalog.Cache(),
	}}
}

// TableOID returns the oid that pg_class gives a table, or 0.
func (s *Session) TableOID(ctx context.Context, name tabledef.Name) uint32 {
	return s.manager.oids.Of(ctx, name, s.snapshot)
}

// LearnOIDs lists the lake, so that the first result of a table need not. If it fails, that result does.
func (m *Manager) LearnOIDs(ctx context.Context) {
	(&system.Snapshot{Lake: (&write.Transaction{Catalog: m.catalog}).View(), Known: &m.oids}).LearnOIDs(ctx)
}

// showActivity announces a statement. If it names a system relation, it gets a copy of the session's
// statements and cursors, because it may be read while they change.
func (s *Session) showActivity(env *pgtypes.Env, p *Prepared) {
	s.announce(stateActive, p.Text)
	if !slices.ContainsFunc(p.bound.Relations, func(r *plan.Relation) bool { return system.IsSchema(r.Definition.Name.Schema) }) {
		return
	}
	session := &env.Names.(*system.Snapshot).Session
	for _, name := range slices.Sorted(maps.Keys(s.prepared)) {
		if name != "" {
			session.Statements = append(session.Statements, s.prepared[name].describe(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.cursors)) {
		c := s.cursors[name]
		session.Cursors = append(session.Cursors, system.Cursor{Name: name, Text: c.declared.Text, Created: c.created, Holdable: c.Hold, Scrollable: c.Scroll})
	}
}

func (p *Prepared) describe(name string) system.Statement {
	statement := system.Statement{Name: name, Text: p.Text, Prepared: p.stored, FromSQL: p.fromSQL}
	for _, t := range p.Params {
		statement.Params = append(statement.Params, t.OID)
	}
	for _, output := range p.Output {
		statement.Results = append(statement.Results, output.Type.OID)
	}
	return statement
}
