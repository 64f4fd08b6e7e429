package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (b *binder) explain(stmt *pg.ExplainStmt) (*plan.Explain, error) {
	flags := map[string]bool{"costs": true, "timing": true}
	for _, item := range stmt.GetOptions() {
		var err error
		switch option := item.GetDefElem(); option.GetDefname() {
		case "analyze", "costs", "timing", "summary", "verbose", "buffers", "settings", "wal":
			flags[option.GetDefname()], err = booleanOption(option)
		case "format":
			format := optionText(option.GetArg())
			err = refuse(feature{"EXPLAIN in format " + format, format != "text"})
		default:
			err = sqlerr.New(sqlerr.SyntaxError, "unrecognized EXPLAIN option %q", option.GetDefname()).At(option.GetLocation())
		}
		if err != nil {
			return nil, err
		}
	}
	summary, given := flags["summary"]
	command := &plan.Explain{Analyze: flags["analyze"], Verbose: flags["verbose"], Costs: flags["costs"], Timing: flags["timing"], Summary: summary || !given && flags["analyze"]}
	var (
		explained any
		err       error
	)
	switch inner := stmt.GetQuery(); inner.GetNode().(type) {
	case *pg.Node_SelectStmt:
		command.Query, _, err = b.statementQuery(inner.GetSelectStmt())
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		if explained, err = b.command(inner); err == nil {
			command.Modify = explained.(*plan.Modify)
			command.Query = command.Modify.Query
		}
	default:
		err = sqlerr.Unsupported("EXPLAIN of anything but SELECT, INSERT, UPDATE, DELETE and MERGE is not supported")
	}
	b.plan.Output = []plan.Output{{Name: "QUERY PLAN", Type: pgtypes.Text}}
	return command, err
}
