package expr

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// textForm returns what a client would see of a value that is not NULL.
func textForm(env *Env, t pgtypes.Type, v value) string {
	if t.Is(pgtypes.Text) {
		return v.Text
	}
	return string(t.Info().AppendText(nil, v, &env.Env))
}

// untypedAsText returns the argument types of a function that takes anything.
func untypedAsText(args types) types {
	typed := make(types, len(args))
	for i, arg := range args {
		if typed[i] = arg.Bare(); arg.Is(pgtypes.Unknown) {
			typed[i] = pgtypes.Text
		}
	}
	return typed
}

func addFormatting(t table) {
	text := pgtypes.Text
	// variadic adds a function of some texts, and then of at least some values of any type.
	variadic := func(name string, texts, fewest int, run func(env *Env, of types, args []value) (value, error)) {
		t.generic(name, FunctionForm, func(args types) *Function {
			if len(args) < texts+fewest {
				return nil
			}
			of := append(slices.Repeat(types{text}, texts), untypedAsText(args[texts:])...)
			return &Function{Args: of, Result: text, SeesNulls: true, Body: func(env *Env, args []value) (value, error) {
				if texts > 0 && args[0].Null {
					return pgtypes.Null, nil
				}
				return run(env, of, args)
			}}
		})
	}
	variadic("concat", 0, 1, func(env *Env, of types, args []value) (value, error) { return joinTextForms(env, of, args, "") })
	variadic("concat_ws", 1, 1, func(env *Env, of types, args []value) (value, error) {
		return joinTextForms(env, of[1:], args[1:], args[0].Text)
	})
	variadic("format", 1, 0, func(env *Env, of types, args []value) (value, error) {
		return (&formatter{env: env, types: of, args: args, rest: args[0].Text}).run()
	})
	t.function("quote_ident", types{text}, text, unary(func(a value) (value, error) { return sizedText(Identifier(a.Text)) }))
	for _, name := range []string{"quote_literal", "quote_nullable"} {
		t.generic(name, FunctionForm, func(args types) *Function {
			if len(args) != 1 {
				return nil
			}
			args = untypedAsText(args)
			asText, _ := findCast(args[0], text)
			return &Function{Args: args, Result: text, SeesNulls: name == "quote_nullable", Body: func(env *Env, args []value) (value, error) {
				if args[0].Null {
					return value{Text: "NULL"}, nil
				}
				v, err := asText(env, args[0])
				if err != nil {
					return v, err
				}
				return sizedText(QuoteLiteral(v.Text))
			}}
		})
	}
}

func joinTextForms(env *Env, of types, args []value, separator string) (value, error) {
	var out boundedText
	before := ""
	for i, arg := range args {
		if !arg.Null {
			out.write(before)
			out.write(textForm(env, of[i], arg))
			before = separator
		}
	}
	return out.result()
}

// formatter is one call of format. Its template is argument 0, so positions index the others.
type formatter struct {
	env   *Env
	types types
	args  []value
	rest  string
	// used is the position of the latest argument taken.
	used int
	out  boundedText
}

func (f *formatter) fail(code sqlerr.Code, message string) {
	if f.out.err == nil {
		f.out.err = sqlerr.New(code, "%s", message)
	}
}

func (f *formatter) take(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

func (f *formatter) run() (value, error) {
	for f.out.err == nil && f.rest != "" {
		plain, rest, found := strings.Cut(f.rest, "%")
		f.out.write(plain)
		if f.rest = rest; f.take("%") {
			f.out.write("%")
		} else if found {
			f.specifier()
		}
	}
	return f.out.result()
}

func (f *formatter) number() (n int64, found bool) {
	after := strings.TrimLeft(f.rest, "0123456789")
	digits := f.rest[:len(f.rest)-len(after)]
	n, err := strconv.ParseInt(digits, 10, 32)
	if f.rest = after; err != nil && digits != "" {
		f.fail(sqlerr.NumericValueOutOfRange, "number is out of range")
	}
	return n, digits != ""
}

// position reads n$, or returns 0.
func (f *formatter) position() int {
	before := f.rest
	n, found := f.number()
	if !found || !f.take("$") {
		f.rest = before
		return 0
	} else if n == 0 {
		f.fail(sqlerr.InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1")
	}
	return int(n)
}

// argument returns the text of the argument at a position, or of the next one for 0.
func (f *formatter) argument(position int) value {
	if f.used++; position > 0 {
		f.used = position
	}
	if f.used >= len(f.args) {
		f.fail(sqlerr.InvalidParameterValue, "too few arguments for format()")
		return pgtypes.Null
	} else if f.args[f.used].Null {
		return pgtypes.Null
	}
	return value{Text: textForm(f.env, f.types[f.used], f.args[f.used])}
}

// width is negative for padding on the right.
func (f *formatter) width() int64 {
	onRight := false
	for f.take("-") {
		onRight = true
	}
	width, found := f.number()
	if !found && f.take("*") {
		if given := f.argument(f.position()); !given.Null && f.out.err == nil {
			given, f.out.err = pgtypes.Int4.Info().Parse(given.Text, nil)
			width = given.Int
		}
	}
	if onRight {
		return min(width, -width)
	}
	return width
}

func (f *formatter) specifier() {
	position := f.position()
	width := f.width()
	var text string
	switch {
	case f.take("s"):
		text = f.argument(position).Text
	case f.take("I"):
		name := f.argument(position)
		if text = Identifier(name.Text); name.Null {
			f.fail(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
		}
	case f.take("L"):
		literal := f.argument(position)
		if text = QuoteLiteral(literal.Text); literal.Null {
			text = "NULL"
		}
	default:
		f.fail(sqlerr.InvalidParameterValue, "a format() specifier must end in s, I or L; write %% for a percent sign")
	}
	length := int64(utf8.RuneCountInString(text))
	f.out.repeat(" ", width-length)
	f.out.write(text)
	f.out.repeat(" ", -width-length)
}
