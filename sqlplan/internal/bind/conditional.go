package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (s *scope) logic(node *pg.BoolExpr) (*expr.Node, error) {
	name := map[pg.BoolExprType]string{pg.BoolExprType_AND_EXPR: "AND", pg.BoolExprType_OR_EXPR: "OR", pg.BoolExprType_NOT_EXPR: "NOT"}[node.GetBoolop()]
	args := make([]*expr.Node, len(node.GetArgs()))
	for i, arg := range node.GetArgs() {
		var err error
		if args[i], err = s.argumentOf(name, arg, pgtypes.Bool); err != nil {
			return nil, err
		}
	}
	if name == "NOT" {
		return expr.Not(args[0]), nil
	}
	return connect(name == "AND", args...), nil
}

// connect returns the AND of all, or the OR of any.
func connect(all bool, args ...*expr.Node) *expr.Node {
	n := &expr.Node{Kind: expr.Or, Type: pgtypes.Bool, Args: args, Location: args[0].Location}
	if all {
		n.Kind = expr.And
	}
	return n
}

func (s *scope) nullTest(node *pg.NullTest) (*expr.Node, error) {
	arg, err := s.expression(node.GetArg())
	if err != nil {
		return nil, err
	} else if arg.Type.Is(pgtypes.Record) {
		return expr.RowNullTest(arg, node.GetNulltesttype() == pg.NullTestType_IS_NULL), nil
	} else if node.GetNulltesttype() == pg.NullTestType_IS_NULL {
		return expr.Test("IS NULL", arg, func(v pgtypes.Value) bool { return v.Null }), nil
	}
	return expr.Test("IS NOT NULL", arg, func(v pgtypes.Value) bool { return !v.Null }), nil
}

func (s *scope) booleanTest(node *pg.BooleanTest) (*expr.Node, error) {
	// The parser numbers the tests from 1, in pairs of a test and its negation.
	test := int(node.GetBooltesttype() - pg.BoolTestType_IS_TRUE)
	name := []string{"IS ", "IS NOT "}[test%2] + []string{"TRUE", "FALSE", "UNKNOWN"}[test/2]
	arg, err := s.argumentOf(name, node.GetArg(), pgtypes.Bool)
	if err != nil {
		return nil, err
	}
	return expr.Test(name, arg, func(v pgtypes.Value) bool {
		return [...]bool{v.IsTrue(), !v.Null && !v.IsTrue(), v.Null}[test/2] == (test%2 == 0)
	}), nil
}

func (s *scope) conditional(node *pg.CaseExpr) (*expr.Node, error) {
	if node.GetArg() == nil {
		return s.branches(node, nil)
	}
	subject, err := s.repeatable(node.GetArg())
	if err == nil {
		subject, err = s.settled(subject)
	}
	if err != nil {
		return nil, err
	} else if !subject.IsVolatile() {
		return s.branches(node, subject)
	}
	// Every WHEN must see the same value.
	n, err := s.branches(node, &expr.Node{Kind: expr.Subject, Type: subject.Type, Name: "?", Location: subject.Location})
	if err != nil {
		return nil, err
	}
	return withoutSets("CASE", &expr.Node{Kind: expr.Let, Type: n.Type, Args: []*expr.Node{subject, n}, Location: n.Location})
}

// branches binds a CASE whose subject, if it has one, is bound.
func (s *scope) branches(node *pg.CaseExpr, subject *expr.Node) (_ *expr.Node, err error) {
	var conditions, results []*expr.Node
	for _, item := range node.GetArgs() {
		condition, err := s.condition(subject, item.GetCaseWhen())
		if err != nil {
			return nil, err
		}
		result, err := s.expression(item.GetCaseWhen().GetResult())
		if err != nil {
			return nil, err
		}
		conditions, results = append(conditions, condition), append(results, result)
	}
	otherwise := expr.Constant(pgtypes.Unknown, pgtypes.Null)
	if node.GetDefresult() != nil {
		if otherwise, err = s.expression(node.GetDefresult()); err != nil {
			return nil, err
		}
	}
	// PostgreSQL lets the ELSE lead in choosing the type.
	results, t, err := s.unify("CASE", append([]*expr.Node{otherwise}, results...))
	if err != nil {
		return nil, err
	}
	n := &expr.Node{Kind: expr.Case, Type: t, Location: node.GetLocation()}
	for i, condition := range conditions {
		n.Args = append(n.Args, condition, results[1+i])
	}
	n.Args = append(n.Args, results[0])
	return withoutSets("CASE", n)
}

func (s *scope) extreme(node *pg.MinMaxExpr) (*expr.Node, error) {
	name := strings.TrimPrefix(node.GetOp().String(), "IS_")
	args, t, err := s.alike(name, node.GetArgs())
	if err != nil {
		return nil, err
	} else if t.Info().Comparator() == nil {
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "could not identify a comparison function for type %s", t)
	}
	return expr.Extreme(t, args, node.GetOp() == pg.MinMaxOp_IS_GREATEST), nil
}

func (s *scope) condition(subject *expr.Node, when *pg.CaseWhen) (*expr.Node, error) {
	if subject == nil {
		return s.argumentOf("CASE/WHEN", when.GetExpr(), pgtypes.Bool)
	}
	value, err := s.expression(when.GetExpr())
	if err != nil {
		return nil, err
	}
	return s.checkStamps(s.operator("=", when.GetLocation(), subject, value))
}

// repeatable binds an operand that the plan will hold several times, as in BETWEEN. Nesting those
// would double the work at every level, so its size is bounded.
func (s *scope) repeatable(tree *pg.Node) (*expr.Node, error) {
	n, err := s.expression(tree)
	if n.Exceeds(plan.MaxRepeatedNodes) {
		return nil, sqlerr.New(sqlerr.StatementTooComplex, "an operand of CASE, IN or BETWEEN has more than %d parts", plan.MaxRepeatedNodes).At(n.Location)
	}
	return n, err
}
