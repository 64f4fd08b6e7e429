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

func (b *binder) insert(stmt *pg.InsertStmt) (*plan.Modify, error) {
	upserts := stmt.GetOnConflictClause().GetAction() == pg.OnConflictAction_ONCONFLICT_UPDATE
	m, err := b.modification("INSERT 0", stmt.GetWithClause(), stmt.GetRelation(), upserts)
	if err == nil {
		err = m.override(stmt.GetOverride())
	}
	if err != nil {
		return nil, err
	}
	source := stmt.GetSelectStmt().GetSelectStmt()
	if source == nil {
		err = m.insertValues(nil, []*pg.Node{nil})
	} else if source.GetValuesLists() != nil && source.GetWithClause() == nil && source.GetSortClause() == nil && source.GetLimitCount() == nil && source.GetLimitOffset() == nil {
		err = m.insertValues(stmt.GetCols(), source.GetValuesLists())
	} else {
		err = m.insertQuery(stmt.GetCols(), source)
	}
	if m.overrides = false; err == nil && stmt.GetOnConflictClause() != nil {
		err = m.onConflict(stmt.GetOnConflictClause())
	}
	if err != nil {
		return nil, err
	}
	m.visible = m.item.entries
	return m.finish(stmt.GetReturningList())
}

func (m *modification) override(kind pg.OverridingKind) error {
	m.overrides = kind == pg.OverridingKind_OVERRIDING_SYSTEM_VALUE
	return refuse(feature{"OVERRIDING USER VALUE", kind == pg.OverridingKind_OVERRIDING_USER_VALUE})
}

// insertedColumns returns the columns that take the values of a row.
func (m *modification) insertedColumns(named []*pg.Node, width int) ([]int, error) {
	columns, err := m.targetColumns(named)
	switch {
	case err != nil:
		return nil, err
	case width > len(columns):
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	case width < len(named):
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
	return columns[:width], nil
}

// insertedRow binds a list of VALUES.
func (m *modification) insertedRow(columns []int, trees []*pg.Node) ([]*expr.Node, error) {
	defer m.within("VALUES")()
	if len(trees) != len(columns) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "VALUES lists must all be the same length")
	}
	row := make([]*expr.Node, len(trees))
	for i, tree := range trees {
		n, err := m.source(tree)
		if err == nil {
			row[i], err = m.assigned(n, columns[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (m *modification) insertValues(named, lists []*pg.Node) error {
	columns, err := m.insertedColumns(named, len(lists[0].GetList().GetItems()))
	if err != nil {
		return err
	}
	values, needsEngine := &plan.Values{}, m.command.Target.Addressed
	for _, list := range lists {
		row, err := m.insertedRow(columns, list.GetList().GetItems())
		if err != nil {
			return err
		}
		values.Rows, needsEngine = append(values.Rows, row), needsEngine || slices.ContainsFunc(row, m.plan.NeedsEngine)
	}
	if !needsEngine {
		for _, row := range values.Rows {
			m.command.Rows = append(m.command.Rows, slices.Concat(m.query.Targets, row))
		}
		m.addAction(plan.InsertRow, columns, nil)
		return nil
	}
	if len(columns) == 0 {
		m.addAction(plan.InsertRow, nil, nil)
		return nil
	}
	for _, n := range values.Rows[0] {
		values.Columns = append(values.Columns, m.newColumn("column", n.Type, columnInfo{}))
	}
	m.query.From = values
	m.addAction(plan.InsertRow, columns, values.Columns)
	return nil
}

func (m *modification) insertQuery(named []*pg.Node, stmt *pg.SelectStmt) error {
	query, err := m.inner().bindQuery(stmt)
	if err != nil {
		return err
	}
	columns, err := m.insertedColumns(named, len(query.Targets))
	for i := 0; i < len(columns) && err == nil; i++ {
		if query.Targets[i].Type.Is(pgtypes.Unknown) {
			query.Targets[i], err = m.assigned(query.Targets[i], columns[i])
		}
	}
	if err != nil {
		return err
	}
	derived := &plan.Derived{Columns: m.defineAll(&entry{}, query), Query: m.flattened(query.Select)}
	values := make([]*expr.Node, len(columns))
	for i, column := range derived.Columns {
		if values[i], err = m.assigned(locatedAt(column, query.Targets[i].Location), columns[i]); err != nil {
			return err
		}
	}
	m.query.From = derived
	m.addAction(plan.InsertRow, columns, values)
	return nil
}

func (b *binder) createTableAs(stmt *pg.CreateTableAsStmt) (*plan.CreateTable, error) {
	if err := refuse(
		feature{"a materialized view", stmt.GetObjtype() == pg.ObjectType_OBJECT_MATVIEW},
		feature{"CREATE TABLE AS EXECUTE", stmt.GetQuery().GetSelectStmt() == nil},
	); err != nil {
		return nil, err
	}
	return b.createFromQuery(stmt.GetInto(), stmt.GetQuery().GetSelectStmt(), stmt.GetIfNotExists())
}

func (b *binder) createFromQuery(into *pg.IntoClause, stmt *pg.SelectStmt, ifNotExists bool) (*plan.CreateTable, error) {
	create := &pg.CreateStmt{Relation: into.GetRel(), Options: into.GetOptions(), Tablespacename: into.GetTableSpaceName(), AccessMethod: into.GetAccessMethod()}
	query, output, err := b.statementQuery(stmt)
	if err != nil {
		return nil, err
	} else if err := checkTableOptions(create, len(output)); err != nil {
		return nil, err
	} else if len(into.GetColNames()) > len(output) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	command := &plan.CreateTable{IfNotExists: ifNotExists, Tag: "CREATE TABLE AS", OnCommit: onCommitActions[into.GetOnCommit()]}
	if command.Name, err = newName(into.GetRel()); err != nil {
		return nil, err
	}
	if !into.GetSkipData() {
		command.Query = query
	}
	for i, name := range stringsOf(into.GetColNames()) {
		output[i].Name = name
	}
	for _, column := range output {
		if err := addColumn(command, tabledef.Column{Name: column.Name, TypeOID: column.Type.OID, TypeMod: column.Type.Mod}); err != nil {
			return nil, err
		}
	}
	return command, chooseFormat(command, create)
}
