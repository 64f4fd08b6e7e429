package expr

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addUnquoting(t table) {
	t.function("unistr", types{pgtypes.Text}, pgtypes.Text, unary(decodeUnicodeEscapes))
	parse := t.function("parse_ident", types{pgtypes.Text, pgtypes.Bool}, arrayOf(pgtypes.Text), binary(func(name, strict value) (value, error) {
		return gatherItems(func(yield func(value) error) error { return splitQualifiedName(name.Text, strict.IsTrue(), yield) })
	}))
	parse.ArgNames, parse.Defaults = []string{"str", "strict"}, []value{pgtypes.BoolValue(true)}
}

var leadingIdentifier = regexp.MustCompile(`^[\s\v]*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))[\s\v]*`)

// splitQualifiedName yields the parts of a dotted name. Unless it is strict, anything may follow the last.
func splitQualifiedName(name string, strict bool, yield func(value) error) error {
	invalid := func() error {
		return sqlerr.New(sqlerr.InvalidParameterValue, "string is not a valid identifier: %q", name)
	}
	rest := name
	for more := true; more; rest, more = strings.CutPrefix(rest, ".") {
		parts := leadingIdentifier.FindStringSubmatch(rest)
		if parts == nil {
			return invalid()
		}
		// As in a statement, only ASCII letters fold.
		folded := strings.Map(func(c rune) rune {
			if c < utf8.RuneSelf {
				return unicode.ToLower(c)
			}
			return c
		}, parts[2])
		if err := yield(value{Text: strings.ReplaceAll(parts[1], `""`, `"`) + folded}); err != nil {
			return err
		}
		rest = rest[len(parts[0]):]
	}
	if strict && rest != "" {
		return invalid()
	}
	return nil
}

var leadingUnicodeEscape = regexp.MustCompile(`^\\(?:u?([[:xdigit:]]{4})|\+([[:xdigit:]]{6})|U([[:xdigit:]]{8}))`)

func cutUnicodeEscape(text string) (c rune, rest string, err error) {
	parts := leadingUnicodeEscape.FindStringSubmatch(text)
	if parts == nil {
		return 0, "", sqlerr.New(sqlerr.SyntaxError, "invalid Unicode escape").WithHint(`Write \XXXX, \+XXXXXX, \uXXXX or \UXXXXXXXX.`)
	}
	code, _ := strconv.ParseInt(parts[1]+parts[2]+parts[3], 16, 64)
	if code == 0 || code > unicode.MaxRune {
		return 0, "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid Unicode code point: %04X", code)
	}
	return rune(code), text[len(parts[0]):], nil
}

func decodeUnicodeEscapes(text value) (value, error) {
	var out strings.Builder
	for rest := text.Text; ; {
		at := strings.IndexByte(rest, '\\')
		if at < 0 {
			return value{Text: out.String() + rest}, nil
		} else if strings.HasPrefix(rest[at:], `\\`) {
			out.WriteString(rest[:at+1])
			rest = rest[at+2:]
			continue
		}
		out.WriteString(rest[:at])
		c, after, err := cutUnicodeEscape(rest[at:])
		if err == nil && utf16.IsSurrogate(c) {
			var second rune
			second, after, err = cutUnicodeEscape(after)
			if c = utf16.DecodeRune(c, second); c == unicode.ReplacementChar {
				err = sqlerr.New(sqlerr.SyntaxError, "invalid Unicode surrogate pair")
			}
		}
		if rest = after; err != nil {
			return text, err
		}
		out.WriteRune(c)
	}
}
