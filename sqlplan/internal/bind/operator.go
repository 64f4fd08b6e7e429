package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func (s *scope) operatorSyntax(node *pg.A_Expr) (*expr.Node, error) {
	schema, name := splitName(node.GetName())
	if err := s.checkSchema(schema, name); err != nil {
		return nil, sqlerr.From(err).At(node.GetLocation())
	}
	switch node.GetKind() {
	case pg.A_Expr_Kind_AEXPR_IN:
		return s.in(name, node)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return s.between(name, node)
	default:
	}
	if link := node.GetRexpr().GetSubLink(); node.GetKind() == pg.A_Expr_Kind_AEXPR_OP && node.GetLexpr().GetRowExpr() != nil && link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return s.compareWithSubquery(name, node.GetLexpr().GetRowExpr(), link)
	}
	args, err := s.expressions(slices.DeleteFunc([]*pg.Node{node.GetLexpr(), node.GetRexpr()}, func(n *pg.Node) bool { return n == nil }))
	if err != nil {
		return nil, err
	}
	if kind := node.GetKind(); kind == pg.A_Expr_Kind_AEXPR_OP_ANY || kind == pg.A_Expr_Kind_AEXPR_OP_ALL {
		return s.quantified(name, node.GetLocation(), args[0], args[1], kind == pg.A_Expr_Kind_AEXPR_OP_ALL)
	}
	if kind := node.GetKind(); areRows(args) && (kind == pg.A_Expr_Kind_AEXPR_DISTINCT || kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT) {
		return s.distinctRows(node.GetLocation(), args[0], args[1], kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT)
	} else if kind == pg.A_Expr_Kind_AEXPR_NULLIF && areRows(args) {
		return nil, sqlerr.Unsupported("NULLIF of two row constructors is not supported").At(node.GetLocation())
	}
	call, err := s.operator(name, node.GetLocation(), args...)
	if err != nil {
		return nil, err
	}
	switch node.GetKind() {
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return expr.Distinct(call), nil
	case pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return expr.Not(expr.Distinct(call)), nil
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return expr.NullIf(call, args[0], args[1]), nil
	default:
		return call, nil
	}
}

func (s *scope) operator(name string, location int32, args ...*expr.Node) (*expr.Node, error) {
	if areRows(args) {
		return s.compareRows(name, location, args[0].Args, args[1].Args)
	} else if name == "||" && len(args) == 2 {
		stringify(args)
	}
	f, err := resolve(name, expr.OperatorForm, typesOf(args), location)
	if err != nil {
		return nil, err
	}
	return s.apply(f, args)
}

// stringify is PostgreSQL's text || anynonarray: beside a string, most types turn into text.
func stringify(args []*expr.Node) {
	isText := func(t pgtypes.Type) bool { return t.Info().Category == 'S' || t.Is(pgtypes.Unknown) }
	for side, arg := range args {
		hasOwnOperator := strings.ContainsRune("UV", rune(arg.Type.Info().Category)) && args[1-side].Type.Is(pgtypes.Unknown) && !arg.Type.Is(pgtypes.UUID)
		if isText(args[1-side].Type) && !isText(arg.Type) && !arg.Type.IsArray() && !hasOwnOperator {
			args[side] = expr.Cast(arg, pgtypes.Text, expr.Explicit)
		}
	}
}

// resolve picks an overload. One that only PostgreSQL has is refused as unsupported.
func resolve(name string, form expr.Form, args []pgtypes.Type, location int32) (*expr.Function, error) {
	fitting := expr.Resolve(expr.Overloads(name, form), args)
	if len(fitting) == 1 {
		return fitting[0], nil
	}
	var names []string
	for _, t := range args {
		names = append(names, t.Bare().String())
	}
	describe := func(verdict string) string {
		if form == expr.OperatorForm {
			return "operator " + verdict + ": " + strings.Join(slices.Insert(names, len(names)-1, name), " ")
		}
		return "function " + name + "(" + strings.Join(names, ", ") + ") " + verdict
	}
	err := sqlerr.New(sqlerr.UndefinedFunction, "%s", describe("does not exist")).WithHint("You might need to add explicit type casts.")
	code := sqlerr.AmbiguousFunction
	if len(fitting) == 0 {
		code = expr.Diagnose(name, form, args)
	}
	switch code {
	case sqlerr.FeatureNotSupported:
		err = sqlerr.Unsupported("%s", describe("is not supported"))
	case sqlerr.AmbiguousFunction:
		err.Code, err.Message = code, describe("is not unique")
	case sqlerr.DatatypeMismatch:
		err.Code, err.Message = code, "could not determine polymorphic type because input has type unknown"
	default:
	}
	return nil, err.At(location)
}

