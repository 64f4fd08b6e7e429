package pgtypes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

// drawJSON draws from few scalars, so that keys repeat and values are often equal.
func drawJSON(t *rapid.T, depth int) string {
	space := rapid.SampledFrom([]string{"", "", " ", "\n\t"})
	text := rapid.StringMatching(`"(a|b|é|\]|,|\\n|\\"|\\\\|\\/|\\u0061|\\u0001|\\ud83d\\ude00){0,2}"`)
	kind := rapid.IntRange(0, 2+2*min(depth, 1)).Draw(t, "kind")
	if kind < 3 {
		return []*rapid.Generator[string]{
			rapid.StringMatching(`null|true|false`), rapid.StringMatching(`-?(0|1|10)(\.[01]{1,2})?([eE]-?[01])?`), text,
		}[kind].Draw(t, "scalar")
	}
	parts := make([]string, rapid.IntRange(0, 3).Draw(t, "length"))
	for i := range parts {
		if parts[i] = space.Draw(t, "space") + drawJSON(t, depth-1) + space.Draw(t, "space"); kind == 4 {
			parts[i] = text.Draw(t, "key") + space.Draw(t, "space") + ":" + parts[i]
		}
	}
	return "[{"[kind-3:kind-2] + strings.Join(parts, ",") + space.Draw(t, "space") + "]}"[kind-3:kind-2]
}

func checkNormalForm(t require.TestingT, text string) {
	got, err := parseJSONB(text, nil)
	if err != nil {
		return
	}
	tree, err := decodeJSON(text)
	require.NoError(t, err)
	want, err := jsonbValue(tree)
	require.NoError(t, err)
	require.Equal(t, want.Text, got.Text)
	require.NotEmpty(t, appendJSONBKey(nil, got))
}

func TestNormalFormIsThatOfTheDecodedTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawJSON(t, 3)
		_, err := parseJSONB(text, nil)
		require.NoError(t, err)
		checkNormalForm(t, text)
	})
}

func TestNormalNumbersAreWrittenAsNumerics(t *testing.T) {
	texts := rapid.StringMatching(`-?(0|[19][019]{0,3})(\.[019]{1,4})?([eE][+-]?(0?[0-7]|16383))?`)
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "number")
		want, wantErr := parseNumeric(text, nil)
		got, err := appendNormalNumber(nil, text)
		if require.Equal(t, wantErr, err); err == nil {
			require.Equal(t, want.Numeric().Text('f'), string(got))
		}
	})
}

func TestHugeJSONBFromSmallTextIsRefused(t *testing.T) {
	wide := "[" + strings.Repeat("1e100000,", 3000) + "0]"
	deep := strings.Repeat(`{"b":0,"a":`, 9000) + "[" + strings.Repeat("1e100000,", 100) + "0]" + strings.Repeat("}", 9000)
	for _, text := range []string{wide, deep} {
		_, err := parseJSONB(text, nil)
		require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), "%v", err)
	}
}

func FuzzJSONB(f *testing.F) {
	f.Add(` {"b":[1e2,-0.0,"\u00e9\ud83d\ude00"],"a":{},"a":null} `)
	f.Fuzz(func(t *testing.T, text string) {
		if CheckEncoding(text) == nil {
			checkNormalForm(t, text)
		}
	})
}

func compareTrees(a, b any) int {
	if order := cmp.Compare(documentRank(a), documentRank(b)); order != 0 {
		return order
	}
	flat := func(object map[string]any) (pairs []any) {
		for _, key := range sortedKeys(object) {
			pairs = append(pairs, key, object[key])
		}
		return pairs
	}
	switch a := a.(type) {
	case bool:
		return cmp.Compare(BoolValue(a).Int, BoolValue(b.(bool)).Int)
	case string:
		return cmp.Compare(a, b.(string))
	case json.Number:
		x, _ := parseNumeric(string(a), nil)
		y, _ := parseNumeric(string(b.(json.Number)), nil)
		return compareNumerics(x, y)
	case []any:
		return cmp.Or(cmp.Compare(len(a), len(b.([]any))), slices.CompareFunc(a, b.([]any), compareTrees))
	case map[string]any:
		return compareTrees(flat(a), flat(b.(map[string]any)))
	}
	return 0
}

// checkKeys requires of all pairs that their keys are in order, and that one starts another only if they are equal.
func checkKeys(t *rapid.T, values []Value, appendKey func([]byte, Value) []byte, compare func(a, b Value) int) {
	for _, a := range values {
		for _, b := range values {
			x, y := appendKey(nil, a), appendKey(nil, b)
			require.Equal(t, compare(a, b), bytes.Compare(x, y), "%v and %v", a, b)
			require.Equal(t, compare(a, b) == 0, bytes.HasPrefix(x, y), "%v and %v", a, b)
		}
	}
}

func TestJSONBKeysOrderLikeTrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := make([]Value, 10)
		for i := range values {
			values[i], _ = parseJSONB(drawJSON(t, 2), nil)
		}
		checkKeys(t, values, appendJSONBKey, func(a, b Value) int {
			if a.Text == "[]" || b.Text == "[]" {
				return int(BoolValue(b.Text == "[]").Int - BoolValue(a.Text == "[]").Int)
			}
			x, _ := decodeJSON(a.Text)
			y, _ := decodeJSON(b.Text)
			return compareTrees(x, y)
		})
	})
}

func TestNumericKeysOrderLikeNumerics(t *testing.T) {
	texts := rapid.StringMatching(`nan|-?inf|-?[019]{1,3}(\.[019]{1,3})?(e-?[0-3])?|-?[19]{18,45}(e-?(1|300))?`)
	rapid.Check(t, func(t *rapid.T) {
		values := make([]Value, 12)
		for i := range values {
			values[i], _ = parseNumeric(texts.Draw(t, "number"), nil)
		}
		checkKeys(t, values, appendNumericKey, compareNumerics)
	})
}
