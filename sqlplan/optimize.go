package sqlplan

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/sqlplan/internal/bind"
)

// parseWithOptimize reads text that PostgreSQL's grammar has refused. OPTIMIZE has the syntax of VACUUM, so it is parsed
// as that and then marked. The text keeps its length, and so errors keep their positions.
func parseWithOptimize(text string, refusal error) (*pg.ParseResult, error) {
	scanned, err := pg.Scan(text)
	if err != nil {
		return nil, refusal
	}
	tokens := slices.DeleteFunc(scanned.GetTokens(), func(token *pg.ScanToken) bool {
		return token.GetToken() == pg.Token_SQL_COMMENT || token.GetToken() == pg.Token_C_COMMENT
	})
	var starts []int32
	respelled := []byte(text)
	for i, token := range tokens {
		if i > 0 && tokens[i-1].GetToken() != pg.Token_ASCII_59 || !strings.EqualFold(text[token.GetStart():token.GetEnd()], "optimize") {
			continue
		}
		starts = append(starts, token.GetStart())
		copy(respelled[token.GetStart():], "VACUUM  ")
		if i+2 < len(tokens) && tokens[i+1].GetToken() == pg.Token_TABLE && tokens[i+2].GetToken() != pg.Token_ASCII_59 {
			copy(respelled[tokens[i+1].GetStart():], "     ")
		}
	}
	if starts == nil {
		return nil, refusal
	}
	tree, err := pg.Parse(string(respelled))
	for _, raw := range slices.Backward(tree.GetStmts()) {
		if last := len(starts) - 1; last >= 0 && starts[last] >= raw.GetStmtLocation() {
			if starts = starts[:last]; raw.GetStmt().GetVacuumStmt() != nil {
				bind.MarkOptimize(raw.GetStmt().GetVacuumStmt())
			}
		}
	}
	if err == nil && len(starts) > 0 {
		return nil, refusal
	}
	return tree, err
}
