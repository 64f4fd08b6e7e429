package bind

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func recordOf(name string, columns []column, location int32) *expr.Node {
	fields, values := make([]pgtypes.Field, len(columns)), make([]*expr.Node, len(columns))
	for i, c := range columns {
		fields[i], values[i] = pgtypes.Field{Name: c.name, Type: c.value.Type}, c.value
	}
	return locatedAt(expr.Row(name, fields, values), location)
}

// wholeRow is a FROM item as one value.
func wholeRow(e *entry, location int32) *expr.Node {
	if e.scalar {
		return locatedAt(e.columns[0].value, location)
	}
	row := recordOf(expr.Identifier(e.alias), e.columns, location)
	if e.present == nil {
		return row
	}
	return expr.OnlyIf(e.present(), row)
}

func (s *scope) row(node *pg.RowExpr) (*expr.Node, error) {
	var values []*expr.Node
	for _, arg := range node.GetArgs() {
		parts, err := s.expand(arg)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			values = append(values, part.value)
		}
	}
	return locatedAt(anonymousRow(values), node.GetLocation()), nil
}

func anonymousRow(values []*expr.Node) *expr.Node {
	columns := make([]column, len(values))
	for i, value := range values {
		columns[i] = column{name: fmt.Sprintf("f%d", i+1), value: value}
	}
	return recordOf(expr.RowName, columns, -1)
}

// expand binds an item of a list in which name.* and (record).* stand for several. Only those come with names.
func (s *scope) expand(tree *pg.Node) ([]column, error) {
	if ref := tree.GetColumnRef(); isStar(ref.GetFields()) {
		return s.star(ref)
	}
	steps := tree.GetAIndirection().GetIndirection()
	if !isStar(steps) {
		n, err := s.expression(tree)
		return []column{{value: n}}, err
	}
	record, err := s.indirection(tree.GetAIndirection().GetArg(), steps[:len(steps)-1])
	if err != nil {
		return nil, err
	}
	fields, err := s.knownFields(record)
	columns := make([]column, len(fields))
	for i, field := range fields {
		columns[i] = column{name: field.Name, value: fieldAt(record, i, field)}
	}
	return columns, err
}

func holdsRecords(t pgtypes.Type) bool {
	return t.Is(pgtypes.Record) || t.IsArray() && t.Elem().Is(pgtypes.Record)
}

// fieldsOf describes a record, or the records of an array, or returns nil.
func (b *binder) fieldsOf(n *expr.Node) []pgtypes.Field {
	if !holdsRecords(n.Type) {
		return nil
	}
	switch {
	case n.Kind == expr.Column:
		return b.columns[n.Index].fields
	case n.Kind == expr.Subquery:
		return b.fieldsOf(b.plan.Subqueries[n.Index].Query.Targets[0])
	case n.Kind == expr.Call && n.Function.Fields != nil && n.Type.Is(pgtypes.Record):
		return n.Function.Fields
	case n.Kind == expr.Call && n.Function.Form == expr.PostfixForm:
		return nil // a field of a record is unlike that record
	}
	return b.sharedFields(n.Args)
}

// sharedFields returns the fields of the records among some values, if they all have the same types.
func (b *binder) sharedFields(values []*expr.Node) (shared []pgtypes.Field) {
	for _, v := range values {
		if v.Kind == expr.Const && v.Value.Null || !holdsRecords(v.Type) {
			continue
		}
		fields := b.fieldsOf(v)
		if fields == nil || shared != nil && !slices.EqualFunc(shared, fields, func(a, b pgtypes.Field) bool { return a.Type == b.Type }) {
			return nil
		} else if shared == nil {
			shared = fields
		}
	}
	return shared
}

func (b *binder) knownFields(record *expr.Node) ([]pgtypes.Field, error) {
	if !record.Type.Is(pgtypes.Record) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "column notation applied to type %s, which is not a composite type", record.Type.Bare()).At(record.Location)
	} else if fields := b.fieldsOf(record); fields != nil {
		return fields, nil
	}
	return nil, sqlerr.Unsupported("the fields of this record cannot be determined").At(record.Location)
}

func fieldAt(record *expr.Node, position int, field pgtypes.Field) *expr.Node {
	if isRow(record) {
		return record.Args[position]
	}
	return expr.FieldOf(record, position, field)
}

// indirection binds a value with its subscripts and field selections.
func (s *scope) indirection(tree *pg.Node, steps []*pg.Node) (*expr.Node, error) {
	n, err := s.expression(tree)
	for i := 0; i < len(steps) && err == nil; i++ {
		if indices := steps[i].GetAIndices(); indices == nil {
			n, err = s.field(n, steps[i].GetString_().GetSval())
		} else if n.Type.IsArray() && i+1 < len(steps) && steps[i+1].GetAIndices() != nil {
			err = pgtypes.ErrArrayShape().At(n.Location)
		} else {
			n, err = s.subscript(n, indices)
		}
	}
	return n, err
}

func (s *scope) field(record *expr.Node, name string) (*expr.Node, error) {
	fields, err := s.knownFields(record)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(fields, func(f pgtypes.Field) bool { return f.Name == name })
	if at < 0 {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "could not identify column %q in record data type", name).At(record.Location)
	}
	return fieldAt(record, at, fields[at]), nil
}

