package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// modification binds a statement that changes rows. The targets of its scope's query are the values of a row.
type modification struct {
	*scope
	command *plan.Modify
	// definition is the table without its address. item is the table in FROM, whether or not it is read.
	definition *tabledef.Table
	table      *plan.Table
	item       fromItem
	// overrides lets an identity column take a value.
	overrides bool
}

// modification starts one. With reads, the statement scans the table that it changes.
func (b *binder) modification(tag string, with *pg.WithClause, name *pg.RangeVar, reads bool) (*modification, error) {
	m := &modification{scope: b.bareScope(""), command: &plan.Modify{Tag: tag}}
	if err := m.with(with); err != nil {
		return nil, err
	}
	relation, err := b.target(name)
	if err != nil {
		return nil, err
	}
	m.command.Target, m.definition = relation, relation.Definition
	if reads {
		relation.Written, relation.Addressed, relation.Definition = false, true, plan.WithAddress(m.definition)
	}
	table, e := m.tableEntry(relation)
	if tag == "UPDATE" || tag == "DELETE" {
		m.offerHidden(table, e)
	}
	e.columns, e.table = e.columns[:len(m.definition.Columns)], m.definition
	if err := e.rename(name.GetAlias()); err != nil {
		return nil, err
	}
	m.table, m.item = table, m.register(table, e)
	m.query.Targets = []*expr.Node{actionNumber(0), expr.Constant(pgtypes.Int8, pgtypes.Null)}
	if reads {
		m.query.Targets[plan.AddressValue] = table.Columns[len(m.definition.Columns)]
	}
	return m, nil
}

func actionNumber(position int) *expr.Node {
	return expr.Constant(pgtypes.Int4, pgtypes.Value{Int: int64(position)})
}

func (m *modification) addAction(kind plan.ActionKind, columns []int, values []*expr.Node) {
	m.command.Actions = append(m.command.Actions, plan.Action{Kind: kind, Columns: columns, First: len(m.query.Targets)})
	m.query.Targets = append(m.query.Targets, values...)
}

// joinTo binds the other tables of an UPDATE or a DELETE, and its WHERE.
func (m *modification) joinTo(others []*pg.Node, where *pg.Node) (err error) {
	if err := m.from(others); err != nil {
		return err
	} else if m.visible, err = besides(m.item.entries, m.visible); err != nil {
		return err
	}
	if m.query.From == nil {
		m.query.From = m.table
	} else {
		m.query.From = &plan.Join{Left: m.table, Right: m.query.From}
	}
	m.query.Filter, err = m.clauseOf("WHERE", where, pgtypes.Bool)
	return err
}

func (b *binder) update(stmt *pg.UpdateStmt) (*plan.Modify, error) {
	m, err := b.modification("UPDATE", stmt.GetWithClause(), stmt.GetRelation(), true)
	if err == nil {
		err = m.joinTo(stmt.GetFromClause(), stmt.GetWhereClause())
	}
	if err != nil {
		return nil, err
	}
	columns, values, err := m.assignments(stmt.GetTargetList())
	if err != nil {
		return nil, err
	}
	m.addAction(plan.UpdateRow, columns, values)
	return m.finish(stmt.GetReturningList())
}

func (b *binder) delete(stmt *pg.DeleteStmt) (*plan.Modify, error) {
	m, err := b.modification("DELETE", stmt.GetWithClause(), stmt.GetRelation(), true)
	if err == nil {
		err = m.joinTo(stmt.GetUsingClause(), stmt.GetWhereClause())
	}
	if err != nil {
		return nil, err
	}
	m.addAction(plan.DeleteRow, nil, nil)
	return m.finish(stmt.GetReturningList())
}

func (b *binder) truncate(stmt *pg.TruncateStmt) (*plan.Truncate, error) {
	command := &plan.Truncate{Restarts: stmt.GetRestartSeqs(), Cascade: stmt.GetBehavior() == pg.DropBehavior_DROP_CASCADE}
	for _, item := range stmt.GetRelations() {
		relation, err := b.target(item.GetRangeVar())
		if err != nil {
			return nil, err
		}
		command.Tables = append(command.Tables, relation)
	}
	return command, nil
}

// assignments binds the list after SET.
func (m *modification) assignments(items []*pg.Node) (columns []int, values []*expr.Node, _ error) {
	defer m.within("UPDATE")()
	var shared []*expr.Node
	for _, item := range items {
		target := item.GetResTarget()
		found, err := m.targetColumns([]*pg.Node{item})
		if err != nil {
			return nil, nil, err
		} else if slices.Contains(columns, found[0]) {
			return nil, nil, sqlerr.New(sqlerr.SyntaxError, "multiple assignments to same column %q", target.GetName()).At(target.GetLocation())
		}
		var value *expr.Node
		if several := target.GetVal().GetMultiAssignRef(); several == nil {
			value, err = m.source(target.GetVal())
		} else if several.GetColno() > 1 {
			value = shared[several.GetColno()-1]
		} else if shared, err = m.sources(several); err == nil {
			value = shared[0]
		}
		if err == nil {
			value, err = m.assigned(value, found[0])
		}
		if err != nil {
			return nil, nil, err
		}
		columns, values = append(columns, found[0]), append(values, value)
	}
	return columns, values, nil
}

