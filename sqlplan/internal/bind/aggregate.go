package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// aggregate adds an aggregate to its query, and returns the column that stands for its result.
func (s *scope) aggregate(call *expr.Node, node *pg.FuncCall) (*expr.Node, error) {
	aggregate, err := s.aggregateParts(call, node)
	if err != nil {
		return nil, err
	}
	inputs := append(slices.Clone(aggregate.Args), aggregate.Filter)
	for _, key := range aggregate.Order {
		inputs = append(inputs, key.Value)
	}
	owner := s.ownerOf(inputs)
	if owner.clause != "" {
		return nil, sqlerr.New(sqlerr.GroupingError, "aggregate functions are not allowed in %s", owner.clause).At(node.GetLocation())
	}
	for _, n := range inputs {
		if nested := s.findColumn(n, func(c columnInfo) bool { return c.depth == owner.depth && c.role == aggregateRole }); nested != nil {
			return nil, sqlerr.New(sqlerr.GroupingError, "aggregate function calls cannot be nested").At(nested.Location)
		} else if window := s.findWindow(n); window != nil {
			return nil, sqlerr.New(sqlerr.GroupingError, "aggregate function calls cannot contain window function calls").At(window.Location)
		} else if set := n.Find(isSet); set != nil {
			return nil, sqlerr.Unsupported("aggregate function calls cannot contain set-returning function calls").At(set.Location)
		}
	}
	if call.Function.WithinGroup {
		owner.perGroup = append(owner.perGroup, call.Args[:len(call.Args)-len(aggregate.Order)]...)
	}
	grouping := owner.grouping()
	for _, earlier := range grouping.Aggregates {
		if sameCall(earlier, aggregate) {
			return locatedAt(earlier.Column, node.GetLocation()), nil
		}
	}
	aggregate.Column = owner.newColumn(s.callName(call), call.Type, columnInfo{role: aggregateRole, fields: s.fieldsOf(call), stamp: s.lackOf(call)})
	grouping.Aggregates = append(grouping.Aggregates, aggregate)
	return locatedAt(aggregate.Column, node.GetLocation()), checkCount(len(grouping.Aggregates), "aggregates")
}

// hypothetical binds a ranking function whose first arguments are a row to rank among those of WITHIN GROUP.
func (s *scope) hypothetical(name string, node *pg.FuncCall, args []*expr.Node) (*expr.Node, error) {
	width := len(node.GetAggOrder())
	if len(args) != 2*width {
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "%s needs as many arguments as WITHIN GROUP has ordering columns", name).At(node.GetLocation())
	}
	orders := make([]expr.Ordering, width)
	for i, item := range node.GetAggOrder() {
		pair, t, err := s.unify("WITHIN GROUP", []*expr.Node{args[width+i], args[i]})
		if err != nil {
			return nil, err
		}
		args[width+i], args[i] = pair[0], pair[1]
		key := direction(item.GetSortBy())
		orders[i] = expr.Ordering{Type: t, Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	return expr.Hypothetical(name, orders).Apply(args...), nil
}

// callName is what EXPLAIN shows for the result of an aggregate or a window function.
func (s *scope) callName(call *expr.Node) string {
	const maxShownNodes = 20
	if call.Function == expr.Count && len(call.Args) == 0 {
		return "count(*)"
	} else if call.Exceeds(maxShownNodes) {
		return call.Function.Name + "(...)"
	}
	return expr.Print(call, s.env)
}

func (s *scope) aggregateParts(call *expr.Node, node *pg.FuncCall) (aggregate plan.Aggregate, err error) {
	aggregate = plan.Aggregate{Function: call.Function, Args: call.Args, Distinct: node.GetAggDistinct()}
	bindKey := s.typed
	if call.Function.WithinGroup {
		next := len(call.Args) - len(node.GetAggOrder())
		bindKey = func(*pg.Node) (*expr.Node, error) { next++; return call.Args[next-1], nil }
	}
	if aggregate.Order, err = s.sortKeys(node.GetAggOrder(), bindKey); err != nil {
		return aggregate, err
	}
	if aggregate.Distinct {
		for _, key := range aggregate.Order {
			// An argument may have gained an implicit cast that the sort key lacks.
			if !slices.ContainsFunc(call.Args, func(arg *expr.Node) bool {
				return expr.Equal(arg, key.Value) || arg.Kind == expr.Call && arg.Function.Form == expr.CastForm &&
					expr.Equal(arg.Args[0], key.Value) && expr.CanCast(key.Value.Type, arg.Type, expr.Implicit)
			}) {
				return aggregate, sqlerr.New(sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list").At(key.Value.Location)
			}
		}
		if err := checkComparable("equality", call.Args...); err != nil {
			return aggregate, err
		}
	}
	if node.GetAggFilter() != nil {
		aggregate.Filter, err = s.argumentOf("FILTER", node.GetAggFilter(), pgtypes.Bool)
	}
	return aggregate, err
}

func sameCall(a, b plan.Aggregate) bool {
	return a.Function.Name == b.Function.Name && a.Distinct == b.Distinct && slices.EqualFunc(a.Args, b.Args, expr.Equal) &&
		plan.SameOrder(a.Order, b.Order) && expr.Equal(a.Filter, b.Filter)
}

// ownerOf returns the innermost level whose columns some expressions read, or else this one.
func (s *scope) ownerOf(inputs []*expr.Node) *scope {
	depth := -1
	for _, number := range expr.Columns(nil, inputs...) {
		depth = max(depth, s.columns[number].depth)
	}
	owner := s
	for depth >= 0 && owner.depth > depth {
		owner = owner.outer
	}
	return owner
}
