package jsontext_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
)

func normalForm(t *testing.T, text string) string {
	t.Helper()
	v, err := pgtypes.JSONB.Info().Parse(text, nil)
	require.NoError(t, err, text)
	return v.Text
}

// Scanning finds the parts that the standard library finds, and every edit keeps the normal form.
func FuzzDocuments(f *testing.F) {
	f.Add(` { "a" : [1, {"b":null}, "]\"\\"] , "\u0062":{}, "a":[0,[ ]] } `, "a/1")
	f.Add(`[null, 1e1 ,"x",{"é\n":true}]`, "-1/é\n")
	f.Add(`"\ud83d\ude00"`, "0")
	f.Fuzz(func(t *testing.T, text, path string) {
		v, err := pgtypes.JSONB.Info().Parse(text, nil)
		if err != nil || pgtypes.CheckEncoding(text+"/"+path) != nil || len(v.Text) > 1<<12 {
			return
		}
		checkParts(t, jsontext.Trim(text))
		require.True(t, jsontext.Contains(t.Context(), v.Text, v.Text))
		pretty, err := jsontext.Pretty(v.Text)
		require.NoError(t, err)
		require.Equal(t, v.Text, normalForm(t, pretty))

		stripped, _, err := jsontext.Stripper{Comma: ", ", Colon: ": "}.Append(nil, v.Text)
		require.NoError(t, err)
		require.True(t, jsontext.Contains(t.Context(), v.Text, string(stripped)))
		results := []string{string(stripped), jsontext.Concat(v.Text, v.Text)}
		edit := jsontext.Edit{Value: v.Text}
		for step := range strings.SplitSeq(path, "/") {
			edit.Path = append(edit.Path, &step)
		}
		for edit.Action = range jsontext.InsertAfter + 1 {
			if edited, err := edit.Apply(t.Context(), v.Text); err == nil {
				results = append(results, edited)
			}
		}
		for _, result := range results {
			require.Equal(t, normalForm(t, result), result)
		}
	})
}

func checkParts(t *testing.T, text string) {
	t.Helper()
	switch jsontext.KindOf(text) {
	case jsontext.Array:
		var want []json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &want))
		require.True(t, slices.EqualFunc(want, slices.Collect(jsontext.Elements(text)), func(a json.RawMessage, b string) bool { return string(a) == b }))
	case jsontext.Object:
		var want map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &want))
		for key, value := range want {
			require.Equal(t, string(value), jsontext.Member(text, key, false))
		}
	}
}
