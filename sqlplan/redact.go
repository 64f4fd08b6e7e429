package sqlplan

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Redact returns the start of a text for a log: on one line, with ? for each constant, and without comments.
func Redact(text string) string {
	const maxScanned, maxShown = 1 << 20, 2000
	// A cut inside a constant or a comment makes the scan fail, so nothing of one can pass for a name.
	scanned, err := pg.Scan(text[:min(len(text), maxScanned)])
	if err != nil {
		return "?"
	}
	var shown strings.Builder
	end := int32(0)
	for _, token := range scanned.GetTokens() {
		word := text[token.GetStart():max(token.GetStart(), token.GetEnd())]
		switch token.GetToken() {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_SCONST, pg.Token_USCONST, pg.Token_BCONST, pg.Token_XCONST, pg.Token_ICONST, pg.Token_FCONST:
			word = "?"
		default:
		}
		if shown.Len()+len(word) > maxShown {
			return shown.String() + " ..."
		} else if token.GetStart() > end && end > 0 {
			shown.WriteByte(' ')
		}
		shown.WriteString(word)
		end = token.GetEnd()
	}
	return shown.String()
}
