package expr

import (
	"time"

	"lancegate/internal/pgtypes"
)

func addSystem(t table) {
	text := pgtypes.Text
	setting := func(name, prefix, suffix string) body {
		return func(env *Env, _ []value) (value, error) {
			current, err := env.Session.Setting(name)
			return value{Text: prefix + current + suffix}, err
		}
	}
	t.function("version", nil, text, setting("server_version", "PostgreSQL ", " (Lancegate)"))
	t.function("current_user", nil, pgtypes.Name, setting("session_authorization", "", ""))
	t.function("getdatabaseencoding", nil, pgtypes.Name, setting("server_encoding", "", ""))
	t.function("pg_client_encoding", nil, pgtypes.Name, setting("client_encoding", "", ""))
	t.function("current_database", nil, pgtypes.Name, func(env *Env, _ []value) (value, error) { return value{Text: env.Session.Database()}, nil })
	t.function("pg_backend_pid", nil, pgtypes.Int4, func(env *Env, _ []value) (value, error) { return value{Int: int64(env.Session.ProcessID())}, nil })
	t.function("current_setting", types{text}, text, currentSetting)
	t.function("current_setting", types{text, pgtypes.Bool}, text, currentSetting)
	t.function("set_config", types{text, text, pgtypes.Bool}, text, func(env *Env, args []value) (value, error) {
		shown, err := env.Session.SetSetting(args[0].Text, args[1].Text, args[2].IsTrue())
		return value{Text: shown}, err
	}).Volatile = true
	t.function("pg_sleep", types{pgtypes.Float8}, pgtypes.Void, func(env *Env, args []value) (value, error) {
		select {
		case <-env.Context.Done():
		case <-time.After(time.Duration(min(args[0].Float(), 1e9) * float64(time.Second))):
		}
		return value{}, env.Context.Err()
	}).Volatile = true
	addAdvisoryLocks(t)
	addSequences(t)
	addCatalog(t)
	addHistory(t)
}

// TypeName is pg_typeof.
func TypeName(n *Node) *Node {
	return (&Function{Name: "pg_typeof", Result: pgtypes.Regtype, SeesNulls: true, Body: func(*Env, []value) (value, error) {
		return value{Int: int64(n.Type.OID)}, nil
	}}).Apply(n)
}

func currentSetting(env *Env, args []value) (value, error) {
	current, err := env.Session.Setting(args[0].Text)
	if len(args) > 1 && args[1].IsTrue() && err != nil {
		return pgtypes.Null, nil //nolint:nilerr // the second argument asks for this
	}
	return value{Text: current}, err
}
