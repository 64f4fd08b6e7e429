package expr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/expr/internal/jsonpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// AbsentOnNull has a call of json_build_array, json_build_object or their like leave out the NULL values.
func AbsentOnNull(call *Node) *Node {
	f, name, width := *call.Function, call.Function.Name, 1
	if strings.HasSuffix(name, "object") {
		width = 2
	}
	f.Name, f.Body = name+" ABSENT ON NULL", func(env *Env, args []value) (value, error) {
		var (
			of   types
			kept []value
		)
		for i := 0; i < len(args); i += width {
			if !args[i+width-1].Null {
				of, kept = append(of, f.Args[i:i+width]...), append(kept, args[i:i+width]...)
			}
		}
		return callGeneric(env, name, of, kept)
	}
	return f.Apply(call.Args...)
}

// IsJSON is IS JSON on a text, for the kind ANY, OBJECT, ARRAY or SCALAR.
func IsJSON(text *Node, kind string, uniqueKeys bool) *Node {
	return (&Function{Name: fmt.Sprintf("is_json %s %t", kind, uniqueKeys), Result: pgtypes.Bool, Body: unary(func(a value) (value, error) {
		if !json.Valid([]byte(a.Text)) {
			return pgtypes.BoolValue(false), nil
		}
		found := jsontext.KindOf(jsontext.Trim(a.Text))
		fits := kind == "ANY" || kind == "SCALAR" && found.IsScalar() || kind == "OBJECT" && found == jsontext.Object || kind == "ARRAY" && found == jsontext.Array
		return pgtypes.BoolValue(fits && (!uniqueKeys || hasUniqueKeys(a.Text))), nil
	})}).Apply(text)
}

// hasUniqueKeys takes valid JSON.
func hasUniqueKeys(text string) bool {
	var objects []map[string]bool
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '{':
			objects = append(objects, map[string]bool{})
		case '}':
			objects = objects[:len(objects)-1]
		case '"':
			start := at
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			if strings.HasPrefix(strings.TrimLeft(text[at+1:], " \t\r\n"), ":") {
				key, err := jsontext.Unquote(text[start : at+1])
				if err != nil || objects[len(objects)-1][key] {
					return false
				}
				objects[len(objects)-1][key] = true
			}
		}
	}
	return true
}

// JSONQuery is a call of JSON_EXISTS, JSON_VALUE or JSON_QUERY.
type JSONQuery struct {
	Name string
	// Wraps puts the items found into an array, and WrapsSeveral does so if there is more than one.
	Wraps, WrapsSeveral bool
	// Raises is set for ERROR ON EMPTY, and for ERROR ON ERROR.
	Raises [2]bool
}

// Function takes the jsonb, the path, an object of variables, and the values to give ON EMPTY and ON ERROR.
func (q JSONQuery) Function(result pgtypes.Type) *Function {
	find := pathCall.array
	if q.Name == "JSON_EXISTS" {
		find = pathCall.exists
	}
	name := fmt.Sprint(q.Name, " ", q.Wraps, q.WrapsSeveral, q.Raises)
	return prepared(1, Function{Name: name, Result: result, SeesNulls: true}, func(path value) (body, error) {
		if path.Null {
			return func(*Env, []value) (value, error) { return path, nil }, nil
		}
		search, err := functions().preparePath(find)(path)
		return func(env *Env, args []value) (value, error) {
			if args[0].Null {
				return pgtypes.Null, nil
			}
			found, err := search(env, append(slices.Clone(args[:3]), pgtypes.BoolValue(false)))
			if err != nil && !jsonpath.IsDataError(err) {
				return found, err
			} else if err == nil && q.Name != "JSON_EXISTS" {
				items := slices.Collect(jsontext.Elements(found.Text))
				if len(items) == 0 && q.Raises[0] {
					return found, sqlerr.New(sqlerr.NoJSONItem, "no SQL/JSON item found for specified path")
				} else if len(items) == 0 {
					return args[3], nil
				}
				found, err = q.convert(env, items, result)
			}
			if err != nil && !q.Raises[1] && sqlerr.From(err).Code != sqlerr.FeatureNotSupported {
				return args[4], nil
			}
			return found, err
		}, err
	})
}

func (q JSONQuery) convert(env *Env, items []string, to pgtypes.Type) (value, error) {
	text, isValue := items[0], q.Name == "JSON_VALUE"
	switch {
	case q.Wraps || q.WrapsSeveral && len(items) > 1:
		text = jsontext.ArrayOf(items)
	case len(items) > 1:
		return pgtypes.Null, sqlerr.New(sqlerr.MoreThanOneJSONItem, "JSON path expression in %s must return a single item", q.Name)
	case isValue && !jsontext.KindOf(text).IsScalar():
		return pgtypes.Null, sqlerr.New(sqlerr.JSONScalarRequired, "JSON path expression in JSON_VALUE must return single scalar item")
	case isValue && jsontext.KindOf(text) == jsontext.Boolean && !isJSON(to):
		text = text[:1] // as a boolean prints
	case isValue:
		return valueFromJSON(env, text, to)
	}
	v, err := to.ParseLiteral(text, &env.Env)
	if err != nil {
		return v, err
	}
	return to.Fit(v, false)
}
