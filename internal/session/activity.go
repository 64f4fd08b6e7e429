package session

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"lancegate/internal/catalog/system"
	"lancegate/internal/expr"
	"lancegate/internal/locks"
	"lancegate/internal/sqlerr"
)

// The states of pg_stat_activity.
const (
	stateActive  = "active"
	stateIdle    = "idle"
	stateInBlock = "idle in transaction"
	stateFailed  = "idle in transaction (aborted)"
)

// roster holds a server's sessions by process id, so that they can see, stop and wait for each other.
type roster struct {
	sync.Map
	locks locks.Table[expr.LockKey]
}

// presence is what other sessions can reach of one.
type presence struct {
	client  Client
	lock    sync.Mutex
	backend system.Backend
}

func (p *presence) read() system.Backend {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.backend
}

// Backends returns the rows of pg_stat_activity.
func (r *roster) Backends() (backends []system.Backend) {
	for _, p := range r.Range {
		backends = append(backends, p.(*presence).read())
	}
	slices.SortFunc(backends, func(a, b system.Backend) int { return cmp.Compare(a.ProcessID, b.ProcessID) })
	return backends
}

// Interrupt cancels the statement of a session, or with terminate ends the session.
func (r *roster) Interrupt(processID uint32, terminate bool, isAllowed func(system.Backend) bool) (found bool, err error) {
	entry, _ := r.Load(processID)
	switch p, found := entry.(*presence); {
	case !found:
		return false, nil
	case p.client == nil || !isAllowed(p.read()):
		return false, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to interrupt a session of another user")
	case terminate:
		p.client.Terminate()
	default:
		p.client.Interrupt(context.Canceled)
	}
	return true, nil
}

// announce tells other sessions of a new state. Without a query, the last one stays.
func (s *Session) announce(state, query string) {
	now, application := time.Now(), s.settings.now().text["application_name"]
	s.presence.lock.Lock()
	defer s.presence.lock.Unlock()
	backend := &s.presence.backend
	backend.State, backend.StateChanged, backend.TransactionStarted, backend.Application = state, now, s.started, application
	if query != "" {
		backend.Query, backend.QueryStarted = query, now
	}
}

// Rest notes that the session now waits for its client. It returns the state of the transaction.
func (s *Session) Rest() Status {
	s.locker.sendWarnings(s.client)
	switch s.status {
	case Idle:
		s.announce(stateIdle, "")
	case InBlock:
		s.announce(stateInBlock, "")
	case Failed:
		s.announce(stateFailed, "")
	}
	return s.status
}
