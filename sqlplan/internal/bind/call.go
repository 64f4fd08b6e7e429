package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (s *scope) call(node *pg.FuncCall) (*expr.Node, error) {
	schema, name := splitName(node.GetFuncname())
	if err := refuse(
		feature{"a window function", node.GetOver() != nil},
		feature{"DISTINCT in an aggregate", node.GetAggDistinct()},
		feature{"ORDER BY in an aggregate", node.GetAggOrder() != nil},
		feature{"VARIADIC", node.GetFuncVariadic()},
		feature{"function " + schema + "." + name, schema != "" && schema != "pg_catalog" && schema != "public" && schema != "information_schema"},
	); err != nil {
		return nil, sqlerr.From(err).At(node.GetLocation())
	}
	if overloads := expr.Overloads(name, expr.FunctionForm); name == expr.Count.Name || len(overloads) > 0 && overloads[0].Accumulate != nil {
		return s.aggregate(name, node)
	} else if node.GetAggStar() || node.GetAggFilter() != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s is not an aggregate function", name).At(node.GetLocation())
	}
	args, err := s.expressions(node.GetArgs())
	if err != nil {
		return nil, err
	} else if name == "pg_typeof" && len(args) == 1 {
		return expr.TypeName(args[0]), nil
	}
	return s.function(name, node.GetLocation(), args...)
}

func (s *scope) function(name string, location int32, args ...*expr.Node) (*expr.Node, error) {
	f, err := resolve(name, expr.FunctionForm, typesOf(args), location)
	if err != nil {
		return nil, err
	}
	return s.apply(f, args)
}

// aggregate adds an aggregate to the query, and returns the column that stands for its result.
func (s *scope) aggregate(name string, node *pg.FuncCall) (*expr.Node, error) {
	if s.clause != "" {
		return nil, sqlerr.New(sqlerr.GroupingError, "aggregate functions are not allowed in %s", s.clause).At(node.GetLocation())
	}
	defer s.within("the argument of an aggregate")()
	args, err := s.expressions(node.GetArgs())
	if err != nil {
		return nil, err
	}
	aggregate := plan.Aggregate{Function: expr.Count}
	switch {
	case name == expr.Count.Name && node.GetAggStar():
		aggregate.Arg = expr.Constant(pgtypes.Bool, pgtypes.BoolValue(true))
	case name == expr.Count.Name && len(args) == 1:
		aggregate.Arg = args[0]
	case name == expr.Count.Name && len(args) == 0:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "count(*) must be used to call a parameterless aggregate function").At(node.GetLocation())
	case name == expr.Count.Name:
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "count takes * or one argument").At(node.GetLocation())
	default:
		call, err := s.function(name, node.GetLocation(), args...)
		if err != nil {
			return nil, err
		}
		aggregate = plan.Aggregate{Function: call.Function, Arg: call.Args[0]}
	}
	aggregate.Filter, err = s.clauseOf("FILTER", node.GetAggFilter(), pgtypes.Bool)
	s.query.Aggregates = append(s.query.Aggregates, aggregate)
	return &expr.Node{Kind: expr.Column, Type: aggregate.Function.Result, Index: len(s.query.Aggregates) - 1, Name: name, Location: node.GetLocation()}, err
}

func valueFunctionName(node *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(node.GetOp().String(), "SVFOP_"), "_N"))
}

// valueFunction binds the functions that are written without parentheses.
func (s *scope) valueFunction(node *pg.SQLValueFunction) (*expr.Node, error) {
	name := valueFunctionName(node)
	t, isTime := map[string]pgtypes.Type{
		"current_date": pgtypes.Date, "current_timestamp": pgtypes.Timestamptz, "localtime": pgtypes.Time, "localtimestamp": pgtypes.Timestamp,
	}[name]
	switch {
	case isTime:
		now, err := s.function("now", node.GetLocation())
		if t.Mod = min(node.GetTypmod(), 6); err != nil {
			return nil, err
		}
		return expr.Cast(now, t, expr.Explicit), nil
	case name == "user" || name == "session_user" || name == "current_role":
		name = "current_user"
	case name == "current_catalog":
		name = "current_database"
	}
	return s.function(name, node.GetLocation())
}