func (s *scope) apply(f *expr.Function, args []*expr.Node) (*expr.Node, error) {
	converted := make([]*expr.Node, len(args))
	for i, arg := range args {
		var err error
		if converted[i], err = s.coerce(arg, f.Args[i], expr.Implicit); err != nil {
			return nil, err
		}
	}
	for i := len(args); i < len(f.Args); i++ {
		converted = append(converted, expr.Constant(f.Args[i], f.Defaults[len(f.Defaults)-len(f.Args)+i]))
	}
	return f.Apply(converted...), nil
}

func (s *scope) quantified(name string, location int32, left, array *expr.Node, all bool) (*expr.Node, error) {
	item := array.Type
	if item.IsArray() {
		item = item.Elem()
	} else if !item.Is(pgtypes.Unknown) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side").At(location)
	}
	f, err := resolve(name, expr.OperatorForm, []pgtypes.Type{left.Type, item}, location)
	if err != nil {
		return nil, err
	}
	arrayType, ok := f.Args[1].Array()
	if !ok || !f.Result.Is(pgtypes.Bool) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "op ANY/ALL (array) requires an operator that compares scalars").At(location)
	}
	quantified := expr.Quantified(f, all)
	quantified.Args = []pgtypes.Type{f.Args[0], arrayType}
	return s.apply(quantified, []*expr.Node{left, array})
}

// in makes one array of the items that read no column of this level, if they can share a type, and compares the others one by one.
func (s *scope) in(name string, node *pg.A_Expr) (*expr.Node, error) {
	left, err := s.repeatable(node.GetLexpr())
	if err != nil {
		return nil, err
	}
	items, err := s.expressions(node.GetRexpr().GetList().GetItems())
	if err != nil {
		return nil, err
	}
	varies := func(n *expr.Node) bool {
		return s.findColumn(n, func(c columnInfo) bool { return c.depth == s.depth }) != nil
	}
	var tests []*expr.Node
	if array, err := s.listAsArray(left.Type, slices.DeleteFunc(slices.Clone(items), varies)); err != nil {
		return nil, err
	} else if array != nil {
		test, err := s.quantified(name, node.GetLocation(), left, array, name == "<>")
		if items = slices.DeleteFunc(items, func(n *expr.Node) bool { return !varies(n) }); err != nil || len(items) == 0 {
			return test, err
		}
		tests = append(tests, test)
	}
	for _, item := range items {
		test, err := s.operator(name, node.GetLocation(), left, item)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return connect(name == "<>", tests...), nil
}

// listAsArray returns nil unless there are several items, which can share a type with the one that is sought.
func (s *scope) listAsArray(sought pgtypes.Type, items []*expr.Node) (_ *expr.Node, err error) {
	types := append([]pgtypes.Type{sought}, typesOf(items)...)
	common, _, ok := expr.CommonType(types)
	arrayType, hasArray := common.Bare().Array()
	if !ok || !hasArray || len(items) < 2 || common.Is(pgtypes.Record) ||
		slices.ContainsFunc(types, func(t pgtypes.Type) bool { return !expr.CanCast(t, common, expr.Implicit) }) {
		return nil, nil
	}
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = s.coerce(items[i], common.Bare(), expr.Implicit)
	}
	if err != nil {
		return nil, err
	}
	return expr.Array(arrayType, items), nil
}

func (s *scope) between(name string, node *pg.A_Expr) (*expr.Node, error) {
	var operands []*expr.Node
	for _, tree := range append([]*pg.Node{node.GetLexpr()}, node.GetRexpr().GetList().GetItems()...) {
		operand, err := s.repeatable(tree)
		if err != nil {
			return nil, err
		}
		operands = append(operands, operand)
	}
	within := func(low, high *expr.Node) (*expr.Node, error) {
		above, err := s.operator(">=", node.GetLocation(), operands[0], low)
		if err != nil {
			return nil, err
		}
		below, err := s.operator("<=", node.GetLocation(), s.refreshed(operands[0]), high)
		return connect(true, above, below), err
	}
	test, err := within(operands[1], operands[2])
	if err == nil && strings.HasSuffix(name, "SYMMETRIC") {
		var reversed *expr.Node
		reversed, err = within(operands[2], operands[1])
		test = connect(false, test, reversed)
	}
	if err != nil {
		return nil, err
	} else if strings.HasPrefix(name, "NOT") {
		return expr.Not(test), nil
	}
	return test, nil
}

// refreshed gives a parameter the type that it has gained since it was bound.
func (s *scope) refreshed(n *expr.Node) *expr.Node {
	if n.Kind != expr.Param {
		return n
	}
	typed := *n
	typed.Type = s.plan.Params[n.Index]
	return &typed
}
