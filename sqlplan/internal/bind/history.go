package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// historyParameters names the arguments of the functions that read a table's past.
var historyParameters = map[string][]string{
	"as_of":   {"table_name", "cursor"},
	"changes": {"table_name", "after", "through", "include_deleted"},
}

// historyCall returns the call if it is all of a FROM item, and otherwise nil.
func historyCall(node *pg.RangeFunction) *pg.FuncCall {
	call := node.GetFunctions()[0].GetList().GetItems()[0].GetFuncCall()
	if len(node.GetFunctions()) > 1 || node.GetOrdinality() || node.GetColdeflist() != nil || historyParameters[lastName(call.GetFuncname())] == nil {
		return nil
	}
	return call
}

// historyArguments returns an entry, which may be nil, for each parameter.
func historyArguments(call *pg.FuncCall) ([]*pg.Node, error) {
	function := lastName(call.GetFuncname())
	parameters := historyParameters[function]
	args := make([]*pg.Node, len(parameters))
	misuse := sqlerr.New(sqlerr.UndefinedFunction, "function %s takes the arguments %s, of which it needs two", function, strings.Join(parameters, ", ")).At(call.GetLocation())
	for at, arg := range call.GetArgs() {
		if named := arg.GetNamedArgExpr(); named != nil {
			at, arg = slices.Index(parameters, named.GetName()), named.GetArg()
		}
		if at < 0 || at >= len(args) || args[at] != nil {
			return nil, misuse
		}
		args[at] = arg
	}
	if args[0] == nil || args[1] == nil {
		return nil, misuse
	} else if optionText(args[0]) == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s takes the name of its table as a literal, because that decides its columns", function).At(call.GetLocation())
	}
	return args, nil
}

// history binds the call as a table, so that filters, searches and the choice of columns reach its files.
func (s *scope) history(call *pg.FuncCall) (plan.From, *entry, error) {
	args, err := historyArguments(call)
	if err != nil {
		return nil, nil, err
	}
	function := lastName(call.GetFuncname())
	h, end := &plan.History{IsChanges: function == "changes"}, args[1]
	if h.IsChanges {
		if h.After, err = s.point(function, args[1]); err == nil && args[3] != nil {
			h.WithDeleted, err = s.literalSwitch(args[3])
		}
		end = args[2]
	}
	if err == nil {
		h.Through, err = s.point(function, end)
	}
	if err != nil {
		return nil, nil, err
	}
	relation, err := s.historyRelation(optionText(args[0]), end, h, call.GetLocation())
	if err != nil {
		return nil, nil, err
	}
	table, e := s.tableEntry(relation)
	s.offerHidden(table, e)
	if e.alias, e.schema, e.table, e.tupleID = function, "", nil, nil; h.WithDeleted {
		s.columns[table.Columns[len(table.Columns)-1].Index].table = tabledef.Name{}
	}
	return table, e, nil
}

// historyRelation gives a call the table's present columns, unless its end is a literal that names a state with others.
func (s *scope) historyRelation(table string, end *pg.Node, h *plan.History, location int32) (*plan.Relation, error) {
	name, err := tabledef.ParseName(table)
	if err != nil {
		return nil, sqlerr.From(err).At(location)
	}
	present, err := s.names.Table(name)
	if err != nil {
		return nil, sqlerr.From(err).At(location)
	} else if present.View != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", name.Table).At(location)
	}
	isAlike := func(a, b tabledef.Column) bool { return a.Name == b.Name && expr.TypeOf(a) == expr.TypeOf(b) }
	if cursor := optionText(end); end.GetAConst() != nil && cursor != "" && !strings.ContainsAny(cursor, "-@") {
		earlier := tabledef.Name{Schema: name.Schema, Table: name.Table + "@" + cursor}
		if then, err := s.names.Table(earlier); err == nil && !slices.EqualFunc(then.Columns, present.Columns, isAlike) {
			name = earlier
		}
	}
	relation, err := s.relation(&pg.RangeVar{Schemaname: name.Schema, Relname: name.Table, Location: location})
	if err != nil {
		return nil, err
	} else if relation.History = h; h.WithDeleted {
		relation.Definition = plan.WithDeleted(relation.Definition)
	}
	return relation, nil
}

// point binds a cursor, a version or a time. The tree may be nil.
func (s *scope) point(function string, tree *pg.Node) (*expr.Node, error) {
	if tree == nil {
		return nil, nil
	}
	defer s.within(functionClause)()
	n, err := s.expression(tree)
	if err == nil {
		n, err = s.settled(n)
	}
	if err != nil {
		return nil, err
	} else if n.Find(func(n *expr.Node) bool { return n.Kind == expr.Column }) != nil || s.plan.NeedsEngine(n) || n.Find(isSet) != nil {
		return nil, sqlerr.Unsupported("an argument of %s that differs from row to row is not supported", function).At(n.Location).
			WithHint("Use a parameter or a subquery of its own, such as (SELECT cursor FROM watermark), that reads no WITH query outside it.")
	}
	for _, t := range []pgtypes.Type{pgtypes.Text, pgtypes.Int8, pgtypes.Timestamptz} {
		if n.Type.Info().Category == t.Info().Category {
			return s.coerce(n, t, expr.Implicit)
		}
	}
	return nil, sqlerr.New(sqlerr.DatatypeMismatch, "%s takes a cursor, a version or a timestamp, not type %s", function, n.Type).At(n.Location)
}

func (s *scope) literalSwitch(tree *pg.Node) (bool, error) {
	n, err := s.clauseOf(functionClause, tree, pgtypes.Bool)
	if err == nil && n.Kind != expr.Const {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "include_deleted must be a literal, because it adds a column").At(n.Location)
	}
	return err == nil && n.Value.IsTrue(), err
}
