package jsonpath

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func TestDescentsWithinDescentsAreBounded(t *testing.T) {
	path, err := Parse(strings.Repeat("$.**{100} ? (exists(", 400) + "$" + strings.Repeat("))", 400))
	require.NoError(t, err)
	query := Query{Path: path, Root: strings.Repeat("[", 100) + "1" + strings.Repeat("]", 100)}
	_, err = query.Items(t.Context())
	require.True(t, sqlerr.Is(err, sqlerr.StatementTooComplex), "%v", err)
}

// Whatever path parses finds only values in the normal form, and exists if it finds any.
func FuzzPaths(f *testing.F) {
	for _, seed := range []string{
		`$.a[last, 0 to 1].**{1 to 2} ? (@ > -1.5e0 || !(@ starts with "x"))`, `strict $.*.size() + $v`, `($.b like_regex "(?i)x" flag "sm") is unknown`,
		`exists($.a[*].double().abs().type())`, `-0x1_0 % .5`, `"\u00e9"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := Parse(text)
		if err != nil || pgtypes.CheckEncoding(text) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		query := Query{
			Path: path, Root: `{"a": [1, "2", {"c": [null, true]}], "b": "x"}`, Variables: `{"v": 1}`,
			Calculate: func(_ string, operands ...string) (string, error) { return operands[0], nil },
			Matches:   func(text, pattern, _ string) (bool, error) { return text == pattern, nil },
		}
		items, err := query.Items(ctx)
		for _, item := range items {
			normal, err := pgtypes.JSONB.Info().Parse(item, nil)
			require.NoError(t, err, item)
			require.Equal(t, normal.Text, item)
		}
		if exists, _ := query.Exists(ctx); err == nil && ctx.Err() == nil {
			require.Equal(t, len(items) > 0, exists)
		}
	})
}
