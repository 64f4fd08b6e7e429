package session

import (
	"context"
	"time"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/sqlplan"
)

// Observer is told what a server's clients do, from all their goroutines.
type Observer interface {
	Ran(statement Ran)
	// Failed is told of every error that a client is sent, those at login too.
	Failed(code sqlerr.Code)
}

// Ran is a statement that has ended, or one fetch from its portal.
type Ran struct {
	User      string
	ProcessID uint32
	Duration  time.Duration
	// Failure is nil for a success.
	Failure error
	text    string
}

// Redacted returns the statement without its constants and comments, which may be secrets.
func (r Ran) Redacted() string { return sqlplan.Redact(r.text) }

// Observe must come before any session.
func (m *Manager) Observe(observer Observer) { m.observer = observer }

// NoteFailure tells the observer of an error.
func (m *Manager) NoteFailure(code sqlerr.Code) {
	if m.observer != nil {
		m.observer.Failed(code)
	}
}

// NoteEnd tells the observer of a statement that has sent its rows.
func (s *Session) NoteEnd(text string, started time.Time, failure error) {
	if s.manager.observer != nil {
		s.manager.observer.Ran(Ran{User: s.settings.now().user, ProcessID: s.processID, Duration: time.Since(started), Failure: failure, text: text})
	}
}

// Sessions counts those in each state of pg_stat_activity.
func (m *Manager) Sessions() map[string]int {
	counts := map[string]int{stateActive: 0, stateIdle: 0, stateInBlock: 0, stateFailed: 0}
	for _, backend := range m.roster.Backends() {
		if backend.State != "" {
			counts[backend.State]++
		}
	}
	return counts
}

// CacheUsage describes the lake's cache.
func (m *Manager) CacheUsage() store.Usage { return m.catalog.Cache().Usage() }

// Ping fails unless the lake can be reached.
func (m *Manager) Ping(ctx context.Context) error { return m.catalog.Ping(ctx) }

// VerifyIndexes reads all of a table's indexes. The name has a schema.
func (s *Session) VerifyIndexes(ctx context.Context, table tabledef.Name) ([]tabledef.IndexHealth, error) {
	return s.lake().View().Inspect(ctx, table, s.settings.now().recall, true)
}
