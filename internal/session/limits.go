package session

import (
	"strconv"
	"time"

	"lancegate/internal/sqlerr"
)

// maxPrepared is far above the few hundred that drivers keep.
const maxPrepared = 100_000

// Limits binds all sessions of a server. A zero stands for none.
type Limits struct {
	Sessions int
	// A session may set shorter timeouts than these, but not longer ones.
	Statement, IdleTransaction time.Duration
}

// SetLimits must come before any session.
func (m *Manager) SetLimits(limits Limits) error {
	if m.limits = limits; limits.Sessions > 0 {
		m.defaults.text["max_connections"] = strconv.Itoa(limits.Sessions)
	}
	for name, limit := range map[string]time.Duration{"statement_timeout": limits.Statement, "idle_in_transaction_session_timeout": limits.IdleTransaction} {
		limited, err := m.defaults.with(name, strconv.FormatInt((limit+time.Millisecond-1).Milliseconds(), 10))
		if err != nil {
			return err
		}
		m.defaults = limited
	}
	return nil
}

func shorter(own, limit time.Duration) time.Duration {
	if own == 0 || limit == 0 {
		return max(own, limit)
	}
	return min(own, limit)
}

// admitSession counts one in, until it is closed.
func (m *Manager) admitSession() error {
	if open := m.sessions.Add(1); m.limits.Sessions > 0 && open > int64(m.limits.Sessions) {
		m.sessions.Add(-1)
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").WithHint("The server takes %d; see --max-connections.", m.limits.Sessions)
	}
	return nil
}

// Timeout returns how long a statement may take, or 0.
func (s *Session) Timeout() time.Duration {
	return shorter(s.settings.now().timeout, s.manager.limits.Statement)
}

// IdleTimeout returns how long the session may now wait for the client, or 0, and the error with which it then ends.
func (s *Session) IdleTimeout() (time.Duration, error) {
	current := s.settings.now()
	switch inBlock := shorter(current.idleInBlockTimeout, s.manager.limits.IdleTransaction); {
	case s.status == Idle && current.idleTimeout > 0:
		return current.idleTimeout, sqlerr.New(sqlerr.IdleSessionTimeout, "terminating connection due to idle-session timeout")
	case s.status != Idle && inBlock > 0:
		return inBlock, sqlerr.New(sqlerr.IdleInTransactionTimeout, "terminating connection due to idle-in-transaction timeout")
	}
	return 0, nil
}
