package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// jsonSyntax binds the standard's syntax for JSON, and refuses any other node.
func (s *scope) jsonSyntax(tree *pg.Node) (*expr.Node, error) {
	switch node := tree.GetNode().(type) {
	case *pg.Node_JsonIsPredicate:
		return s.isJSON(node.JsonIsPredicate)
	case *pg.Node_JsonFuncExpr:
		return s.jsonQuery(node.JsonFuncExpr)
	case *pg.Node_JsonObjectConstructor:
		object := node.JsonObjectConstructor
		if object.GetUnique() {
			return nil, sqlerr.Unsupported("WITH UNIQUE KEYS in JSON_OBJECT is not supported").At(object.GetLocation())
		}
		var parts []*pg.Node
		for _, member := range object.GetExprs() {
			parts = append(parts, keyAndValue(member.GetJsonKeyValue())...)
		}
		return s.jsonConstructor("_build_object", parts, object.GetOutput(), object.GetAbsentOnNull())
	case *pg.Node_JsonArrayConstructor:
		var parts []*pg.Node
		for _, element := range node.JsonArrayConstructor.GetExprs() {
			parts = append(parts, jsonValue(element.GetJsonValueExpr()))
		}
		return s.jsonConstructor("_build_array", parts, node.JsonArrayConstructor.GetOutput(), node.JsonArrayConstructor.GetAbsentOnNull())
	case *pg.Node_JsonArrayAgg:
		array := node.JsonArrayAgg
		return s.jsonAggregate("_agg", []*pg.Node{jsonValue(array.GetArg())}, array.GetConstructor(), array.GetAbsentOnNull())
	case *pg.Node_JsonObjectAgg:
		object := node.JsonObjectAgg
		suffix := "_object_agg" + map[bool]string{true: "_unique"}[object.GetUnique()]
		return s.jsonAggregate(suffix, keyAndValue(object.GetArg()), object.GetConstructor(), object.GetAbsentOnNull())
	case *pg.Node_JsonParseExpr:
		if !node.JsonParseExpr.GetUniqueKeys() {
			return s.expression(castTree(node.JsonParseExpr.GetExpr().GetRawExpr(), "json"))
		}
	}
	return nil, unsupportedNode(tree)
}

// jsonSyntaxName is outputName for the nodes of jsonSyntax, and empty for any other.
func jsonSyntaxName(node any) string {
	switch node := node.(type) {
	case *pg.Node_JsonFuncExpr:
		return strings.ToLower(strings.TrimSuffix(node.JsonFuncExpr.GetOp().String(), "_OP"))
	case *pg.Node_JsonObjectConstructor:
		return "json_object"
	case *pg.Node_JsonArrayConstructor:
		return "json_array"
	case *pg.Node_JsonArrayAgg:
		return "json_arrayagg"
	case *pg.Node_JsonObjectAgg:
		return "json_objectagg"
	case *pg.Node_JsonParseExpr:
		return "json"
	}
	return ""
}

func castTree(tree *pg.Node, to string) *pg.Node {
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: tree, TypeName: &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(to)}}, Location: -1}}}
}

// jsonValue returns an operand, as json if FORMAT JSON follows it.
func jsonValue(node *pg.JsonValueExpr) *pg.Node {
	if node.GetFormat().GetFormatType() == pg.JsonFormatType_JS_FORMAT_JSON {
		return castTree(node.GetRawExpr(), "json")
	}
	return node.GetRawExpr()
}

func keyAndValue(member *pg.JsonKeyValue) []*pg.Node {
	return []*pg.Node{member.GetKey(), jsonValue(member.GetValue())}
}

// returning reads RETURNING, which may be absent.
func returning(output *pg.JsonOutput, otherwise pgtypes.Type) (pgtypes.Type, error) {
	if output == nil {
		return otherwise, nil
	}
	return typeOf(output.GetTypeName())
}

// buildJSON binds the parts of a constructor, has build call the function of the right JSON type, and applies RETURNING.
func (s *scope) buildJSON(parts []*pg.Node, output *pg.JsonOutput, build func(prefix string, args []*expr.Node) (*expr.Node, error)) (*expr.Node, error) {
	args, err := s.expressions(parts)
	if err == nil {
		err = s.settleAll(args)
	}
	if err != nil {
		return nil, err
	}
	result := pgtypes.JSON
	if slices.ContainsFunc(typesOf(args), pgtypes.JSONB.Is) {
		result = pgtypes.JSONB
	}
	if result, err = returning(output, result); err != nil {
		return nil, err
	} else if !expr.CanCast(pgtypes.JSON, result, expr.Assignment) {
		return nil, sqlerr.Unsupported("RETURNING %s is not supported for a JSON constructor", result)
	}
	n, err := build(map[bool]string{true: "jsonb", false: "json"}[result.Is(pgtypes.JSONB)], args)
	if err != nil {
		return nil, err
	}
	return expr.Cast(n, result, expr.Assignment), nil
}

func (s *scope) jsonConstructor(suffix string, parts []*pg.Node, output *pg.JsonOutput, absentOnNull bool) (*expr.Node, error) {
	return s.buildJSON(parts, output, func(prefix string, args []*expr.Node) (*expr.Node, error) {
		call, err := s.function(prefix+suffix, -1, args...)
		if err == nil && absentOnNull {
			call = expr.AbsentOnNull(call)
		}
		return call, err
	})
}

