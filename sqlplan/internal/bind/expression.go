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
	return s.checkStamps(s.anyExpression(tree))
}

func (s *scope) anyExpression(tree *pg.Node) (*expr.Node, error) {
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
		if err != nil {
			return nil, err
		}
		return withoutSets("COALESCE", &expr.Node{Kind: expr.Coalesce, Type: t, Args: args, Location: node.CoalesceExpr.GetLocation()})
	case *pg.Node_AArrayExpr:
		return s.array(node.AArrayExpr)
	case *pg.Node_AIndirection:
		return s.indirection(node.AIndirection.GetArg(), node.AIndirection.GetIndirection())
	case *pg.Node_RowExpr:
		return s.row(node.RowExpr)
	case *pg.Node_MinMaxExpr:
		return s.extreme(node.MinMaxExpr)
	case *pg.Node_CollateClause:
		return s.collate(node.CollateClause)
	case *pg.Node_GroupingFunc:
		return s.groupingCall(node.GroupingFunc)
	case *pg.Node_SubLink:
		return s.subquery(node.SubLink, false)
	}
	return s.jsonSyntax(tree)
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
	if err != nil {
		return nil, err
	}
	return s.settled(n)
}

func itoa(n int32) string { return strconv.Itoa(int(n)) }

// literalText returns a literal's text and the types that it may have, narrowest first.
func literalText(constant *pg.A_Const) (string, []pgtypes.Type) {
	switch value := constant.GetVal().(type) {
	case *pg.A_Const_Ival:
		return itoa(value.Ival.GetIval()), []pgtypes.Type{pgtypes.Int4}
	case *pg.A_Const_Fval:
		return value.Fval.GetFval(), []pgtypes.Type{pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric}
	case *pg.A_Const_Bsval:
		return value.Bsval.GetBsval(), []pgtypes.Type{pgtypes.Bit}
	case *pg.A_Const_Boolval:
		return strconv.FormatBool(value.Boolval.GetBoolval()), []pgtypes.Type{pgtypes.Bool}
	}
	return constant.GetSval().GetSval(), []pgtypes.Type{pgtypes.Unknown}
}

func literal(constant *pg.A_Const) (*expr.Node, error) {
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

// collate accepts the collations that order by bytes, as all text here does.
func (s *scope) collate(node *pg.CollateClause) (*expr.Node, error) {
	n, err := s.expression(node.GetArg())
	if err != nil {
		return nil, err
	}
	t := n.Type
	if t.IsArray() {
		t = t.Elem()
	}
	if t.Info().Category != 'S' && !t.Is(pgtypes.Unknown) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "collations are not supported by type %s", n.Type.Bare()).At(node.GetLocation())
	} else if _, name := splitName(node.GetCollname()); !slices.Contains([]string{"default", "C", "POSIX", "ucs_basic", "pg_c_utf8"}, name) {
		return nil, sqlerr.Unsupported("collation %q is not supported", name).WithHint("Text sorts by its bytes.").At(node.GetLocation())
	}
	return n, nil
}
