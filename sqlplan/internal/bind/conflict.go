package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// onConflict extends an INSERT whose rows are bound.
func (m *modification) onConflict(clause *pg.OnConflictClause) error {
	keys, err := m.arbiters(clause.GetInfer())
	m.command.OnConflict = &plan.OnConflict{Keys: keys, Updates: m.command.Target.Addressed}
	if err != nil || !m.command.OnConflict.Updates {
		return err
	} else if clause.GetInfer() == nil {
		return sqlerr.New(sqlerr.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name").At(clause.GetLocation())
	}
	return m.upsert(clause, m.definition.Keys[keys[0]].Columns)
}

// arbiters returns the keys that a conflict target names, or without one all.
func (m *modification) arbiters(target *pg.InferClause) (keys []int, _ error) {
	var named []int
	for _, item := range target.GetIndexElems() {
		name := item.GetIndexElem().GetName()
		if named = append(named, m.definition.Position(name)); name != "" && m.definition.Position(name) < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name).At(target.GetLocation())
		}
	}
	for i, key := range m.definition.Keys {
		if target == nil || key.Name == target.GetConname() && !key.IsIndex || slices.Equal(union(key.Columns, nil), union(named, nil)) {
			keys = append(keys, i)
		}
	}
	if keys == nil && target.GetConname() != "" {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", target.GetConname(), m.definition.Name.Table)
	} else if keys == nil && target != nil {
		return nil, sqlerr.New(sqlerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	return keys, nil
}

// upsert joins the proposed rows to the table by a key. A row updates its match, and is inserted if it has none.
func (m *modification) upsert(clause *pg.OnConflictClause, key []int) (err error) {
	insert, all := m.command.Actions[0], m.definition.All()
	proposed := boundQuery{Select: &plan.Select{From: m.query.From}}
	for _, column := range all {
		var value *expr.Node
		if at := slices.Index(insert.Columns, column); at >= 0 {
			value = m.query.Targets[insert.First+at]
		} else if value, err = m.assigned(nil, column); err != nil {
			return err
		}
		proposed.Targets, proposed.names = append(proposed.Targets, value), append(proposed.names, m.definition.Columns[column].Name)
	}
	e := &entry{alias: "excluded"}
	excluded := &plan.Derived{Columns: m.defineAll(e, proposed), Query: proposed.Select}
	var matches []*expr.Node
	for _, column := range key {
		match, err := m.operator("=", -1, excluded.Columns[column], m.table.Columns[column])
		if matches = append(matches, match); err != nil {
			return err
		}
	}
	m.query.From = &plan.Join{Left: excluded, Right: m.table, KeepsLeft: true, On: expr.AllOf(matches)}
	m.query.Targets, m.command.Actions, m.command.RefusesRepeats = m.query.Targets[:insert.First], nil, true
	m.addAction(plan.InsertRow, all, excluded.Columns)

	m.visible = slices.Concat(m.item.entries, m.register(excluded, e).entries)
	columns, values, err := m.assignments(clause.GetTargetList())
	if err != nil {
		return err
	}
	m.addAction(plan.UpdateRow, columns, values)
	condition, err := m.clauseOf("WHERE", clause.GetWhereClause(), pgtypes.Bool)
	if err != nil {
		return err
	}
	otherwise := actionNumber(1)
	if condition != nil {
		otherwise = expr.OnlyIf(condition, otherwise)
	}
	isNew := isNull(m.query.Targets[plan.AddressValue])
	m.query.Targets[plan.ActionValue] = &expr.Node{Kind: expr.Case, Type: pgtypes.Int4, Args: []*expr.Node{isNew, actionNumber(0), otherwise}, Location: -1}
	return m.guardValues(m.query.Targets[plan.ActionValue])
}
