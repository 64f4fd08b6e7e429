package pgtypes

import (
	"bytes"
	"cmp"

	"lancegate/internal/sqlerr"
)

// Field is a named part of a record.
type Field struct {
	Name string
	Type Type
}

// Row is a value of type record. The type says nothing of its fields, so the value does.
type Row struct {
	Fields []Field
	Values []Value
}

// RowValue returns a record that keeps both slices.
func RowValue(fields []Field, values []Value) Value {
	return Value{Ref: &Row{Fields: fields, Values: values}}
}

// Row returns a record.
func (v Value) Row() *Row { return v.Ref.(*Row) }

func recordCodec() codec {
	errInput := func() error { return sqlerr.Unsupported("input of anonymous composite types is not implemented") }
	return codec{
		parse:   func(string, *Env) (Value, error) { return Null, errInput() },
		receive: func([]byte) (Value, error) { return Null, errInput() },
		format:  formatRecord, send: sendRecord, compare: compareRecords,
	}
}

func formatRecord(dst []byte, v Value, env *Env) []byte {
	dst = append(dst, '(')
	var text []byte
	for i, part := range v.Row().Values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if part.Null {
			continue
		}
		if text = v.Row().Fields[i].Type.Info().format(text[:0], part, env); len(text) > 0 && !bytes.ContainsAny(text, `,()"\`+spaces) {
			dst = append(dst, text...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range text {
			if c == '"' || c == '\\' {
				dst = append(dst, c)
			}
			dst = append(dst, c)
		}
		dst = append(dst, '"')
	}
	return append(dst, ')')
}

func sendRecord(dst []byte, v Value) []byte {
	row := v.Row()
	dst = appendInteger(dst, int64(len(row.Values)), 4)
	for i, field := range row.Fields {
		dst = field.Type.Info().AppendFramed(appendInteger(dst, int64(field.Type.OID), 4), row.Values[i], nil)
	}
	return dst
}

// compareRecords also orders the records that PostgreSQL refuses to compare: by their fields' types, and json by its text.
func compareRecords(a, b Value) int {
	x, y := a.Row(), b.Row()
	for i := range min(len(x.Values), len(y.Values)) {
		order := cmp.Compare(x.Fields[i].Type.OID, y.Fields[i].Type.OID)
		if compare := x.Fields[i].Type.Info().compare; order == 0 && compare != nil {
			order = NullsLast(compare)(x.Values[i], y.Values[i])
		} else if order == 0 {
			order = NullsLast(textCodec.compare)(x.Values[i], y.Values[i])
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(len(x.Values), len(y.Values))
}
