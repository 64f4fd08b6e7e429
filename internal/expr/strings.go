package expr

import (
	"strings"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addStrings(t table) {
	text := pgtypes.Text
	t.operator("||", types{text, text}, text, binary(concatenate))
	t.operator("||", types{pgtypes.Bytea, pgtypes.Bytea}, pgtypes.Bytea, binary(concatenate))
	for name, convert := range map[string]func(string) string{"lower": strings.ToLower, "upper": strings.ToUpper} {
		t.function(name, types{text}, text, unary(func(a value) (value, error) { return value{Text: convert(a.Text)}, nil }))
	}
	characters := unary(func(a value) (value, error) { return value{Int: int64(utf8.RuneCountInString(a.Text))}, nil })
	octets := unary(func(a value) (value, error) { return value{Int: int64(len(a.Text))}, nil })
	t.function("length", types{text}, pgtypes.Int4, characters)
	t.function("char_length", types{text}, pgtypes.Int4, characters)
	t.function("length", types{pgtypes.Bytea}, pgtypes.Int4, octets)
	for _, sized := range (types{text, pgtypes.Bpchar, pgtypes.Bytea}) {
		t.function("octet_length", types{sized}, pgtypes.Int4, octets)
	}
	for _, name := range []string{"~~", "!~~", "~~*", "!~~*"} {
		negated, ignoresCase := name[0] == '!', strings.HasSuffix(name, "*")
		for _, subject := range (types{text, pgtypes.Bpchar}) {
			t.operator(name, types{subject, text}, pgtypes.Bool, binary(func(a, b value) (value, error) {
				if ignoresCase {
					a.Text, b.Text = strings.ToLower(a.Text), strings.ToLower(b.Text)
				}
				matches, err := like(a.Text, b.Text)
				return pgtypes.BoolValue(matches != negated), err
			}))
		}
	}
	for name, result := range map[string]pgtypes.Type{"->": pgtypes.JSONB, "->>": text} {
		t.operator(name, types{pgtypes.JSONB, text}, result, binary(func(a, b value) (value, error) {
			return pgtypes.JSONBMember(a, b.Text, result == text)
		}))
		t.operator(name, types{pgtypes.JSONB, pgtypes.Int4}, result, binary(func(a, b value) (value, error) {
			return pgtypes.JSONBMember(a, b.Int, result == text)
		}))
	}
}

func concatenate(a, b value) (value, error) {
	const maxLength = 1<<30 - 1 // PostgreSQL's MaxAllocSize
	if len(a.Text)+len(b.Text) > maxLength {
		return a, sqlerr.New(sqlerr.ProgramLimitExceeded, "a value cannot exceed %d bytes", maxLength)
	}
	return value{Text: a.Text + b.Text}, nil
}

// like matches a LIKE pattern. After a mismatch only the latest % needs to take more, so it never takes exponential time.
func like(text, pattern string) (bool, error) {
	if trailing := len(pattern) - len(strings.TrimRight(pattern, `\`)); trailing%2 == 1 {
		return false, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	var retryText, retryPattern string
	canRetry := false
	for text != "" || pattern != "" {
		literal := strings.TrimPrefix(pattern, `\`)
		_, size := utf8.DecodeRuneInString(text)
		switch {
		case strings.HasPrefix(pattern, "%"):
			pattern = pattern[1:]
			retryText, retryPattern, canRetry = text, pattern, true
		case text != "" && strings.HasPrefix(pattern, "_"):
			text, pattern = text[size:], pattern[1:]
		case text != "" && strings.HasPrefix(literal, text[:size]):
			text, pattern = text[size:], literal[size:]
		case canRetry && retryText != "":
			_, size = utf8.DecodeRuneInString(retryText)
			retryText = retryText[size:]
			text, pattern = retryText, retryPattern
		default:
			return false, nil
		}
	}
	return true, nil
}
