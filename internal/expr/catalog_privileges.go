package expr

import (
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// guarded is a kind of object with privileges. Whoever can see one has all of them, but for those that change a system catalog or need a write grant.
type guarded struct {
	privileges string
	// kind finds the object. It is unknown for the kinds that have one object under any name, or none.
	kind pgtypes.Type
}

const columnPrivileges = "select,insert,update,references"

func addPrivileges(t table) {
	anyName := pgtypes.Unknown
	for name, object := range map[string]guarded{
		"has_table_privilege":      {columnPrivileges + ",delete,truncate,trigger,maintain", pgtypes.Regclass},
		"has_any_column_privilege": {columnPrivileges, pgtypes.Regclass}, "has_sequence_privilege": {"usage,select,update", pgtypes.Regclass},
		"has_schema_privilege": {"create,usage", pgtypes.Regnamespace}, "has_function_privilege": {"execute", pgtypes.Regprocedure},
		"has_type_privilege": {"usage", pgtypes.Regtype}, "pg_has_role": {"member,usage,set", pgtypes.Regrole},
		"has_database_privilege": {"create,connect,temporary,temp", anyName}, "has_tablespace_privilege": {"create", anyName},
		"has_language_privilege": {"usage", anyName}, "has_server_privilege": {"usage", anyName},
		"has_foreign_data_wrapper_privilege": {"usage", anyName},
	} {
		for _, user := range []types{nil, {pgtypes.Name}, {pgtypes.OID}} {
			for _, by := range (types{pgtypes.Text, pgtypes.OID}) {
				t.function(name, slices.Concat(user, types{by, pgtypes.Text}), pgtypes.Bool, func(env *Env, args []value) (value, error) {
					return object.allows(env, by, args[len(user)], args[len(user)+1].Text)
				})
			}
		}
	}
	for _, user := range []types{nil, {pgtypes.Name}, {pgtypes.OID}} {
		for _, by := range []types{{pgtypes.Text, pgtypes.Text}, {pgtypes.Text, pgtypes.Int2}, {pgtypes.OID, pgtypes.Text}, {pgtypes.OID, pgtypes.Int2}} {
			t.function("has_column_privilege", slices.Concat(user, by, types{pgtypes.Text}), pgtypes.Bool, func(env *Env, args []value) (value, error) {
				return allowsColumn(env, by, args[len(user):])
			})
		}
	}
}

// find returns 0 for an oid that no object has, and an error for such a name.
func (g guarded) find(env *Env, by pgtypes.Type, object value) (uint32, error) {
	switch {
	case by.Is(pgtypes.OID) && env.Names.NameOf(g.kind, oidOf(object)) == "":
		return 0, nil
	case by.Is(pgtypes.OID):
		return oidOf(object), nil
	case g.kind.Is(pgtypes.Regnamespace), g.kind.Is(pgtypes.Regrole):
		return env.Names.OIDOf(g.kind, Identifier(object.Text)) // these are taken letter for letter
	}
	return env.Names.OIDOf(g.kind, object.Text)
}

func (g guarded) allows(env *Env, by pgtypes.Type, object value, list string) (value, error) {
	const ownRoleOID, databaseOwnerOID, firstUserOID = 10, 6171, 16384
	oid, reads := uint32(firstUserOID), false
	if !g.kind.Is(pgtypes.Unknown) {
		var err error
		if oid, err = g.find(env, by, object); err != nil {
			return pgtypes.Null, err
		}
	}
	for written := range strings.SplitSeq(list, ",") {
		written = strings.TrimSpace(written)
		privilege := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(written), " with grant option"), " with admin option")
		if !slices.Contains(strings.Split(g.privileges, ","), privilege) {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized privilege type: %q", written)
		}
		reads = reads || privilege == "select" || privilege == "usage" && g.kind.Is(pgtypes.Regnamespace)
	}
	switch {
	case g.kind.Is(pgtypes.Regrole):
		return pgtypes.BoolValue(oid == ownRoleOID || oid == databaseOwnerOID), nil
	case oid == 0:
		return pgtypes.Null, nil
	case reads, !g.kind.Is(pgtypes.Regclass) && !g.kind.Is(pgtypes.Regnamespace):
		return pgtypes.BoolValue(true), nil
	case g.kind.Is(pgtypes.Regclass) && oid < firstUserOID:
		return pgtypes.BoolValue(false), nil
	}
	writes, err := env.catalog().MayWrite(env.Context, g.kind, oid)
	return pgtypes.BoolValue(writes), err
}

