// Package session is one connection's settings, transaction and statements. It knows nothing of the wire.
package session

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"lancegate/internal/access"
	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/engine"
	"lancegate/internal/estimate"
	"lancegate/internal/indexer"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/write"
)

// Manager holds what all sessions on one lake share.
type Manager struct {
	catalog    *catalog.Catalog
	engine     *engine.Engine
	tempFolder string
	sequences  write.Sequences
	parents    write.Parents
	commits    write.Commits
	parses     *parseCache
	samples    *estimate.Samples
	defaults   *state
	roster     roster
	oids       system.KnownOIDs
	builds     Builds
	indexer    indexer.Indexer
	limits     Limits
	sessions   atomic.Int64
	// users and observer may be nil.
	users    atomic.Pointer[access.Users]
	observer Observer
}

// NewManager returns the manager of a lake's sessions. It must be closed once they all are.
func NewManager(lake *catalog.Catalog, options engine.Options) *Manager {
	m := &Manager{catalog: lake, engine: engine.New(options), tempFolder: options.TempFolder, parses: newParseCache(), defaults: defaultState()}
	m.samples = estimate.NewSamples()
	m.builds, m.indexer.Catalog, m.indexer.Site = defaultBuilds, lake, m.backgroundSite
	return m
}

// Close frees the engine's memory and temporary files.
func (m *Manager) Close() { m.engine.Close() }

// Client is what a session needs from its connection.
type Client interface {
	Notice(severity string, notice *sqlerr.Error)
	// CopyIn asks for the data of a COPY, and returns it as a stream.
	CopyIn(binary bool, columns int) (io.Reader, error)
	// CopyOut starts sending the data of a COPY, a message for each write. Only Close marks it complete.
	CopyOut(binary bool, columns int) io.WriteCloser
	// Portal returns the rows of a portal of the protocol, or nil if there is no such query.
	Portal(name string) (Rows, []plan.Output)
	// ClosePortal closes the portal of a name, if there is one.
	ClosePortal(name string)
	// ClosePortals closes those that were bound or started once Savepoints had reached a number.
	ClosePortals(since uint64)
	// Addresses is as in expr.Session.
	Addresses() [2]netip.AddrPort
	// Interrupt fails the current statement, and Terminate ends the connection. Any goroutine may call them.
	Interrupt(cause error)
	Terminate()
}

// Status is the state of the transaction, as ReadyForQuery reports it.
type Status byte

// Statements outside a block share an implicit transaction until Sync, and count as Idle.
const (
	Idle    Status = 'I'
	InBlock Status = 'T'
	Failed  Status = 'E'
)

// Session is used by one goroutine, and must be closed.
type Session struct {
	manager   *Manager
	client    Client
	database  string
	processID uint32
	presence  presence
	locker    locker
	settings  settings
	reported  *state
	prepared  map[string]*Prepared
	cursors   map[string]*cursor

	status      Status
	transaction write.Transaction
	savepoints  []savepoint
	// releaseIndexer is nil unless the transaction holds it.
	releaseIndexer func()
	// started is zero outside a transaction.
	started time.Time
	// queried is set once the transaction has run a statement that its modes apply to.
	queried bool
	// statements counts those that the transaction has started.
	statements int
	// Ended counts the transactions that have ended; what was opened in one does not outlive it.
	Ended uint64
	// Savepoints counts those that were ever set.
	Savepoints uint64
}

// Connect starts a session from the parameters of a startup message.
func (m *Manager) Connect(startup map[string]string, processID uint32, client Client) (*Session, error) {
	if startup["user"] == "" {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "no user name specified in startup packet")
	}
	assignments, err := startupAssignments(startup)
	if err != nil {
		return nil, err
	}
	initial, _ := m.defaults.with("application_name", "")
	initial.user, initial.text["session_authorization"] = startup["user"], startup["user"]
	for _, assignment := range assignments {
		if initial, err = initial.with(canonical(assignment.Name), assignment.Value); err != nil {
			return nil, err
		}
	}
	if err := m.admitSession(); err != nil {
		return nil, err
	}
	s := &Session{
		manager: m, client: client, database: cmp.Or(startup["database"], startup["user"]), processID: processID,
		settings: settings{startup: initial, committed: initial, lasting: initial, current: initial},
		prepared: map[string]*Prepared{}, cursors: map[string]*cursor{}, status: Idle,
	}
	s.transaction = write.Transaction{
		Catalog: m.catalog, TempFolder: m.tempFolder, Numbering: write.Numbering{Shared: &m.sequences}, Commits: &m.commits,
		Parents: &m.parents, Owner: processID, Committed: m.indexer.Touch,
		Report: client.Notice, DefaultOf: s.defaultOf, ConditionOf: s.conditionOf,
	}
	s.locker = locker{table: &m.roster.locks, owner: processID, settings: &s.settings, held: map[lockClaim]lockUse{}}
	s.presence.client = client
	s.presence.backend = system.Backend{ProcessID: processID, User: initial.user, Database: s.database, Client: client.Addresses()[0], Connected: time.Now()}
	m.roster.Store(processID, &s.presence)
	return s, nil
}

