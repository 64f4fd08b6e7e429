package pgtypes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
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
	n := normaliser{text: make([]byte, 0, len(text)+len(text)/4)}
	_, err := n.add(jsontext.Trim(text))
	return Value{Text: viewString(n.text)}, err
}

// normaliser writes jsonb's normal form.
type normaliser struct {
	text []byte
	// moved counts the bytes of the objects whose keys had to be sorted, in which nested ones count again.
	moved int
}

// add appends the value with which a text starts, and returns what follows it.
func (n *normaliser) add(text string) (rest string, err error) {
	kind := jsontext.KindOf(text)
	if !kind.IsScalar() {
		return n.addContainer(text)
	}
	switch text, rest = jsontext.Cut(text); kind {
	case jsontext.String:
		n.text, err = jsontext.AppendRequoted(n.text, text)
	case jsontext.Number:
		n.text, err = appendNormalNumber(n.text, text)
	default:
		n.text = append(n.text, text...)
	}
	return rest, cmp.Or(err, jsontext.CheckSize(len(n.text)))
}

func (n *normaliser) addContainer(text string) (rest string, err error) {
	const maxMoved = 4 * jsontext.MaxSize
	start, isSorted, previousKey := len(n.text), true, ""
	n.text = append(n.text, text[0])
	for rest = jsontext.Next(text[1:]); !jsontext.IsEnd(rest); rest = jsontext.Next(rest) {
		if len(n.text) > start+1 {
			n.text = append(n.text, ", "...)
		}
		if text[0] == '{' {
			var key string
			key, rest = jsontext.Cut(rest)
			if n.text, err = jsontext.AppendRequoted(n.text, key); err != nil {
				return "", err
			}
			isSorted = isSorted && (previousKey == "" || jsontext.CompareKeys(previousKey, key) < 0)
			n.text, rest, previousKey = append(n.text, ": "...), jsontext.Next(rest), key
		}
		if rest, err = n.add(rest); err != nil {
			return "", err
		}
	}
	if n.text = append(n.text, rest[0]); isSorted {
		return rest[1:], nil
	} else if n.moved += len(n.text) - start; n.moved > maxMoved {
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "a jsonb value is too large for its depth")
	}
	n.text = append(n.text[:start], jsontext.ObjectOf(jsontext.Pairs(viewString(n.text[start:])))...)
	return rest[1:], nil
}

// appendNormalNumber writes out an exponent as zeros, which is far quicker than to compute with it.
func appendNormalNumber(dst []byte, text string) ([]byte, error) {
	mantissa, exponent := text, 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		parsed, _ := strconv.ParseInt(text[at+1:], 10, 32)
		mantissa, exponent = text[:at], int(parsed)
	} else if len(text) < MaxScale && !strings.HasPrefix(text, "-0") {
		return append(dst, text...), nil
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	digits, scale := strings.TrimLeft(whole+fraction, "0"), len(fraction)-exponent
	if digits == "" {
		scale = max(scale, 0)
	} else if text[0] == '-' {
		dst = append(dst, '-')
	}
	if scale > MaxScale || len(digits)-scale > maxWholeDigits || exponent > math.MaxInt32/2 {
		return nil, NumericOverflow()
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits + strings.Repeat("0", max(-scale, 0))
	if scale <= 0 {
		return append(dst, digits...), nil
	}
	return append(append(append(dst, digits[:len(digits)-scale]...), '.'), digits[len(digits)-scale:]...), nil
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
