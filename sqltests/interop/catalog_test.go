//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func rowsAsText(t *testing.T, connection *pgconn.PgConn, query string) (rows []string) {
	t.Helper()
	results, err := connection.Exec(t.Context(), query).ReadAll()
	require.NoError(t, err, query)
	for _, row := range results[0].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows
}

// Every system relation of PostgreSQL can be read, and its columns are described in the same way.
func TestCatalogHasTheColumnsOfPostgres(t *testing.T) {
	// These are for older clients, and PostgreSQL's type for this one is a table's row.
	const added, retyped = "daticulocale colliculocale", "stxdexpr"
	postgres, gateway := fixtureOnBoth(t)
	theirs, ours := postgres.Connect(t).PgConn(), gateway.Connect(t).PgConn()
	describe := func(connection *pgconn.PgConn, relation string) (fields []pgconn.FieldDescription) {
		reader := connection.ExecParams(t.Context(), "SELECT * FROM "+relation, nil, nil, nil, nil)
		for _, field := range reader.FieldDescriptions() {
			if field.Name != retyped && !strings.Contains(" "+added+" ", " "+field.Name+" ") {
				if strings.HasPrefix(relation, "information_schema.") {
					field.TableOID = 0 // initdb chooses these
				}
				fields = append(fields, field)
			}
		}
		require.NoError(t, reader.Read().Err, relation)
		return fields
	}
	const list = `SELECT oid::regclass::text FROM pg_class WHERE oid < 16384 AND relkind IN ('r', 'v') AND relname !~ '^(_pg|(pg_)?lancegate_)' ORDER BY 1`
	relations := rowsAsText(t, theirs, list)
	require.Greater(t, len(relations), 200)
	require.Equal(t, relations, rowsAsText(t, ours, list))
	for _, relation := range relations {
		assert.Equal(t, describe(theirs, relation), describe(ours, relation), relation)
	}
}

