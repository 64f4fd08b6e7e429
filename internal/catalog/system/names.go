package system

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func qualified(name tabledef.Name) string {
	return expr.Identifier(name.Schema) + "." + expr.Identifier(name.Table)
}

// searched returns the schemas in which a name is looked up, in order.
func (s *Snapshot) searched(name tabledef.Name) []string {
	if name.Schema != "" {
		return []string{name.Schema}
	}
	implicit := slices.DeleteFunc([]string{Temporary, Catalog}, func(schema string) bool { return slices.Contains(s.Session.SearchPath, schema) })
	return append(implicit, s.Session.SearchPath...)
}

// SearchPath implements expr.Catalog.
func (s *Snapshot) SearchPath(ctx context.Context, implicit bool) (existing []string, _ error) {
	for _, schema := range choose(implicit, s.searched(tabledef.Name{}), s.Session.SearchPath) {
		if oid, err := s.schemaNamed(ctx, schema); err != nil {
			return nil, err
		} else if oid != 0 && !slices.Contains(existing, schema) {
			existing = append(existing, schema)
		}
	}
	return existing, nil
}

// schemaNamed returns a schema's oid, or 0.
func (s *Snapshot) schemaNamed(ctx context.Context, name string) (uint32, error) {
	if oid, isFixed := fixedSchemas[name]; isFixed {
		return oid, nil
	}
	listed, err := s.listing(ctx)
	if err != nil {
		return 0, err
	}
	return listed.schemas[name], nil
}

// relationNamed returns the relation that a name means, or nil. A table anywhere on the path wins over a sequence or an index.
func (s *Snapshot) relationNamed(ctx context.Context, name tabledef.Name) (*relation, error) {
	for _, schema := range s.searched(name) {
		full := tabledef.Name{Schema: schema, Table: name.Table}
		if r := builtIn().byName[full]; r != nil {
			return r, nil
		} else if IsSchema(schema) {
			continue
		}
		if r, err := s.table(ctx, func(tables *relationSet) *relation { return tables.byName[full] }); r != nil || err != nil {
			return r, err
		}
	}
	for _, schema := range s.searched(name) {
		if r, err := s.sequenceNamed(ctx, tabledef.Name{Schema: schema, Table: name.Table}); r != nil || err != nil {
			return r, err
		}
	}
	indexes, err := s.indexes(ctx)
	for _, schema := range s.searched(name) {
		if full := (tabledef.Name{Schema: schema, Table: name.Table}); err == nil && indexes.byName[full] != nil {
			return indexes.byName[full], nil
		}
	}
	return nil, err
}

// OIDOf implements pgtypes.Names.
func (s *Snapshot) OIDOf(kind pgtypes.Type, text string) (uint32, error) {
	ctx := context.Background() // reading a value's text cannot be cancelled
	switch kind {
	case pgtypes.Regtype:
		return typeNamed(text)
	case pgtypes.Regproc, pgtypes.Regprocedure, pgtypes.Regoper, pgtypes.Regoperator:
		return routineNamed(kind, text)
	}
	name, err := tabledef.ParseName(text)
	switch {
	case err != nil:
		return 0, err
	case kind == pgtypes.Regclass:
		return s.relationOID(ctx, name)
	case kind == pgtypes.Regcollation && collations[name.Table] != 0 && slices.Contains(s.searched(name), Catalog):
		return collations[name.Table], nil
	case kind == pgtypes.Regcollation:
		return 0, sqlerr.New(sqlerr.UndefinedObject, `collation %q for encoding "UTF8" does not exist`, name)
	case name.Schema != "":
		return 0, sqlerr.New(sqlerr.InvalidName, "invalid name syntax")
	case kind == pgtypes.Regnamespace:
		return s.schemaOID(ctx, name.Table)
	case name.Table == s.Session.User:
		return roleOID, nil
	case predefinedRoles[name.Table] != 0:
		return predefinedRoles[name.Table], nil
	}
	return 0, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name.Table)
}

func (s *Snapshot) schemaOID(ctx context.Context, name string) (uint32, error) {
	oid, err := s.schemaNamed(ctx, name)
	if oid == 0 && err == nil {
		err = sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
	}
	return oid, err
}

func (s *Snapshot) relationOID(ctx context.Context, name tabledef.Name) (uint32, error) {
	if r, err := s.relationNamed(ctx, name); err != nil {
		return 0, err
	} else if r != nil {
		return r.oid, nil
	}
	return 0, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
}

func typeNamed(text string) (uint32, error) {
	schema, name, modifiers, err := pgtypes.SplitName(text)
	if err != nil {
		return 0, err
	}
	t, err := pgtypes.Lookup(schema, name, modifiers)
	if listed := types().byName[name]; listed != nil && (schema == "" || schema == listed.schema()) {
		if _, hasValues := pgtypes.ByOID(listed.oid); !hasValues {
			return listed.oid, nil
		}
	}
	return t.OID, err
}

var signatureSyntax = regexp.MustCompile(`^([^(]+)\((.*)\)\s*$`)

// argumentSyntax matches a type in a list, whose modifiers may hold commas.
var argumentSyntax = regexp.MustCompile(`(?:[^,(]|\([^)]*\))+`)

func routineNamed(kind pgtypes.Type, text string) (uint32, error) {
	isOperator, hasArgs := kind == pgtypes.Regoper || kind == pgtypes.Regoperator, kind == pgtypes.Regprocedure || kind == pgtypes.Regoperator
	nameText, args := text, []uint32{}
	if hasArgs {
		parts := signatureSyntax.FindStringSubmatch(text)
		if parts == nil {
			return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "expected a name and a list of types in parentheses")
		}
		nameText = parts[1]
		for _, arg := range argumentSyntax.FindAllString(strings.TrimSpace(parts[2]), -1) {
			if isOperator && strings.EqualFold(strings.TrimSpace(arg), "none") {
				continue
			}
			oid, err := typeNamed(arg)
			if args = append(args, oid); err != nil {
				return 0, err
			}
		}
	}
	name, err := tabledef.ParseName(nameText)
	if err != nil {
		return 0, err
	}
	found := slices.DeleteFunc(slices.Clone(routines().byName[name.Table]), func(r *routine) bool {
		return r.isOperator() != isOperator || name.Schema != "" && name.Schema != r.schema || hasArgs && !slices.Equal(r.Args, args)
	})
	if noun := choose(isOperator, "operator", "function"); len(found) == 0 {
		return 0, sqlerr.New(sqlerr.UndefinedFunction, "%s %q does not exist", noun, text)
	} else if len(found) > 1 {
		return 0, sqlerr.New(sqlerr.AmbiguousFunction, "more than one %s named %q", noun, text)
	}
	return found[0].oid, nil
}
