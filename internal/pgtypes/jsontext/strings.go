package jsontext

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// Each of escaped is written as a backslash and the letter at the same place.
const (
	escaped       = "\"\\\b\f\n\r\t/"
	escapeLetters = `"\bfnrt/`
)

// AppendString appends a text as a JSON string in the normal form.
func AppendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if at := strings.IndexByte(escaped, c); at >= 0 {
			dst = append(dst, '\\', escapeLetters[at])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}

// AppendRequoted appends a JSON string in the normal form.
func AppendRequoted(dst []byte, quoted string) ([]byte, error) {
	if strings.IndexByte(quoted, '\\') < 0 {
		return append(dst, quoted...), nil
	}
	text, err := Unquote(quoted)
	return AppendString(dst, text), err
}

// Unquote returns the text of a JSON string. It fails only on an escape that is no character of
// PostgreSQL's, which the normal form never has.
func Unquote(quoted string) (string, error) {
	rest := quoted[1 : len(quoted)-1]
	at := strings.IndexByte(rest, '\\')
	if at < 0 {
		return rest, nil
	}
	text := make([]byte, 0, len(rest))
	for ; at >= 0; at = strings.IndexByte(rest, '\\') {
		text, rest = append(text, rest[:at]...), rest[at:]
		if rest[1] != 'u' {
			text, rest = append(text, escaped[strings.IndexByte(escapeLetters, rest[1])]), rest[2:]
			continue
		}
		character, length, err := decodeEscape(rest)
		if err != nil {
			return "", err
		}
		text, rest = utf8.AppendRune(text, character), rest[length:]
	}
	return string(append(text, rest...)), nil
}

// decodeEscape reads \uXXXX, or a pair of them.
func decodeEscape(text string) (character rune, length int, err error) {
	unit := func(at int) rune {
		n, _ := strconv.ParseUint(text[at+2:at+6], 16, 16)
		return rune(n)
	}
	switch first := unit(0); {
	case first == 0:
		return 0, 0, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").WithDetail(`\u0000 cannot be converted to text.`)
	case !utf16.IsSurrogate(first):
		return first, 6, nil
	case strings.HasPrefix(text[6:], `\u`) && utf16.DecodeRune(first, unit(6)) != utf8.RuneError:
		return utf16.DecodeRune(first, unit(6)), 12, nil
	}
	return 0, 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail("Unicode surrogates must come in pairs.")
}

// spells reports whether a value is the JSON string of a text.
func spells(value, text string) bool {
	if len(value) < len(text)+2 || value[0] != '"' {
		return false
	}
	unquoted, err := Unquote(value)
	return err == nil && unquoted == text
}

// CompareKeys is the order of keys in the normal form. They are in their quotes.
func CompareKeys(a, b string) int {
	a, _ = Unquote(a)
	b, _ = Unquote(b)
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
