package system

import (
	"maps"
	"slices"

	"lancegate/internal/tabledef"
)

// pageBytes is PostgreSQL's block size, in which clients count sizes.
const pageBytes = 8192

func relationFillers() fillers {
	return fillers{
		"pg_namespace": fillNamespaces, "pg_class": fillClasses, "pg_attribute": fillAttributes,
		"pg_index": fillIndexes, "pg_indexes": fillIndexes, "pg_tables": listOf(tableKind), "pg_views": listOf(viewKind),
		"pg_constraint": fillConstraints, "pg_attrdef": fillDefaults, "pg_sequence": fillSequences, "pg_sequences": fillSequences, "pg_rewrite": fillRules,
		"pg_stat_all_tables": fillTableStatistics, "pg_stat_user_tables": fillTableStatistics,
		"pg_statio_all_tables": fillTableStatistics, "pg_statio_user_tables": fillTableStatistics,
		"pg_stat_all_indexes": fillIndexes, "pg_stat_user_indexes": fillIndexes,
		"pg_statio_all_indexes": fillIndexes, "pg_statio_user_indexes": fillIndexes,
		"lancegate_columns": fillForeignColumns,
	}
}

// eachTable visits the tables and views that the filter admits. start gives the columns that a name
// alone decides, and visit gets that row. With open, the relations have their summaries.
func (q *query) eachTable(open bool, start func(r *relation) row, visit func(r *relation, start row)) error {
	listed, err := q.listing(q.ctx)
	if err != nil {
		return err
	}
	admitted := slices.DeleteFunc(slices.Concat(listed.tables.all, builtIn().all), func(r *relation) bool { return !q.admits(start(r)) })
	tables, err := q.existing(q.ctx, admitted, open)
	for i := 0; i < len(tables) && err == nil; i++ {
		visit(tables[i], start(tables[i]))
	}
	return err
}

func (q *query) eachIndex(visit func(r *relation)) error {
	indexes, err := q.indexes(q.ctx)
	for i := 0; err == nil && i < len(indexes.all); i++ {
		visit(indexes.all[i])
	}
	return err
}

// eachRelation is eachTable, and then the indexes and sequences unless the filter rules them out, which saves opening every table.
func (q *query) eachRelation(open bool, oidColumn string, start func(r *relation) row, visit func(r *relation, start row)) error {
	oid := q.required(oidColumn)
	mayList := func(kind string, oids oidRange) bool {
		return (oid == 0 || oids.holds(oid)) && q.admits(row{"relkind": kind})
	}
	err := q.eachTable(open, start, visit)
	if err == nil && mayList(indexKind, indexOIDs) {
		err = q.eachIndex(func(r *relation) { visit(r, start(r)) })
	}
	if err == nil && mayList(sequenceKind, sequenceOIDs) {
		err = q.eachSequence(func(r *relation) { visit(r, start(r)) })
	}
	return err
}

// columns returns the columns of a relation that has its summary.
func (r *relation) columns() []tabledef.Column {
	if r.index != nil {
		return r.indexColumns()
	}
	return r.summary.value.Columns
}

func (q *query) eachSchema(visit func(name string, oid uint32)) error {
	listed, err := q.listing(q.ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(listed.schemas)) {
		visit(name, listed.schemas[name])
	}
	return nil
}

// publicOwner and its privileges are PostgreSQL's, from which pg_dump writes out any difference.
const publicOwner = "pg_database_owner"

func fillNamespaces(q *query) error {
	return q.eachSchema(func(name string, oid uint32) {
		schema := row{"oid": oid, "nspname": name, "nspowner": roleOID}
		if name == Public {
			schema.with(row{"nspowner": predefinedRoles[publicOwner], "nspacl": []string{publicOwner + "=UC/" + publicOwner, "=U/" + publicOwner}})
		}
		q.add(schema)
	})
}

