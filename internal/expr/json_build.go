package expr

import (
	"bytes"
	"slices"
	"strconv"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// jsonWriter writes SQL values as to_json does. After an error it writes nothing more.
type jsonWriter struct {
	env  *Env
	text []byte
	err  error
}

func (w *jsonWriter) write(text string) {
	if w.err == nil {
		if w.err = jsontext.CheckSize(len(w.text) + len(text)); w.err == nil {
			w.text = append(w.text, text...)
		}
	}
}

// separate writes a separator before all items but the first.
func (w *jsonWriter) separate(index int, separator string) {
	if index > 0 {
		w.write(separator)
	}
}

func (w *jsonWriter) value(of pgtypes.Type, v value) {
	switch {
	case w.err != nil:
	case v.Null:
		w.write("null")
	case isJSON(of):
		w.write(v.Text)
	case of.IsArray() || of.Is(pgtypes.Record):
		w.container(of, v, ",")
	case of.Is(pgtypes.Bool):
		w.text = strconv.AppendBool(w.text, v.IsTrue())
	default:
		w.scalar(of, v)
	}
}

func isJSON(t pgtypes.Type) bool { return t.Is(pgtypes.JSON) || t.Is(pgtypes.JSONB) }

// container writes an array or a record.
func (w *jsonWriter) container(of pgtypes.Type, v value, separator string) {
	if of.IsArray() {
		w.write("[")
		for i, item := range v.Items() {
			w.separate(i, separator)
			w.value(of.Elem(), item)
		}
		w.write("]")
		return
	}
	w.write("{")
	for i, field := range v.Row().Fields {
		w.separate(i, separator)
		w.text = append(jsontext.AppendString(w.text, field.Name), ':')
		w.value(field.Type, v.Row().Values[i])
	}
	w.write("}")
}

func (w *jsonWriter) scalar(of pgtypes.Type, v value) {
	start := len(w.text)
	w.text = of.Info().AppendText(w.text, v, &w.env.Env)
	text := w.text[start:]
	if rank(numberTower, of) >= 0 && !bytes.ContainsAny(text, "NI") {
		return // NaN and Infinity become strings
	} else if rank(timeTower[1:], of) >= 0 && !v.IsInfinite() {
		text = xmlTimestamp(text, of.Is(pgtypes.Timestamptz))
	}
	w.text = jsontext.AppendString(w.text[:start], string(text))
}

// xmlTimestamp rewrites a timestamp in the form of XML Schema, with a T and the minutes of its offset.
func xmlTimestamp(text []byte, zoned bool) []byte {
	text[bytes.IndexByte(text, ' ')] = 'T'
	if end := len(bytes.TrimSuffix(text, []byte(" BC"))); zoned && text[end-3] != ':' {
		return slices.Insert(text, end, ':', '0', '0')
	}
	return text
}

// key writes any scalar as a string. PostgreSQL's SQLSTATE for a NULL depends on the type being built.
func (w *jsonWriter) key(j jsonType, of pgtypes.Type, v value) {
	start := len(w.text)
	switch {
	case w.err != nil:
	case v.Null && j.isNormal:
		w.err = errJSONArgument("key must not be null")
	case v.Null:
		w.err = errNullKey()
	case of.IsArray() || of.Is(pgtypes.Record) || isJSON(of):
		w.err = errJSONArgument("key value must be scalar, not array, composite, or json")
	default:
		if w.value(of, v); w.text[start] != '"' {
			w.text = append(slices.Insert(w.text, start, '"'), '"')
		}
	}
}

func errNullKey() error {
	return sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")
}

// result returns what was written, followed by some last text, and leaves the writer as it is.
func (w *jsonWriter) result(j jsonType, last string) (value, error) {
	if w.err != nil {
		return pgtypes.Null, w.err
	}
	text := string(w.text) + last
	if err := jsontext.CheckLimits(text); err != nil || !j.isNormal {
		return value{Text: text}, err
	}
	return pgtypes.JSONBOf(text)
}

// builder returns the function that gives whatever write writes.
func (j jsonType) builder(args types, seesNulls bool, write func(w *jsonWriter, values []value)) *Function {
	return &Function{Args: untypedAsText(args), Result: j.Type, SeesNulls: seesNulls, Body: func(env *Env, values []value) (value, error) {
		w := jsonWriter{env: env, text: make([]byte, 0, 128)}
		write(&w, values)
		return w.result(j, "")
	}}
}

func errUntypedJSONInput() error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
}

