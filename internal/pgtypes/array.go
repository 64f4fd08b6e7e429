package pgtypes

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// ArrayValue returns an array. Arrays have one dimension, which starts at 1.
func ArrayValue(items []Value) Value { return Value{Ref: items} }

// MapItems returns an array with each item that is not NULL converted.
func MapItems(array Value, convert func(Value) (Value, error)) (Value, error) {
	items := slices.Clone(array.Items())
	for i, item := range items {
		if !item.Null {
			var err error
			if items[i], err = convert(item); err != nil {
				return Null, err
			}
		}
	}
	return ArrayValue(items), nil
}

// NullsLast extends an order to NULLs.
func NullsLast(compare func(a, b Value) int) func(a, b Value) int {
	return func(a, b Value) int {
		if a.Null || b.Null {
			return int(BoolValue(a.Null).Int - BoolValue(b.Null).Int)
		}
		return compare(a, b)
	}
}

// ErrArrayShape refuses an array that a Lance list cannot hold.
func ErrArrayShape() *sqlerr.Error {
	return sqlerr.Unsupported("arrays with several dimensions or a lower bound other than 1 are not supported").
		WithHint("Use jsonb for nested lists.")
}

func arrayCodec(item *Info) codec {
	c := codec{
		parse: func(text string, env *Env) (Value, error) {
			items, err := splitArray(text)
			if err != nil {
				return Null, err
			}
			return MapItems(ArrayValue(items), func(v Value) (Value, error) { return item.parse(v.Text, env) })
		},
		format:  func(dst []byte, v Value, env *Env) []byte { return formatArray(dst, item, v.Items(), env) },
		receive: func(data []byte) (Value, error) { return receiveArray(item, data) },
		send:    func(dst []byte, v Value) []byte { return sendArray(dst, item, v.Items()) },
	}
	if item.compare != nil {
		compare := NullsLast(item.compare)
		c.compare = func(a, b Value) int { return slices.CompareFunc(a.Items(), b.Items(), compare) }
	}
	if item.fit != nil {
		c.fit = func(v Value, mod int32, explicit bool) (Value, error) {
			return MapItems(v, func(v Value) (Value, error) { return item.fit(v, mod, explicit) })
		}
	}
	return c
}

// splitArray returns the text of each item of an array literal.
func splitArray(text string) ([]Value, error) {
	malformed := func(detail string) ([]Value, error) {
		return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "malformed array literal: %s", quoted(text)).WithDetail("%s", detail)
	}
	rest, opened := strings.CutPrefix(strings.TrimLeft(text, spaces), "{")
	rest = strings.TrimLeft(rest, spaces)
	switch {
	case opened && strings.HasPrefix(rest, "{"), !opened && strings.HasPrefix(rest, "[") && strings.Contains(rest, "]="):
		return nil, ErrArrayShape()
	case !opened:
		return malformed(`Array value must start with "{" or dimension information.`)
	}
	items := []Value{}
	for !strings.HasPrefix(rest, "}") {
		item, after, ok := cutArrayItem(rest)
		if after = strings.TrimLeft(after, spaces); !ok || after == "" || after[0] != ',' && after[0] != '}' {
			return malformed("Unexpected array element or end of input.")
		}
		if items, rest = append(items, item), after; after[0] == ',' {
			if rest = strings.TrimLeft(after[1:], spaces); strings.HasPrefix(rest, "}") {
				return malformed(`Unexpected "}" character.`)
			}
		}
	}
	if strings.TrimLeft(rest[1:], spaces) != "" {
		return malformed("Junk after closing right brace.")
	}
	return items, nil
}

func cutArrayItem(text string) (item Value, rest string, ok bool) {
	text, isQuoted := strings.CutPrefix(text, `"`)
	var value []byte
	literal := 0 // the length up to the last escaped character, which trimming must spare
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			value = append(value, text[i])
			literal = len(value)
		case isQuoted && c == '"':
			return Value{Text: string(value)}, text[i+1:], true
		case !isQuoted && strings.IndexByte(`,{}"`, c) >= 0:
			value = value[:max(literal, len(bytes.TrimRight(value, spaces)))]
			return Value{Text: string(value), Null: literal == 0 && bytes.EqualFold(value, []byte("null"))}, text[i:], len(value) > 0
		default:
			value = append(value, c)
		}
	}
	return Null, "", false
}

func formatArray(dst []byte, item *Info, items []Value, env *Env) []byte {
	dst = append(dst, '{')
	var text []byte
	for i, v := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Null {
			dst = append(dst, "NULL"...)
			continue
		}
		text = item.format(text[:0], v, env)
		if len(text) > 0 && !bytes.ContainsAny(text, `,{}"\`+spaces) && !bytes.EqualFold(text, []byte("null")) {
			dst = append(dst, text...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range text {
			if c == '"' || c == '\\' {
				dst = append(dst, '\\')
			}
			dst = append(dst, c)
		}
		dst = append(dst, '"')
	}
	return append(dst, '}')
}

// AppendFramed appends a value behind its 32-bit length, which is -1 for NULL, as rows and arrays frame their members.
// The value is in binary if env is nil.
func (i *Info) AppendFramed(dst []byte, v Value, env *Env) []byte {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if v.Null {
		return dst
	}
	start := len(dst)
	if env == nil {
		dst = i.send(dst, v)
	} else {
		dst = i.format(dst, v, env)
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// sendArray writes the number of dimensions, a flag for NULLs, the items' oid, each dimension's length and lower bound, and the items.
func sendArray(dst []byte, item *Info, items []Value) []byte {
	hasNull := BoolValue(slices.ContainsFunc(items, func(v Value) bool { return v.Null }))
	header := []int64{1, hasNull.Int, int64(item.OID), int64(len(items)), 1}
	if len(items) == 0 {
		header = []int64{0, 0, int64(item.OID)}
	}
	for _, word := range header {
		dst = appendInteger(dst, word, 4)
	}
	for _, v := range items {
		dst = item.AppendFramed(dst, v, nil)
	}
	return dst
}

func receiveArray(item *Info, data []byte) (Value, error) {
	short := false
	word := func() int {
		if short = short || len(data) < 4; short {
			return 0
		}
		n := int32(binary.BigEndian.Uint32(data))
		data = data[4:]
		return int(n)
	}
	dimensions, _, oid, n := word(), word(), word(), 0
	if dimensions == 1 {
		if n = word(); word() != 1 && n > 0 && !short {
			return Null, ErrArrayShape()
		}
	}
	switch {
	case short || dimensions < 0 || n < 0 || n > len(data)/4:
		return Null, badBinary(item.SQLName + "[]")
	case dimensions > 1:
		return Null, ErrArrayShape()
	case uint32(oid) != item.OID:
		return Null, sqlerr.New(sqlerr.DatatypeMismatch, "binary data has array element type %d instead of expected %d (%s)", oid, item.OID, item.SQLName)
	}
	items := make([]Value, n)
	for i := range items {
		size := word()
		if short || size < -1 || size > len(data) {
			return Null, badBinary(item.SQLName + "[]")
		}
		if items[i] = Null; size >= 0 {
			var err error
			if items[i], err = item.receive(data[:size]); err != nil {
				return Null, err
			}
			data = data[size:]
		}
	}
	if len(data) > 0 {
		return Null, badBinary(item.SQLName + "[]")
	}
	return ArrayValue(items), nil
}
