package sqlplan

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/sqlerr"
)

// maxDepth bounds how deep a statement's tree can get. The parser's C code recurses over the tree
// and overflows its stack, which ends the process, somewhere above 20,000 levels.
const maxDepth = 2000

// checkDepth overestimates the depth from the tokens: each operator or keyword may add a level
// until a comma, an AND or an OR starts a sibling, and each bracket adds one.
func checkDepth(text string) error {
	if !mayBeDeep(text) {
		return nil
	}
	scanned, err := pg.Scan(text)
	if err != nil {
		return syntaxError(text, err)
	}
	// A level is an open bracket. Joins and set operations chain on through commas.
	type level struct{ operators, chained, deepest int }
	levels := []level{{}}
	for _, token := range scanned.GetTokens() {
		top := &levels[len(levels)-1]
		switch token.GetToken() {
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			levels = append(levels, level{})
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			if len(levels) > 1 {
				inner := 1 + top.chained + top.operators + top.deepest
				levels = levels[:len(levels)-1]
				top = &levels[len(levels)-1]
				top.deepest = max(top.deepest, inner)
			}
		case pg.Token_ASCII_44, pg.Token_AND, pg.Token_OR, pg.Token_WHEN:
			top.deepest, top.operators = max(top.deepest, top.operators), 0
		case pg.Token_ASCII_59:
			*top = level{}
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN, pg.Token_BETWEEN:
			top.chained++
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM, pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
		default:
			top.operators++
		}
		if len(levels)+top.chained+top.operators+top.deepest > maxDepth {
			return sqlerr.New(sqlerr.StatementTooComplex, "the statement nests or chains more than %d operators", maxDepth).At(token.GetStart())
		}
	}
	return nil
}

// mayBeDeep spares the scanner a statement that is long only because of lists of numbers, such as a vector.
func mayBeDeep(text string) bool {
	others := 0
	for i := 0; i < len(text) && others <= maxDepth; i++ {
		c := text[i]
		isSign := c == '-' && i > 1 && (text[i-1] == ',' || text[i-1] == ' ' && text[i-2] == ',')
		if c-'0' > 9 && c != '.' && c != ',' && c != ' ' && !isSign {
			others++
		}
	}
	return others > maxDepth
}