func (j jsonType) addBuilders(t table) {
	t.generic("to_"+j.name, FunctionForm, func(args types) *Function {
		if len(args) != 1 {
			return nil
		} else if args[0].Is(pgtypes.Unknown) {
			return j.builder(args, true, func(w *jsonWriter, _ []value) { w.err = errUntypedJSONInput() })
		}
		return j.builder(args, false, func(w *jsonWriter, values []value) { w.value(args[0], values[0]) })
	})
	t.generic(j.name+"_build_array", FunctionForm, func(args types) *Function {
		return j.builder(args, true, func(w *jsonWriter, values []value) {
			w.write("[")
			for i, v := range values {
				w.separate(i, ", ")
				w.value(args[i], v)
			}
			w.write("]")
		})
	})
	t.generic(j.name+"_build_object", FunctionForm, func(args types) *Function {
		return j.builder(args, true, func(w *jsonWriter, values []value) { w.object(j, values, func(i int) pgtypes.Type { return args[i] }) })
	})
	for _, args := range []types{{arrayOf(pgtypes.Text)}, {arrayOf(pgtypes.Text), arrayOf(pgtypes.Text)}} {
		t.function(j.name+"_object", args, j.Type, j.builder(args, false, (*jsonWriter).objectOfTexts).Body)
	}
	if !j.isNormal {
		t.generic("row_to_json", FunctionForm, containerToJSON(pgtypes.Record.Is))
		t.generic("array_to_json", FunctionForm, containerToJSON(pgtypes.Type.IsArray))
	}
}

// object writes keys and values that alternate.
func (w *jsonWriter) object(j jsonType, values []value, typeAt func(int) pgtypes.Type) {
	if len(values)%2 != 0 {
		w.err = errJSONArgument("argument list must have even number of elements")
		return
	}
	w.write("{")
	for i := 0; i < len(values); i += 2 {
		w.separate(i, ", ")
		w.key(j, typeAt(i), values[i])
		w.write(" : ")
		w.value(typeAt(i+1), values[i+1])
	}
	w.write("}")
}

// objectOfTexts takes one array in which keys and values alternate, or one of each.
func (w *jsonWriter) objectOfTexts(arrays []value) {
	keys, values := arrays[0].Items(), arrays[len(arrays)-1].Items()
	alternating := keys
	if len(keys) != len(values) || len(keys)*len(arrays)%2 != 0 {
		w.err = sqlerr.New(sqlerr.ArraySubscriptError, "there must be as many keys as values")
		return
	} else if len(arrays) == 2 {
		alternating = nil
		for i := range keys {
			alternating = append(alternating, keys[i], values[i])
		}
	}
	w.object(plainJSON, alternating, func(int) pgtypes.Type { return pgtypes.Text })
}

// containerToJSON takes a second argument that asks for a line for each item.
func containerToJSON(accepts func(pgtypes.Type) bool) func(args types) *Function {
	return func(args types) *Function {
		if len(args) == 0 || len(args) > 2 || !accepts(args[0]) {
			return nil
		}
		return plainJSON.builder(types{args[0], pgtypes.Bool}[:len(args)], false, func(w *jsonWriter, values []value) {
			if len(values) == 2 && values[1].IsTrue() {
				w.container(args[0], values[0], ",\n ")
			} else {
				w.container(args[0], values[0], ",")
			}
		})
	}
}
