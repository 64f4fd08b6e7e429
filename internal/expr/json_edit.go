package expr

import (
	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// editedJSON checks a jsonb value that may have grown.
func editedJSON(text string, err error) (value, error) {
	if err == nil {
		err = jsontext.CheckLimits(text)
	}
	return value{Text: text}, err
}

func addJSONBEdits(t table) {
	jsonb, texts := pgtypes.JSONB, arrayOf(pgtypes.Text)
	edit := func(operator, name string, right pgtypes.Type, run body) {
		t.operator(operator, types{jsonb, right}, jsonb, run)
		t.function(name, types{jsonb, right}, jsonb, run)
	}
	edit("||", "jsonb_concat", jsonb, binary(func(a, b value) (value, error) { return editedJSON(jsontext.Concat(a.Text, b.Text), nil) }))
	edit("-", "jsonb_delete", pgtypes.Text, binary(func(a, b value) (value, error) { return editedJSON(jsontext.WithoutKeys(a.Text, []string{b.Text})) }))
	edit("-", "jsonb_delete", pgtypes.Int4, binary(func(a, b value) (value, error) { return editedJSON(jsontext.WithoutElement(a.Text, int(b.Int))) }))
	t.operator("-", types{jsonb, texts}, jsonb, binary(func(a, b value) (value, error) {
		var keys []string
		for _, key := range b.Items() {
			if !key.Null {
				keys = append(keys, key.Text)
			}
		}
		return editedJSON(jsontext.WithoutKeys(a.Text, keys))
	}))
	edit("#-", "jsonb_delete_path", texts, func(env *Env, args []value) (value, error) { return editPath(env, args, jsontext.Delete, "") })
	t.function("jsonb_pretty", types{jsonb}, pgtypes.Text, unary(func(a value) (value, error) {
		pretty, err := jsontext.Pretty(a.Text)
		return value{Text: pretty}, err
	}))

	args := types{jsonb, texts, jsonb, pgtypes.Bool, pgtypes.Text}
	t.add(&Function{Name: "jsonb_set", Args: args[:4], Result: jsonb, Body: setPath,
		ArgNames: []string{"jsonb_in", "path", "replacement", "create_if_missing"}, Defaults: []value{pgtypes.BoolValue(true)}})
	t.add(&Function{Name: "jsonb_set_lax", Args: args, Result: jsonb, Body: setPathOrNull, SeesNulls: true,
		ArgNames: []string{"jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"},
		Defaults: []value{pgtypes.BoolValue(true), {Text: "use_json_null"}}})
	t.add(&Function{Name: "jsonb_insert", Args: args[:4], Result: jsonb, Body: insertAtPath,
		ArgNames: []string{"jsonb_in", "path", "replacement", "insert_after"}, Defaults: []value{pgtypes.BoolValue(false)}})
}

// editPath takes a document and a path as the first two arguments.
func editPath(env *Env, args []value, action jsontext.Action, replacement string) (value, error) {
	steps := args[1].Items()
	edit := jsontext.Edit{Path: make([]*string, len(steps)), Action: action, Value: replacement}
	for i := range steps {
		if !steps[i].Null {
			edit.Path[i] = &steps[i].Text
		}
	}
	return editedJSON(edit.Apply(env.Context, args[0].Text))
}

func setPath(env *Env, args []value) (value, error) {
	if args[3].IsTrue() {
		return editPath(env, args, jsontext.Set, args[2].Text)
	}
	return editPath(env, args, jsontext.Replace, args[2].Text)
}

func insertAtPath(env *Env, args []value) (value, error) {
	if args[3].IsTrue() {
		return editPath(env, args, jsontext.InsertAfter, args[2].Text)
	}
	return editPath(env, args, jsontext.InsertBefore, args[2].Text)
}

func setPathOrNull(env *Env, args []value) (value, error) {
	switch treatment := args[4]; {
	case args[0].Null || args[1].Null || args[3].Null:
		return pgtypes.Null, nil
	case treatment.Null:
	case !args[2].Null:
		return setPath(env, args)
	case treatment.Text == "use_json_null":
		return setPath(env, []value{args[0], args[1], {Text: "null"}, args[3]})
	case treatment.Text == "delete_key":
		return editPath(env, args, jsontext.Delete, "")
	case treatment.Text == "return_target":
		return args[0], nil
	case treatment.Text == "raise_exception":
		return pgtypes.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "JSON value must not be null")
	}
	return pgtypes.Null, errJSONArgument(`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
}
