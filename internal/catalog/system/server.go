package system

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/tabledef"
)

const (
	// vectorVersion is the release of pgvector whose SQL is offered.
	vectorVersion   = "0.8.1"
	vectorComment   = "vector and halfvec types, their distances and the ivf_rq index"
	recordedComment = "is only recorded, and has no files"
	utf8Encoding    = 6
)

type method struct {
	name, kind, comment string
	hasClasses          bool
}

func (m method) classSchema() string { return choose(m.hasClasses, Public, Catalog) }

// A method's place in this list decides its oid and those of its operator classes.
var methods = []method{
	{name: tabledef.LanceFormat, kind: "t", comment: "a table in the Lance format"},
	{name: tabledef.ForeignIndex, kind: "i", comment: "an index that another Lance writer built"},
	{name: tabledef.VectorIndex, kind: "i", comment: "a covering vector index", hasClasses: true},
	{name: "hnsw", kind: "i", comment: "builds an ivf_rq index", hasClasses: true},
	{name: "ivfflat", kind: "i", comment: "builds an ivf_rq index", hasClasses: true},
	{name: tabledef.KeyIndex, kind: "i", comment: "Lance's btree index; also stands for a key"},
	{name: "hash", kind: "i", comment: recordedComment},
	{name: "gin", kind: "i", comment: recordedComment},
	{name: "gist", kind: "i", comment: recordedComment},
	{name: "spgist", kind: "i", comment: recordedComment},
	{name: "brin", kind: "i", comment: recordedComment},
	{name: tabledef.BitmapIndex, kind: "i", comment: "Lance's bitmap index"},
	{name: tabledef.HudiFormat, kind: "t", comment: "a table in the Hudi format"},
	{name: tabledef.ParquetFormat, kind: "t", comment: "a folder of Parquet files"},
	{name: tabledef.DeltaFormat, kind: "t", comment: "a table in the Delta format"},
	{name: tabledef.IcebergFormat, kind: "t", comment: "a table in the Iceberg format"},
}

var classes = strings.Fields("vector_l2_ops vector_ip_ops vector_cosine_ops halfvec_l2_ops halfvec_ip_ops halfvec_cosine_ops")

func methodOID(name string) uint32 {
	at := slices.IndexFunc(methods, func(m method) bool { return m.name == name })
	return choose(at < 0, 0, uint32(firstMethodOID+at))
}

// classesOf returns at most as many as there are classes for vectors.
func classesOf(name string) []string {
	if slices.ContainsFunc(methods, func(m method) bool { return m.name == name && m.hasClasses }) {
		return classes
	}
	return tabledef.DeclaredClasses(name)
}

// classOID also serves for the class's family.
func classOID(method, class string) uint32 {
	at := slices.Index(classesOf(method), class)
	return choose(at < 0, 0, firstClassOID+(methodOID(method)-firstMethodOID)*uint32(len(classes))+uint32(at))
}

func serverFillers() fillers {
	extension := constant(row{
		"oid": extensionOID, "extname": "vector", "extowner": roleOID, "extnamespace": fixedSchemas[Public], "extversion": vectorVersion,
		"name": "vector", "default_version": vectorVersion, "installed_version": vectorVersion, "comment": vectorComment,
		"version": vectorVersion, "installed": true, "superuser": false, "trusted": true, "relocatable": false,
	})
	return fillers{
		"pg_extension": extension, "pg_available_extensions": extension, "pg_available_extension_versions": extension,
		"pg_language": constant(row{"oid": internalLanguageOID, "lanname": "internal", "lanowner": roleOID}),
		"pg_tablespace": constant(
			row{"oid": tablespaceOID, "spcname": "pg_default", "spcowner": roleOID}, row{"oid": tablespaceOID + 1, "spcname": "pg_global", "spcowner": roleOID},
		),
		"pg_database": fillDatabase, "pg_stat_database": fillDatabase,
		"pg_authid": fillRoles, "pg_roles": fillRoles, "pg_user": fillRoles, "pg_shadow": fillRoles,
		"pg_am": fillMethods, "pg_opclass": fillClassesOfOperators, "pg_opfamily": fillClassesOfOperators,
		"pg_description": fillDescriptions, "pg_depend": fillDependencies,
	}
}

// fillDatabase lists the one database, under the name that the session asked for.
func fillDatabase(q *query) error {
	q.add(row{
		"oid": databaseOID, "datid": databaseOID, "datname": q.Session.Database, "datdba": roleOID, "encoding": utf8Encoding, "datlocprovider": "c",
		"datallowconn": true, "datconnlimit": -1, "dattablespace": tablespaceOID, "datcollate": "C", "datctype": "C.UTF-8",
	})
	return nil
}