// startupAssignments reads "-c name=value" and "--name=value" from options, in which a backslash
// protects a space, and then the other parameters.
func startupAssignments(startup map[string]string) ([]plan.Assignment, error) {
	var assignments []plan.Assignment
	for word := range strings.FieldsSeq(strings.NewReplacer(`\\`, `\`, `\ `, "\x00").Replace(startup["options"])) {
		if word = strings.TrimPrefix(strings.TrimPrefix(word, "-c"), "--"); word == "" {
			continue
		}
		name, value, ok := strings.Cut(strings.ReplaceAll(word, "\x00", " "), "=")
		if !ok {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid startup option %q", name).WithHint("Write -c name=value.")
		}
		assignments = append(assignments, plan.Assignment{Name: strings.ReplaceAll(name, "-", "_"), Value: value})
	}
	for name, value := range startup {
		if name != "user" && name != "database" && name != "options" && !strings.HasPrefix(name, "_pq_.") {
			assignments = append(assignments, plan.Assignment{Name: name, Value: value})
		}
	}
	return assignments, nil
}

// Close rolls back what is not committed.
func (s *Session) Close(ctx context.Context) {
	s.closeCursors(anyCursor)
	s.transaction.Close(ctx)
	s.letIndexerGo()
	s.locker.keepLocal(0)
	s.locker.UnlockAll()
	s.manager.roster.CompareAndDelete(s.processID, &s.presence)
	s.manager.sessions.Add(-1)
}

// Status returns the state of the transaction.
func (s *Session) Status() Status { return s.status }

// Env returns what text forms depend on now.
func (s *Session) Env() pgtypes.Env {
	if s.started.IsZero() {
		s.started = time.Now()
	}
	current := s.settings.now()
	return pgtypes.Env{Zone: current.zone, TimelineZone: current.timelineZone, DayFirst: current.dayFirst, Now: s.started, Names: s.snapshot(), VectorSchema: current.vectorSchema}
}

// ReportChanges calls report for each setting that the client tracks and has not been told.
func (s *Session) ReportChanges(report func(name, value string)) {
	current := s.settings.now()
	if current == s.reported {
		return
	}
	for name, p := range parameters() {
		if p.reported && (s.reported == nil || s.reported.text[name] != current.text[name]) {
			report(name, current.text[name])
		}
	}
	s.reported = current
}

// Sync commits the implicit transaction, if no block is open.
func (s *Session) Sync(ctx context.Context) error {
	if s.status != Idle {
		return nil
	}
	return s.end(ctx, true)
}

// Fail rolls back after an error. A block stays failed until the client ends it, and keeps
// its changes while there is a savepoint to return to.
func (s *Session) Fail(ctx context.Context) {
	inBlock := s.status != Idle
	if len(s.savepoints) == 0 {
		s.client.ClosePortals(0)
		_ = s.end(ctx, false) // a rollback cannot fail
	}
	if inBlock {
		s.status = Failed
	}
}

func (s *Session) end(ctx context.Context, commit bool) (err error) {
	if commit {
		err = s.transaction.Commit(ctx)
	} else {
		s.transaction.Rollback(ctx)
	}
	s.letIndexerGo()
	s.endCursors(commit && err == nil)
	s.locker.keepLocal(0)
	s.settings.endTransaction(commit && err == nil)
	s.status, s.started, s.queried, s.statements = Idle, time.Time{}, false, 0
	s.savepoints = nil
	s.Ended++
	return err
}

// lake returns the transaction under the current settings.
func (s *Session) lake() *write.Transaction {
	current := s.settings.now()
	s.transaction.SearchPath, s.transaction.Repeatable = current.searchPath, current.isRepeatable()
	s.transaction.Grants = s.manager.Users().Grants(current.user)
	return &s.transaction
}

func (s *Session) notify(notice *sqlerr.Error) {
	if !s.settings.now().quiet {
		s.client.Notice("NOTICE", notice)
	}
}

// Setting implements expr.Session.
func (s *Session) Setting(name string) (string, error) { return s.settings.show(name) }

// SetSetting implements expr.Session.
func (s *Session) SetSetting(name, value string, local bool) (string, error) {
	if err := s.assign([]plan.Assignment{{Name: name, Value: value}}, local); err != nil {
		return "", err
	}
	return s.settings.show(name)
}

// Database implements expr.Session.
func (s *Session) Database() string { return s.database }

// ProcessID implements expr.Session.
func (s *Session) ProcessID() uint32 { return s.processID }

// Addresses implements expr.Session.
func (s *Session) Addresses() [2]netip.AddrPort { return s.client.Addresses() }
