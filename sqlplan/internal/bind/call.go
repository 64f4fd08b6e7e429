package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// maxArguments is PostgreSQL's FUNC_MAX_ARGS.
const maxArguments = 100

func (s *scope) call(node *pg.FuncCall) (*expr.Node, error) {
	schema, name := splitName(node.GetFuncname())
	if err := s.checkSchema(schema, name); err != nil {
		return nil, sqlerr.From(err).At(node.GetLocation())
	}
	call, err := s.plainCall(name, node)
	if err != nil {
		return nil, err
	}
	return s.qualifiedCall(name, call, node)
}

// checkSchema checks the qualifier of a function or an operator. The schemas of the lake hold none.
func (b *binder) checkSchema(schema, name string) error {
	if slices.Contains([]string{"", "pg_catalog", "public", "information_schema"}, schema) || b.isVectorSchema(schema) {
		return nil
	} else if _, err := pgtypes.Regnamespace.Info().Parse(expr.Identifier(schema), b.env); err != nil {
		return err
	}
	return sqlerr.New(sqlerr.UndefinedFunction, "%s.%s does not exist", schema, name)
}

// qualifiedCall applies what follows a call's arguments, such as FILTER and OVER.
func (s *scope) qualifiedCall(name string, call *expr.Node, node *pg.FuncCall) (*expr.Node, error) {
	wrong := func(format string) (*expr.Node, error) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, format, name).At(node.GetLocation())
	}
	isAggregate := call.Kind == expr.Call && call.Function.Accumulate != nil
	isWindow := call.Kind == expr.Call && call.Function.Window
	switch {
	case isAggregate && call.Function.WithinGroup != node.GetAggWithinGroup():
		return wrong("WITHIN GROUP is for ordered-set aggregates, and each needs it; see %s")
	case isAggregate && node.GetOver() == nil:
		return s.aggregate(call, node)
	case isWindow && node.GetOver() == nil:
		return wrong("window function %s requires an OVER clause")
	case isAggregate || isWindow:
		return s.window(call, node)
	case node.GetAggStar() || node.GetAggFilter() != nil || node.GetAggDistinct() || node.GetAggOrder() != nil:
		return wrong("%s is not an aggregate function")
	case node.GetOver() != nil:
		return wrong("OVER specified, but %s is not a window function nor an aggregate function")
	case isSet(call) && s.clause != "" && s.clause != groupClause && s.clause != functionClause:
		return nil, sqlerr.Unsupported("set-returning functions are not allowed in %s", s.clause).At(node.GetLocation())
	case isSet(call):
		s.setCalls++
		return call, checkCount(s.setCalls, "set-returning functions")
	}
	return call, nil
}

// argumentsOf returns a call's arguments, those of WITHIN GROUP included, and the names of the last ones.
func argumentsOf(node *pg.FuncCall) (trees []*pg.Node, names []string, _ error) {
	for _, arg := range node.GetArgs() {
		if named := arg.GetNamedArgExpr(); named != nil {
			if slices.Contains(names, named.GetName()) {
				return nil, nil, sqlerr.New(sqlerr.SyntaxError, "argument name %q used more than once", named.GetName()).At(named.GetLocation())
			}
			arg, names = named.GetArg(), append(names, named.GetName())
		} else if names != nil {
			return nil, nil, sqlerr.New(sqlerr.SyntaxError, "positional argument cannot follow named argument").At(node.GetLocation())
		}
		trees = append(trees, arg)
	}
	if node.GetAggWithinGroup() {
		for _, item := range node.GetAggOrder() {
			trees = append(trees, item.GetSortBy().GetNode())
		}
	}
	return trees, names, nil
}

// plainCall binds a call's name and arguments.
func (s *scope) plainCall(name string, node *pg.FuncCall) (*expr.Node, error) {
	trees, names, err := argumentsOf(node)
	if err != nil {
		return nil, err
	}
	args, err := s.expressions(trees)
	switch {
	case err != nil:
		return nil, err
	case len(args) > maxArguments:
		return nil, sqlerr.New(sqlerr.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments).At(node.GetLocation())
	case names != nil:
		return s.namedCall(name, node.GetLocation(), args, names)
	case node.GetFuncVariadic():
		return s.variadicCall(name, node.GetLocation(), args)
	case expr.IsHypothetical(name) && len(args) > 0 && !node.GetAggWithinGroup():
		return nil, sqlerr.New(sqlerr.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", name).At(node.GetLocation())
	case expr.IsHypothetical(name) && len(args) > 0:
		return s.hypothetical(name, node, args)
	case name == "pg_typeof" && len(args) == 1:
		return expr.TypeName(args[0]), nil
	case name == expr.Count.Name && len(args) == 0 && !node.GetAggStar():
		return nil, sqlerr.New(sqlerr.WrongObjectType, "count(*) must be used to call a parameterless aggregate function").At(node.GetLocation())
	case name == expr.Count.Name && len(args) > 1:
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "count takes * or one argument").At(node.GetLocation())
	case name == expr.Count.Name:
		return expr.Count.Apply(args...), nil
	}
	call, err := s.function(name, node.GetLocation(), args...)
	if t, noType := pgtypes.Lookup("", name, nil); err != nil && noType == nil && len(args) == 1 && expr.CanCast(args[0].Type, t, expr.Explicit) {
		return s.coerce(args[0], t, expr.Explicit) // a type's name also serves as a function
	}
	return call, err
}

// variadicCall binds a call whose last argument is an array of arguments.
func (s *scope) variadicCall(name string, location int32, args []*expr.Node) (*expr.Node, error) {
	f, err := expr.Variadic(name, typesOf(args))
	if err != nil {
		return nil, sqlerr.From(err).At(location)
	} else if f == nil {
		return s.function(name, location, args...)
	}
	return s.apply(f, args)
}

// namedCall binds a call whose last arguments have names.
func (s *scope) namedCall(name string, location int32, args []*expr.Node, names []string) (*expr.Node, error) {
	positional := len(args) - len(names)
	for _, f := range expr.Overloads(name, expr.FunctionForm) {
		placed := slices.Clone(args[:positional])
		given := positional
		for i := positional; i < len(f.ArgNames); i++ {
			if at := slices.Index(names, f.ArgNames[i]); at >= 0 {
				placed, given = append(placed, args[positional+at]), given+1
			} else if at := len(f.Defaults) - len(f.Args) + i; at >= 0 {
				placed = append(placed, expr.Constant(f.Args[i], f.Defaults[at]))
			}
		}
		if given == len(args) && len(placed) == len(f.Args) && len(expr.Resolve([]*expr.Function{f}, typesOf(placed))) == 1 {
			return s.apply(f, placed)
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedFunction, "function %s with the arguments %s does not exist", name, strings.Join(names, ", ")).At(location)
}

func (s *scope) function(name string, location int32, args ...*expr.Node) (*expr.Node, error) {
	f, err := resolve(name, expr.FunctionForm, typesOf(args), location)
	if err != nil {
		return nil, err
	}
	return s.apply(f, args)
}

func valueFunctionName(node *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(node.GetOp().String(), "SVFOP_"), "_N"))
}

// valueFunction binds the functions that are written without parentheses.
func (s *scope) valueFunction(node *pg.SQLValueFunction) (*expr.Node, error) {
	name := valueFunctionName(node)
	t, isTime := map[string]pgtypes.Type{
		"current_date": pgtypes.Date, "current_timestamp": pgtypes.Timestamptz, "localtime": pgtypes.Time, "localtimestamp": pgtypes.Timestamp,
		"current_time": pgtypes.Timetz,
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
