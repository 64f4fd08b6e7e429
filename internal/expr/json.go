package expr

import (
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// jsonType is json or jsonb. Most functions exist for both, with the type's name as their prefix.
type jsonType struct {
	pgtypes.Type
	name string
	// isNormal is set for jsonb, whose text is in the normal form. json keeps the text that it was given.
	isNormal bool
}

var (
	plainJSON  = jsonType{pgtypes.JSON, "json", false}
	binaryJSON = jsonType{pgtypes.JSONB, "jsonb", true}
)

func errJSONArgument(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func addJSON(t table) {
	for _, j := range []jsonType{plainJSON, binaryJSON} {
		j.addAccess(t, "", "", j.Type, jsonPart)
		j.addAccess(t, ">", "_text", pgtypes.Text, jsonPartAsText)
		j.addInspection(t)
		j.addBuilders(t)
		j.addAggregates(t)
		j.addRecords(t)
	}
	addJSONBTests(t)
	addJSONBEdits(t)
	addJSONPaths(t)
}

// jsonPart returns a part of a document, or NULL for "".
func jsonPart(part string) (value, error) { return value{Text: part, Null: part == ""}, nil }

func jsonPartAsText(part string) (value, error) {
	if part == "" || part == "null" {
		return pgtypes.Null, nil
	} else if jsontext.KindOf(part) != jsontext.String {
		return value{Text: part}, nil
	}
	text, err := jsontext.Unquote(part)
	return value{Text: text}, err
}

// addAccess adds all that returns parts of a document, either as they are or as text.
func (j jsonType) addAccess(t table, operatorSuffix, suffix string, result pgtypes.Type, present func(part string) (value, error)) {
	t.operator("->"+operatorSuffix, types{j.Type, pgtypes.Text}, result, func(_ *Env, args []value) (value, error) {
		return present(jsontext.Member(jsontext.Trim(args[0].Text), args[1].Text, j.isNormal))
	})
	t.operator("->"+operatorSuffix, types{j.Type, pgtypes.Int4}, result, binary(func(a, b value) (value, error) {
		if j.isNormal && jsontext.KindOf(a.Text).IsScalar() && (b.Int == 0 || b.Int == -1) {
			return present(a.Text) // PostgreSQL holds a scalar as an array of one
		}
		return present(jsontext.Element(jsontext.Trim(a.Text), int(b.Int)))
	}))
	follow := func(document value, path []value) (value, error) {
		part := jsontext.Trim(document.Text)
		for _, step := range path {
			if part == "" || step.Null {
				return pgtypes.Null, nil
			}
			part = jsontext.Child(part, step.Text, j.isNormal)
		}
		return present(part)
	}
	t.operator("#>"+operatorSuffix, types{j.Type, arrayOf(pgtypes.Text)}, result, binary(func(a, b value) (value, error) { return follow(a, b.Items()) }))
	t.generic(j.name+"_extract_path"+suffix, FunctionForm, func(args types) *Function {
		if len(args) < 2 {
			return nil
		}
		return &Function{Args: append(types{j.Type}, slices.Repeat(types{pgtypes.Text}, len(args)-1)...), Result: result,
			Body: func(_ *Env, args []value) (value, error) { return follow(args[0], args[1:]) }}
	})
	fields := []pgtypes.Field{{Name: "key", Type: pgtypes.Text}, {Name: "value", Type: result}}
	t.add(&Function{Name: j.name + "_array_elements" + suffix, Args: types{j.Type}, Result: result, Fields: fields[1:], Expand: jsonElements(present)})
	t.add(&Function{Name: j.name + "_each" + suffix, Args: types{j.Type}, Result: pgtypes.Record, Fields: fields,
		Expand: jsonMembers(func(key value, part string) (value, error) {
			member, err := present(part)
			return pgtypes.RowValue(fields, []value{key, member}), err
		})})
}

func jsonElements(present func(part string) (value, error)) func(*Env, []value, func(value) error) error {
	return func(_ *Env, args []value, yield func(value) error) error {
		array := jsontext.Trim(args[0].Text)
		if kind := jsontext.KindOf(array); kind != jsontext.Array {
			return errJSONArgument("cannot extract elements from a JSON %s", kind)
		}
		for part := range jsontext.Elements(array) {
			if element, err := present(part); err != nil {
				return err
			} else if err := yield(element); err != nil {
				return err
			}
		}
		return nil
	}
}

func jsonMembers(present func(key value, part string) (value, error)) func(*Env, []value, func(value) error) error {
	return func(_ *Env, args []value, yield func(value) error) error {
		object := jsontext.Trim(args[0].Text)
		if kind := jsontext.KindOf(object); kind != jsontext.Object {
			return errJSONArgument("cannot extract members from a JSON %s", kind)
		}
		for quoted, part := range jsontext.Members(object) {
			if key, err := jsonPartAsText(quoted); err != nil {
				return err
			} else if member, err := present(key, part); err != nil {
				return err
			} else if err := yield(member); err != nil {
				return err
			}
		}
		return nil
	}
}

func (j jsonType) addInspection(t table) {
	one := types{j.Type}
	t.function(j.name+"_typeof", one, pgtypes.Text, unary(func(a value) (value, error) {
		return value{Text: jsontext.KindOf(jsontext.Trim(a.Text)).String()}, nil
	}))
	t.function(j.name+"_array_length", one, pgtypes.Int4, unary(func(a value) (value, error) {
		array := jsontext.Trim(a.Text)
		if kind := jsontext.KindOf(array); kind != jsontext.Array {
			return a, errJSONArgument("cannot get array length of a JSON %s", kind)
		}
		return value{Int: int64(jsontext.Length(array))}, nil
	}))
	t.add(&Function{Name: j.name + "_object_keys", Args: one, Result: pgtypes.Text,
		Expand: jsonMembers(func(key value, _ string) (value, error) { return key, nil })})
	strip := t.function(j.name+"_strip_nulls", types{j.Type, pgtypes.Bool}, j.Type, binary(func(a, inArrays value) (value, error) {
		stripper := jsontext.Stripper{Comma: ",", Colon: ":", InArrays: inArrays.IsTrue()}
		if j.isNormal {
			stripper.Comma, stripper.Colon = ", ", ": "
		}
		stripped, _, err := stripper.Append(nil, jsontext.Trim(a.Text))
		return value{Text: string(stripped)}, err
	}))
	strip.ArgNames, strip.Defaults = []string{"target", "strip_in_arrays"}, []value{pgtypes.BoolValue(false)}
}

func addJSONBTests(t table) {
	jsonb := pgtypes.JSONB
	// Each test is an operator and a function; drivers that take ? for a parameter need the latter.
	test := func(operator, name string, right pgtypes.Type, holds func(env *Env, a, b value) bool) {
		run := func(env *Env, args []value) (value, error) {
			return pgtypes.BoolValue(holds(env, args[0], args[1])), env.Context.Err()
		}
		t.operator(operator, types{jsonb, right}, pgtypes.Bool, run)
		t.function(name, types{jsonb, right}, pgtypes.Bool, run)
	}
	test("@>", "jsonb_contains", jsonb, func(env *Env, a, b value) bool { return jsontext.Contains(env.Context, a.Text, b.Text) })
	test("<@", "jsonb_contained", jsonb, func(env *Env, a, b value) bool { return jsontext.Contains(env.Context, b.Text, a.Text) })
	test("?", "jsonb_exists", pgtypes.Text, func(_ *Env, a, b value) bool { return jsontext.Exists(a.Text, b.Text) })
	someKey := func(env *Env, document, keys value, exists bool) bool {
		return slices.ContainsFunc(keys.Items(), func(key value) bool {
			return env.Context.Err() != nil || !key.Null && jsontext.Exists(document.Text, key.Text) == exists
		})
	}
	test("?|", "jsonb_exists_any", arrayOf(pgtypes.Text), func(env *Env, a, b value) bool { return someKey(env, a, b, true) })
	test("?&", "jsonb_exists_all", arrayOf(pgtypes.Text), func(env *Env, a, b value) bool { return !someKey(env, a, b, false) })
}

// jsonCast returns the casts from json and jsonb to what is no string.
func jsonCast(from, to pgtypes.Type) (conversion, Coercion) {
	wanted := jsontext.Number
	switch {
	case to.Is(pgtypes.JSONB):
		return func(_ *Env, v value) (value, error) { return pgtypes.JSONBOf(v.Text) }, Assignment
	case to.Is(pgtypes.JSON):
		return unchanged, Assignment
	case from.Is(pgtypes.JSONB) && to.Is(pgtypes.Bool):
		wanted = jsontext.Boolean
	case from.Is(pgtypes.JSON) || rank(numberTower, to) < 0:
		return nil, never
	}
	fromNumeric, _ := findCast(pgtypes.Numeric, to)
	return func(env *Env, v value) (value, error) {
		switch kind := jsontext.KindOf(v.Text); {
		case kind == jsontext.Null:
			return pgtypes.Null, nil
		case kind != wanted:
			return v, errJSONArgument("cannot cast jsonb %s to type %s", kind, to.Bare())
		case kind == jsontext.Boolean:
			return pgtypes.BoolValue(strings.HasPrefix(v.Text, "t")), nil
		}
		number, err := pgtypes.Numeric.Info().Parse(v.Text, nil)
		if err != nil {
			return number, err
		}
		return fromNumeric(env, number)
	}, Explicit
}