func allowsColumn(env *Env, by types, args []value) (value, error) {
	columns := guarded{columnPrivileges, pgtypes.Regclass}
	oid, err := columns.find(env, by[0], args[0])
	if oid == 0 {
		return pgtypes.Null, err
	}
	table, _, err := env.catalog().Relation(env.Context, oid)
	if err == nil && by[1].Is(pgtypes.Text) {
		err = checkColumn(table, args[1].Text)
	}
	if err != nil || by[1].Is(pgtypes.Int2) && (args[1].Int < 1 || args[1].Int > int64(len(table.Columns))) {
		return pgtypes.Null, err
	}
	return columns.allows(env, by[0], args[0], args[2].Text)
}

// defaultRights holds, by the letter for a kind of object, the privileges of everyone and of the owner.
var defaultRights = map[string][2]string{
	"r": {"", "arwdDxtm"}, "c": {}, "s": {"", "rwU"}, "d": {"Tc", "CTc"}, "f": {"X", "X"}, "l": {"U", "U"}, "L": {"", "rw"},
	"n": {"", "UC"}, "p": {"", "sA"}, "t": {"", "C"}, "F": {"", "U"}, "S": {"", "U"}, "T": {"U", "U"},
}

var privilegeNames = map[rune]string{
	'a': "INSERT", 'r': "SELECT", 'w': "UPDATE", 'd': "DELETE", 'D': "TRUNCATE", 'x': "REFERENCES", 't': "TRIGGER", 'X': "EXECUTE",
	'U': "USAGE", 'C': "CREATE", 'T': "TEMPORARY", 'c': "CONNECT", 's': "SET", 'A': "ALTER SYSTEM", 'm': "MAINTAIN",
}

func addAccessLists(t table) {
	list := arrayOf(pgtypes.Aclitem)
	t.function("acldefault", types{pgtypes.Char, pgtypes.OID}, list, func(env *Env, args []value) (value, error) {
		rights, known := defaultRights[args[0].Text]
		if !known {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized object type abbreviation: %s", args[0].Text)
		}
		owner, items := textForm(env, pgtypes.Regrole, value{Int: max(args[1].Int, 1)}), []value{}
		for i, grantee := range []string{"", owner} {
			if rights[i] != "" {
				items = append(items, value{Text: grantee + "=" + rights[i] + "/" + owner})
			}
		}
		return pgtypes.ArrayValue(items), nil
	})
	fields := []pgtypes.Field{
		{Name: "grantor", Type: pgtypes.OID}, {Name: "grantee", Type: pgtypes.OID},
		{Name: "privilege_type", Type: pgtypes.Text}, {Name: "is_grantable", Type: pgtypes.Bool},
	}
	t.add(&Function{Name: "aclexplode", Args: types{list}, Result: pgtypes.Record, Fields: fields, Expand: func(env *Env, args []value, yield func(value) error) error {
		for _, item := range args[0].Items() {
			if err := explodeGrant(env, item, func(values ...value) error { return yield(pgtypes.RowValue(fields, values)) }); err != nil {
				return err
			}
		}
		return nil
	}})
}

func explodeGrant(env *Env, item value, yield func(values ...value) error) (err error) {
	if item.Null {
		return sqlerr.New(sqlerr.NullValueNotAllowed, "ACL arrays must not contain null values")
	}
	var roles [2]value
	grantee, letters, grantor := item.Grant()
	for i, name := range []string{grantor, grantee} {
		if name != "" && err == nil {
			roles[i], err = pgtypes.Regrole.Info().Parse(name, &env.Env)
		}
	}
	for at, letter := range letters {
		if letter != '*' && err == nil {
			err = yield(roles[0], roles[1], value{Text: privilegeNames[letter]}, pgtypes.BoolValue(strings.HasPrefix(letters[at+1:], "*")))
		}
	}
	return err
}
