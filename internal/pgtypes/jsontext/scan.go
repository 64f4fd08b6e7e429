// Package jsontext reads and edits JSON in place, without building a tree. Every argument must be
// one valid JSON value with no space around it, and every part that is returned is one too.
//
// The normal form is how PostgreSQL prints jsonb: a space after each comma and colon, unique keys
// ordered by length and then bytes, the fewest escapes, and numbers without exponents.
package jsontext

import (
	"iter"
	"strconv"
	"strings"
)

// Kind is the type of a value. The kinds are in the order in which jsonb sorts them.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Boolean
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// IsScalar reports whether values of the kind hold no others.
func (k Kind) IsScalar() bool { return k < Array }

// KindOf returns the kind of the value with which a text starts.
func KindOf(text string) Kind {
	switch text[0] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// Trim removes the space around a value.
func Trim(text string) string {
	if text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return strings.TrimSpace(text)
}

// Next skips to the next value, key or closing bracket.
func Next(text string) string {
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	return text
}

// IsEnd reports whether a text starts with a closing bracket.
func IsEnd(text string) bool { return text[0] == ']' || text[0] == '}' }

func stringLength(text string) int {
	for i := 1; ; i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
}

// containerLength also returns how deep the container nests.
func containerLength(text string) (length, deepest int) {
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			i += stringLength(text[i:]) - 1
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		}
	}
}

// Cut splits off the value with which a text starts.
func Cut(text string) (value, rest string) {
	length := 1
	switch text[0] {
	case '"':
		length = stringLength(text)
	case '[', '{':
		length, _ = containerLength(text)
	default:
		for length < len(text) && text[length] > ' ' && text[length] != ',' && !IsEnd(text[length:]) {
			length++
		}
	}
	return text[:length], text[length:]
}

// Elements yields the elements of an array.
func Elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var element string
		for rest := Next(array[1:]); !IsEnd(rest); rest = Next(rest) {
			if element, rest = Cut(rest); !yield(element) {
				return
			}
		}
	}
}

// Members yields the keys of an object, still in their quotes, with their values.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var key, value string
		for rest := Next(object[1:]); !IsEnd(rest); rest = Next(rest) {
			key, rest = Cut(rest)
			if value, rest = Cut(Next(rest)); !yield(key, value) {
				return
			}
		}
	}
}

// Length counts the elements of an array.
func Length(array string) (length int) {
	for range Elements(array) {
		length++
	}
	return length
}

// Member returns the value that an object has for a key, or "". Of several it takes the last, which
// it need not look for in the normal form.
func Member(text, key string, isNormal bool) (found string) {
	if KindOf(text) != Object {
		return ""
	}
	for quoted, value := range Members(text) {
		if spells(quoted, key) {
			if found = value; isNormal {
				break
			}
		}
	}
	return found
}

// Element returns an array's element, counting from the end if the index is negative, or "".
func Element(text string, index int) string {
	if KindOf(text) != Array {
		return ""
	} else if index < 0 {
		index += Length(text)
	}
	for element := range Elements(text) {
		if index--; index == -1 {
			return element
		}
	}
	return ""
}

// Child takes one step of a path, which is a key for an object and an index for an array. It returns "" if there is none.
func Child(text, step string, isNormal bool) string {
	if KindOf(text) == Array {
		if index, ok := parseIndex(step); ok {
			return Element(text, index)
		}
	}
	return Member(text, step, isNormal)
}

func parseIndex(step string) (int, bool) {
	index, err := strconv.ParseInt(strings.TrimLeft(step, " \t\n\v\f\r"), 10, 32)
	return int(index), err == nil
}
