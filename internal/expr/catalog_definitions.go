package expr

import (
	"fmt"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// onRelation is the body of a function whose first argument is a relation, and whose result is NULL if there is none.
func onRelation(run func(env *Env, table *tabledef.Summary, index *tabledef.Index, args []value) (value, error)) body {
	return func(env *Env, args []value) (value, error) {
		table, index, err := env.catalog().Relation(env.Context, oidOf(args[0]))
		if table == nil || err != nil {
			return pgtypes.Null, err
		}
		return run(env, table, index, args)
	}
}

func isSystem(table *tabledef.Summary) bool {
	return table.Name.Schema == "pg_catalog" || table.Name.Schema == "information_schema"
}

func addDefinitions(t table) {
	oid, text, boolean := pgtypes.OID, pgtypes.Text, pgtypes.Bool
	t.function("pg_get_indexdef", types{oid}, text, onRelation(indexDefinition))
	t.function("pg_get_indexdef", types{oid, pgtypes.Int4, boolean}, text, onRelation(indexDefinition))
	t.function("pg_index_column_has_property", types{pgtypes.Regclass, pgtypes.Int4, text}, boolean, onRelation(indexColumnProperty))
	for _, pretty := range []types{nil, {boolean}} {
		t.function("pg_get_constraintdef", append(types{oid}, pretty...), text, constraintDefinition)
		// A default is kept as its text.
		t.function("pg_get_expr", append(types{pgtypes.NodeTree, oid}, pretty...), text, unary(func(a value) (value, error) { return a, nil }))
	}
	t.function("pg_relation_is_updatable", types{pgtypes.Regclass, boolean}, pgtypes.Int4, func(env *Env, args []value) (value, error) {
		const takesChanges = 1<<2 | 1<<3 | 1<<4 // UPDATE, INSERT and DELETE
		table, index, err := env.catalog().Relation(env.Context, oidOf(args[0]))
		return value{Int: takesChanges * pgtypes.BoolValue(table != nil && index == nil && !isSystem(table) && table.View == nil).Int}, err
	})
	for _, name := range []string{"pg_relation_is_publishable", "row_security_active"} {
		t.function(name, types{pgtypes.Regclass}, boolean, onRelation(func(*Env, *tabledef.Summary, *tabledef.Index, []value) (value, error) {
			return pgtypes.BoolValue(false), nil
		}))
	}
}

func constraintDefinition(env *Env, args []value) (value, error) {
	definition, err := env.catalog().ConstraintDefinition(env.Context, oidOf(args[0]), len(args) > 1 && args[1].IsTrue())
	return textOrNull(definition), err
}

func namedRelation(env *Env, name string) (*tabledef.Summary, error) {
	oid, err := env.Names.OIDOf(pgtypes.Regclass, name)
	if err != nil {
		return nil, err
	}
	table, _, err := env.catalog().Relation(env.Context, oid)
	return table, err
}

func checkColumn(table *tabledef.Summary, column string) error {
	if table.Position(column) < 0 {
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", column, table.Name.Table)
	}
	return nil
}

func addFunctionDefinitions(t table) {
	for name, describe := range map[string]func(env *Env, s Signature) string{
		"pg_get_function_arguments":          func(env *Env, s Signature) string { return parameterList(env, s, true) },
		"pg_get_function_identity_arguments": func(env *Env, s Signature) string { return parameterList(env, s, false) },
		"pg_get_function_result":             resultOf,
		"pg_get_functiondef": func(env *Env, s Signature) string {
			return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s(%s)\n RETURNS %s\n LANGUAGE internal\nAS $function$%s$function$\n",
				Identifier(s.Function.Name), parameterList(env, s, true), resultOf(env, s), s.Function.Name)
		},
	} {
		t.function(name, types{pgtypes.OID}, pgtypes.Text, func(env *Env, args []value) (value, error) {
			signature, exists := env.catalog().Routine(oidOf(args[0]))
			if !exists {
				return pgtypes.Null, nil
			}
			return value{Text: describe(env, signature)}, nil
		})
	}
}

func parameterList(env *Env, s Signature, withDefaults bool) string {
	var list []string
	for i, p := range s.Parameters() {
		text := formatType(env, p.Type, pgtypes.Null)
		if p.Name != "" {
			text = Identifier(p.Name) + " " + text
		}
		if p.Mode != "IN" {
			text = p.Mode + " " + text
		} else if at := i - len(s.Args) + len(s.Function.Defaults); at >= 0 && withDefaults {
			text += " DEFAULT " + printConstant(Constant(s.Function.Args[i], s.Function.Defaults[at]), &env.Env)
		}
		list = append(list, text)
	}
	if last := len(list) - 1; s.Function.WithinGroup {
		return strings.TrimSpace(strings.Join(list[:last], ", ") + " ORDER BY " + list[last])
	}
	return strings.Join(list, ", ")
}

func resultOf(env *Env, s Signature) string {
	if s.Function.Expand != nil {
		return "SETOF " + formatType(env, s.Result, pgtypes.Null)
	}
	return formatType(env, s.Result, pgtypes.Null)
}

// addAbsentObjects adds the functions on things that a lake does not have. They answer as PostgreSQL's do for an oid that is not one of those.
func addAbsentObjects(t table) {
	oid, text, boolean, regclass := pgtypes.OID, pgtypes.Text, pgtypes.Bool, pgtypes.Regclass
	add := func(names string, result pgtypes.Type, overloads ...types) {
		for name := range strings.FieldsSeq(names) {
			for _, args := range overloads {
				t.function(name, args, result, always(pgtypes.Null))
			}
		}
	}
	add("pg_get_triggerdef pg_get_ruledef", text, types{oid}, types{oid, boolean})
	add("pg_get_partkeydef pg_get_partition_constraintdef pg_get_statisticsobjdef pg_get_statisticsobjdef_columns pg_get_function_sqlbody", text, types{oid})
	add("pg_get_statisticsobjdef_expressions", arrayOf(text), types{oid})
	add("pg_partition_root pg_get_replica_identity_index", regclass, types{regclass})
	add("pg_relation_filenode", oid, types{regclass})
	none := func(*Env, []value, func(value) error) error { return nil }
	relid := pgtypes.Field{Name: "relid", Type: regclass}
	t.add(&Function{Name: "pg_partition_ancestors", Args: types{regclass}, Result: regclass, Fields: []pgtypes.Field{relid}, Expand: none})
	t.add(&Function{Name: "pg_partition_tree", Args: types{regclass}, Result: pgtypes.Record, Expand: none, Fields: []pgtypes.Field{
		relid, {Name: "parentrelid", Type: regclass}, {Name: "isleaf", Type: boolean}, {Name: "level", Type: pgtypes.Int4},
	}})
}
