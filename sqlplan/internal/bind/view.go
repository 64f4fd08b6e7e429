package bind

import (
	"cmp"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Views inside views can make a short statement stand for a vast one.
const (
	maxViewDepth = 100
	maxViewBytes = 16 << 20
)

// useView binds a view's query in place of its name.
func (s *scope) useView(relation *plan.Relation) (plan.From, *entry, error) {
	definition := relation.Definition
	relation.Written, s.viewBytes = true, s.viewBytes+len(definition.View.Query)
	if slices.ContainsFunc(s.views, func(outer *plan.Relation) bool { return outer.Definition.Name == definition.Name }) {
		return nil, nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "infinite recursion detected in rules for relation %q", definition.Name.Table)
	} else if len(s.views) >= maxViewDepth || s.viewBytes > maxViewBytes {
		return nil, nil, sqlerr.New(sqlerr.StatementTooComplex, "views can be nested %d deep, and their queries can add up to %d MiB", maxViewDepth, maxViewBytes>>20)
	}
	query, err := s.viewQuery(relation)
	if err != nil && len(s.views) == 0 {
		report := sqlerr.From(fmt.Errorf("view %q: %w", definition.Name.Table, err))
		report.Position = 0 // which counts in other text than the client's
		err = report.At(relation.Location)
	}
	if err != nil {
		return nil, nil, err
	}
	e, derived := &entry{alias: relation.Name.Table, schema: definition.Name.Schema}, &plan.Derived{Query: s.flattened(query.Select)}
	for i, target := range query.Targets {
		info := columnInfo{fields: s.fieldsOf(target), table: definition.Name, attribute: i + 1, stamp: s.describe(target).stamp}
		derived.Columns = append(derived.Columns, s.define(e, definition.Columns[i].Name, target.Type, info))
	}
	return derived, e, nil
}

// viewQuery binds in a scope from which nothing of the statement can be seen.
func (s *scope) viewQuery(relation *plan.Relation) (query boundQuery, _ error) {
	s.views = append(s.views, relation)
	defer func() { s.views = s.views[:len(s.views)-1] }()
	tree, err := s.parse(relation.Definition.View.Query)
	if err == nil && tree.GetSelectStmt() != nil {
		query, err = (&scope{binder: s.binder, depth: s.depth + 1, query: &plan.Select{}}).typedQuery(tree.GetSelectStmt())
	}
	if err == nil && (query.Select == nil || len(query.Targets) != len(relation.Definition.Columns)) {
		err = sqlerr.Corrupt("its query does not give its columns")
	}
	return query, err
}

// asViewSees gives a relation inside a view the columns that it had when the view was made, under the names that they had.
func (b *binder) asViewSees(name *pg.RangeVar, e *entry) error {
	uses := b.views[len(b.views)-1].Definition.View.Uses
	at := slices.IndexFunc(uses, func(use tabledef.Use) bool { return use.Start == int(name.GetLocation()) })
	if at < 0 {
		return sqlerr.Corrupt("its use of relation %q is not recorded", name.GetRelname())
	}
	present := map[string]*expr.Node{}
	for _, c := range e.columns {
		present[c.name] = c.value
	}
	e.columns = nil
	for _, used := range uses[at].Columns {
		c := column{name: used.Name, value: present[used.Current()]}
		if c.value == nil && !used.Unread {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q no longer exists", used.Current(), name.GetRelname()).WithHint("Make the view again.")
		} else if c.value == nil {
			c.value = expr.Constant(pgtypes.Text, pgtypes.Null) // which keeps the others in their places
		}
		e.columns = append(e.columns, c)
	}
	return nil
}

// mention is a relation in the query of a view that is being made.
type mention struct {
	tree    *pg.RangeVar
	name    tabledef.Name
	columns []column
}

// noteRelation is told of each table or view in FROM, before any alias applies.
func (b *binder) noteRelation(name *pg.RangeVar, relation *plan.Relation, e *entry) error {
	if len(b.views) > 0 {
		relation.Location = b.views[0].Location
		return b.asViewSees(name, e)
	} else if b.definesView {
		qualified := tabledef.Name{Schema: relation.Definition.Name.Schema, Table: name.GetRelname()}
		b.mentions = append(b.mentions, mention{tree: name, name: qualified, columns: slices.Clone(e.columns)})
	}
	return nil
}

// uses binds the query of a view that is being made, as it is stored, and says what that needs.
func (b *binder) uses(stmt *pg.SelectStmt, text string) ([]tabledef.Use, error) {
	b.mentions, b.viewBytes = nil, 0
	query, _, err := b.statementQuery(stmt)
	if err != nil {
		return nil, err
	}
	var read []int
	note := func(n *expr.Node) { read = expr.Columns(read, n) }
	query.Visit(note)
	for _, subquery := range b.plan.Subqueries {
		subquery.Query.Visit(note)
		note(subquery.Test)
	}
	tokens, err := pg.Scan(text)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(b.mentions, func(x, y mention) int { return cmp.Compare(x.tree.GetLocation(), y.tree.GetLocation()) })
	var uses []tabledef.Use
	for i, m := range b.mentions {
		// A part of a query may be bound more than once.
		if i == 0 || m.tree != b.mentions[i-1].tree {
			first, _ := slices.BinarySearchFunc(tokens.GetTokens(), m.tree.GetLocation(), func(t *pg.ScanToken, at int32) int { return cmp.Compare(t.GetStart(), at) })
			const tokensInName = 3
			uses = append(uses, tabledef.Use{Relation: m.name, Start: int(m.tree.GetLocation()), End: int(tokens.GetTokens()[first+tokensInName-1].GetEnd())})
			for _, c := range m.columns {
				uses[len(uses)-1].Columns = append(uses[len(uses)-1].Columns, tabledef.UsedColumn{Name: c.name, Unread: true})
			}
		}
		for at, c := range m.columns {
			if _, isRead := slices.BinarySearch(read, c.value.Index); isRead {
				uses[len(uses)-1].Columns[at].Unread = false
			}
		}
	}
	return uses, nil
}
