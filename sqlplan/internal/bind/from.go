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

// fromItem is a bound item of FROM.
type fromItem struct {
	plan.From
	// entries holds all that names can see of it. The last stands for the whole item.
	entries []*entry
}

func (i fromItem) whole() *entry { return i.entries[len(i.entries)-1] }

func (s *scope) from(trees []*pg.Node) error {
	var visible []*entry
	for _, tree := range trees {
		item, err := s.fromItem(tree, visible)
		if err == nil {
			visible, err = besides(visible, item.entries)
		}
		if err != nil {
			return err
		} else if s.query.From != nil {
			item.From = &plan.Join{Left: s.query.From, Right: item.From, Lateral: reads(item.From, s.query.From)}
		}
		s.query.From = item.From
	}
	s.visible = visible
	return nil
}

// besides joins two lists of entries, whose names must differ.
func besides(left, right []*entry) ([]*entry, error) {
	for _, e := range right {
		if e.alias != "" && slices.ContainsFunc(left, func(other *entry) bool {
			return other.alias == e.alias && (e.schema == other.schema || e.schema == "" || other.schema == "")
		}) {
			return nil, sqlerr.New(sqlerr.DuplicateAlias, "table name %q specified more than once", e.alias)
		}
	}
	return slices.Concat(left, right), nil
}

// reads reports whether one FROM item uses the columns of another.
func reads(item, other plan.From) bool {
	var used []int
	plan.VisitFrom(item, func(n *expr.Node) { used = expr.Columns(used, n) })
	return used != nil && slices.ContainsFunc(other.Defines(), func(column *expr.Node) bool {
		_, found := slices.BinarySearch(used, column.Index)
		return found
	})
}

// fromItem binds an item. Those before it are what LATERAL lets it see.
func (s *scope) fromItem(tree *pg.Node, before []*entry) (fromItem, error) {
	var (
		from  plan.From
		e     *entry
		alias *pg.Alias
		err   error
	)
	s.visible = before
	switch node := tree.GetNode().(type) {
	case *pg.Node_JoinExpr:
		return s.join(node.JoinExpr, before)
	case *pg.Node_RangeVar:
		from, e, err = s.named(node.RangeVar)
		alias = node.RangeVar.GetAlias()
	case *pg.Node_RangeSubselect:
		from, e, err = s.derived(node.RangeSubselect)
		alias = node.RangeSubselect.GetAlias()
	case *pg.Node_RangeFunction:
		from, e, err = s.functions(node.RangeFunction)
		alias = node.RangeFunction.GetAlias()
	default:
		err = unsupportedNode(tree)
	}
	if err == nil {
		err = e.rename(alias)
	}
	if err != nil {
		return fromItem{}, err
	}
	return s.register(from, e), nil
}

func (s *scope) register(from plan.From, e *entry) fromItem {
	for _, c := range e.columns {
		s.columns[c.value.Index].label = cmp.Or(e.alias, "unnamed_subquery") + "." + c.name
	}
	s.entries = append(s.entries, e)
	return fromItem{From: from, entries: []*entry{e}}
}

func (e *entry) rename(alias *pg.Alias) error {
	if alias == nil {
		return nil
	}
	e.alias, e.schema = alias.GetAliasname(), ""
	if len(alias.GetColnames()) > len(e.columns) {
		return sqlerr.New(sqlerr.InvalidColumnReference, "table %q has %d columns available but %d columns specified", e.alias, len(e.columns), len(alias.GetColnames()))
	}
	for i, name := range stringsOf(alias.GetColnames()) {
		e.columns[i].name = name
	}
	return nil
}

// define adds a column to an entry, and returns it.
func (s *scope) define(e *entry, name string, t pgtypes.Type, info columnInfo) *expr.Node {
	n := s.newColumn(expr.Identifier(name), t, info)
	e.columns = append(e.columns, column{name: name, value: n})
	return n
}

// defineAll gives an entry a column for each target of a query.
func (s *scope) defineAll(e *entry, query boundQuery) (columns plan.Columns) {
	for i, target := range query.Targets {
		columns = append(columns, s.define(e, query.names[i], target.Type, s.describe(target)))
	}
	return columns
}

func (s *scope) named(name *pg.RangeVar) (plan.From, *entry, error) {
	if c := s.findCTE(name); c != nil {
		return s.useCTE(c, name.GetLocation())
	}
	relation, err := s.relation(name)
	if err != nil {
		return nil, nil, err
	}
	table, e := s.tableEntry(relation)
	return table, e, nil
}

