package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// The parser's options of DECLARE: PostgreSQL's CURSOR_OPT_ flags.
const (
	cursorBinary   = 0x01
	cursorScroll   = 0x02
	cursorNoScroll = 0x04
	cursorHold     = 0x20
)

func (b *binder) declare(stmt *pg.DeclareCursorStmt) (*plan.Declare, error) {
	options := stmt.GetOptions()
	if err := refuse(feature{"a BINARY cursor", options&cursorBinary != 0}); err != nil {
		return nil, err
	} else if options&cursorScroll != 0 && options&cursorNoScroll != 0 {
		return nil, sqlerr.New(sqlerr.InvalidCursorDefinition, "cannot specify both SCROLL and NO SCROLL")
	}
	query, output, err := b.statementQuery(stmt.GetQuery().GetSelectStmt())
	return &plan.Declare{Name: stmt.GetPortalname(), Query: query, Output: output, Hold: options&cursorHold != 0, Scroll: options&cursorScroll != 0}, err
}

func (b *binder) fetch(stmt *pg.FetchStmt) (_ *plan.Fetch, err error) {
	if b.plan.Private = true; !stmt.GetIsmove() {
		if b.plan.Output, err = b.names.Cursor(stmt.GetPortalname()); err != nil {
			return nil, err
		}
	}
	command := &plan.Fetch{Name: stmt.GetPortalname(), Count: stmt.GetHowMany(), Move: stmt.GetIsmove()}
	switch stmt.GetDirection() {
	case pg.FetchDirection_FETCH_BACKWARD:
		command.Count = -command.Count
	case pg.FetchDirection_FETCH_RELATIVE:
		command.Direction = plan.Relative
	case pg.FetchDirection_FETCH_ABSOLUTE:
		command.Direction = plan.Absolute
	default:
	}
	return command, nil
}

// prepare leaves the inner statement unbound: it has parameters of its own, and is planned when PREPARE runs.
func prepare(stmt *pg.PrepareStmt) (*plan.Prepare, error) {
	command := &plan.Prepare{Name: stmt.GetName()}
	for _, name := range stmt.GetArgtypes() {
		t, err := typeOf(name.GetTypeName())
		if err != nil {
			return nil, err
		}
		command.ParamOIDs = append(command.ParamOIDs, t.OID)
	}
	return command, nil
}

func (b *binder) execute(stmt *pg.ExecuteStmt) (_ *plan.Execute, err error) {
	command := &plan.Execute{Name: stmt.GetName()}
	b.plan.Private = true
	if command.Params, b.plan.Output, err = b.names.Statement(command.Name); err != nil {
		return nil, err
	} else if len(stmt.GetParams()) != len(command.Params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", command.Name).
			WithDetail("Expected %d parameters but got %d.", len(command.Params), len(stmt.GetParams()))
	}
	s := b.bareScope("EXECUTE parameters")
	command.Args = make([]*expr.Node, len(command.Params))
	for i, tree := range stmt.GetParams() {
		if command.Args[i], err = s.argumentOf("EXECUTE", tree, command.Params[i]); err != nil {
			return nil, err
		}
	}
	return command, refuse(feature{"a subquery in an EXECUTE parameter", b.plan.Subqueries != nil})
}
