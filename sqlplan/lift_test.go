package sqlplan

import (
	"strconv"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var longVector = "[" + strings.Repeat("0.125,", 20) + "1]"

func TestLiftVectorsSharesEqualLiterals(t *testing.T) {
	template, literals := LiftVectors(strings.ReplaceAll(`SELECT "it's" <-> '@', 'a', '[1]' FROM t ORDER BY v<->'@'::vector, '@ '`, "@", longVector))
	assert.Equal(t, `SELECT "it's" <->  $1 , 'a', '[1]' FROM t ORDER BY v<-> $1 ::vector,  $2 `, template)
	assert.Equal(t, []string{longVector, longVector + " "}, literals)
}

// tokensOf spells each parameter as its literal. It returns nil for text that PostgreSQL's scanner refuses.
func tokensOf(text string, literals []string) (tokens []string) {
	scanned, _ := pg.Scan(text)
	for _, token := range scanned.GetTokens() {
		word := text[token.GetStart():token.GetEnd()]
		if number, _ := strconv.Atoi(word[1:]); token.GetToken() == pg.Token_PARAM {
			word = "'" + literals[number-1] + "'"
		}
		tokens = append(tokens, word)
	}
	return tokens
}

// checkLifting holds a template that is a statement to the tokens of its text.
func checkLifting(t require.TestingT, text string) {
	template, literals := LiftVectors(text)
	if _, err := Parse(template); literals != nil && err == nil && !strings.Contains(text, "\x00") {
		require.Equal(t, tokensOf(text, nil), tokensOf(template, literals), text)
	}
}

func TestLiftVectorsChangesNoToken(t *testing.T) {
	pieces := []string{" '" + longVector + "'", "'" + longVector + "'", "'", `"`, "''", " ", "\n", ",", "||", "E", "U&", `\`, "$$", "$1", "--", "/*", "*/", "'a'", " x"}
	rapid.Check(t, func(t *rapid.T) {
		checkLifting(t, "SELECT"+strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "pieces"), ""))
	})
}

func FuzzLiftVectors(f *testing.F) {
	for _, seed := range []string{"SELECT '@'", "SELECT 'a'\n'@'", "SELECT '@'\n'a'", "SELECT ' ''@'''", "SELECT $q$ '@' $q$, '@'", `SELECT E'\' ', '@'`, `SELECT " '@' "`} {
		f.Add(strings.ReplaceAll(seed, "@", longVector))
	}
	f.Fuzz(func(t *testing.T, text string) { checkLifting(t, text) })
}