func TestCatalogHasTheRowsOfPostgres(t *testing.T) {
	const (
		ownTables = ` table_schema IN ('public', 'sales')`
		ownClass  = ` relnamespace::regnamespace::text IN ('public', 'sales')`
	)
	postgres, gateway := fixtureOnBoth(t)
	theirs, ours := postgres.Connect(t).PgConn(), gateway.Connect(t).PgConn()
	for _, query := range []string{
		`SELECT t.oid, t.oid::regtype, t.typname, t.typnamespace, t.typlen, t.typbyval, t.typtype, t.typcategory, t.typispreferred, t.typisdefined,
			t.typdelim, t.typrelid, t.typsubscript, t.typelem, t.typarray, t.typinput, t.typoutput, t.typreceive, t.typsend, t.typmodin, t.typmodout,
			t.typalign, t.typstorage, t.typnotnull, t.typbasetype, t.typtypmod, t.typndims, t.typcollation, t.typdefault, t.typacl
			FROM pg_type t LEFT JOIN pg_type item ON item.oid = t.typelem WHERE t.oid < 16384 AND coalesce(item.typtype, t.typtype) IN ('b', 'p')`,
		`SELECT typname, typnamespace, typelem::regtype, typarray::regtype, typinput, typmodin, typstorage FROM pg_type WHERE typname ~ '^_?(vector|halfvec)$'`,
		`SELECT oid, relname, relkind, relisshared FROM pg_class WHERE relnamespace = 11 AND relkind IN ('r', 'v') AND relname !~ 'lancegate_'`,
		`SELECT relname, relnamespace::regnamespace, relowner, reltablespace, relhasindex, relisshared, relpersistence, relkind, relnatts, relchecks,
			relhasrules, relhastriggers, relrowsecurity, relispopulated, relreplident, relispartition, relacl, reloptions FROM pg_class WHERE` + ownClass,
		`SELECT attrelid::regclass, attname, format_type(atttypid, atttypmod), attlen, attnum, attcacheoff, attndims, attbyval, attalign, attstorage,
			attcompression, attnotnull, atthasdef, atthasmissing, attidentity, attgenerated, attisdropped, attislocal, attinhcount, attcollation,
			attstattarget, attacl, attoptions FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0 AND (c.oid IN (1259, 2610, 12033) OR` + ownClass + `)`,
		`SELECT indexrelid::regclass, indrelid::regclass, indnatts, indnkeyatts, indisunique, indisprimary, indimmediate, indisvalid, indisready, indislive,
			indkey, indcollation, indoption, indexprs, indpred, opcname, opcintype::regtype FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0] WHERE indrelid > 16384
			AND opcname ~ '^vector'`,
		`SELECT * FROM pg_tables WHERE schemaname IN ('public', 'sales')`,
		`SELECT schemaname, tablename, indexname, tablespace, replace(indexdef, 'hnsw', 'ivf_rq') FROM pg_indexes WHERE schemaname = 'public'`,
		`SELECT schemaname, relname, indexrelname FROM pg_stat_user_indexes`,
		`SELECT relid::regclass, schemaname, relname FROM pg_stat_user_tables`,
		`SELECT objid::regclass, refclassid::regclass, refobjsubid, deptype FROM pg_depend WHERE classid = 1259 AND refclassid IN (1259, 2615) AND objid > 16384
			AND objid::regclass::text !~ 'toast'`,
		`SELECT oid, collname, collnamespace, collprovider, collisdeterministic, collencoding, collcollate FROM pg_collation WHERE oid IN (100, 950, 951)`,
		`SELECT * FROM pg_tablespace`,
		`SELECT *, oid::regrole, pg_get_userbyid(oid) FROM pg_roles WHERE oid <> 10`,
		`SELECT extname, extnamespace, extversion FROM pg_extension WHERE extname = 'vector'`,
		`SELECT * FROM pg_get_keywords()`,
		`SELECT * FROM pg_timezone_names WHERE name IN ('UTC', 'Asia/Kathmandu', 'America/New_York', 'Australia/Sydney', 'Etc/GMT+5', 'Europe/Isle_of_Man')`,
		`SELECT abbrev, utc_offset FROM pg_timezone_abbrevs WHERE abbrev IN ('CEST', 'PST', 'Z')`,
		`SELECT castsource::regtype, casttarget::regtype, castcontext FROM pg_cast WHERE castsource IN (21, 701, 1082, 2205) AND casttarget NOT IN (3734, 3769)`,
		`SELECT oprname, oprkind, oprleft::regtype, oprright::regtype, oprresult::regtype FROM pg_operator WHERE oprname IN ('<#>', '<+>') AND oprleft::regtype::text <> 'sparsevec'`,
		`SELECT aggfnoid::regprocedure, aggkind, aggnumdirectargs FROM pg_aggregate WHERE aggfnoid::text ~ '\mavg|bool_and'`,
		`SELECT * FROM information_schema.schemata WHERE schema_name <> 'pg_toast'`,
		`SELECT * FROM information_schema.tables WHERE table_name = 'pg_tables' OR` + ownTables,
		`SELECT * FROM information_schema.columns WHERE table_name = 'pg_tables' OR` + ownTables,
		`SELECT * FROM information_schema.column_udt_usage WHERE` + ownTables,
		`SELECT * FROM information_schema.element_types WHERE object_name = 'items'`,
		`SELECT * FROM information_schema.table_privileges WHERE` + ownTables,
		`SELECT * FROM information_schema.column_privileges WHERE` + ownTables,
		`SELECT table_name, constraint_type, is_deferrable, enforced, check_clause FROM information_schema.table_constraints
			NATURAL JOIN information_schema.check_constraints WHERE` + ownTables,
		`SELECT routine_schema, routine_type, r.data_type, type_udt_name, ordinal_position, parameter_mode, p.data_type, p.udt_name
			FROM information_schema.routines r JOIN information_schema.parameters p USING (specific_name) WHERE routine_name = 'vector_norm'`,
		`SELECT * FROM information_schema.character_sets, information_schema.information_schema_catalog_name`,
	} {
		want := rowsAsText(t, theirs, query)
		require.NotEmpty(t, want, query)
		got := rowsAsText(t, ours, query)
		assert.Empty(t, without(want, got), "missing from %s", query)
		assert.Empty(t, without(got, want), "only in the gateway's %s", query)
		assert.Len(t, got, len(want), query)
	}
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}

func TestCatalogListsTheIndexesOfOfficialLance(t *testing.T) {
	lake := t.TempDir()
	harness.Python(t, "-c", `
import sys, lance, numpy, pyarrow
vectors = pyarrow.FixedSizeListArray.from_arrays(numpy.arange(1200, dtype="f4"), 4)
table = lance.write_dataset(pyarrow.table({"id": range(300), "v": vectors}), sys.argv[1] + "/t.lance", max_rows_per_file=100)
table.create_scalar_index("id", "BTREE")
table.create_index("v", "IVF_FLAT", num_partitions=2)
table.delete("id < 5")`, lake)
	assert.Equal(t, []string{"CREATE INDEX id_idx ON public.t USING lance_index (id)|295|t", "CREATE INDEX v_idx ON public.t USING lance_index (v)|295|t"},
		rowsAsText(t, harness.StartGateway(t, lake).Connect(t).PgConn(), `SELECT pg_get_indexdef(indexrelid), reltuples,
			least(pg_relation_size(indexrelid), pg_relation_size(indrelid)) > 0 FROM pg_index JOIN pg_class ON oid = indrelid ORDER BY 1`))
}
