package sqlplan

import (
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

var counted = map[string]int{
	`INSERT INTO "a b" VALUES (1.5, 'x, y', E'it\'s, ''so''', $q$ $$, $q$) -- a, b`: 14,
	"SELECT a$b$ /* 1, /* 2, */ 3, */, 1..2":                                        8,
	"SELECT 'a\\', 1":                                                               4,
}

func TestConstantsAndCommentsCountOnce(t *testing.T) {
	for text, want := range counted {
		assert.Equal(t, want, countTokens(text), text)
	}
}

func requireNoneUncounted(t require.TestingT, text string) {
	count := countTokens(text)
	if scanned, err := pg.Scan(text); err == nil && !strings.Contains(text, "\x00") {
		require.GreaterOrEqual(t, count, len(scanned.GetTokens()), text)
	}
}

func TestNoTokenIsUncounted(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"'", `"`, `\`, "e'", "U&", "x'", "$", "$a$", "--", "/*", "*/", "\n", " ", "1", ".", "a", "e", "_", ",1,1,", "+", "é"})
	rapid.Check(t, func(t *rapid.T) {
		for _, drawn := range rapid.SliceOfN(rapid.SliceOfN(pieces, 0, 12), 50, 50).Draw(t, "texts") {
			requireNoneUncounted(t, strings.Join(drawn, ""))
		}
	})
}

func FuzzCountTokens(f *testing.F) {
	for text := range counted {
		f.Add(text)
	}
	f.Add("SELECT E'a'\n'\\'', 1, 1 --'")
	f.Fuzz(func(t *testing.T, text string) { requireNoneUncounted(t, text) })
}

func TestTooManyTokensAreRefusedUnparsed(t *testing.T) {
	_, err := Parse("SELECT 1 IN (1" + strings.Repeat(",1", maxTokens/2) + ")")
	assert.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), "%v", err)
	_, err = Parse("SELECT '" + strings.Repeat(",1", maxTokens/2) + "'")
	assert.NoError(t, err)
}
