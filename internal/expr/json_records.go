package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// addRecords adds the functions whose columns the query names; see WithColumns.
func (j jsonType) addRecords(t table) {
	errColumns := func() error {
		return sqlerr.Unsupported("%s_to_record and %s_to_recordset need a column definition list in FROM", j.name, j.name)
	}
	t.function(j.name+"_to_record", types{j.Type}, pgtypes.Record, func(*Env, []value) (value, error) { return pgtypes.Null, errColumns() })
	t.add(&Function{Name: j.name + "_to_recordset", Args: types{j.Type}, Result: pgtypes.Record,
		Expand: func(*Env, []value, func(value) error) error { return errColumns() }})
}

// WithColumns gives a call the column definition list of its FROM item, or returns nil if it takes none.
func WithColumns(call *Node, fields []pgtypes.Field) *Node {
	takeColumns := []string{"json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"}
	if call.Kind != Call || !slices.Contains(takeColumns, call.Function.Name) {
		return nil
	}
	f := *call.Function
	if f.Fields = fields; f.Body != nil {
		f.Body = func(env *Env, args []value) (value, error) {
			return recordFromJSON(env, jsontext.Trim(args[0].Text), fields)
		}
	} else {
		f.Expand = func(env *Env, args []value, yield func(value) error) error {
			return jsonElements(func(part string) (value, error) { return recordFromJSON(env, part, fields) })(env, args, yield)
		}
	}
	return f.Apply(call.Args...)
}

func recordFromJSON(env *Env, object string, fields []pgtypes.Field) (_ value, err error) {
	if kind := jsontext.KindOf(object); kind != jsontext.Object {
		return pgtypes.Null, errJSONArgument("cannot make a record from a JSON %s", kind)
	}
	values := make([]value, len(fields))
	for i := 0; i < len(fields) && err == nil; i++ {
		values[i], err = valueFromJSON(env, jsontext.Member(object, fields[i].Name, false), fields[i].Type)
	}
	return pgtypes.RowValue(fields, values), err
}

// valueFromJSON reads an array by its elements, and all else as the type reads text.
func valueFromJSON(env *Env, part string, to pgtypes.Type) (value, error) {
	text, err := jsonPartAsText(part)
	switch {
	case err != nil || text.Null:
		return text, err
	case isJSON(to):
		text.Text = part
	case to.IsArray() && jsontext.KindOf(part) == jsontext.Array:
		return gatherItems(func(yield func(value) error) error {
			return jsonElements(func(element string) (value, error) {
				if jsontext.KindOf(element) == jsontext.Array {
					return pgtypes.Null, pgtypes.ErrArrayShape()
				}
				return valueFromJSON(env, element, to.Elem())
			})(env, []value{text}, yield)
		})
	case to.IsArray() && jsontext.KindOf(part) != jsontext.String:
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "expected JSON array")
	}
	v, err := to.ParseLiteral(text.Text, &env.Env)
	if err != nil {
		return v, err
	}
	return to.Fit(v, false)
}
