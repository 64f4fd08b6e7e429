package system

import (
	"context"
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

func (s *Snapshot) isSearched(schema string) bool {
	return schema == Catalog || schema == Temporary || slices.Contains(s.Session.SearchPath, schema)
}

// Visibility implements expr.Catalog.
func (s *Snapshot) Visibility(ctx context.Context, catalog string, oid uint32) (exists, visible bool, _ error) {
	schema := ""
	switch catalog {
	case "pg_class":
		r, err := s.relationWith(ctx, oid)
		if r == nil || !s.isSearched(r.name.Schema) {
			return r != nil, false, err
		}
		found, err := s.relationNamed(ctx, tabledef.Name{Table: r.name.Table})
		// Indexes of different tables may share a name.
		return true, found != nil && found.name == r.name, err
	case "pg_type":
		if t := types().byOID[oid]; t != nil {
			schema = t.schema()
		}
	case "pg_proc", "pg_operator":
		if r := routines().byOID[oid]; r != nil && r.isOperator() == (catalog == "pg_operator") {
			schema = r.schema
		}
	case "pg_opclass", "pg_opfamily":
		eachClass(func(class uint32, m method, _ string) { schema = choose(class == oid, m.classSchema(), schema) })
	case "pg_collation":
		schema = choose(nameWith(collations, oid) != "", Catalog, "")
	}
	return schema != "", s.isSearched(schema), nil
}

func nameWith(oids map[string]uint32, oid uint32) string {
	for name, other := range oids {
		if other == oid {
			return name
		}
	}
	return ""
}

// NameOf implements pgtypes.Names.
func (s *Snapshot) NameOf(kind pgtypes.Type, oid uint32) string {
	ctx, name := context.Background(), "" // writing a value's text can neither fail nor be cancelled
	switch kind {
	case pgtypes.Regclass:
		return s.relationName(ctx, oid)
	case pgtypes.Regtype:
		return s.typeName(oid)
	case pgtypes.Regrole:
		name = choose(oid == roleOID, s.Session.User, nameWith(predefinedRoles, oid))
	case pgtypes.Regcollation:
		name = nameWith(collations, oid)
	case pgtypes.Regnamespace:
		if name = nameWith(fixedSchemas, oid); schemaOIDs.holds(oid) {
			if listed, err := s.listing(ctx); err == nil {
				name = nameWith(listed.schemas, oid)
			}
		}
	default:
		return s.routineName(kind, oid)
	}
	return choose(name == "", "", expr.Identifier(name))
}

func (s *Snapshot) relationName(ctx context.Context, oid uint32) string {
	r, _ := s.relationWith(ctx, oid)
	if r == nil {
		return ""
	} else if _, visible, _ := s.Visibility(ctx, "pg_class", oid); visible {
		return expr.Identifier(r.name.Table)
	}
	return qualified(r.name)
}

func (s *Snapshot) typeName(oid uint32) string {
	t := types().byOID[oid]
	if t == nil {
		return ""
	} else if s.isSearched(t.schema()) {
		return t.sqlName
	}
	return t.schema() + "." + t.sqlName
}

// routineName adds the schema to a bare name that has several meanings, as PostgreSQL does.
func (s *Snapshot) routineName(kind pgtypes.Type, oid uint32) string {
	r := routines().byOID[oid]
	if r == nil || r.isOperator() != (kind == pgtypes.Regoper || kind == pgtypes.Regoperator) {
		return ""
	}
	name, isBare := choose(r.isOperator(), r.Function.Name, expr.Identifier(r.Function.Name)), kind == pgtypes.Regproc || kind == pgtypes.Regoper
	if !s.isSearched(r.schema) || isBare && len(routines().byName[r.Function.Name]) > 1 {
		name = r.schema + "." + name
	}
	if isBare {
		return name
	}
	args := choose(r.isOperator() && len(r.Args) == 1, []string{"NONE"}, nil)
	for _, arg := range r.Args {
		args = append(args, s.typeName(arg))
	}
	return name + "(" + strings.Join(args, ",") + ")"
}
