package expr

import (
	"context"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// checkLike compares like with the regular expression that means the same.
func checkLike(t require.TestingT, text, pattern string) {
	translated, escaped := "", false
	for _, r := range pattern {
		wildcard, isSpecial := map[rune]string{'%': ".*", '_': ".", '\\': ""}[r]
		if !isSpecial || escaped {
			wildcard = regexp.QuoteMeta(string(r))
		}
		translated, escaped = translated+wildcard, r == '\\' && !escaped
	}
	test, err := compileLike(pattern)
	require.Equal(t, escaped, sqlerr.Is(err, sqlerr.InvalidEscapeSequence))
	if !escaped {
		matches, err := test(&Env{Context: context.Background()}, text)
		require.NoError(t, err)
		require.Equal(t, regexp.MustCompile("(?s)^"+translated+"$").MatchString(text), matches)
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[aé%_\\]{0,6}|[aé%]{0,6}`).Draw(t, "pattern")
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[aaéè%\\]{0,5}`), 20, 20).Draw(t, "texts") {
			checkLike(t, text, pattern)
		}
	})
}

func FuzzLike(f *testing.F) {
	f.Add("é%\n", `_\%%`)
	f.Add(strings.Repeat("a", 200), strings.Repeat("%a", 50)+"b") // exponential for a backtracking matcher
	f.Fuzz(func(t *testing.T, text, pattern string) {
		if pgtypes.CheckEncoding(text+" "+pattern) == nil && len(pattern) < 500 {
			checkLike(t, text, pattern)
		}
	})
}
