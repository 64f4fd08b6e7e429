package expr

import (
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// jsonAggregate gathers an array from one argument, or an object from two.
type jsonAggregate struct {
	jsonWriter
	of   jsonType
	args types
	// skipsNulls leaves out the rows whose value is NULL.
	skipsNulls bool
	// keys is set where no key may come twice.
	keys          map[string]bool
	rows, written int
}

func (j jsonType) addAggregates(t table) {
	for name, arity := range map[string]int{
		"_agg": 1, "_agg_strict": 1, "_object_agg": 2, "_object_agg_strict": 2, "_object_agg_unique": 2, "_object_agg_unique_strict": 2,
	} {
		t.generic(j.name+name, FunctionForm, func(args types) *Function {
			if len(args) != arity {
				return nil
			}
			return &Function{Args: untypedAsText(args), Result: j.Type, SeesNulls: true, Accumulate: func(env *Env) Accumulator {
				a := &jsonAggregate{jsonWriter: jsonWriter{env: env}, of: j, args: args, skipsNulls: strings.HasSuffix(name, "strict")}
				if a.write([]string{"[", "{ "}[arity-1]); strings.Contains(name, "unique") {
					a.keys = map[string]bool{}
				} else if arity == 1 && args[0].Is(pgtypes.Unknown) {
					a.err = errUntypedJSONInput()
				}
				return a
			}}
		})
	}
}

func (a *jsonAggregate) Add(args []value) error {
	of, v, before := a.args[len(args)-1], args[len(args)-1], len(a.text)
	a.rows++
	if a.separate(a.written, ", "); len(args) == 2 {
		a.addKey(args[0])
	} else if !v.Null && (of.IsArray() || of.Is(pgtypes.Record)) {
		a.separate(a.written, "\n ")
	}
	if v.Null && a.skipsNulls {
		a.text = a.text[:before]
	} else {
		a.value(of, v)
		a.written++
	}
	return a.err
}

func (a *jsonAggregate) addKey(key value) {
	start := len(a.text)
	if a.key(a.of, a.args[0], key); a.keys != nil && a.err == nil {
		quoted := string(a.text[start:])
		if a.keys[quoted] {
			a.err = sqlerr.New(sqlerr.DuplicateJSONKey, "duplicate JSON object key value: %s", quoted)
		}
		a.keys[quoted] = true
	}
	a.write(" : ")
}

func (a *jsonAggregate) Result() (value, error) {
	if a.rows == 0 {
		return pgtypes.Null, a.err
	}
	return a.result(a.of, []string{"]", " }"}[len(a.args)-1])
}
