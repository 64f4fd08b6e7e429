package expr

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Catalog is what functions may ask of the system catalogs. A statement's Env.Names is one, and
// its methods may run concurrently. Where they take a catalog, it is a name such as pg_class.
type Catalog interface {
	pgtypes.Names
	// SearchPath returns the schemas of the search path that exist, and with implicit also pg_catalog.
	SearchPath(ctx context.Context, implicit bool) ([]string, error)
	Visibility(ctx context.Context, catalog string, oid uint32) (exists, visible bool, err error)
	// Relation returns a table, or an index with its table, or neither.
	Relation(ctx context.Context, oid uint32) (*tabledef.Summary, *tabledef.Index, error)
	// Counter fails unless the relation is a sequence.
	Counter(ctx context.Context, oid uint32) (*tabledef.Counter, error)
	// ConstraintDefinition returns "" if there is no such constraint.
	ConstraintDefinition(ctx context.Context, oid uint32, brief bool) (string, error)
	// History takes a table's name as a statement would spell it.
	History(ctx context.Context, table string) (tabledef.History, error)
	// Prewarm loads a table or an index into the cache, and returns the bytes that it takes there.
	Prewarm(ctx context.Context, oid uint32) (int64, error)
	// MayWrite takes a regclass or a regnamespace that the catalog shows, and so that the user may read.
	MayWrite(ctx context.Context, kind pgtypes.Type, oid uint32) (bool, error)
	// Tables returns all those of the lake.
	Tables(ctx context.Context) ([]*tabledef.Summary, error)
	Routine(oid uint32) (Signature, bool)
	// Description returns the comment on an object or on one of its columns, or "". An empty catalog means any.
	Description(ctx context.Context, catalog string, oid uint32, column int) (string, error)
	// ViewDefinition returns "" for what is not a view of the lake.
	ViewDefinition(ctx context.Context, oid uint32) (string, error)
	// DescribeObject returns the kind and name of an object or of one of its columns, or "".
	DescribeObject(ctx context.Context, catalogOID, oid uint32, column int) (string, error)
	// Interrupt cancels a session's statement, or with terminate ends the session.
	Interrupt(processID uint32, terminate bool) (found bool, err error)
	// Rows reads some columns of a view of pg_catalog.
	Rows(env *Env, view string, columns []pgtypes.Field, yield func(values []pgtypes.Value) error) error
}

func (e *Env) catalog() Catalog { return e.Names.(Catalog) }

func oidOf(v value) uint32 { return uint32(v.Int) }

// textOrNull takes the empty string for NULL.
func textOrNull(text string) value { return value{Text: text, Null: text == ""} }

func always(v value) body { return func(*Env, []value) (value, error) { return v, nil } }

func addCatalog(t table) {
	addObjectNames(t)
	addViews(t)
	addSearchPath(t)
	addComments(t)
	addDefinitions(t)
	addFunctionDefinitions(t)
	addAbsentObjects(t)
	addSizes(t)
	addPrewarm(t)
	addPrivileges(t)
	addAccessLists(t)
	addStandardHelpers(t)
	addServerFacts(t)
	addListings(t)
}

func addObjectNames(t table) {
	unknown := []sqlerr.Code{
		sqlerr.UndefinedObject, sqlerr.UndefinedTable, sqlerr.UndefinedFunction, sqlerr.AmbiguousFunction,
		sqlerr.InvalidSchemaName, sqlerr.InvalidName, sqlerr.FeatureNotSupported,
	}
	for _, kind := range pgtypes.NamedOIDs() {
		t.function("to_"+kind.Info().Name, types{pgtypes.Text}, kind, func(env *Env, args []value) (value, error) {
			named, err := kind.Info().Parse(args[0].Text, &env.Env)
			if err != nil && slices.Contains(unknown, sqlerr.From(err).Code) {
				return pgtypes.Null, nil
			}
			return named, err
		})
	}
	t.function("format_type", types{pgtypes.OID, pgtypes.Int4}, pgtypes.Text, func(env *Env, args []value) (value, error) {
		return value{Text: formatType(env, oidOf(args[0]), args[1]), Null: args[0].Null}, nil
	}).SeesNulls = true
	t.function("oidvectortypes", types{pgtypes.Oidvector}, pgtypes.Text, func(env *Env, args []value) (value, error) {
		var names []string
		for _, oid := range args[0].Items() {
			names = append(names, formatType(env, oidOf(oid), pgtypes.Null))
		}
		return value{Text: strings.Join(names, ", ")}, nil
	})
	t.function("pg_describe_object", types{pgtypes.OID, pgtypes.OID, pgtypes.Int4}, pgtypes.Text, func(env *Env, args []value) (value, error) {
		described, err := env.catalog().DescribeObject(env.Context, oidOf(args[0]), oidOf(args[1]), int(args[2].Int))
		return textOrNull(described), err
	})
	t.function("pg_get_userbyid", types{pgtypes.OID}, pgtypes.Name, func(env *Env, args []value) (value, error) {
		name := env.Names.NameOf(pgtypes.Regrole, oidOf(args[0]))
		if quoted, isQuoted := strings.CutPrefix(name, `"`); isQuoted {
			name = strings.ReplaceAll(quoted[:len(quoted)-1], `""`, `"`)
		}
		return value{Text: cmp.Or(name, "unknown (OID="+textForm(env, pgtypes.OID, args[0])+")")}, nil
	})
}