func fillClasses(q *query) error {
	listed, err := q.listing(q.ctx)
	if err != nil {
		return err
	}
	linked := listed.linkedTables()
	open := q.reads("relam", "relpages", "reltuples", "relhasindex", "relnatts", "relchecks")
	start := func(r *relation) row {
		return row{"oid": r.oid, "relname": r.name.Table, "relnamespace": r.schemaOID, "relkind": r.kind}
	}
	return q.eachRelation(open, "oid", start, func(r *relation, class row) {
		if class["relreplident"] = "n"; r.takesChanges() {
			class["relreplident"] = "d"
		}
		if open {
			summary := r.summary.value
			method, bytes := summary.Format, summary.Bytes
			if r.index != nil {
				method, bytes = r.index.Method, r.index.Bytes
			}
			class.with(row{
				"relam": methodOID(method), "relpages": min((bytes+pageBytes-1)/pageBytes, 1<<31-1), "reltuples": float32(summary.Rows),
				"relhasindex": r.index == nil && len(summary.Indexes) > 0, "relnatts": len(r.columns()),
				"relchecks": choose(r.index == nil, len(summary.Checks), 0),
			})
		}
		if r.index != nil {
			class["reloptions"] = nullUnless(r.index.Options != nil, r.index.Options)
		}
		q.add(class.with(row{
			"relowner": roleOID, "relisshared": r.shared, "relispopulated": true, "relhastriggers": r.kind == tableKind && linked[r.name],
			"relpersistence": choose(r.name.Schema == Temporary, "t", "p"), "relhasrules": r.view() != nil,
		}))
	})
}

func fillAttributes(q *query) error {
	start := func(r *relation) row { return row{"attrelid": r.oid} }
	return q.eachRelation(true, "attrelid", start, func(r *relation, attribute row) {
		attribute.with(row{"attcacheoff": -1, "attislocal": true})
		for i, column := range r.columns() {
			t, dimensions := types().byOID[column.TypeOID], 0
			if t.category == "A" {
				dimensions = 1
			}
			q.add(attribute.with(row{
				"attname": column.Name, "attnum": i + 1, "atttypid": column.TypeOID, "atttypmod": int(column.TypeMod), "attnotnull": column.NotNull,
				"attlen": t.size, "attbyval": t.isByValue(), "attalign": t.alignment, "attstorage": t.storage, "attndims": dimensions,
				"attcollation": r.collationOf(t), "atthasdef": q.defaultText(r, column) != "", "attidentity": identityKinds[column.Sequence.Generation],
			}))
		}
	})
}

// collationOf follows PostgreSQL, where the catalogs' own text has the C collation.
func (r *relation) collationOf(t *typeRow) uint32 {
	if t.collation != 0 && IsSchema(r.name.Schema) {
		return cCollationOID
	}
	return t.collation
}

// listOf fills pg_tables or pg_views.
func listOf(kind string) func(q *query) error {
	return func(q *query) error {
		listing, err := q.listing(q.ctx)
		if err != nil {
			return err
		}
		open, linked := q.reads("hasindexes"), listing.linkedTables()
		start := func(r *relation) row {
			return row{"schemaname": r.name.Schema, "tablename": r.name.Table, "viewname": r.name.Table}
		}
		return q.eachTable(open, start, func(r *relation, listed row) {
			if r.kind == kind {
				q.add(listed.with(row{
					"tableowner": q.Session.User, "viewowner": q.Session.User, "tablespace": nullUnless(r.shared, "pg_global"),
					"hasindexes": open && len(r.summary.value.Indexes) > 0, "hasrules": false, "hastriggers": linked[r.name], "rowsecurity": false,
					"definition": q.viewDefinition(r, "definition"),
				}))
			}
		})
	}
}

// fillTableStatistics leaves the counts of activity NULL, as none are kept.
func fillTableStatistics(q *query) error {
	open := q.reads("n_live_tup")
	start := func(r *relation) row {
		return row{"relid": r.oid, "schemaname": r.name.Schema, "relname": r.name.Table}
	}
	return q.eachTable(open, start, func(r *relation, statistics row) {
		if open {
			statistics["n_live_tup"] = nullUnless(r.summary.value.Rows >= 0, r.summary.value.Rows)
		}
		if r.takesChanges() {
			q.add(statistics)
		}
	})
}
