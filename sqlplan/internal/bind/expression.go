package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// maxParams is the most that the protocol's Bind message can carry.
const maxParams = 65535

// expression binds a node. A string literal, a NULL or a parameter may still have type unknown.
func (s *scope) expression(tree *pg.Node) (*expr.Node, error) {
	switch node := tree.GetNode().(type) {
	case *pg.Node_AConst:
		return literal(node.AConst)
	case *pg.Node_ParamRef:
		return s.parameter(node.ParamRef)
	case *pg.Node_ColumnRef:
		return s.column(node.ColumnRef)
	case *pg.Node_TypeCast:
		return s.cast(node.TypeCast)
	case *pg.Node_AExpr:
		return s.operatorSyntax(node.AExpr)
	case *pg.Node_FuncCall:
		return s.call(node.FuncCall)
	case *pg.Node_SqlvalueFunction:
		return s.valueFunction(node.SqlvalueFunction)
	case *pg.Node_BoolExpr:
		return s.logic(node.BoolExpr)
	case *pg.Node_NullTest:
		return s.nullTest(node.NullTest)
	case *pg.Node_BooleanTest:
		return s.booleanTest(node.BooleanTest)
	case *pg.Node_CaseExpr:
		return s.conditional(node.CaseExpr)
	case *pg.Node_CoalesceExpr:
		args, t, err := s.alike("COALESCE", node.CoalesceExpr.GetArgs())
		return &expr.Node{Kind: expr.Coalesce, Type: t, Args: args, Location: node.CoalesceExpr.GetLocation()}, err
	case *pg.Node_AArrayExpr:
		return s.array(node.AArrayExpr)
	case *pg.Node_AIndirection:
		return s.subscript(node.AIndirection)
	case *pg.Node_SubLink:
		return s.subquery(node.SubLink)
	}
	return nil, unsupportedNode(tree)
}

