package expr

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addStrings(t table) {
	for _, add := range []func(table){
		addLengths, addSubstrings, addRewrites, addSplits, addLike, addRegexpOperators, addRegexpFunctions, addFormatting, addUnquoting, addBinaryStrings,
	} {
		add(t)
	}
	text := pgtypes.Text
	t.operator("||", types{text, text}, text, binary(concatenate))
	t.operator("||", types{pgtypes.Bytea, pgtypes.Bytea}, pgtypes.Bytea, binary(concatenate))
	startsWith := binary(func(a, b value) (value, error) { return pgtypes.BoolValue(strings.HasPrefix(a.Text, b.Text)), nil })
	t.operator("^@", types{text, text}, pgtypes.Bool, startsWith)
	t.function("starts_with", types{text, text}, pgtypes.Bool, startsWith)
	t.function("ascii", types{text}, pgtypes.Int4, unary(func(a value) (value, error) {
		first, _ := utf8.DecodeRuneInString(cmp.Or(a.Text, "\x00"))
		return value{Int: int64(first)}, nil
	}))
	t.function("chr", types{pgtypes.Int4}, text, unary(func(a value) (value, error) {
		if a.Int < 0 {
			return a, sqlerr.New(sqlerr.InvalidParameterValue, "character number must be positive")
		} else if a.Int == 0 || !utf8.ValidRune(rune(a.Int)) {
			return a, sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", a.Int)
		}
		return value{Text: string(rune(a.Int))}, nil
	}))
}

func concatenate(a, b value) (value, error) {
	if err := checkTextSize(int64(len(a.Text) + len(b.Text))); err != nil {
		return a, err
	}
	return value{Text: a.Text + b.Text}, nil
}

func addLengths(t table) {
	characters := unary(func(a value) (value, error) { return value{Int: int64(utf8.RuneCountInString(a.Text))}, nil })
	for _, name := range []string{"length", "char_length", "character_length"} {
		t.function(name, types{pgtypes.Text}, pgtypes.Int4, characters)
	}
	octets := unary(func(a value) (value, error) { return value{Int: int64(len(a.Text))}, nil })
	t.function("length", types{pgtypes.Bytea}, pgtypes.Int4, octets)
	t.function("octet_length", types{pgtypes.Bpchar}, pgtypes.Int4, octets)
	for _, sized := range (types{pgtypes.Text, pgtypes.Bytea}) {
		t.function("octet_length", types{sized}, pgtypes.Int4, octets)
		t.function("bit_length", types{sized}, pgtypes.Int4, unary(func(a value) (value, error) {
			return integerOf(pgtypes.Int4, 8*int64(len(a.Text)), true)
		}))
	}
}

func addRewrites(t table) {
	text := pgtypes.Text
	for name, convert := range map[string]func(string) string{
		"lower": strings.ToLower, "upper": strings.ToUpper, "initcap": capitaliseWords, "reverse": reverseCharacters,
	} {
		t.function(name, types{text}, text, unary(func(a value) (value, error) { return value{Text: convert(a.Text)}, nil }))
	}
	t.function("repeat", types{text, pgtypes.Int4}, text, binary(func(a, count value) (value, error) {
		var out boundedText
		out.repeat(a.Text, count.Int)
		return out.result()
	}))
	t.function("replace", types{text, text, text}, text, func(_ *Env, args []value) (value, error) {
		subject, from, to := args[0].Text, args[1].Text, args[2].Text
		if from == "" {
			return args[0], nil
		} else if err := checkTextSize(int64(len(subject) + strings.Count(subject, from)*(len(to)-len(from)))); err != nil {
			return pgtypes.Null, err
		}
		return value{Text: strings.ReplaceAll(subject, from, to)}, nil
	})
	t.function("translate", types{text, text, text}, text, func(_ *Env, args []value) (value, error) {
		return value{Text: strings.Map(translation(args[1].Text, args[2].Text), args[0].Text)}, nil
	})
	for _, name := range []string{"lpad", "rpad"} {
		t.function(name, types{text, pgtypes.Int4, text}, text, func(_ *Env, args []value) (value, error) {
			return padText(args[0].Text, args[1].Int, args[2].Text, name == "lpad")
		}).Defaults = []value{{Text: " "}}
	}
}

func capitaliseWords(text string) string {
	var out strings.Builder
	inWord := false
	for _, c := range text {
		if inWord {
			out.WriteRune(unicode.ToLower(c))
		} else {
			out.WriteRune(unicode.ToUpper(c))
		}
		inWord = unicode.IsLetter(c) || '0' <= c && c <= '9'
	}
	return out.String()
}

func reverseCharacters(text string) string {
	out := make([]byte, len(text))
	for at, c := range text {
		utf8.EncodeRune(out[len(text)-at-utf8.RuneLen(c):], c)
	}
	return string(out)
}

// translation maps each character of from to the one at its place in to, or to -1 if there is none.
func translation(from, to string) func(rune) rune {
	mapping := map[rune]rune{}
	for _, c := range from {
		replacement, size := utf8.DecodeRuneInString(to)
		if to = to[size:]; size == 0 {
			replacement = -1
		}
		mapping[c] = cmp.Or(mapping[c], replacement)
	}
	return func(c rune) rune { return cmp.Or(mapping[c], c) }
}

func padText(text string, width int64, fill string, onLeft bool) (value, error) {
	missing := width - int64(utf8.RuneCountInString(text))
	if missing <= 0 || fill == "" {
		return value{Text: text[:charOffset(text, width)]}, nil
	}
	var out boundedText
	if !onLeft {
		out.write(text)
	}
	fillWidth := int64(utf8.RuneCountInString(fill))
	out.repeat(fill, missing/fillWidth)
	out.write(fill[:charOffset(fill, missing%fillWidth)])
	if onLeft {
		out.write(text)
	}
	return out.result()
}
