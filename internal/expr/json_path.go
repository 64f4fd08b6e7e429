package expr

import (
	"cmp"

	"lancegate/internal/expr/internal/jsonpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// pathCall is a call of a function on a jsonpath. If it is silent, errors in the data end the search quietly.
type pathCall struct {
	jsonpath.Query
	isSilent bool
}

func addJSONPaths(t table) {
	jsonb := pgtypes.JSONB
	args := types{jsonb, pgtypes.JSONPath, jsonb, pgtypes.Bool}
	declare := func(f *Function) {
		f.ArgNames, f.Defaults = []string{"target", "path", "vars", "silent"}, []value{{Text: "{}"}, pgtypes.BoolValue(false)}
	}
	// The variants for time zones differ only in the methods for dates, which are refused.
	for _, suffix := range []string{"", "_tz"} {
		declare(t.preparedAt(1, "jsonb_path_exists"+suffix, args, pgtypes.Bool, t.preparePath(pathCall.exists)))
		declare(t.preparedAt(1, "jsonb_path_match"+suffix, args, pgtypes.Bool, t.preparePath(pathCall.match)))
		declare(t.preparedAt(1, "jsonb_path_query_array"+suffix, args, jsonb, t.preparePath(pathCall.array)))
		declare(t.preparedAt(1, "jsonb_path_query_first"+suffix, args, jsonb, t.preparePath(pathCall.first)))
		declare(t.add(&Function{Name: "jsonb_path_query" + suffix, Args: args, Result: jsonb, Expand: t.expandPath}))
	}
	t.add(prepared(1, Function{Name: "@?", Form: OperatorForm, Args: args[:2], Result: pgtypes.Bool}, t.preparePath(pathCall.exists)))
	t.add(prepared(1, Function{Name: "@@", Form: OperatorForm, Args: args[:2], Result: pgtypes.Bool}, t.preparePath(pathCall.match)))
}

// preparePath also serves the operators, which have no variables and are silent.
func (t table) preparePath(run func(pathCall, *Env) (value, error)) func(path value) (body, error) {
	return func(path value) (body, error) {
		parsed, err := jsonpath.Parse(path.Text)
		return func(env *Env, args []value) (value, error) {
			call := pathCall{isSilent: true, Query: jsonpath.Query{Path: parsed, Root: args[0].Text, Variables: "{}", Calculate: t.calculateOnText}}
			call.Matches = func(text, pattern, flags string) (bool, error) {
				re, err := compileRegexp(pattern, flags)
				if err != nil {
					return false, sqlerr.Unsupported("the pattern of like_regex is not supported: %v", err)
				}
				return re.Matches(env.Context, text)
			}
			if len(args) > 2 {
				call.Variables, call.isSilent = args[2].Text, args[3].IsTrue()
			}
			if jsontext.KindOf(call.Variables) != jsontext.Object {
				return pgtypes.Null, errJSONArgument(`"vars" argument is not an object`)
			}
			return run(call, env)
		}, err
	}
}

func (t table) calculateOnText(name string, operands ...string) (_ string, err error) {
	args, argTypes := make([]value, len(operands)), make(types, len(operands))
	for i, operand := range operands {
		argTypes[i] = pgtypes.Numeric
		if args[i], err = pgtypes.Numeric.Info().Parse(operand, nil); err != nil {
			return "", err
		}
	}
	overloads := t[overloadKey{name: name, form: OperatorForm}]
	if overloads == nil {
		overloads = t[overloadKey{name: name, form: FunctionForm}]
	}
	result, err := Resolve(overloads, argTypes)[0].Body(nil, args)
	if err != nil {
		return "", err
	}
	return result.Numeric().Text('f'), nil
}

func (c pathCall) filter(err error) error {
	if c.isSilent && jsonpath.IsDataError(err) {
		return nil
	}
	return err
}

func (c pathCall) exists(env *Env) (value, error) {
	found, err := c.Exists(env.Context)
	return value{Int: pgtypes.BoolValue(found).Int, Null: err != nil}, c.filter(err)
}

func (c pathCall) match(env *Env) (value, error) {
	items, err := c.Items(env.Context)
	if len(items) != 1 || items[0] != "null" && jsontext.KindOf(items[0]) != jsontext.Boolean {
		return pgtypes.Null, c.filter(cmp.Or[error](err, sqlerr.New(sqlerr.SingletonJSONItemRequired, "single boolean result is expected")))
	}
	return value{Int: pgtypes.BoolValue(items[0] == "true").Int, Null: items[0] == "null"}, c.filter(err)
}

func (c pathCall) array(env *Env) (value, error) {
	items, err := c.Items(env.Context)
	return editedJSON(jsontext.ArrayOf(items), c.filter(err))
}

func (c pathCall) first(env *Env) (value, error) {
	items, err := c.Items(env.Context)
	if len(items) == 0 {
		return pgtypes.Null, c.filter(err)
	}
	return value{Text: items[0]}, c.filter(err)
}

func (t table) expandPath(env *Env, args []value, yield func(value) error) error {
	search, err := t.preparePath(pathCall.array)(args[1])
	if err != nil {
		return err
	}
	found, err := search(env, args)
	if err != nil {
		return err
	}
	return jsonElements(jsonPart)(env, []value{found}, yield)
}
