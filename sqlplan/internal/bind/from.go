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
	case *pg.Node_RangeTableSample:
		from, e, err = s.sample(node.RangeTableSample)
		alias = node.RangeTableSample.GetRelation().GetRangeVar().GetAlias()
	default:
		err = unsupportedNode(tree)
	}
	if err == nil {
		err = e.rename(alias)
	}
	if err != nil {
		return fromItem{}, err
	}
	return s.register(from, e), checkCount(len(s.entries), "items in FROM")
}

func (s *scope) register(from plan.From, e *entry) fromItem {
	for _, c := range e.columns {
		if c.value.Kind == expr.Column {
			s.columns[c.value.Index].label = cmp.Or(e.alias, "unnamed_subquery") + "." + c.name
		}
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
	} else if isSearchName(name) {
		return s.searchRelation(name)
	}
	relation, err := s.relation(name)
	if err != nil {
		return nil, nil, err
	}
	var (
		from plan.From
		e    *entry
	)
	if relation.Definition.View == nil {
		from, e = s.tableEntry(relation)
		s.offerHidden(from.(*plan.Table), e)
	} else if from, e, err = s.useView(relation); err != nil {
		return nil, nil, err
	}
	return from, e, s.noteRelation(name, relation, e)
}

func (s *scope) tableEntry(relation *plan.Relation) (*plan.Table, *entry) {
	definition := relation.Definition
	table, e := &plan.Table{Relation: relation}, &entry{alias: relation.Name.Table, schema: definition.Name.Schema, table: definition}
	for i, c := range definition.Columns {
		table.Columns = append(table.Columns, s.define(e, c.Name, expr.TypeOf(c), columnInfo{table: definition.Name, attribute: i + 1, stamp: c.Stamp}))
		s.lacksStamps = s.lacksStamps || c.Stamp.Lack != ""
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

// sample binds TABLESAMPLE as a subquery that filters the table.
func (s *scope) sample(node *pg.RangeTableSample) (plan.From, *entry, error) {
	method, name := lastName(node.GetMethod()), node.GetRelation().GetRangeVar()
	switch {
	case s.findCTE(name) != nil:
		return nil, nil, sqlerr.Unsupported("TABLESAMPLE clause can only be applied to tables").At(name.GetLocation())
	case method != "bernoulli" && method != "system":
		return nil, nil, sqlerr.New(sqlerr.UndefinedObject, "tablesample method %s does not exist", method).At(node.GetLocation())
	case len(node.GetArgs()) != 1:
		return nil, nil, sqlerr.New(sqlerr.InvalidTablesampleArgument, "tablesample method %s requires 1 argument", method).At(node.GetLocation())
	}
	relation, err := s.relation(name)
	if err != nil {
		return nil, nil, err
	}
	if s.visible = nil; relation.Definition.View != nil {
		return nil, nil, sqlerr.Unsupported("TABLESAMPLE clause can only be applied to tables").At(name.GetLocation())
	}
	percent, err := s.clauseOf("TABLESAMPLE", node.GetArgs()[0], pgtypes.Float4)
	if err != nil {
		return nil, nil, err
	}
	seed, err := s.clauseOf("REPEATABLE", node.GetRepeatable(), pgtypes.Float8)
	if err != nil {
		return nil, nil, err
	}
	table, _ := s.inner().tableEntry(relation)
	sampled, e := s.tableEntry(relation)
	query := &plan.Select{From: table, Filter: expr.Sample(percent, seed, table.Columns), Targets: table.Columns}
	return &plan.Derived{Columns: sampled.Columns, Query: query}, e, s.noteRelation(name, relation, e)
}