// predefinedRoles have no members. Tools ask whether the user is one.
var predefinedRoles = map[string]uint32{
	"pg_checkpoint": 4544, "pg_create_subscription": 6304, "pg_database_owner": 6171, "pg_execute_server_program": 4571, "pg_maintain": 6337,
	"pg_monitor": 3373, "pg_read_all_data": 6181, "pg_read_all_settings": 3374, "pg_read_all_stats": 3375, "pg_read_server_files": 4569,
	"pg_signal_backend": 4200, "pg_stat_scan_tables": 3377, "pg_use_reserved_connections": 4550, "pg_write_all_data": 6182, "pg_write_server_files": 4570,
}

// fillRoles lists the one role that owns everything, under the session's user name, and the predefined ones.
func fillRoles(q *query) error {
	relation := q.definition.Name.Table
	hidden := nullUnless(relation == "pg_roles" || relation == "pg_user", "********")
	role := row{
		"oid": roleOID, "rolname": q.Session.User, "rolsuper": false, "rolinherit": true, "rolcreaterole": false, "rolcreatedb": false,
		"rolcanlogin": true, "rolreplication": false, "rolbypassrls": false, "rolconnlimit": -1, "rolpassword": hidden,
		"usesysid": roleOID, "usename": q.Session.User, "usesuper": false, "usecreatedb": false, "userepl": false, "usebypassrls": false, "passwd": hidden,
	}
	if q.add(role); relation == "pg_roles" || relation == "pg_authid" {
		for _, name := range slices.Sorted(maps.Keys(predefinedRoles)) {
			q.add(role.with(row{"oid": predefinedRoles[name], "rolname": name, "rolcanlogin": false}))
		}
	}
	return nil
}

func fillMethods(q *query) error {
	for _, m := range methods {
		q.add(row{"oid": methodOID(m.name), "amname": m.name, "amtype": m.kind})
	}
	return nil
}

func eachClass(visit func(oid uint32, m method, class string)) {
	for _, m := range methods {
		for _, class := range classesOf(m.name) {
			visit(classOID(m.name, class), m, class)
		}
	}
}

func fillClassesOfOperators(q *query) error {
	eachClass(func(oid uint32, m method, class string) {
		name, _, _ := strings.Cut(strings.Replace(class, "varchar", "text", 1), "_")
		key, schema := types().byName[name], fixedSchemas[m.classSchema()]
		q.add(row{
			"oid": oid, "opcmethod": methodOID(m.name), "opcname": class, "opcnamespace": schema, "opcowner": roleOID,
			"opcfamily": oid, "opcintype": key.oid,
			"opfmethod": methodOID(m.name), "opfname": class, "opfnamespace": schema, "opfowner": roleOID,
		})
	})
	return nil
}

// fillDependencies lists the members of the extension, by which tools tell them from a user's objects, and what tables and indexes need.
func fillDependencies(q *query) error {
	depend := func(catalog string, oid uint32, kind, onCatalog string, on uint32, column int) {
		q.add(row{"classid": catalogOID(catalog), "objid": oid, "deptype": kind, "refclassid": catalogOID(onCatalog), "refobjid": on, "refobjsubid": column})
	}
	member := func(catalog string, oid uint32) { depend(catalog, oid, "e", "pg_extension", extensionOID, 0) }
	for _, t := range types().all {
		if t.schema() == Public {
			member("pg_type", t.oid)
		}
	}
	for _, r := range routines().all {
		if r.schema == Public {
			member(choose(r.isOperator(), "pg_operator", "pg_proc"), r.oid)
		}
	}
	for _, m := range methods {
		member("pg_am", methodOID(m.name))
	}
	eachClass(func(oid uint32, _ method, _ string) {
		member("pg_opclass", oid)
		member("pg_opfamily", oid)
	})
	if err := fillViewDependencies(q); err != nil {
		return err
	}
	start := func(r *relation) row { return row{"objid": r.oid, "deptype": choose(r.index == nil, "n", "a")} }
	if !q.admits(row{"deptype": "n"}) && !q.admits(row{"deptype": "a"}) && !q.admits(row{"deptype": "i"}) {
		return nil
	}
	return cmp.Or(fillSequenceDependencies(q), q.eachRelation(false, "objid", start, func(r *relation, _ row) {
		if r.index != nil {
			for _, column := range r.readColumns() {
				depend("pg_class", r.oid, "a", "pg_class", r.table.oid, column+1)
			}
		} else if !IsSchema(r.name.Schema) {
			depend("pg_class", r.oid, "n", "pg_namespace", r.schemaOID, 0)
		}
	}))
}
