package expr

import (
	"context"

	"lancegate/internal/pgtypes"
)

// LockKey names an advisory lock. A pair of integers never means the same lock as one bigint.
type LockKey struct {
	High, Low uint32
	IsPair    bool
}

// Locker holds a session's advisory locks. Its methods may run concurrently.
type Locker interface {
	// Lock takes a lock until it is unlocked, or with local until the transaction ends. Without wait, it reports false where it would have to.
	Lock(ctx context.Context, key LockKey, shared, local, wait bool) (bool, error)
	// Unlock undoes one Lock that was not local, and reports whether there was one.
	Unlock(key LockKey, shared bool) bool
	UnlockAll()
}

func lockKeyOf(args []value) LockKey {
	if len(args) == 2 {
		return LockKey{High: uint32(args[0].Int), Low: uint32(args[1].Int), IsPair: true}
	}
	return LockKey{High: uint32(args[0].Int >> 32), Low: uint32(args[0].Int)}
}

func addAdvisoryLocks(t table) {
	add := func(name string, result pgtypes.Type, run body) {
		t.function(name, types{pgtypes.Int8}, result, run).Volatile = true
		t.function(name, types{pgtypes.Int4, pgtypes.Int4}, result, run).Volatile = true
	}
	for suffix, shared := range map[string]bool{"": false, "_shared": true} {
		for name, local := range map[string]bool{"advisory_lock": false, "advisory_xact_lock": true} {
			add("pg_"+name+suffix, pgtypes.Void, func(env *Env, args []value) (value, error) {
				_, err := env.Session.Locker().Lock(env.Context, lockKeyOf(args), shared, local, true)
				return value{}, err
			})
			add("pg_try_"+name+suffix, pgtypes.Bool, func(env *Env, args []value) (value, error) {
				taken, err := env.Session.Locker().Lock(env.Context, lockKeyOf(args), shared, local, false)
				return pgtypes.BoolValue(taken), err
			})
		}
		add("pg_advisory_unlock"+suffix, pgtypes.Bool, func(env *Env, args []value) (value, error) {
			return pgtypes.BoolValue(env.Session.Locker().Unlock(lockKeyOf(args), shared)), nil
		})
	}
	t.function("pg_advisory_unlock_all", nil, pgtypes.Void, func(env *Env, _ []value) (value, error) {
		env.Session.Locker().UnlockAll()
		return value{}, nil
	}).Volatile = true
}
