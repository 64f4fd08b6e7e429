package regex

import (
	"context"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func compiled(t require.TestingT, pattern string) *Regexp {
	re, err := Compile(pattern, Options{})
	require.NoError(t, err)
	return re
}

func allMatches(re *Regexp, text string) (matches [][]int, err error) {
	err = re.Each(context.Background(), text, 0, true, func(spans []int) bool {
		matches = append(matches, slices.Clone(spans))
		return true
	})
	return matches, err
}

// checkMatches holds the automaton to Go's regexp, and each group to the inside of its match.
func checkMatches(t require.TestingT, pattern, text string) {
	re, err := Compile(pattern, Options{})
	if err != nil {
		require.Contains(t, []sqlerr.Code{sqlerr.InvalidRegularExpression, sqlerr.FeatureNotSupported}, sqlerr.From(err).Code)
		return
	}
	wanted, err := allMatches(re, text)
	re.library = nil
	got, ownErr := allMatches(re, text)
	if sqlerr.Is(ownErr, sqlerr.ProgramLimitExceeded) {
		return
	}
	require.NoError(t, err)
	require.Equal(t, wanted, got)
	for _, spans := range got {
		for _, offset := range spans {
			require.True(t, offset == -1 || spans[0] <= offset && offset <= spans[1], "%v", spans)
		}
	}
}

func TestAutomatonAgreesWithGo(t *testing.T) {
	const atom = `(a|é|\.|\[\^a\]|\\w)(\*|\+|\?|\*\?|\{1,2\})?`
	patterns := rapid.StringMatching(`(` + atom + `|\((` + atom + `|\|){1,3}\)[*+?]?|\^|\$|\|){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{"", "(?n)", "(?i)"}).Draw(t, "options") + patterns.Draw(t, "pattern")
		compiled(t, pattern)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[aéÉ \n]{0,6}`), 10, 10).Draw(t, "texts") {
			checkMatches(t, pattern, text)
		}
	})
}

func FuzzMatch(f *testing.F) {
	f.Add(`(?x)(a|ab) (c|bcd)(d*?)\1{2}`, "abcdaa")
	f.Add(`(?<=[[:alpha:]-])(?!\x41)\m(é*)*$`, "a-éé")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if utf8.ValidString(pattern) && utf8.ValidString(text) && len(pattern) < 60 && len(text) < 30 {
			checkMatches(t, pattern, text)
		}
	})
}

// The oracle of the SQL cases runs in the C locale, where no letter outside ASCII has a class or a case.
func TestClassesAndCasesKnowUnicode(t *testing.T) {
	for pattern, texts := range map[string][2]string{
		`^\w+$`: {"Straße限", "a–b"}, `^[[:upper:]]$`: {"É", "é"}, `(?i)^[à-é]Ж$`: {"Éж", "Êж"}, `\mé`: {"l'été", "été"[2:]}, `\d`: {"3", "٣"},
	} {
		for i, text := range texts {
			matches, err := compiled(t, pattern).Matches(t.Context(), text)
			require.NoError(t, err)
			assert.Equal(t, i == 0, matches, "%q ~ %q", text, pattern)
		}
	}
}

func TestHugePatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{
		strings.Repeat("(", 5000) + strings.Repeat(")", 5000), strings.Repeat("(?:", 9) + strings.Repeat("){255}", 9), strings.Repeat(`[\w\W]`, 9000),
	} {
		_, err := Compile(pattern, Options{})
		assert.ErrorContains(t, err, "too complex")
	}
}

func TestEndlessSearchesStop(t *testing.T) {
	re, text := compiled(t, `^(a*)(a*)(a*)(a*)(a*)(a*)\1\2\3\4\5\6$`), strings.Repeat("a", 301)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := re.Matches(ctx, text)
	require.ErrorIs(t, err, context.Canceled)
	_, err = re.Matches(t.Context(), text)
	assert.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), "%v", err)
}

func BenchmarkSearch(b *testing.B) {
	for _, pattern := range []string{`lamp|kettle`, `\d+$`, `\mshovel\M`, `^(\w+) (\w+) (\d+)$`} {
		re := compiled(b, pattern)
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				_ = re.Each(b.Context(), "Vintage shovel 811", 0, true, func([]int) bool { return false })
			}
		})
	}
}
