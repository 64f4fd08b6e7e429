package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

const functionClause = "functions in FROM"

func (s *scope) functions(node *pg.RangeFunction) (plan.From, *entry, error) {
	if call := lanceSearchCall(node); call != nil {
		return s.lanceSearch(call)
	} else if call := historyCall(node); call != nil {
		return s.history(call)
	}
	defer s.within(functionClause)()
	var (
		trees       []*pg.Node
		definitions [][]*pg.Node
	)
	for _, item := range node.GetFunctions() {
		parts := item.GetList().GetItems()
		for _, tree := range splitUnnest(parts[0]) {
			trees, definitions = append(trees, tree), append(definitions, parts[1].GetList().GetItems())
		}
	}
	if node.GetColdeflist() != nil {
		if len(trees) > 1 || definitions[0] != nil || node.GetOrdinality() {
			return nil, nil, sqlerr.New(sqlerr.SyntaxError, "this column definition list must follow its function, inside ROWS FROM")
		}
		definitions[0] = node.GetColdeflist()
	}
	from, e := &plan.Functions{Ordinality: node.GetOrdinality()}, &entry{}
	calls, err := s.expressions(trees)
	if err == nil {
		err = s.settleAll(calls)
	}
	if err != nil {
		return nil, nil, err
	}
	for i, call := range calls {
		name, _ := s.outputName(trees[i])
		if e.alias = cmp.Or(e.alias, name); len(calls) == 1 {
			name = cmp.Or(node.GetAlias().GetAliasname(), name)
		}
		call, fields, err := s.functionColumns(call, name, definitions[i])
		if err != nil {
			return nil, nil, err
		}
		for _, field := range fields {
			from.Columns = append(from.Columns, s.define(e, field.Name, field.Type, columnInfo{}))
		}
		if from.Calls, from.Widths = append(from.Calls, call), append(from.Widths, 0); call.Type.Is(pgtypes.Record) {
			from.Widths[i] = len(fields)
		}
	}
	if from.Ordinality {
		from.Columns = append(from.Columns, s.define(e, "ordinality", pgtypes.Int8, columnInfo{}))
	}
	e.scalar = len(from.Columns) == 1 && from.Widths[0] == 0
	return from, e, nil
}

// functionColumns returns a call's columns, and the call that fills them.
func (s *scope) functionColumns(call *expr.Node, name string, definitions []*pg.Node) (*expr.Node, []pgtypes.Field, error) {
	for _, arg := range call.Args {
		if nested := arg.Find(isSet); nested != nil {
			return nil, nil, sqlerr.Unsupported("set-returning functions must appear at top level of FROM").At(nested.Location)
		}
	}
	switch {
	case definitions != nil:
		return s.definedColumns(call, definitions)
	case call.Type.Is(pgtypes.Record) && len(s.fieldsOf(call)) == 0:
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, `a column definition list is required for functions returning "record"`).At(call.Location)
	case call.Type.Is(pgtypes.Record):
		return call, s.fieldsOf(call), nil
	case call.Kind == expr.Call && len(call.Function.Fields) == 1:
		name = call.Function.Fields[0].Name
	}
	return call, []pgtypes.Field{{Name: name, Type: call.Type}}, nil
}

// definedColumns is functionColumns for a call with a column definition list.
func (s *scope) definedColumns(call *expr.Node, definitions []*pg.Node) (_ *expr.Node, fields []pgtypes.Field, _ error) {
	if !call.Type.Is(pgtypes.Record) || call.Kind == expr.Call && call.Function.Fields != nil {
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, `a column definition list is only allowed for functions returning "record"`).At(call.Location)
	} else if len(definitions) > maxTargets {
		return nil, nil, sqlerr.New(sqlerr.TooManyColumns, "column definition lists can have at most %d entries", maxTargets)
	}
	for _, definition := range definitions {
		column := definition.GetColumnDef()
		t, err := typeOf(column.GetTypeName())
		if err != nil {
			return nil, nil, err
		} else if slices.ContainsFunc(fields, func(f pgtypes.Field) bool { return f.Name == column.GetColname() }) {
			return nil, nil, sqlerr.New(sqlerr.DuplicateColumn, "column name %q specified more than once", column.GetColname())
		}
		fields = append(fields, pgtypes.Field{Name: column.GetColname(), Type: t})
	}
	if converting := expr.WithColumns(call, fields); converting != nil {
		return converting, fields, nil
	}
	returned, err := s.knownFields(call)
	if err == nil && !slices.EqualFunc(returned, fields, func(a, b pgtypes.Field) bool { return a.Type == b.Type || a.Type.Bare() == b.Type }) {
		err = sqlerr.New(sqlerr.DatatypeMismatch, "function return row and query-specified return row do not match")
	}
	return call, fields, err
}

// splitUnnest turns unnest of several arrays into a call for each.
func splitUnnest(tree *pg.Node) (trees []*pg.Node) {
	call := tree.GetFuncCall()
	if lastName(call.GetFuncname()) != "unnest" || len(call.GetArgs()) < 2 {
		return []*pg.Node{tree}
	}
	for _, arg := range call.GetArgs() {
		trees = append(trees, pg.MakeFuncCallNode(call.GetFuncname(), []*pg.Node{arg}, call.GetLocation()))
	}
	return trees
}
