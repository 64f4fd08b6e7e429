package pgtypes

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"

	"lancegate/internal/pgtypes/jsontext"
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

func parseJSONB(text string, _ *Env) (Value, error) {
	if err := checkJSON(text); err != nil {
		return Null, err
	}
	return JSONBOf(text)
}

// JSONBOf converts the text of a json value.
func JSONBOf(text string) (Value, error) {
	normal, _, err := appendNormal(make([]byte, 0, len(text)+len(text)/4), jsontext.Trim(text))
	return Value{Text: viewString(normal)}, err
}

// appendNormal appends the normal form of the value with which a text starts, and returns what follows it.
func appendNormal(dst []byte, text string) (_ []byte, rest string, err error) {
	kind := jsontext.KindOf(text)
	if !kind.IsScalar() {
		return appendNormalContainer(dst, text)
	}
	switch text, rest = jsontext.Cut(text); kind {
	case jsontext.String:
		dst, err = jsontext.AppendRequoted(dst, text)
	case jsontext.Number:
		dst, err = appendNormalNumber(dst, text)
	default:
		dst = append(dst, text...)
	}
	if err == nil {
		err = jsontext.CheckSize(len(dst))
	}
	return dst, rest, err
}

func appendNormalNumber(dst []byte, text string) ([]byte, error) {
	if len(text) < MaxScale && !strings.ContainsAny(text, "eE") && !strings.HasPrefix(text, "-0") {
		return append(dst, text...), nil
	}
	number, err := parseNumeric(text, nil)
	if err != nil {
		return nil, err
	}
	return number.Numeric().Append(dst, 'f'), nil
}

func appendNormalContainer(dst []byte, text string) (_ []byte, rest string, err error) {
	start, isSorted, previousKey := len(dst), true, ""
	dst = append(dst, text[0])
	for rest = jsontext.Next(text[1:]); !jsontext.IsEnd(rest); rest = jsontext.Next(rest) {
		if len(dst) > start+1 {
			dst = append(dst, ", "...)
		}
		if text[0] == '{' {
			var key string
			key, rest = jsontext.Cut(rest)
			if dst, err = jsontext.AppendRequoted(dst, key); err != nil {
				return nil, "", err
			}
			isSorted = isSorted && (previousKey == "" || jsontext.CompareKeys(previousKey, key) < 0)
			dst, rest, previousKey = append(dst, ": "...), jsontext.Next(rest), key
		}
		if dst, rest, err = appendNormal(dst, rest); err != nil {
			return nil, "", err
		}
	}
	if dst = append(dst, rest[0]); !isSorted {
		dst = append(dst[:start], jsontext.ObjectOf(jsontext.Pairs(viewString(dst[start:])))...)
	}
	return dst, rest[1:], nil
}

// compareJSONB follows PostgreSQL: null < string < number < boolean < array < object, and longer containers are greater.
func compareJSONB(a, b Value) int {
	if a.Text == b.Text {
		return 0
	}
	var x, y [128]byte
	return bytes.Compare(appendJSONBKey(x[:0], a), appendJSONBKey(y[:0], b))
}

// appendJSONBKey appends bytes whose order and equality are those of jsonb. No key is a prefix of another.
func appendJSONBKey(dst []byte, v Value) []byte {
	if v.Text == "[]" {
		return append(dst, 0) // at the top level, an empty array is below everything
	}
	dst, _ = appendDocumentKey(dst, v.Text)
	return dst
}

func appendDocumentKey(dst []byte, text string) (_ []byte, rest string) {
	kind := jsontext.KindOf(text)
	if dst = append(dst, 1+byte(kind)); !kind.IsScalar() {
		countAt, count := len(dst), uint32(0)
		dst = append(dst, 0, 0, 0, 0)
		for rest = text[1:]; !jsontext.IsEnd(rest); count++ {
			dst, rest = appendDocumentKey(dst, jsontext.Next(rest))
		}
		binary.BigEndian.PutUint32(dst[countAt:], count)
		return dst, rest[1:]
	}
	switch text, rest = jsontext.Cut(text); kind {
	case jsontext.String:
		text, _ = jsontext.Unquote(text)
		return append(append(dst, text...), 0), rest
	case jsontext.Number:
		var buffer [40]byte
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
		return appendDigitsKey(dst, text[0] == '-', append(append(buffer[:0], whole...), fraction...), -len(fraction)), rest
	}
	return append(dst, text[0]), rest
}

// versioned gives a type that is held as text the binary form of jsonb: the number 1, and then the text.
func versioned(name string, c codec) codec {
	const version = 1
	receiveText := c.receive
	c.receive = func(data []byte) (Value, error) {
		if len(data) == 0 || data[0] != version {
			return Null, badBinary(name)
		}
		return receiveText(data[1:])
	}
	c.send = func(dst []byte, v Value) []byte { return appendRaw(append(dst, version), v) }
	return c
}

var jsonbCodec = func() codec {
	c := versioned("jsonb", stringCodec(parseJSONB))
	c.compare = compareJSONB
	return c
}()