func (s *scope) expressions(trees []*pg.Node) ([]*expr.Node, error) {
	nodes := make([]*expr.Node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = s.expression(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// typed binds a node where nothing says what type it should have; unknown then means text.
func (s *scope) typed(tree *pg.Node) (*expr.Node, error) {
	n, err := s.expression(tree)
	if err != nil || !n.Type.Is(pgtypes.Unknown) {
		return n, err
	}
	return s.coerce(n, pgtypes.Text, expr.Implicit)
}

func itoa(n int32) string { return strconv.Itoa(int(n)) }

// literalText returns a literal's text and the types that it may have, narrowest first.
func literalText(constant *pg.A_Const) (string, []pgtypes.Type) {
	switch value := constant.GetVal().(type) {
	case *pg.A_Const_Ival:
		return itoa(value.Ival.GetIval()), []pgtypes.Type{pgtypes.Int4}
	case *pg.A_Const_Fval:
		return value.Fval.GetFval(), []pgtypes.Type{pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric}
	case *pg.A_Const_Boolval:
		return strconv.FormatBool(value.Boolval.GetBoolval()), []pgtypes.Type{pgtypes.Bool}
	}
	return constant.GetSval().GetSval(), []pgtypes.Type{pgtypes.Unknown}
}

func literal(constant *pg.A_Const) (*expr.Node, error) {
	if constant.GetBsval() != nil {
		return nil, sqlerr.Unsupported("bit strings are not supported").At(constant.GetLocation())
	}
	text, candidates := literalText(constant)
	if slices.Contains([]byte(text), '.') {
		candidates = candidates[len(candidates)-1:]
	}
	n := &expr.Node{Kind: expr.Const, Location: constant.GetLocation()}
	var err error
	for _, n.Type = range candidates {
		if n.Value, err = n.Type.Info().Parse(text, nil); err == nil {
			n.Value.Null = constant.GetIsnull()
			return n, nil
		}
	}
	return nil, sqlerr.From(err).At(n.Location)
}

func (s *scope) parameter(ref *pg.ParamRef) (*expr.Node, error) {
	index := int(ref.GetNumber()) - 1
	if index < 0 || index >= maxParams {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", index+1).At(ref.GetLocation())
	}
	for len(s.plan.Params) <= index {
		s.plan.Params = append(s.plan.Params, pgtypes.Unknown)
	}
	s.used[index] = true
	return &expr.Node{Kind: expr.Param, Type: s.plan.Params[index], Index: index, Location: ref.GetLocation()}, nil
}

// names reports whether the parts before a column's name, if any, mean this scope's table.
func (s *scope) names(ref *pg.ColumnRef) bool {
	if len(ref.GetFields()) == 1 {
		return true
	}
	schema, table := splitName(ref.GetFields()[:len(ref.GetFields())-1])
	return s.query.From != nil && table == s.alias && (schema == "" || schema == s.query.From.Definition.Name.Schema)
}

func (s *scope) checkQualifier(ref *pg.ColumnRef) error {
	if s.names(ref) {
		return nil
	}
	table, _ := splitName(ref.GetFields())
	return sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", table).At(ref.GetLocation())
}

func (s *scope) column(ref *pg.ColumnRef) (*expr.Node, error) {
	qualifier, name := splitName(ref.GetFields())
	for owner := s; owner != nil; owner = owner.outer {
		if owner.query.From == nil || !owner.names(ref) {
			continue
		}
		at := owner.query.From.Definition.Position(name)
		switch {
		case at >= 0 && owner == s:
			return s.columnAt(at, ref.GetLocation()), nil
		case at >= 0:
			return nil, sqlerr.Unsupported("a correlated subquery is not supported").At(ref.GetLocation())
		case name == "" || qualifier == "" && name == owner.alias:
			return nil, sqlerr.Unsupported("a whole row as a value is not supported").At(ref.GetLocation())
		}
	}
	if err := s.checkQualifier(ref); err != nil {
		return nil, err
	}
	err := sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name).At(ref.GetLocation())
	if s.query.From != nil {
		err = withCaseHint(err, s.query.From.Definition, name)
	}
	return nil, err
}

func (s *scope) columnAt(position int, location int32) *expr.Node {
	column := s.query.From.Definition.Columns[position]
	n := &expr.Node{Kind: expr.Column, Type: expr.TypeOf(column), Index: position, Name: expr.Identifier(column.Name), Location: location}
	if s.clause == "" && s.ungrouped == nil {
		s.ungrouped = n
	}
	return n
}

func (s *scope) subquery(link *pg.SubLink) (*expr.Node, error) {
	if link.GetSubLinkType() != pg.SubLinkType_EXPR_SUBLINK {
		return nil, sqlerr.Unsupported("a subquery under EXISTS, IN, ANY, ALL or ARRAY is not supported").At(link.GetLocation())
	}
	query, output, err := s.selectStatement(link.GetSubselect().GetSelectStmt(), s)
	if err != nil {
		return nil, err
	} else if len(output) != 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "subquery must return only one column").At(link.GetLocation())
	}
	// A subquery that is written twice runs once, which also lets a repeated distance be recognised.
	index := slices.IndexFunc(s.query.Subqueries, query.Equal)
	if index < 0 {
		index, s.query.Subqueries = len(s.query.Subqueries), append(s.query.Subqueries, query)
	}
	return &expr.Node{Kind: expr.Subquery, Type: output[0].Type, Index: index, Location: link.GetLocation()}, nil
}

func (s *scope) array(node *pg.A_ArrayExpr) (*expr.Node, error) {
	if len(node.GetElements()) == 0 {
		return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "cannot determine type of empty array").At(node.GetLocation()).
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[].")
	}
	items, t, err := s.alike("ARRAY", node.GetElements())
	if err != nil {
		return nil, err
	}
	arrayType, ok := t.Array()
	if !ok {
		return nil, pgtypes.ErrArrayShape().At(node.GetLocation())
	}
	return expr.Array(arrayType, items), nil
}

func (s *scope) subscript(node *pg.A_Indirection) (*expr.Node, error) {
	indices := node.GetIndirection()[0].GetAIndices()
	if len(node.GetIndirection()) > 1 || indices == nil || indices.GetIsSlice() {
		return nil, sqlerr.Unsupported("a slice, a field selection or more than one subscript is not supported")
	}
	array, err := s.expression(node.GetArg())
	if err != nil {
		return nil, err
	} else if array.Type.Is(pgtypes.JSONB) {
		return nil, sqlerr.Unsupported("a subscript on jsonb is not supported").WithHint("Use the -> operator.").At(array.Location)
	} else if !array.Type.IsArray() {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", array.Type.Bare()).At(array.Location)
	}
	index, err := s.argumentOf("a subscript", indices.GetUidx(), pgtypes.Int4)
	if err != nil {
		return nil, err
	}
	return expr.Subscript(array, index), nil
}
