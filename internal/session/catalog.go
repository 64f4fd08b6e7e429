package session

import (
	"context"
	"maps"
	"slices"
	"time"

	"lancegate/internal/catalog/system"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

// snapshot returns the catalog as a statement that starts now sees it. It does no I/O.
func (s *Session) snapshot() *system.Snapshot {
	current := s.settings.now()
	return &system.Snapshot{Lake: s.transaction.View(), Known: &s.manager.oids, Session: system.Session{
		User: current.user, Database: s.database, ProcessID: s.processID, SearchPath: current.searchPath, Settings: &s.settings,
	}}
}

// TableOID returns the oid that pg_class gives a table, or 0.
func (s *Session) TableOID(ctx context.Context, name tabledef.Name) uint32 {
	return s.manager.oids.Of(ctx, name, s.snapshot)
}

// showActivity lets a statement that names a system relation see the session's statements and cursors.
// It copies them, because the statement may be read while they change.
func (s *Session) showActivity(env *pgtypes.Env, p *Prepared) {
	if !slices.ContainsFunc(p.bound.Relations, func(r *plan.Relation) bool { return system.IsSchema(r.Definition.Name.Schema) }) {
		return
	}
	activity := &system.Activity{
		Application: s.settings.now().text["application_name"], Query: p.Text,
		Connected: s.connected, TransactionStarted: s.started, QueryStarted: time.Now(),
	}
	for _, name := range slices.Sorted(maps.Keys(s.prepared)) {
		if name != "" {
			activity.Statements = append(activity.Statements, s.prepared[name].describe(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.cursors)) {
		c := s.cursors[name]
		activity.Cursors = append(activity.Cursors, system.Cursor{Name: name, Text: c.text, Created: c.created, Holdable: c.Hold})
	}
	env.Names.(*system.Snapshot).Session.Activity = activity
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