func formatType(env *Env, oid uint32, modifier value) string {
	t, hasValues := pgtypes.ByOID(oid)
	name := ""
	if env.Names != nil {
		name = env.Names.NameOf(pgtypes.Regtype, oid)
	} else if hasValues {
		name = t.String()
	}
	switch {
	case oid == 0:
		return "-"
	case name == "":
		return "???"
	case !hasValues || modifier.Null:
		return name
	case modifier.Int < 0 && (t.Is(pgtypes.Bpchar) || t.Is(arrayOf(pgtypes.Bpchar))):
		return strings.Replace(name, "character", "bpchar", 1) // "character" would read back as character(1)
	case modifier.Int < 0 && (t.Is(pgtypes.Bit) || t.Is(arrayOf(pgtypes.Bit))):
		return strings.Replace(name, "bit", `"bit"`, 1)
	}
	t.Mod = int32(modifier.Int)
	return strings.TrimSuffix(name, t.Info().SQLName) + t.String()
}

func addSearchPath(t table) {
	t.function("current_schema", nil, pgtypes.Name, func(env *Env, _ []value) (value, error) {
		schemas, err := env.catalog().SearchPath(env.Context, false)
		return textOrNull(append(schemas, "")[0]), err
	})
	t.function("current_schemas", types{pgtypes.Bool}, arrayOf(pgtypes.Name), func(env *Env, args []value) (value, error) {
		schemas, err := env.catalog().SearchPath(env.Context, args[0].IsTrue())
		items := make([]value, len(schemas))
		for i, schema := range schemas {
			items[i].Text = schema
		}
		return pgtypes.ArrayValue(items), err
	})
	for kind, catalog := range map[string]string{
		"table": "pg_class", "type": "pg_type", "function": "pg_proc", "operator": "pg_operator", "opclass": "pg_opclass",
		"opfamily": "pg_opfamily", "collation": "pg_collation", "conversion": "pg_conversion", "statistics_obj": "pg_statistic_ext",
		"ts_config": "pg_ts_config", "ts_dict": "pg_ts_dict", "ts_parser": "pg_ts_parser", "ts_template": "pg_ts_template",
	} {
		t.function("pg_"+kind+"_is_visible", types{pgtypes.OID}, pgtypes.Bool, func(env *Env, args []value) (value, error) {
			exists, visible, err := env.catalog().Visibility(env.Context, catalog, oidOf(args[0]))
			return value{Int: pgtypes.BoolValue(visible).Int, Null: !exists}, err
		})
	}
}

func addComments(t table) {
	describe := func(env *Env, args []value) (value, error) {
		catalog := ""
		if len(args) > 1 {
			catalog = args[1].Text
		}
		comment, err := env.catalog().Description(env.Context, catalog, oidOf(args[0]), 0)
		return textOrNull(comment), err
	}
	t.function("obj_description", types{pgtypes.OID}, pgtypes.Text, describe)
	t.function("obj_description", types{pgtypes.OID, pgtypes.Name}, pgtypes.Text, describe)
	// Databases and roles have no comments.
	t.function("shobj_description", types{pgtypes.OID, pgtypes.Name}, pgtypes.Text, always(pgtypes.Null))
	t.function("col_description", types{pgtypes.OID, pgtypes.Int4}, pgtypes.Text, func(env *Env, args []value) (value, error) {
		comment, err := env.catalog().Description(env.Context, "pg_class", oidOf(args[0]), int(args[1].Int))
		return textOrNull(comment), err
	})
}
