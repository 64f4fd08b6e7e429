package expr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/maypok86/otter/v2"

	"lancegate/internal/expr/internal/regex"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

type regexpKey struct {
	pattern string
	options regex.Options
}

var compiledRegexps = otter.Must(&otter.Options[regexpKey, *regex.Regexp]{MaximumSize: 64})

// compileRegexp takes PostgreSQL's flag letters, apart from g.
func compileRegexp(pattern, flags string) (*regex.Regexp, error) {
	key := regexpKey{pattern: pattern}
	for _, flag := range flags {
		if !key.options.Set(flag) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	if re, found := compiledRegexps.GetIfPresent(key); found {
		return re, nil
	}
	key.pattern = strings.Clone(pattern)
	re, err := regex.Compile(key.pattern, key.options)
	if err == nil {
		compiledRegexps.Set(key, re)
	}
	return re, err
}

func addRegexpOperators(t table) {
	for _, name := range []string{"~", "!~", "~*", "!~*"} {
		flags := strings.Repeat("i", strings.Count(name, "*"))
		addPatternOperator(t, name, types{pgtypes.Text, pgtypes.Bpchar}, func(pattern string) (textTest, error) {
			re, err := compileRegexp(pattern, flags)
			return func(env *Env, text string) (bool, error) { return re.Matches(env.Context, text) }, err
		})
	}
}

// regexpCall is the arguments of a regexp function, whichever of them it has.
type regexpCall struct {
	env               *Env
	re                *regex.Regexp
	text, replacement string
	// from is a byte offset. nth counts matches from 1, and 0 is all of them.
	from, nth, group int
	wantsEnd         bool
}

// regexpSignature is the names of a function's arguments, which are PostgreSQL's and decide their meaning.
type regexpSignature struct {
	function string
	names    []string
	// mayBeGlobal allows the flag g.
	mayBeGlobal bool
}

// regexpIntegers holds the least value of each argument that is not text.
var regexpIntegers = map[string]int64{"start": 1, "N": 1, "endoption": 0, "subexpr": 0}

func (s regexpSignature) read(env *Env, args []value) (c regexpCall, err error) {
	c = regexpCall{env: env, text: args[0].Text, nth: 1}
	flags, hasNth := "", false
	for i, arg := range args[2:] {
		name := s.names[2+i]
		least, isInteger := regexpIntegers[name]
		if name == "N" && s.mayBeGlobal {
			least = 0
		}
		if isInteger && arg.Int < least || name == "endoption" && arg.Int > 1 {
			return c, sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "%s": %d`, strings.ToLower(name), arg.Int)
		}
		switch name {
		case "replacement":
			c.replacement = arg.Text
		case "flags":
			flags = arg.Text
		case "start":
			if c.from = charOffset(c.text, arg.Int-1); arg.Int-1 > int64(utf8.RuneCountInString(c.text)) {
				c.from++
			}
		case "N":
			c.nth, hasNth = int(arg.Int), true
		case "endoption":
			c.wantsEnd = arg.Int == 1
		default:
			c.group = int(arg.Int)
		}
	}
	if strings.Contains(flags, "g") && !s.mayBeGlobal {
		return c, sqlerr.New(sqlerr.InvalidParameterValue, `%s() does not support the "global" option`, s.function)
	} else if strings.Contains(flags, "g") && !hasNth {
		c.nth = 0
	}
	c.re, err = compileRegexp(args[1].Text, strings.ReplaceAll(flags, "g", ""))
	return c, err
}

// overloads adds a function for each number of arguments from the fewest on.
func (s regexpSignature) overloads(t table, fewest int, model Function) {
	var args types
	for _, name := range s.names {
		if _, isInteger := regexpIntegers[name]; isInteger {
			args = append(args, pgtypes.Int4)
		} else {
			args = append(args, pgtypes.Text)
		}
		if f := model; len(args) >= fewest {
			f.Name, f.Args, f.ArgNames = s.function, slices.Clone(args), s.names[:len(args)]
			t.add(&f)
		}
	}
}

func addRegexpFunctions(t table) {
	signature := func(name, others string) regexpSignature {
		mayBeGlobal := name == "regexp_replace" || name == "regexp_matches"
		return regexpSignature{function: name, names: strings.Fields("string pattern " + others), mayBeGlobal: mayBeGlobal}
	}
	scalar := func(s regexpSignature, fewest int, result pgtypes.Type, run func(regexpCall) (value, error)) {
		s.overloads(t, fewest, Function{Result: result, Body: func(env *Env, args []value) (value, error) {
			c, err := s.read(env, args)
			if err != nil {
				return pgtypes.Null, err
			}
			return run(c)
		}})
	}
	set := func(s regexpSignature, result pgtypes.Type, run func(regexpCall, func(value) error) error) {
		s.overloads(t, 2, Function{Result: result, Expand: func(env *Env, args []value, yield func(value) error) error {
			c, err := s.read(env, args)
			if err != nil {
				return err
			}
			return run(c, yield)
		}})
	}
	texts := arrayOf(pgtypes.Text)
	scalar(signature("regexp_like", "flags"), 2, pgtypes.Bool, regexpCall.like)
	scalar(signature("regexp_count", "start flags"), 2, pgtypes.Int4, regexpCall.count)
	scalar(signature("regexp_instr", "start N endoption flags subexpr"), 2, pgtypes.Int4, regexpCall.position)
	scalar(signature("regexp_substr", "start N flags subexpr"), 2, pgtypes.Text, regexpCall.substring)
	scalar(signature("regexp_replace", "replacement start N flags"), 3, pgtypes.Text, regexpCall.replace)
	scalar(signature("regexp_replace", "replacement flags"), 4, pgtypes.Text, regexpCall.replace)
	scalar(signature("regexp_match", "flags"), 2, texts, regexpCall.firstGroups)
	set(signature("regexp_matches", "flags"), texts, regexpCall.groups)
	set(signature("regexp_split_to_table", "flags"), pgtypes.Text, regexpCall.split)
	scalar(signature("regexp_split_to_array", "flags"), 2, texts, func(c regexpCall) (value, error) { return gatherItems(c.split) })
	scalar(signature("substring", ""), 2, pgtypes.Text, regexpCall.firstGroup)
	t.function("substring", types{pgtypes.Text, pgtypes.Text, pgtypes.Text}, pgtypes.Text, similarSubstring)
}
