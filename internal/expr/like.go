package expr

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// textTest is a compiled pattern.
type textTest func(env *Env, text string) (bool, error)

// addPatternOperator adds an operator that a leading ! negates. A constant pattern is compiled once.
func addPatternOperator(t table, name string, subjects types, compile func(pattern string) (textTest, error)) {
	negated := name[0] == '!'
	for _, subject := range subjects {
		general := t.add(&Function{Name: name, Form: OperatorForm, Args: types{subject, pgtypes.Text}, Result: pgtypes.Bool})
		if subject.Is(pgtypes.Bytea) {
			general.Args[1] = subject
		}
		general.Body = func(env *Env, args []value) (value, error) {
			test, err := compile(args[1].Text)
			if err != nil {
				return pgtypes.Null, err
			}
			matches, err := test(env, args[0].Text)
			return pgtypes.BoolValue(matches != negated), err
		}
		general.specialise = func(args []*Node) *Function {
			if args[1].Kind != Const {
				return general
			}
			test, err := compile(args[1].Value.Text)
			if err != nil {
				return general
			}
			special := *general
			special.Body = func(env *Env, args []value) (value, error) {
				matches, err := test(env, args[0].Text)
				return pgtypes.BoolValue(matches != negated), err
			}
			return &special
		}
	}
}

func addLike(t table) {
	converted := func(convert func(string) string) func(string) (textTest, error) {
		return func(pattern string) (textTest, error) {
			test, err := compileLike(convert(pattern))
			return func(env *Env, text string) (bool, error) { return test(env, convert(text)) }, err
		}
	}
	for _, name := range []string{"~~", "!~~"} {
		addPatternOperator(t, name, types{pgtypes.Text, pgtypes.Bpchar}, compileLike)
		addPatternOperator(t, name+"*", types{pgtypes.Text, pgtypes.Bpchar}, converted(strings.ToLower))
		addPatternOperator(t, name, types{pgtypes.Bytea}, converted(fromLatin1))
	}
	text, bytea := pgtypes.Text, pgtypes.Bytea
	t.function("like_escape", types{text, text}, text, binary(func(pattern, escape value) (value, error) {
		return likeEscape(pattern.Text, escape.Text)
	}))
	t.function("like_escape", types{bytea, bytea}, bytea, binary(func(pattern, escape value) (value, error) {
		escaped, err := likeEscape(fromLatin1(pattern.Text), fromLatin1(escape.Text))
		if err != nil {
			return escaped, err
		}
		return toLatin1(escaped.Text)
	}))
	t.function("similar_to_escape", types{text}, text, unary(func(a value) (value, error) { return similarToRegexp(a.Text, `\`) }))
	t.function("similar_to_escape", types{text, text}, text, binary(func(a, b value) (value, error) { return similarToRegexp(a.Text, b.Text) }))
}

// maxSplitPattern keeps the list of pieces small.
const maxSplitPattern = 1 << 16

// compileLike turns a pattern whose only wildcard is % into searches for the pieces between.
func compileLike(pattern string) (textTest, error) {
	if trailing := len(pattern) - len(strings.TrimRight(pattern, `\`)); trailing%2 == 1 {
		return nil, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	} else if strings.ContainsAny(pattern, `_\`) || len(pattern) > maxSplitPattern {
		return func(env *Env, text string) (bool, error) { return like(env, text, pattern) }, nil
	}
	pieces := strings.Split(pattern, "%")
	if len(pieces) == 1 {
		return func(_ *Env, text string) (bool, error) { return text == pattern, nil }, nil
	}
	prefix, inner, suffix := pieces[0], pieces[1:len(pieces)-1], pieces[len(pieces)-1]
	return func(_ *Env, text string) (bool, error) {
		text, matches := strings.CutPrefix(text, prefix)
		if matches {
			text, matches = strings.CutSuffix(text, suffix)
		}
		for i := 0; matches && i < len(inner); i++ {
			_, text, matches = strings.Cut(text, inner[i])
		}
		return matches, nil
	}, nil
}

// like matches any LIKE pattern. After a mismatch only the latest % needs to take more, so it never takes exponential time.
func like(env *Env, text, pattern string) (bool, error) {
	var retryText, retryPattern string
	canRetry := false
	for steps := 1; text != "" || pattern != ""; steps++ {
		if err := env.checkEvery(steps); err != nil {
			return false, err
		}
		literal := strings.TrimPrefix(pattern, `\`)
		_, size := utf8.DecodeRuneInString(text)
		switch {
		case pattern == "%":
			return true, nil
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

// escapeCharacter returns the character after ESCAPE, or -1 for none.
func escapeCharacter(escape string) (rune, error) {
	c, size := utf8.DecodeRuneInString(escape)
	if size < len(escape) {
		return c, sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string").WithHint("The escape must be one character, or empty.")
	} else if escape == "" {
		return -1, nil
	}
	return c, nil
}

// likeEscape rewrites a pattern so that its escape character is the backslash.
func likeEscape(pattern, escape string) (value, error) {
	marker, err := escapeCharacter(escape)
	var out strings.Builder
	escaped := false
	for _, c := range pattern {
		switch {
		case escaped || c != marker && c != '\\':
			out.WriteRune(c)
		case c == marker:
			out.WriteByte('\\')
		default:
			out.WriteString(`\\`)
		}
		escaped = c == marker && !escaped
	}
	return value{Text: out.String()}, cmp.Or(err, checkTextSize(int64(out.Len())))
}

// similarToRegexp translates a pattern of SIMILAR TO. Two escaped double quotes enclose the part that substring returns.
func similarToRegexp(pattern, escape string) (value, error) {
	marker, err := escapeCharacter(escape)
	separators := []string{"){1,1}?(", "){1,1}(?:"}
	out := []byte("^(?:")
	// classStart is the length of out where the members of the open bracket expression begin.
	escaped, brackets, classStart := false, 0, 0
	for _, c := range pattern {
		switch {
		case escaped && c == '"' && brackets == 0:
			if len(separators) == 0 {
				return pgtypes.Null, sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter, "a SIMILAR pattern may have at most two escaped double quotes")
			}
			out, separators = append(out, separators[0]...), separators[1:]
		case escaped, c == '\\' && c != marker:
			out = utf8.AppendRune(append(out, '\\'), c)
		case c == marker:
		case brackets > 0:
			if members := string(out[classStart:min(len(out), classStart+2)]); c == ']' && members != "" && members != "^" {
				brackets--
			} else if c == '[' {
				brackets++
			}
			out = utf8.AppendRune(out, c)
		case c == '[':
			out = append(out, '[')
			brackets, classStart = 1, len(out)
		case similarMeanings[c] != "":
			out = append(out, similarMeanings[c]...)
		default:
			out = utf8.AppendRune(out, c)
		}
		escaped = c == marker && !escaped
	}
	return value{Text: string(out) + ")$"}, cmp.Or(err, checkTextSize(int64(len(out))))
}

var similarMeanings = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '.': `\.`, '^': `\^`, '$': `\$`}

func similarSubstring(env *Env, args []value) (value, error) {
	pattern, err := similarToRegexp(args[1].Text, args[2].Text)
	if err != nil {
		return pattern, err
	}
	re, err := compileRegexp(pattern.Text, "")
	if err != nil {
		return pattern, err
	}
	return regexpCall{env: env, re: re, text: args[0].Text, nth: 1}.firstGroup()
}
