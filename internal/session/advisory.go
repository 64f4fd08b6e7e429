package session

import (
	"context"
	"sync"

	"lancegate/internal/catalog/system"
	"lancegate/internal/expr"
	"lancegate/internal/locks"
	"lancegate/internal/sqlerr"
)

// maxLocks bounds the advisory locks of one session. PostgreSQL's default settings leave room for about as many in all.
const maxLocks = 16384

type lockClaim = locks.Claim[expr.LockKey]

// locker implements expr.Locker. The server's table has each of its claims once, however often it was made.
type locker struct {
	table    *locks.Table[expr.LockKey]
	owner    uint32
	settings *settings

	mutex sync.Mutex
	held  map[lockClaim]lockUse
	// local holds the transaction's claims in the order in which they were first made.
	local []lockClaim
	// warnings wait for the session's goroutine, which alone may write to the client.
	warnings []*sqlerr.Error
}

type lockUse struct {
	count   int
	isLocal bool
}

// Locker implements expr.Session.
func (s *Session) Locker() expr.Locker { return &s.locker }

func (l *locker) claim(key expr.LockKey, shared bool) lockClaim {
	if shared {
		return lockClaim{Key: key, Owner: l.owner, Mode: locks.Shared}
	}
	return lockClaim{Key: key, Owner: l.owner, Mode: locks.Exclusive}
}

func (l *locker) Lock(ctx context.Context, key expr.LockKey, shared, local, wait bool) (bool, error) {
	if limit := l.settings.now().lockTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout"))
		defer cancel()
	}
	claim := l.claim(key, shared)
	if taken, err := l.table.Acquire(ctx, claim, wait); !taken {
		return false, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	use, isRepeat := l.held[claim]
	if isRepeat {
		l.table.Release(claim)
	} else if len(l.held) == maxLocks {
		l.table.Release(claim)
		return false, sqlerr.New(sqlerr.OutOfMemory, "a session can hold at most %d advisory locks", maxLocks)
	}
	if !local {
		use.count++
	} else if !use.isLocal {
		use.isLocal, l.local = true, append(l.local, claim)
	}
	l.held[claim] = use
	return true, nil
}

// reduce leaves a claim with a lesser use, and releases it if that is none.
func (l *locker) reduce(claim lockClaim, use lockUse) {
	if l.held[claim] = use; use == (lockUse{}) {
		delete(l.held, claim)
		l.table.Release(claim)
	}
}

func (l *locker) Unlock(key expr.LockKey, shared bool) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	claim := l.claim(key, shared)
	use := l.held[claim]
	if use.count > 0 {
		l.reduce(claim, lockUse{count: use.count - 1, isLocal: use.isLocal})
	} else if len(l.warnings) < maxLocks {
		l.warnings = append(l.warnings, sqlerr.New(sqlerr.Warning, "you don't own a lock of type %s", modeName(claim.Mode)))
	}
	return use.count > 0
}

func (l *locker) UnlockAll() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for claim, use := range l.held {
		l.reduce(claim, lockUse{isLocal: use.isLocal})
	}
}

// localCount returns what keepLocal needs to return to this moment.
func (l *locker) localCount() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.local)
}

// keepLocal releases all of the transaction's locks but the first so many.
func (l *locker) keepLocal(count int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, claim := range l.local[count:] {
		l.reduce(claim, lockUse{count: l.held[claim].count})
	}
	l.local = l.local[:count]
}

// Warn keeps a function's warning until the session's goroutine can send it.
func (l *locker) Warn(warning *sqlerr.Error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.warnings) < maxLocks {
		l.warnings = append(l.warnings, warning)
	}
}

func (l *locker) sendWarnings(client Client) {
	l.mutex.Lock()
	warnings := l.warnings
	l.warnings = nil
	l.mutex.Unlock()
	for _, warning := range warnings {
		client.Notice("WARNING", warning)
	}
}

func modeName(mode locks.Mode) string {
	return map[locks.Mode]string{locks.Exclusive: "ExclusiveLock", locks.Shared: "ShareLock"}[mode]
}

// Locks returns the rows of pg_locks.
func (r *roster) Locks() (all []system.Lock) {
	held, awaited := r.locks.Claims()
	for i, claim := range append(held, awaited...) {
		all = append(all, system.Lock{Key: claim.Key, ProcessID: claim.Owner, Mode: modeName(claim.Mode), Granted: i < len(held)})
	}
	return all
}
