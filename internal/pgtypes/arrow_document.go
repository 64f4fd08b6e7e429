package pgtypes

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/sqlerr"
)

// documentReader reads a column as to_jsonb would see it. A map becomes an object with its keys as text.
func documentReader(field arrow.Field, column arrow.Array) func(row int) (any, error) {
	var read func(row int) (any, error)
	switch column := column.(type) {
	case *array.Struct:
		read = structReader(column)
	case *array.Map:
		read = mapReader(column)
	case array.ListLike:
		item := documentReader(field.Type.(arrow.ListLikeType).ElemField(), column.ListValues())
		read = func(row int) (any, error) { return readItems(column, row, item) }
	default:
		t := FromArrow(field)
		scalar := NewReader(column, t)
		read = func(row int) (any, error) {
			v, err := scalar(row)
			if err != nil || v.Null {
				return nil, err
			}
			return scalarDocument(t, v)
		}
	}
	return func(row int) (any, error) {
		if column.IsNull(row) {
			return nil, nil
		}
		return read(row)
	}
}

func structReader(column *array.Struct) func(row int) (any, error) {
	fields := column.DataType().(*arrow.StructType).Fields()
	readers := make([]func(int) (any, error), len(fields))
	for i, field := range fields {
		readers[i] = documentReader(field, column.Field(i))
	}
	return func(row int) (_ any, err error) {
		object := make(map[string]any, len(fields))
		for i := 0; i < len(fields) && err == nil; i++ {
			object[fields[i].Name], err = readers[i](row)
		}
		return object, err
	}
}

func mapReader(column *array.Map) func(row int) (any, error) {
	t := column.DataType().(*arrow.MapType)
	readKey, readValue := documentReader(t.KeyField(), column.Keys()), documentReader(t.ItemField(), column.Items())
	return func(row int) (any, error) {
		keys, err := readItems(column, row, readKey)
		if err != nil {
			return nil, err
		}
		values, err := readItems(column, row, readValue)
		object := make(map[string]any, len(keys))
		for i := 0; i < len(keys) && err == nil; i++ {
			var name string
			if name, err = documentText(keys[i]); err == nil {
				object[name] = values[i]
			}
		}
		return object, err
	}
}

// documentText returns a string as it is, and anything else as JSON.
func documentText(document any) (string, error) {
	if text, ok := document.(string); ok {
		return text, nil
	}
	v, err := jsonbValue(document)
	return v.Text, err
}

// documentEnv fixes the zone of timestamps inside nested values, so that a stored value has one text.
var documentEnv = &Env{Zone: time.UTC}

func scalarDocument(t Type, v Value) (any, error) {
	text := string(t.Info().format(nil, v, documentEnv))
	switch {
	case t.Is(Bool):
		return v.IsTrue(), nil
	case t.Is(JSONB):
		return decodeJSON(text)
	case t.Info().Category == 'N' && !strings.ContainsAny(text, "NI"):
		return json.Number(text), nil
	case t.Is(Timestamp), t.Is(Timestamptz):
		return strings.Replace(strings.Replace(text, " ", "T", 1), "+00", "+00:00", 1), nil
	}
	return text, nil
}

// documentAppender is the inverse of documentReader. It refuses what the column has no place for.
func documentAppender(field arrow.Field, column array.Builder) func(document any) error {
	var add func(document any) error
	switch t := field.Type.(type) {
	case *arrow.StructType:
		add = structAppender(t, column.(*array.StructBuilder))
	case *arrow.MapType:
		add = mapAppender(t, column.(*array.MapBuilder))
	case arrow.ListLikeType:
		list := column.(array.ListLikeBuilder)
		addItem := documentAppender(t.ElemField(), list.ValueBuilder())
		add = func(document any) error {
			items, ok := document.([]any)
			if !ok {
				return wrongShape("an array", t)
			}
			return appendItems(list, items, addItem)
		}
	default:
		add = scalarAppender(FromArrow(field), column)
	}
	return func(document any) error {
		if document != nil {
			return add(document)
		} else if !field.Nullable {
			return errNestedNull()
		}
		column.AppendNull()
		return nil
	}
}

func wrongShape(expected string, t arrow.DataType) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "expected %s in JSON for a value stored as %s", expected, t)
}

func structAppender(t *arrow.StructType, column *array.StructBuilder) func(any) error {
	adders := make([]func(any) error, t.NumFields())
	for i, field := range t.Fields() {
		adders[i] = documentAppender(field, column.FieldBuilder(i))
	}
	return func(document any) (err error) {
		object, ok := document.(map[string]any)
		if !ok {
			return wrongShape("an object", t)
		}
		for key := range object {
			if _, known := t.FieldIdx(key); !known {
				return wrongShape("no key "+quoted(key), t)
			}
		}
		column.Append(true)
		for i := 0; i < len(adders) && err == nil; i++ {
			err = adders[i](object[t.Field(i).Name])
		}
		return err
	}
}

func mapAppender(t *arrow.MapType, column *array.MapBuilder) func(any) error {
	addKey, addValue := documentAppender(t.KeyField(), column.KeyBuilder()), documentAppender(t.ItemField(), column.ItemBuilder())
	return func(document any) error {
		object, ok := document.(map[string]any)
		if !ok {
			return wrongShape("an object", t)
		}
		return appendItems(column, sortedKeys(object), func(key string) error {
			if err := addKey(key); err != nil {
				return err
			}
			return addValue(object[key])
		})
	}
}

func scalarAppender(t Type, column array.Builder) func(any) error {
	add := presentAppender(column, t)
	return func(document any) error {
		text, err := documentText(document)
		v := Null
		switch {
		case err != nil:
		case t.Is(JSONB):
			v, err = jsonbValue(document)
		case documentRank(document) >= documentRank([]any{}):
			err = wrongShape("a scalar", column.Type())
		default:
			if v, err = t.Info().parse(text, documentEnv); err == nil {
				v, err = t.Fit(v, false)
			}
		}
		if err != nil {
			return err
		}
		return add(v)
	}
}
