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
	levels, previous := []level{{}}, pg.Token_NUL
	for _, token := range scanned.GetTokens() {
		top, kind := &levels[len(levels)-1], token.GetToken()
		if kind == pg.Token_SQL_COMMENT || kind == pg.Token_C_COMMENT {
			continue
		} else if token.GetKeywordKind() != pg.KeywordKind_NO_KEYWORD && (previous == pg.Token_ASCII_46 || previous == pg.Token_AS) {
			kind = pg.Token_IDENT // even a reserved word is a name here
		}
		switch previous = kind; kind {
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			levels = append(levels, level{})
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			if len(levels) > 1 {
				inner := 1 + top.depth()
				levels = levels[:len(levels)-1]
				top = &levels[len(levels)-1]
				top.inner = max(top.inner, inner)
			}
		case pg.Token_ASCII_44, pg.Token_AND, pg.Token_OR, pg.Token_WHEN:
			top.siblings, top.operators, top.inner = max(top.siblings, top.operators+top.inner), 0, 0
		case pg.Token_ASCII_59:
			if *top = (level{siblings: top.depth()}); len(levels) == 1 {
				top.siblings = 0
			}
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN, pg.Token_BETWEEN:
			top.chained++
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM:
		default:
			top.operators++
		}
		if len(levels)+top.depth() > maxDepth {
			return sqlerr.New(sqlerr.StatementTooComplex, "the statement nests or chains more than %d operators", maxDepth).At(token.GetStart())
		}
	}
	return nil
}

// level is an open bracket.
type level struct {
	// operators and inner, the depth of its deepest bracket, describe the current operand.
	operators, inner int
	// siblings is the depth of the deepest operand before it.
	siblings int
	// chained counts joins and set operations, which chain on through commas.
	chained int
}

func (l *level) depth() int { return l.chained + max(l.siblings, l.operators+l.inner) }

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
