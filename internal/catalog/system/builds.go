package system

import "lancegate/internal/tabledef"

// Build is a row of pg_stat_progress_create_index. It never changes once shared.
type Build struct {
	Table                 tabledef.Name
	Index, Command, Phase string
	Done, Total           int
}

// fillBuilds hides what other users do, but not what the server does by itself. A relation that the session cannot see has oid 0.
func fillBuilds(q *query) error {
	for _, b := range q.Session.Roster.Backends() {
		if b.Build == nil {
			continue
		}
		build := row{"pid": b.ProcessID, "datid": databaseOID, "datname": choose(b.User == "", q.Session.Database, b.Database)}
		if q.Session.seesAllOf(b) || b.User == "" {
			table, index, err := q.oidsOf(b.Build)
			if err != nil {
				return err
			}
			build.with(row{
				"relid": table, "index_relid": index, "command": b.Build.Command,
				"phase":        choose(b.Build.Phase == "initializing", "", "building index: ") + b.Build.Phase,
				"tuples_total": b.Build.Total, "tuples_done": b.Build.Done, "blocks_total": 0, "blocks_done": 0,
				"lockers_total": 0, "lockers_done": 0, "current_locker_pid": 0, "partitions_total": 0, "partitions_done": 0,
			})
		}
		q.add(build)
	}
	return nil
}

func (q *query) oidsOf(build *Build) (table, index uint32, _ error) {
	indexes, err := q.indexes(q.ctx)
	if err != nil {
		return 0, 0, err
	}
	for _, r := range indexes.all {
		if r.table.name == build.Table && r.index.Name == build.Index {
			index = r.oid
		}
	}
	listed, err := q.listing(q.ctx)
	if err == nil && listed.tables.byName[build.Table] != nil {
		table = listed.tables.byName[build.Table].oid
	}
	return table, index, err
}
