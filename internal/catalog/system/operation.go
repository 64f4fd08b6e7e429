package system

import (
	"cmp"
	"slices"
	"strconv"

	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

func operationFillers() fillers {
	return fillers{"pg_lancegate_tables": fillTableStates, "pg_lancegate_indexes": fillIndexStates, "pg_lancegate_cache": fillCacheUsage}
}

// eachStored visits the tables of the lake, with their summaries.
func (q *query) eachStored(visit func(r *relation, start row) error) (failure error) {
	start := func(r *relation) row { return row{"schema_name": r.name.Schema, "table_name": r.name.Table} }
	err := q.eachTable(true, start, func(r *relation, start row) {
		if r.kind == tableKind && !IsSchema(r.name.Schema) && failure == nil {
			failure = visit(r, start)
		}
	})
	return cmp.Or(err, failure)
}

func fillTableStates(q *query) error {
	return q.eachStored(func(r *relation, table row) error {
		if summary := r.summary.value; summary.Format != "" {
			q.add(table.with(row{"format": summary.Format, "folder": summary.Folder, "row_count": summary.Rows, "bytes": summary.Bytes}))
			return nil
		}
		_, err := q.Lake.Summary(q.ctx, r.name)
		if err != nil {
			q.add(table.with(row{"problem": err.Error()}))
		}
		return store.Outage(err)
	})
}

func fillIndexStates(q *query) error {
	setting, err := q.request.Env.Session.Setting("lancegate.recall")
	if err != nil {
		return err
	}
	recall, _ := strconv.ParseFloat(setting, 64) // SET has checked it
	return q.eachStored(func(r *relation, table row) error {
		listed := r.summary.value.Indexes
		if len(listed) == 0 {
			return nil
		}
		all, err := q.Lake.Inspect(q.ctx, r.name, recall, false)
		for _, health := range all {
			if at := slices.IndexFunc(listed, func(index tabledef.Index) bool { return index.Name == health.Name }); at >= 0 {
				q.add(indexState(health).with(table).with(row{"method": listed[at].Method, "bytes": listed[at].Bytes}))
			}
		}
		return err
	})
}

func indexState(health tabledef.IndexHealth) row {
	state := row{"index_name": health.Name, "segments": health.Segments}
	if health.Failure != nil {
		return state.with(row{"problem": health.Failure.Error()})
	} else if health.Lists > 0 {
		state.with(row{"lists": health.Lists, "probes": health.Probes, "recall": float32(health.Recall)})
	}
	rows := health.IndexedRows + health.UnindexedRows
	return state.with(row{
		"indexed_rows": health.IndexedRows, "unindexed_rows": health.UnindexedRows,
		"coverage": nullUnless(rows > 0, float32(health.IndexedRows)/float32(rows)), "problem": nullUnless(health.Unused != "", health.Unused),
	})
}

func fillCacheUsage(q *query) error {
	usage := q.Session.Cache.Usage()
	q.add(row{
		"capacity_bytes": usage.Capacity, "used_bytes": usage.Bytes, "entries": usage.Entries,
		"loads": usage.Loads, "loaded_bytes": usage.LoadedBytes, "evictions": usage.Evictions,
	})
	return nil
}
