package system

import (
	"slices"
	"strings"
	"time"

	"lancegate/internal/pgtypes"
)

// Session is what the catalog shows of a connection.
type Session struct {
	User, Database string
	ProcessID      uint32
	SearchPath     []string
	// Settings may be asked from any goroutine.
	Settings interface{ Describe() []Setting }
	// Activity is set only for a statement that names a system relation.
	Activity *Activity
}

// Activity is a copy of what a session has under way.
type Activity struct {
	Application, Query                          string
	Connected, TransactionStarted, QueryStarted time.Time
	Statements                                  []Statement
	Cursors                                     []Cursor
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
	Name, Text string
	Created    time.Time
	Holdable   bool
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
		"pg_stat_activity": fillActivity, "pg_stat_gssapi": fillActivity,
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
	for _, s := range q.Session.Activity.Statements {
		q.add(row{
			"name": s.Name, "statement": s.Text, "prepare_time": s.Prepared, "parameter_types": s.Params,
			"result_types": nullUnless(s.Results != nil, s.Results), "from_sql": s.FromSQL,
		})
	}
	return nil
}

func fillCursors(q *query) error {
	for _, c := range q.Session.Activity.Cursors {
		q.add(row{"name": c.Name, "statement": c.Text, "is_holdable": c.Holdable, "is_binary": false, "is_scrollable": false, "creation_time": c.Created})
	}
	return nil
}

// fillActivity lists only the session that asks.
func fillActivity(q *query) error {
	s, activity := q.Session, q.Session.Activity
	q.add(row{
		"datid": databaseOID, "datname": s.Database, "pid": s.ProcessID, "usesysid": roleOID, "usename": s.User,
		"application_name": activity.Application, "backend_start": activity.Connected, "xact_start": activity.TransactionStarted,
		"query_start": activity.QueryStarted, "state_change": activity.QueryStarted, "state": "active", "query": activity.Query,
		"backend_type": "client backend", "gss_authenticated": false, "encrypted": false, "credentials_delegated": false,
	})
	return nil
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
