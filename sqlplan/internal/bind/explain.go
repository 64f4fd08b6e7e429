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
	if stmt.GetQuery().GetSelectStmt() == nil {
		return nil, sqlerr.Unsupported("EXPLAIN of anything but a SELECT is not supported")
	}
	query, _, err := b.statementQuery(stmt.GetQuery().GetSelectStmt())
	summary, given := flags["summary"]
	b.plan.Output = []plan.Output{{Name: "QUERY PLAN", Type: pgtypes.Text}}
	return &plan.Explain{Query: query, Analyze: flags["analyze"], Costs: flags["costs"], Timing: flags["timing"], Summary: summary || !given && flags["analyze"]}, err
}
