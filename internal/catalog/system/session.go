package system

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"lancegate/internal/access"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Session is what the catalog shows of a connection.
type Session struct {
	User, Database string
	ProcessID      uint32
	SearchPath     []string
	// Grants and Cache may be nil.
	Grants *access.Grants
	Cache  *store.Cache
	// Settings may be asked from any goroutine.
	Settings interface{ Describe() []Setting }
	Roster   Roster
	// Warnings takes them from any goroutine.
	Warnings interface{ Warn(*sqlerr.Error) }
	// These are set only for a statement that names a system relation.
	Statements []Statement
	Cursors    []Cursor
}

// Roster is all sessions of a server. Its methods may run concurrently.
type Roster interface {
	Backends() []Backend
	Locks() []Lock
	Interrupt(processID uint32, terminate bool, isAllowed func(Backend) bool) (found bool, err error)
}

// Backend is a row of pg_stat_activity.
type Backend struct {
	ProcessID                                                 uint32
	User, Database, Application, State, Query                 string
	Connected, TransactionStarted, QueryStarted, StateChanged time.Time
	// Client is not valid without a network.
	Client netip.AddrPort
	// Build is nil unless it is building an index.
	Build *Build
}

// Lock is a row of pg_locks.
type Lock struct {
	Key       expr.LockKey
	ProcessID uint32
	Mode      string
	Granted   bool
}

// Statement is a prepared statement with a name.
type Statement struct {
	Name, Text string
	Prepared   time.Time
	// Results is nil if the statement returns no rows.
	Params, Results []uint32
	FromSQL         bool
}

// Cursor is an open cursor.
type Cursor struct {
	Name, Text           string
	Created              time.Time
	Holdable, Scrollable bool
}

// Setting is a row of pg_settings. Its values count in Unit, if it has one.
type Setting struct {
	Name, Description, Kind, Unit, Source string
	Value, Default, Reset                 string
	Fixed                                 bool
}

func sessionFillers() fillers {
	return fillers{
		"pg_settings": fillSettings, "pg_prepared_statements": fillStatements, "pg_cursors": fillCursors,
		"pg_stat_activity": fillActivity, "pg_stat_gssapi": fillActivity, "pg_locks": fillLocks, "pg_stat_progress_create_index": fillBuilds,
		"pg_timezone_names": fillZones, "pg_timezone_abbrevs": fillZoneAbbreviations,
	}
}

func fillSettings(q *query) error {
	for _, s := range q.Session.Settings.Describe() {
		q.add(row{
			"name": s.Name, "setting": s.Value, "unit": nullUnless(s.Unit != "", s.Unit), "short_desc": s.Description,
			"category": choose(s.Fixed, "Preset Options", "Client Connection Defaults"), "context": choose(s.Fixed, "internal", "user"),
			"vartype": s.Kind, "source": s.Source,
			"boot_val": s.Default, "reset_val": s.Reset, "pending_restart": false,
		})
	}
	return nil
}

func fillStatements(q *query) error {
	for _, s := range q.Session.Statements {
		q.add(row{
			"name": s.Name, "statement": s.Text, "prepare_time": s.Prepared, "parameter_types": s.Params,
			"result_types": nullUnless(s.Results != nil, s.Results), "from_sql": s.FromSQL,
		})
	}
	return nil
}

func fillCursors(q *query) error {
	for _, c := range q.Session.Cursors {
		q.add(row{"name": c.Name, "statement": c.Text, "is_holdable": c.Holdable, "is_binary": false, "is_scrollable": c.Scrollable, "creation_time": c.Created})
	}
	return nil
}

// fillActivity hides what other users do, as PostgreSQL does. A query is cut to its default track_activity_query_size.
func fillActivity(q *query) error {
	const queryBytes = 1023
	for _, b := range q.Session.Roster.Backends() {
		backend := row{
			"datid": databaseOID, "datname": b.Database, "pid": b.ProcessID, "usename": b.User, "application_name": b.Application,
			"query": "<insufficient privilege>", "gss_authenticated": false, "encrypted": false, "credentials_delegated": false,
		}
		if q.Session.seesAllOf(b) {
			backend.with(row{
				"client_addr": pgtypes.HostValue(b.Client.Addr()), "client_port": nullUnless(b.Client.IsValid(), int(b.Client.Port())),
				"usesysid": roleOID, "backend_start": b.Connected, "xact_start": b.TransactionStarted, "query_start": b.QueryStarted,
				"state_change": b.StateChanged, "state": b.State, "backend_type": "client backend",
				"query": strings.ToValidUTF8(b.Query[:min(len(b.Query), queryBytes)], ""),
			})
		}
		q.add(backend)
	}
	return nil
}

func fillLocks(q *query) error {
	for _, lock := range q.Session.Roster.Locks() {
		q.add(row{
			"locktype": "advisory", "database": databaseOID, "classid": lock.Key.High, "objid": lock.Key.Low, "objsubid": choose(lock.Key.IsPair, 2, 1),
			"pid": lock.ProcessID, "mode": lock.Mode, "granted": lock.Granted, "fastpath": false,
		})
	}
	return nil
}

// Interrupt implements expr.Catalog.
func (s *Snapshot) Interrupt(processID uint32, terminate bool) (bool, error) {
	return s.Session.Roster.Interrupt(processID, terminate, s.Session.seesAllOf)
}

func offset(secondsEast int) pgtypes.Value {
	return pgtypes.Value{Ref: pgtypes.Interval{Micros: int64(secondsEast) * 1e6}}
}

func fillZones(q *query) error {
	for _, name := range slices.Concat(slices.Collect(records("zones"))...) {
		if !q.admits(row{"name": name}) {
			continue
		} else if zone, known := pgtypes.LoadZone(name); known {
			now := q.request.Env.Now.In(zone)
			abbreviation, seconds := now.Zone()
			q.add(row{"name": name, "abbrev": abbreviation, "utc_offset": offset(seconds), "is_dst": now.IsDST()})
		}
	}
	return nil
}

func fillZoneAbbreviations(q *query) error {
	for _, name := range pgtypes.ZoneAbbreviations() {
		zone, err := pgtypes.ZoneNamed(name)
		if err != nil {
			return err
		}
		_, seconds := q.request.Env.Now.In(zone).Zone()
		q.add(row{"abbrev": strings.ToUpper(name), "utc_offset": offset(seconds)})
	}
	return nil
}