func (s *scope) jsonAggregate(suffix string, parts []*pg.Node, node *pg.JsonAggConstructor, absentOnNull bool) (*expr.Node, error) {
	return s.buildJSON(parts, node.GetOutput(), func(prefix string, args []*expr.Node) (*expr.Node, error) {
		name := prefix + suffix + map[bool]string{true: "_strict"}[absentOnNull]
		call, err := s.function(name, node.GetLocation(), args...)
		if err != nil {
			return nil, err
		}
		return s.qualifiedCall(name, call, &pg.FuncCall{AggFilter: node.GetAggFilter(), AggOrder: node.GetAggOrder(), Over: node.GetOver(), Location: node.GetLocation()})
	})
}

func (s *scope) isJSON(node *pg.JsonIsPredicate) (*expr.Node, error) {
	arg, err := s.typed(node.GetExpr())
	switch {
	case err != nil:
		return nil, err
	case arg.Type.Is(pgtypes.Bytea):
		return nil, sqlerr.Unsupported("IS JSON on bytea is not supported").At(node.GetLocation())
	case arg.Type.Info().Category != 'S' && !arg.Type.Is(pgtypes.JSON) && !arg.Type.Is(pgtypes.JSONB):
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot use type %s in IS JSON predicate", arg.Type.Bare()).At(node.GetLocation())
	}
	return expr.IsJSON(arg, strings.TrimPrefix(node.GetItemType().String(), "JS_TYPE_"), node.GetUniqueKeys()), nil
}

// jsonQuery binds JSON_EXISTS, JSON_VALUE and JSON_QUERY.
func (s *scope) jsonQuery(node *pg.JsonFuncExpr) (*expr.Node, error) {
	query := expr.JSONQuery{
		Name:  strings.TrimSuffix(node.GetOp().String(), "_OP"),
		Wraps: node.GetWrapper() == pg.JsonWrapper_JSW_UNCONDITIONAL, WrapsSeveral: node.GetWrapper() == pg.JsonWrapper_JSW_CONDITIONAL,
	}
	result, err := returning(node.GetOutput(), map[pg.JsonExprOp]pgtypes.Type{
		pg.JsonExprOp_JSON_EXISTS_OP: pgtypes.Bool, pg.JsonExprOp_JSON_VALUE_OP: pgtypes.Text, pg.JsonExprOp_JSON_QUERY_OP: pgtypes.JSONB,
	}[node.GetOp()])
	if err == nil {
		err = refuse(
			feature{"OMIT QUOTES", node.GetQuotes() == pg.JsonQuotes_JS_QUOTES_OMIT},
			feature{"JSON_QUERY RETURNING " + result.String(), node.GetOp() == pg.JsonExprOp_JSON_QUERY_OP && !expr.CanCast(pgtypes.JSON, result, expr.Assignment)},
		)
	}
	if err != nil {
		return nil, err
	}
	var variables []*pg.Node
	for _, item := range node.GetPassing() {
		variables = append(variables, pg.MakeAConstStrNode(item.GetJsonArgument().GetName(), -1), jsonValue(item.GetJsonArgument().GetVal()))
	}
	args, err := s.expressions([]*pg.Node{
		castTree(node.GetContextItem().GetRawExpr(), "jsonb"), castTree(node.GetPathspec(), "jsonpath"),
		pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("jsonb_build_object")}, variables, node.GetLocation()),
	})
	if err != nil {
		return nil, err
	}
	for i, behavior := range []*pg.JsonBehavior{node.GetOnEmpty(), node.GetOnError()} {
		fallback, err := s.jsonFallback(node.GetOp(), behavior, result)
		if err != nil {
			return nil, err
		}
		args, query.Raises[i] = append(args, fallback), behavior.GetBtype() == pg.JsonBehaviorType_JSON_BEHAVIOR_ERROR
	}
	return query.Function(result).Apply(args...), nil
}

// jsonFallback returns the value that ON EMPTY or ON ERROR gives.
func (s *scope) jsonFallback(op pg.JsonExprOp, behavior *pg.JsonBehavior, t pgtypes.Type) (*expr.Node, error) {
	word, tree := strings.TrimPrefix(behavior.GetBtype().String(), "JSON_BEHAVIOR_"), behavior.GetExpr()
	if behavior == nil {
		word = map[bool]string{true: "FALSE", false: "NULL"}[op == pg.JsonExprOp_JSON_EXISTS_OP]
	}
	if !slices.Contains(map[pg.JsonExprOp][]string{
		pg.JsonExprOp_JSON_EXISTS_OP: {"ERROR", "TRUE", "FALSE", "UNKNOWN"},
		pg.JsonExprOp_JSON_VALUE_OP:  {"ERROR", "NULL", "DEFAULT"},
		pg.JsonExprOp_JSON_QUERY_OP:  {"ERROR", "NULL", "DEFAULT", "EMPTY_ARRAY", "EMPTY_OBJECT"},
	}[op], word) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "invalid ON EMPTY or ON ERROR behavior").At(behavior.GetLocation())
	} else if text := map[string]string{"TRUE": "true", "FALSE": "false", "EMPTY_ARRAY": "[]", "EMPTY_OBJECT": "{}"}[word]; text != "" {
		tree = pg.MakeAConstStrNode(text, -1)
	} else if tree == nil {
		return expr.Constant(t, pgtypes.Null), nil
	}
	return s.argumentOf("DEFAULT", tree, t)
}
