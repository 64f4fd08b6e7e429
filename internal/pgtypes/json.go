package pgtypes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

func checkJSON(text string) error {
	if json.Valid([]byte(text)) {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").
		WithDetail("%v.", json.Unmarshal([]byte(text), new(any)))
}

var jsonCodec = func() codec {
	c := stringCodec(func(text string, _ *Env) (Value, error) { return Value{Text: text}, checkJSON(text) })
	c.compare = nil
	return c
}()

// jsonEscape matches each escape in turn, and captures a zero or a surrogate that is not half of a pair.
var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\(u0000|u[dD][89a-fA-F])|\\.`)

// decodeJSON returns nil, bool, json.Number, string, []any or map[string]any.
func decodeJSON(text string) (any, error) {
	if err := checkJSON(text); err != nil {
		return nil, err
	}
	if strings.Contains(text, `\u`) {
		// Go's decoder would replace these without a word.
		for _, match := range jsonEscape.FindAllStringSubmatch(text, -1) {
			if match[1] == "u0000" {
				return nil, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").WithDetail(`\u0000 cannot be converted to text.`)
			} else if match[1] != "" {
				return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail("Unicode surrogates must come in pairs.")
			}
		}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	return document, decoder.Decode(&document)
}

func parseJSONB(text string, _ *Env) (Value, error) {
	document, err := decodeJSON(text)
	if err != nil {
		return Null, err
	}
	return jsonbValue(document)
}

func jsonbValue(document any) (Value, error) {
	normal, err := appendJSONB(nil, document)
	return Value{Text: viewString(normal)}, err
}

func sortedKeys(object map[string]any) []string {
	return slices.SortedFunc(maps.Keys(object), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
}

// appendJSONB writes jsonb's normal form: keys by length and then bytes, numbers as numerics.
func appendJSONB(dst []byte, document any) (_ []byte, err error) {
	const maxSize = 1<<28 - 1
	if len(dst) > maxSize {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a jsonb value exceeds the maximum of %d bytes", maxSize)
	}
	switch document := document.(type) {
	case bool:
		return strconv.AppendBool(dst, document), nil
	case string:
		return appendJSONString(dst, document), nil
	case json.Number:
		number, err := parseNumeric(string(document), nil)
		if err != nil {
			return nil, err
		}
		return number.Numeric().Append(dst, 'f'), nil
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(document) && err == nil; i++ {
			dst, err = appendJSONB(append(dst, ", "[:2*min(i, 1)]...), document[i])
		}
		return append(dst, ']'), err
	case map[string]any:
		dst = append(dst, '{')
		for i, keys := 0, sortedKeys(document); i < len(keys) && err == nil; i++ {
			dst = appendJSONString(append(dst, ", "[:2*min(i, 1)]...), keys[i])
			dst, err = appendJSONB(append(dst, ": "...), document[keys[i]])
		}
		return append(dst, '}'), err
	}
	return append(dst, "null"...), nil
}

func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if at := strings.IndexByte("\"\\\b\f\n\r\t", c); at >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[at])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}

// compareJSONB follows PostgreSQL: null < string < number < boolean < array < object, and longer containers are greater.
func compareJSONB(a, b Value) int {
	x, _ := decodeJSON(a.Text) // both are in normal form
	y, _ := decodeJSON(b.Text)
	if a.Text == "[]" || b.Text == "[]" {
		// At the top level, an empty array is below everything.
		return int(BoolValue(b.Text == "[]").Int - BoolValue(a.Text == "[]").Int)
	}
	return compareDocuments(x, y)
}

func documentRank(document any) int {
	switch document := document.(type) {
	case string:
		return 1
	case json.Number:
		return 2
	case bool:
		return 3 + int(BoolValue(document).Int)
	case []any:
		return 5
	case map[string]any:
		return 6
	}
	return 0
}

func compareDocuments(a, b any) int {
	if order := cmp.Compare(documentRank(a), documentRank(b)); order != 0 {
		return order
	}
	switch a := a.(type) {
	case string:
		return cmp.Compare(a, b.(string))
	case json.Number:
		x, _ := parseNumeric(string(a), nil)
		y, _ := parseNumeric(string(b.(json.Number)), nil)
		return compareNumerics(x, y)
	case []any:
		return cmp.Or(cmp.Compare(len(a), len(b.([]any))), slices.CompareFunc(a, b.([]any), compareDocuments))
	case map[string]any:
		return compareDocuments(pairsOf(a), pairsOf(b.(map[string]any)))
	}
	return 0
}

func pairsOf(object map[string]any) []any {
	var pairs []any
	for _, key := range sortedKeys(object) {
		pairs = append(pairs, key, object[key])
	}
	return pairs
}

// JSONBMember is the -> operator, or with asText ->>. The key is a string for an object, and an
// int64 for an array, counted from the end if negative.
func JSONBMember(v Value, key any, asText bool) (Value, error) {
	document, err := decodeJSON(v.Text)
	var (
		member any
		found  bool
	)
	switch key := key.(type) {
	case string:
		object, _ := document.(map[string]any)
		member, found = object[key]
	case int64:
		items, isArray := document.([]any)
		if _, isObject := document.(map[string]any); !isArray && !isObject {
			items = []any{document} // PostgreSQL holds a scalar as an array of one
		}
		if key < 0 {
			key += int64(len(items))
		}
		if found = key >= 0 && key < int64(len(items)); found {
			member = items[key]
		}
	}
	if !found || asText && member == nil {
		return Null, err
	} else if !asText {
		return jsonbValue(member)
	}
	text, err := documentText(member)
	return Value{Text: text}, err
}

const jsonbVersion = 1

var jsonbCodec = func() codec {
	c := stringCodec(parseJSONB)
	receiveText := c.receive
	c.receive = func(data []byte) (Value, error) {
		if len(data) == 0 || data[0] != jsonbVersion {
			return Null, badBinary("jsonb")
		}
		return receiveText(data[1:])
	}
	c.send = func(dst []byte, v Value) []byte { return appendRaw(append(dst, jsonbVersion), v) }
	c.compare = compareJSONB
	return c
}()
