package system

import (
	"context"
	"strings"

	"lancegate/internal/pgtypes"
)

// DescribeObject implements expr.Catalog.
func (s *Snapshot) DescribeObject(ctx context.Context, catalogOID, oid uint32, column int) (string, error) {
	catalog := builtIn().byOID[catalogOID]
	if catalog == nil {
		return "", nil
	}
	noun, name := strings.TrimPrefix(catalog.name.Table, "pg_"), ""
	switch noun {
	case "class":
		return s.describeRelation(ctx, oid, column)
	case "type":
		name = s.typeName(oid)
	case "proc":
		noun, name = "function", s.routineName(pgtypes.Regprocedure, oid)
	case "operator":
		name = s.routineName(pgtypes.Regoperator, oid)
	case "namespace":
		noun, name = "schema", s.NameOf(pgtypes.Regnamespace, oid)
	case "authid":
		noun, name = "role", s.NameOf(pgtypes.Regrole, oid)
	case "extension":
		name = choose(oid == extensionOID, "vector", "")
	case "am":
		for _, m := range methods {
			noun, name = "access method", choose(methodOID(m.name) == oid, m.name, name)
		}
	case "opclass", "opfamily":
		noun = "operator " + strings.TrimPrefix(noun, "op")
		eachClass(func(other uint32, m method, class string) {
			name = choose(other == oid, class+" for access method "+m.name, name)
		})
	}
	return choose(name == "", "", noun+" "+name), nil
}

func (s *Snapshot) describeRelation(ctx context.Context, oid uint32, column int) (string, error) {
	r, err := s.relationWith(ctx, oid)
	if r == nil {
		return "", err
	}
	described := map[string]string{tableKind: "table ", viewKind: "view ", indexKind: "index ", sequenceKind: "sequence "}[r.kind] + s.relationName(ctx, oid)
	if column == 0 {
		return described, nil
	} else if _, err := s.summaryOf(ctx, r); err != nil || column < 0 || column > len(r.columns()) {
		return "", err
	}
	return "column " + r.columns()[column-1].Name + " of " + described, nil
}