func (s *scope) tableEntry(relation *plan.Relation) (*plan.Table, *entry) {
	definition := relation.Definition
	table, e := &plan.Table{Relation: relation}, &entry{alias: relation.Name.Table, schema: definition.Name.Schema, table: definition}
	for i, c := range definition.Columns {
		table.Columns = append(table.Columns, s.define(e, c.Name, expr.TypeOf(c), columnInfo{table: definition.Name, attribute: i + 1}))
	}
	return table, e
}

func (s *scope) derived(node *pg.RangeSubselect) (plan.From, *entry, error) {
	if !node.GetLateral() {
		s.visible = nil
	}
	defer s.within("FROM clause of their own query level")()
	query, err := s.inner().typedQuery(node.GetSubquery().GetSelectStmt())
	if err != nil {
		return nil, nil, err
	}
	e := &entry{}
	return &plan.Derived{Columns: s.defineAll(e, query), Query: s.flattened(query.Select)}, e, nil
}

func (s *scope) functions(node *pg.RangeFunction) (plan.From, *entry, error) {
	defer s.within(functionClause)()
	var trees []*pg.Node
	for _, item := range node.GetFunctions() {
		parts := item.GetList().GetItems()
		if parts[1].GetList() != nil {
			return nil, nil, sqlerr.Unsupported("a column definition list in ROWS FROM is not supported")
		}
		trees = append(trees, splitUnnest(parts[0])...)
	}
	calls, err := s.expressions(trees)
	if err == nil {
		err = s.settleAll(calls)
	}
	if err == nil && node.GetColdeflist() != nil {
		err = defineColumns(calls, node.GetColdeflist())
	}
	if err != nil {
		return nil, nil, err
	}
	from, e := &plan.Functions{Calls: calls, Ordinality: node.GetOrdinality()}, &entry{}
	for i, call := range calls {
		name, _ := outputName(trees[i])
		e.alias = cmp.Or(e.alias, name)
		if len(calls) == 1 {
			name = cmp.Or(node.GetAlias().GetAliasname(), name)
		}
		fields, err := s.functionColumns(call, name)
		if err != nil {
			return nil, nil, err
		}
		for _, field := range fields {
			from.Columns = append(from.Columns, s.define(e, field.Name, field.Type, columnInfo{}))
		}
		if from.Widths = append(from.Widths, 0); call.Type.Is(pgtypes.Record) {
			from.Widths[i] = len(fields)
		}
	}
	if from.Ordinality {
		from.Columns = append(from.Columns, s.define(e, "ordinality", pgtypes.Int8, columnInfo{}))
	}
	e.scalar = len(from.Columns) == 1 && from.Widths[0] == 0
	return from, e, nil
}

// defineColumns gives the one call of a FROM item its column definition list.
func defineColumns(calls []*expr.Node, definitions []*pg.Node) error {
	var fields []pgtypes.Field
	for _, definition := range definitions {
		column := definition.GetColumnDef()
		t, err := typeOf(column.GetTypeName())
		if err != nil {
			return err
		} else if slices.ContainsFunc(fields, func(f pgtypes.Field) bool { return f.Name == column.GetColname() }) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column name %q specified more than once", column.GetColname())
		}
		fields = append(fields, pgtypes.Field{Name: column.GetColname(), Type: t})
	}
	if calls[0] = expr.WithColumns(calls[0], fields); calls[0] == nil || len(calls) > 1 {
		return sqlerr.New(sqlerr.SyntaxError, `a column definition list is only allowed for one function returning "record"`)
	}
	return nil
}

func (s *scope) functionColumns(call *expr.Node, name string) ([]pgtypes.Field, error) {
	for _, arg := range call.Args {
		if nested := arg.Find(isSet); nested != nil {
			return nil, sqlerr.Unsupported("set-returning functions must appear at top level of FROM").At(nested.Location)
		}
	}
	if call.Type.Is(pgtypes.Record) {
		if call.Kind != expr.Call || call.Function.Fields == nil {
			return nil, sqlerr.New(sqlerr.SyntaxError, `a column definition list is required for functions returning "record"`).At(call.Location)
		}
		return call.Function.Fields, nil
	} else if call.Kind == expr.Call && len(call.Function.Fields) == 1 {
		name = call.Function.Fields[0].Name
	}
	return []pgtypes.Field{{Name: name, Type: call.Type}}, nil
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