// targetColumns resolves the columns that are written. None means all.
func (m *modification) targetColumns(items []*pg.Node) ([]int, error) {
	var names []string
	for _, item := range items {
		if item.GetResTarget().GetIndirection() != nil {
			return nil, sqlerr.Unsupported("writing to a part of a column is not supported").At(item.GetResTarget().GetLocation()).
				WithHint("Name the column without its table, a field or a subscript.")
		}
		names = append(names, item.GetResTarget().GetName())
	}
	if names == nil {
		return m.definition.Writable(), nil
	}
	return columnsOf(m.definition, names)
}

// source binds a value for a column. It returns nil for DEFAULT.
func (m *modification) source(tree *pg.Node) (*expr.Node, error) {
	if tree.GetSetToDefault() != nil {
		return nil, nil
	}
	return m.expression(tree)
}

// sources binds the right side of SET (a, b) = ...
func (m *modification) sources(several *pg.MultiAssignRef) (values []*expr.Node, _ error) {
	if link := several.GetSource().GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		record, err := m.subquery(link, true)
		if err != nil {
			return nil, err
		}
		for i, field := range m.fieldsOf(record) {
			values = append(values, expr.FieldOf(record, i, field))
		}
	} else if several.GetSource().GetRowExpr() == nil {
		return nil, sqlerr.Unsupported("source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression")
	}
	for _, tree := range several.GetSource().GetRowExpr().GetArgs() {
		value, err := m.source(tree)
		if values = append(values, value); err != nil {
			return nil, err
		}
	}
	if len(values) != int(several.GetNcolumns()) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "number of columns does not match number of values")
	}
	return values, nil
}

// assigned converts a value, or for nil the default, to the type of a column.
func (m *modification) assigned(n *expr.Node, position int) (*expr.Node, error) {
	column := m.definition.Columns[position]
	if n == nil {
		return Default(column, m.env, m.parse)
	} else if column.Sequence.Generation == tabledef.Always && !m.overrides {
		return nil, sqlerr.New(sqlerr.GeneratedAlways, "column %q is an identity column defined as GENERATED ALWAYS, and takes only DEFAULT", column.Name).At(n.Location).
			WithHint("An INSERT can use OVERRIDING SYSTEM VALUE.")
	}
	return m.storedIn(column, n)
}

func (s *scope) storedIn(column tabledef.Column, n *expr.Node) (*expr.Node, error) {
	t := expr.TypeOf(column)
	if n = s.refreshed(n); !expr.CanCast(n.Type, t, expr.Assignment) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s", column.Name, t.Bare(), n.Type.Bare()).
			WithHint("You will need to rewrite or cast the expression.").At(n.Location)
	}
	return s.coerce(n, t, expr.Assignment)
}

func (m *modification) finish(returning []*pg.Node) (*plan.Modify, error) {
	if err := m.returning(returning); err != nil {
		return nil, err
	} else if m.command.Rows == nil {
		m.addLookup()
		m.command.Query = m.flattened(m.query)
	}
	return m.command, nil
}

func (m *modification) returning(items []*pg.Node) error {
	defer m.within("RETURNING")()
	for _, item := range items {
		columns, err := m.outputs(item.GetResTarget())
		if err != nil {
			return err
		}
		for _, c := range columns {
			if c.value, err = m.settled(c.value); err != nil {
				return err
			}
			info := m.describe(c.value)
			m.plan.Output = append(m.plan.Output, plan.Output{Name: c.name, Type: c.value.Type, Table: info.table, Attribute: info.attribute})
			for i := range m.command.Actions {
				action := &m.command.Actions[i]
				if action.Returning = append(action.Returning, m.overRow(c.value, action)); m.plan.NeedsEngine(action.Returning[len(action.Returning)-1]) {
					return sqlerr.Unsupported("a subquery in RETURNING that reads a written column is not supported").At(c.value.Location)
				}
			}
		}
	}
	return nil
}

// overRow rewrites an expression to read the values of a row after an action. What else it needs, the query adds to the row.
func (m *modification) overRow(n *expr.Node, action *plan.Action) *expr.Node {
	isWritten := func(n *expr.Node) bool {
		at := m.table.Position(n.Index)
		return n.Kind == expr.Column && at >= 0 && (action.Kind == plan.InsertRow || slices.Contains(action.Columns, at))
	}
	return n.Replace(func(n *expr.Node) *expr.Node {
		at := indexOf(m.query.Targets, n)
		switch {
		case isWritten(n) && action.Kind == plan.InsertRow:
			return &expr.Node{Kind: expr.Column, Type: n.Type, Index: m.table.Position(n.Index)}
		case isWritten(n):
			at = action.First + slices.Index(action.Columns, m.table.Position(n.Index))
		case n.Kind != expr.Column && (n.Kind != expr.Subquery || !m.plan.NeedsEngine(n) || n.Find(isWritten) != nil || m.command.Rows != nil):
			return nil
		case at < 0:
			at, m.query.Targets = len(m.query.Targets), append(m.query.Targets, n)
		}
		if action.Kind == plan.InsertRow {
			at += len(m.definition.Columns)
		}
		return &expr.Node{Kind: expr.Column, Type: n.Type, Index: at}
	})
}
