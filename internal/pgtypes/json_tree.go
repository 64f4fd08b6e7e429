package pgtypes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/pgtypes/jsontext"
)

// Nested Arrow columns meet jsonb as trees of nil, bool, json.Number, string, []any and map[string]any.

// decodeJSON returns the tree of a jsonb value.
func decodeJSON(text string) (document any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&document)
	return document, err
}

func jsonbValue(document any) (Value, error) {
	normal, err := appendJSONB(nil, document)
	return Value{Text: viewString(normal)}, err
}

func sortedKeys(object map[string]any) []string {
	return slices.SortedFunc(maps.Keys(object), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
}

// appendJSONB writes a tree in jsonb's normal form.
func appendJSONB(dst []byte, document any) (_ []byte, err error) {
	if err := jsontext.CheckSize(len(dst)); err != nil {
		return nil, err
	}
	switch document := document.(type) {
	case bool:
		return strconv.AppendBool(dst, document), nil
	case string:
		return jsontext.AppendString(dst, document), nil
	case json.Number:
		return appendNormalNumber(dst, string(document))
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(document) && err == nil; i++ {
			dst, err = appendJSONB(append(dst, ", "[:2*min(i, 1)]...), document[i])
		}
		return append(dst, ']'), err
	case map[string]any:
		dst = append(dst, '{')
		for i, keys := 0, sortedKeys(document); i < len(keys) && err == nil; i++ {
			dst = jsontext.AppendString(append(dst, ", "[:2*min(i, 1)]...), keys[i])
			dst, err = appendJSONB(append(dst, ": "...), document[keys[i]])
		}
		return append(dst, '}'), err
	}
	return append(dst, "null"...), nil
}

func documentRank(document any) jsontext.Kind {
	switch document.(type) {
	case string:
		return jsontext.String
	case json.Number:
		return jsontext.Number
	case bool:
		return jsontext.Boolean
	case []any:
		return jsontext.Array
	case map[string]any:
		return jsontext.Object
	}
	return jsontext.Null
}
