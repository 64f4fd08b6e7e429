package expr

import (
	"strings"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// charOffset returns the bytes in the first n characters of a text, or in all if it has fewer.
func charOffset(text string, n int64) int {
	for at := range text {
		if n--; n < 0 {
			return at
		}
	}
	return len(text)
}

// stringUnit is what positions count: characters in text, and bytes in bytea.
type stringUnit struct {
	of     pgtypes.Type
	count  func(s string) int
	offset func(s string, n int64) int
}

func addSubstrings(t table) {
	characters := stringUnit{of: pgtypes.Text, count: utf8.RuneCountInString, offset: charOffset}
	bytes := stringUnit{
		of: pgtypes.Bytea, count: func(s string) int { return len(s) },
		offset: func(s string, n int64) int { return int(min(max(n, 0), int64(len(s)))) },
	}
	integer := pgtypes.Int4
	for _, u := range []stringUnit{characters, bytes} {
		for _, name := range []string{"substring", "substr"} {
			t.function(name, types{u.of, integer}, u.of, binary(func(a, from value) (value, error) { return u.from(a.Text, from.Int), nil }))
			t.function(name, types{u.of, integer, integer}, u.of, u.substring)
		}
		t.function("overlay", types{u.of, u.of, integer}, u.of, u.overlay)
		t.function("overlay", types{u.of, u.of, integer, integer}, u.of, u.overlay)
		t.function("position", types{u.of, u.of}, integer, binary(u.position))
		for _, name := range []string{"btrim", "ltrim", "rtrim"} {
			trim := t.function(name, types{u.of, u.of}, u.of, binary(func(a, set value) (value, error) {
				return u.trim(a.Text, set.Text, name != "rtrim", name != "ltrim"), nil
			}))
			if u.of.Is(pgtypes.Text) {
				trim.Defaults = []value{{Text: " "}}
			}
		}
	}
	text := pgtypes.Text
	t.function("strpos", types{text, text}, integer, binary(characters.position))
	t.function("left", types{text, integer}, text, binary(func(a, n value) (value, error) {
		if n.Int < 0 {
			n.Int += int64(utf8.RuneCountInString(a.Text))
		}
		return value{Text: a.Text[:charOffset(a.Text, n.Int)]}, nil
	}))
	t.function("right", types{text, integer}, text, binary(func(a, n value) (value, error) {
		if n.Int >= 0 {
			n.Int -= int64(utf8.RuneCountInString(a.Text))
		}
		return value{Text: a.Text[charOffset(a.Text, -n.Int):]}, nil
	}))
}

func (u stringUnit) from(s string, position int64) value {
	return value{Text: s[u.offset(s, position-1):]}
}

func errNegativeLength() error {
	return sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")
}

func (u stringUnit) substring(_ *Env, args []value) (value, error) {
	start, length := args[1].Int, args[2].Int
	if length < 0 {
		return pgtypes.Null, errNegativeLength()
	}
	rest := u.from(args[0].Text, start).Text
	return value{Text: rest[:u.offset(rest, start+length-max(start, 1))]}, nil
}

func (u stringUnit) overlay(_ *Env, args []value) (value, error) {
	s, start, length := args[0].Text, args[2].Int, int64(u.count(args[1].Text))
	if len(args) > 3 {
		length = args[3].Int
	}
	if start < 1 {
		return pgtypes.Null, errNegativeLength()
	}
	resume, err := integerOf(pgtypes.Int4, start+length, true)
	out := boundedText{err: err}
	out.write(s[:u.offset(s, start-1)])
	out.write(args[1].Text)
	out.write(u.from(s, resume.Int).Text)
	return out.result()
}

func (u stringUnit) position(s, sought value) (value, error) {
	before, _, found := strings.Cut(s.Text, sought.Text)
	if !found {
		return value{}, nil
	}
	return value{Int: int64(u.count(before) + 1)}, nil
}

func (u stringUnit) trim(s, set string, left, right bool) value {
	if u.of.Is(pgtypes.Bytea) {
		var isMember [256]bool
		for _, c := range []byte(set) {
			isMember[c] = true
		}
		for left && s != "" && isMember[s[0]] {
			s = s[1:]
		}
		for right && s != "" && isMember[s[len(s)-1]] {
			s = s[:len(s)-1]
		}
		return value{Text: s}
	}
	isMember := func(c rune) bool { return strings.ContainsRune(set, c) }
	if len(set) > 64 { // searching it for each character would take quadratic time
		dropped := translation(set, "")
		isMember = func(c rune) bool { return dropped(c) < 0 }
	}
	if left {
		s = strings.TrimLeftFunc(s, isMember)
	}
	if right {
		s = strings.TrimRightFunc(s, isMember)
	}
	return value{Text: s}
}

func addSplits(t table) {
	text := pgtypes.Text
	t.function("split_part", types{text, text, pgtypes.Int4}, text, splitPart)
	nullWord := []value{pgtypes.Null}
	t.add(&Function{Name: "string_to_table", Args: types{text, text, text}, Result: text, SeesNulls: true, Defaults: nullWord, Expand: splitText})
	t.add(&Function{
		Name: "string_to_array", Args: types{text, text, text}, Result: arrayOf(text), SeesNulls: true, Defaults: nullWord,
		Body: func(env *Env, args []value) (value, error) {
			if args[0].Null {
				return pgtypes.Null, nil
			}
			return gatherItems(func(yield func(value) error) error { return splitText(env, args, yield) })
		},
	})
}

func splitPart(_ *Env, args []value) (value, error) {
	text, delimiter, n := args[0].Text, args[1].Text, args[2].Int
	switch {
	case n == 0:
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "field position must not be zero")
	case delimiter == "" && n*n == 1:
		return args[0], nil
	case delimiter == "":
		return value{}, nil
	case n < 0:
		n += int64(strings.Count(text, delimiter)) + 2
	}
	for part := range strings.SplitSeq(text, delimiter) {
		if n--; n == 0 {
			return value{Text: part}, nil
		}
	}
	return value{}, nil
}

// splitText takes a text, a delimiter, which if NULL splits into characters, and a word that stands for NULL.
func splitText(_ *Env, args []value, yield func(value) error) error {
	text, delimiter, nullWord := args[0], args[1], args[2]
	emit := func(part string) error {
		if !nullWord.Null && part == nullWord.Text {
			return yield(pgtypes.Null)
		}
		return yield(value{Text: part})
	}
	switch {
	case text.Null || text.Text == "":
		return nil
	case delimiter.Null:
		delimiter.Text = ""
	case delimiter.Text == "":
		return emit(text.Text)
	}
	for part := range strings.SplitSeq(text.Text, delimiter.Text) {
		if err := emit(part); err != nil {
			return err
		}
	}
	return nil
}