func (s *scope) subscript(container *expr.Node, indices *pg.A_Indices) (*expr.Node, error) {
	if container.Type.Is(pgtypes.JSONB) && !indices.GetIsSlice() {
		return s.jsonbSubscript(container, indices.GetUidx())
	} else if !container.Type.IsArray() && (!container.Type.Is(pgtypes.Name) || indices.GetIsSlice()) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", container.Type.Bare()).At(container.Location)
	}
	var bounds [2]*expr.Node
	for i, tree := range []*pg.Node{indices.GetLidx(), indices.GetUidx()} {
		if tree != nil {
			var err error
			if bounds[i], err = s.argumentOf("a subscript", tree, pgtypes.Int4); err != nil {
				return nil, err
			}
		}
	}
	if indices.GetIsSlice() {
		return expr.Slice(container, bounds[0], bounds[1]), nil
	}
	return expr.Subscript(container, bounds[1]), nil
}

// jsonbSubscript takes a number or a text as a step of a path, so that either can be an index or a key.
func (s *scope) jsonbSubscript(container *expr.Node, tree *pg.Node) (*expr.Node, error) {
	step, err := s.typed(tree)
	if err != nil {
		return nil, err
	} else if !expr.CanCast(step.Type, pgtypes.Int4, expr.Implicit) && !expr.CanCast(step.Type, pgtypes.Text, expr.Implicit) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "subscript type %s is not supported", step.Type.Bare()).At(step.Location)
	}
	return s.function("jsonb_extract_path", container.Location, container, expr.Cast(step, pgtypes.Text, expr.Assignment))
}

func isRow(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Name == expr.RowName }

// areRows reports whether two operands are row constructors, which are compared field by field.
func areRows(args []*expr.Node) bool { return len(args) == 2 && isRow(args[0]) && isRow(args[1]) }

func (s *scope) pairwise(name string, location int32, left, right []*expr.Node) ([]*expr.Node, error) {
	if len(left) != len(right) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "unequal number of entries in row expressions").At(location)
	} else if len(left) == 0 {
		return nil, sqlerr.Unsupported("cannot compare rows of zero length").At(location)
	}
	tests := make([]*expr.Node, len(left))
	for i := range left {
		var err error
		if tests[i], err = s.operator(name, location, s.refreshed(left[i]), s.refreshed(right[i])); err != nil {
			return nil, err
		} else if !tests[i].Type.Is(pgtypes.Bool) {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "row comparison operator must yield type boolean, not type %s", tests[i].Type).At(location)
		}
	}
	return tests, nil
}

func (s *scope) compareRows(name string, location int32, left, right []*expr.Node) (*expr.Node, error) {
	tests, err := s.pairwise(name, location, left, right)
	switch {
	case err != nil:
		return nil, err
	case len(tests) == 1:
		return tests[0], nil
	case name == "=" || name == "<>":
		return connect(name == "=", tests...), nil
	case !slices.Contains([]string{"<", "<=", ">", ">="}, name):
		return nil, sqlerr.Unsupported("could not determine interpretation of row comparison operator %s", name).At(location)
	}
	// The first pair that is not equal decides, and is NULL if it holds one.
	equal, err := s.pairwise("=", location, left, right)
	if err != nil {
		return nil, err
	}
	n := &expr.Node{Kind: expr.Case, Type: pgtypes.Bool, Location: location}
	for i := range len(tests) - 1 {
		n.Args = append(n.Args, expr.Test("IS NOT TRUE", equal[i], func(v pgtypes.Value) bool { return !v.IsTrue() }), tests[i])
	}
	if n.Args = append(n.Args, tests[len(tests)-1]); n.Exceeds(plan.MaxRepeatedNodes) {
		return nil, sqlerr.New(sqlerr.StatementTooComplex, "a row comparison has more than %d parts", plan.MaxRepeatedNodes).At(location)
	}
	return n, nil
}

func (s *scope) compareWithSubquery(name string, row *pg.RowExpr, link *pg.SubLink) (*expr.Node, error) {
	left, err := s.row(row)
	if err != nil {
		return nil, err
	}
	record, err := s.subquery(link, true)
	if err != nil {
		return nil, err
	}
	var right []*expr.Node
	for i, field := range s.fieldsOf(record) {
		right = append(right, expr.FieldOf(record, i, field))
	}
	return s.compareRows(name, link.GetLocation(), left.Args, right)
}

func (s *scope) distinctRows(location int32, left, right *expr.Node, negated bool) (*expr.Node, error) {
	tests, err := s.pairwise("=", location, left.Args, right.Args)
	if err != nil {
		return nil, err
	}
	for i, test := range tests {
		if test.Kind != expr.Call {
			return nil, sqlerr.Unsupported("IS DISTINCT FROM on nested rows is not supported").At(location)
		}
		if tests[i] = expr.Distinct(test); negated {
			tests[i] = expr.Not(tests[i])
		}
	}
	return connect(negated, tests...), nil
}
