package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// merger binds the WHEN clauses of a MERGE into a CASE that gives each joined row its action.
type merger struct {
	*modification
	other fromItem
	join  *plan.Join
	// choice holds the branches of the CASE, and closed the kinds of row that an unconditional clause has taken.
	choice []*expr.Node
	closed map[pg.MergeMatchKind]bool
}

func (b *binder) merge(stmt *pg.MergeStmt) (*plan.Modify, error) {
	base, err := b.modification("MERGE", stmt.GetWithClause(), stmt.GetRelation(), true)
	if err != nil {
		return nil, err
	}
	m := &merger{modification: base, closed: map[pg.MergeMatchKind]bool{}}
	if m.other, err = m.fromItem(stmt.GetSourceRelation(), nil); err != nil {
		return nil, err
	}
	both, err := besides(m.other.entries, m.item.entries)
	if err != nil {
		return nil, err
	}
	m.visible, m.join = both, &plan.Join{Left: m.other.From, Right: m.table}
	if m.join.On, err = m.clauseOf("JOIN conditions", stmt.GetJoinCondition(), pgtypes.Bool); err != nil {
		return nil, err
	}
	m.join.Marks[0] = m.newColumn("matched", pgtypes.Bool, columnInfo{})
	for _, item := range stmt.GetMergeWhenClauses() {
		m.visible = both
		if err := m.when(item.GetMergeWhenClause()); err != nil {
			return nil, err
		}
	}
	choice := &expr.Node{Kind: expr.Case, Type: pgtypes.Int4, Args: append(m.choice, expr.Constant(pgtypes.Int4, pgtypes.Null)), Location: -1}
	if err := m.guardValues(choice); err != nil {
		return nil, err
	}
	m.visible, m.query.From, m.query.Targets[plan.ActionValue], m.command.RefusesRepeats = both, m.join, choice, true
	return m.finish(stmt.GetReturningList())
}

func isNull(n *expr.Node) *expr.Node {
	return expr.Test("IS NULL", n, func(v pgtypes.Value) bool { return v.Null })
}

func (m *merger) when(clause *pg.MergeWhenClause) error {
	lacksSource, lacksTarget := isNull(m.join.Marks[0]), isNull(m.query.Targets[plan.AddressValue])
	conditions := []*expr.Node{expr.Not(lacksSource), expr.Not(lacksTarget)}
	switch clause.GetMatchKind() {
	case pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_TARGET:
		conditions, m.visible, m.join.KeepsLeft = []*expr.Node{lacksTarget}, m.other.entries, true
	case pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_SOURCE:
		conditions, m.visible, m.join.KeepsRight = []*expr.Node{lacksSource}, m.item.entries, true
	default:
	}
	if m.closed[clause.GetMatchKind()] {
		return sqlerr.New(sqlerr.SyntaxError, "unreachable WHEN clause specified after unconditional WHEN clause")
	}
	condition, err := m.clauseOf("MERGE WHEN conditions", clause.GetCondition(), pgtypes.Bool)
	if m.closed[clause.GetMatchKind()] = condition == nil; err != nil {
		return err
	} else if condition != nil {
		// The condition must not see, and perhaps fail on, a row of another kind.
		conditions = []*expr.Node{expr.OnlyIf(expr.AllOf(conditions), condition)}
	}
	var (
		columns []int
		values  []*expr.Node
	)
	kind := plan.DeleteRow
	switch clause.GetCommandType() {
	case pg.CmdType_CMD_NOTHING:
		m.choice = append(m.choice, expr.AllOf(conditions), expr.Constant(pgtypes.Int4, pgtypes.Null))
		return nil
	case pg.CmdType_CMD_UPDATE:
		kind = plan.UpdateRow
		columns, values, err = m.assignments(clause.GetTargetList())
	case pg.CmdType_CMD_INSERT:
		kind = plan.InsertRow
		if columns, err = m.insertedColumns(clause.GetTargetList(), len(clause.GetValues())); err == nil {
			err = m.override(clause.GetOverride())
		}
		if err == nil {
			values, err = m.insertedRow(columns, clause.GetValues())
		}
		m.overrides = false
	default:
	}
	m.choice = append(m.choice, expr.AllOf(conditions), actionNumber(len(m.command.Actions)))
	m.addAction(kind, columns, values)
	return err
}

// guardValues has an action's values computed only on the rows that take it.
func (m *modification) guardValues(choice *expr.Node) error {
	if err := refuse(feature{"a volatile function in the condition of an action", choice.IsVolatile()}); err != nil {
		return err
	}
	for i, action := range m.command.Actions {
		isTaken, err := m.operator("=", -1, choice, actionNumber(i))
		if err != nil {
			return err
		}
		for at := action.First; at < action.First+len(action.Columns); at++ {
			if value := m.query.Targets[at]; value.Kind != expr.Column && value.Kind != expr.Const {
				m.query.Targets[at] = expr.OnlyIf(isTaken, value)
			}
		}
	}
	return nil
}
