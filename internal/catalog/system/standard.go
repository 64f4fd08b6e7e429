package system

import (
	"fmt"
	"slices"
	"strconv"

	"lancegate/internal/access"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// standardFillers serves information_schema.
func standardFillers() fillers {
	return fillers{
		"information_schema_catalog_name": fillStandardNames, "enabled_roles": fillStandardNames, "character_sets": fillStandardNames,
		"collations": fillStandardCollations, "collation_character_set_applicability": fillStandardCollations,
		"schemata": fillSchemata, "tables": fillStandardTables, "views": fillStandardViews,
		"view_table_usage": fillViewUsage, "view_column_usage": fillViewUsage,
		"columns": fillStandardColumns, "column_udt_usage": fillStandardColumns, "element_types": fillElementTypes,
		"table_constraints": fillStandardConstraints, "check_constraints": fillStandardConstraints, "sequences": fillStandardSequences,
		"referential_constraints": fillReferences,
		"constraint_table_usage":  fillConstraintUsage, "key_column_usage": fillKeyColumns, "constraint_column_usage": fillConstraintUsage,
		"table_privileges": fillTablePrivileges, "role_table_grants": fillTablePrivileges,
		"column_privileges": fillColumnPrivileges, "role_column_grants": fillColumnPrivileges,
		"routines": fillStandardRoutines, "parameters": fillStandardParameters,
	}
}

func yesOrNo(yes bool) string { return choose(yes, "YES", "NO") }

func fillStandardNames(q *query) error {
	q.add(row{
		"catalog_name": q.Session.Database, "role_name": q.Session.User, "character_set_name": "UTF8", "character_repertoire": "UCS",
		"form_of_use": "UTF8", "default_collate_catalog": q.Session.Database, "default_collate_schema": Catalog, "default_collate_name": "C",
	})
	return nil
}

func fillStandardCollations(q *query) error {
	for _, name := range []string{"default", "C", "POSIX"} {
		q.add(row{
			"collation_catalog": q.Session.Database, "collation_schema": Catalog, "collation_name": name,
			"pad_attribute": "NO PAD", "character_set_name": "UTF8",
		})
	}
	return nil
}

func fillSchemata(q *query) error {
	return q.eachSchema(func(name string, _ uint32) {
		q.add(row{"catalog_name": q.Session.Database, "schema_name": name, "schema_owner": choose(name == Public, publicOwner, q.Session.User)})
	})
}

func (q *query) standardName(r *relation) row {
	return row{"table_catalog": q.Session.Database, "table_schema": r.name.Schema, "table_name": r.name.Table}
}

func fillStandardTables(q *query) error {
	return q.eachTable(false, q.standardName, func(r *relation, table row) {
		q.add(table.with(row{
			"table_type":         choose(r.kind == viewKind, "VIEW", choose(r.name.Schema == Temporary, "LOCAL TEMPORARY", "BASE TABLE")),
			"is_insertable_into": yesOrNo(r.takesChanges()), "is_typed": "NO",
		}))
	})
}

// standardType returns the columns that name a type.
func (q *query) standardType(t *typeRow) row {
	name := choose(t.schema() == Catalog, t.sqlName, "USER-DEFINED")
	return row{
		"data_type": choose(t.item != 0 && t.size < 0, "ARRAY", name), "udt_catalog": q.Session.Database, "udt_schema": t.schema(), "udt_name": t.name,
	}
}

func fillStandardColumns(q *query) error {
	// Most columns share their type with many others.
	typeColumns := map[pgtypes.Type]row{}
	return q.eachTable(true, q.standardName, func(r *relation, described row) {
		described.with(row{
			"is_self_referencing": "NO", "identity_cycle": "NO", "is_generated": "NEVER", "is_updatable": yesOrNo(r.takesChanges()),
		})
		for i, column := range r.columns() {
			t := expr.TypeOf(column)
			if typeColumns[t] == nil {
				m := expr.MeasuresOf(t)
				typeColumns[t] = q.standardType(types().byOID[t.OID]).with(row{
					"character_maximum_length": m.Characters, "character_octet_length": m.Octets, "numeric_precision": m.Precision,
					"numeric_precision_radix": m.Radix, "numeric_scale": m.Scale, "datetime_precision": m.SecondDigits,
				})
			}
			isC := r.collationOf(types().byOID[t.OID]) == cCollationOID
			q.add(described.with(typeColumns[t]).with(q.standardDefault(r, column)).with(row{
				"column_name": column.Name, "ordinal_position": i + 1, "dtd_identifier": strconv.Itoa(i + 1), "is_nullable": yesOrNo(!column.NotNull),
				"collation_catalog": nullUnless(isC, q.Session.Database), "collation_schema": nullUnless(isC, Catalog), "collation_name": nullUnless(isC, "C"),
			}))
		}
	})
}

func fillElementTypes(q *query) error {
	start := func(r *relation) row {
		return row{"object_catalog": q.Session.Database, "object_schema": r.name.Schema, "object_name": r.name.Table, "object_type": "TABLE"}
	}
	return q.eachTable(true, start, func(r *relation, element row) {
		for i, column := range r.columns() {
			if t := types().byOID[column.TypeOID]; t.isArray {
				position := strconv.Itoa(i + 1)
				q.add(element.with(q.standardType(types().byOID[t.item])).with(row{"collection_type_identifier": position, "dtd_identifier": "a" + position}))
			}
		}
	})
}

// addGrants adds a row for SELECT, and on a table that the user may write for each of some other privileges.
func (q *query) addGrants(r *relation, grant row, others ...string) {
	for _, privilege := range append([]string{"SELECT"}, choose(IsSchema(r.name.Schema) || !q.Session.Grants.Allows(r.name, access.Write), nil, others)...) {
		q.add(grant.with(row{
			"grantor": q.Session.User, "grantee": q.Session.User, "privilege_type": privilege, "is_grantable": "YES", "with_hierarchy": yesOrNo(privilege == "SELECT"),
		}))
	}
}

func fillTablePrivileges(q *query) error {
	return q.eachTable(false, q.standardName, func(r *relation, grant row) {
		q.addGrants(r, grant, "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER")
	})
}

func fillColumnPrivileges(q *query) error {
	return q.eachTable(true, q.standardName, func(r *relation, grant row) {
		for _, column := range r.columns() {
			q.addGrants(r, grant.with(row{"column_name": column.Name}), "INSERT", "UPDATE", "REFERENCES")
		}
	})
}

func (q *query) eachFunction(visit func(r *routine, specific row)) {
	for _, r := range slices.DeleteFunc(slices.Clone(routines().all), (*routine).isOperator) {
		if specific := (row{"specific_catalog": q.Session.Database, "specific_schema": r.schema, "routine_schema": r.schema}); q.admits(specific) {
			visit(r, specific.with(row{"specific_name": fmt.Sprintf("%s_%d", r.Function.Name, r.oid), "as_locator": "NO"}))
		}
	}
}

func fillStandardRoutines(q *query) error {
	q.eachFunction(func(r *routine, function row) {
		result := q.standardType(types().byOID[r.Result])
		q.add(function.with(row{
			"routine_catalog": q.Session.Database, "routine_name": r.Function.Name, "routine_type": nullUnless(r.Function.Accumulate == nil, "FUNCTION"),
			"data_type": result["data_type"], "type_udt_catalog": result["udt_catalog"], "type_udt_schema": result["udt_schema"],
			"type_udt_name": result["udt_name"], "dtd_identifier": "0", "routine_body": "EXTERNAL", "routine_definition": r.Function.Name,
			"external_language": "INTERNAL", "parameter_style": "GENERAL", "is_deterministic": "NO", "sql_data_access": "MODIFIES",
			"is_null_call": yesOrNo(!r.Function.SeesNulls), "schema_level_routine": "YES", "max_dynamic_result_sets": 0,
			"security_type": "INVOKER", "is_udt_dependent": "NO",
		}))
	})
	return nil
}

func fillStandardParameters(q *query) error {
	q.eachFunction(func(r *routine, parameter row) {
		for i, p := range r.Parameters() {
			q.add(parameter.with(q.standardType(types().byOID[p.Type])).with(row{
				"ordinal_position": i + 1, "parameter_mode": choose(p.Mode == "OUT", "OUT", "IN"), "is_result": "NO",
				"parameter_name": nullUnless(p.Name != "", p.Name), "dtd_identifier": strconv.Itoa(i + 1),
			}))
		}
	})
	return nil
}
