package expr

import (
	"slices"
	"sync"

	"lancegate/internal/pgtypes"
)

// Short names for the tables of functions.
type (
	value = pgtypes.Value
	types = []pgtypes.Type
	body  = func(env *Env, args []value) (value, error)
)

// Form is how a call is written.
type Form uint8

// The forms.
const (
	FunctionForm Form = iota
	OperatorForm
	PostfixForm
	CastForm
)

// Function is one overload of a function, operator or aggregate.
type Function struct {
	Name   string
	Form   Form
	Args   []pgtypes.Type
	Result pgtypes.Type
	// SeesNulls is unset where any NULL argument makes the result NULL.
	SeesNulls bool
	// Volatile functions have effects, and run once for each row.
	Volatile bool
	// Body must not keep args. It may run on several goroutines at once.
	Body body
	// Expand stands in place of Body for a function that returns a set. It stops at the first error, yield's too.
	Expand func(env *Env, args []value, yield func(value) error) error
	// Accumulate stands in place of Body for an aggregate.
	Accumulate func(env *Env) Accumulator
	// WithinGroup marks an ordered-set aggregate. Its last arguments are those after ORDER BY, and rows arrive in that order.
	WithinGroup bool
	// Window marks a function that only a window can run. It has no Body.
	Window bool
	// Fields holds the OUT parameters. With several, the result is a record of them; a single one only names the column.
	Fields []pgtypes.Field
	// ArgNames allows named arguments, and Defaults holds the values of the last arguments where a call leaves them out.
	ArgNames []string
	Defaults []value
	// Distance is set for the functions that an index can order by.
	Distance *Distance
	// instantiate stands for a family of overloads. It returns the one for some argument types, or nil.
	instantiate func(args types) *Function
	// specialise returns a faster function for arguments of which some are now constants.
	specialise func(args []*Node) *Function
}

type overloadKey struct {
	name string
	form Form
}

// table holds every function by name.
type table map[overloadKey][]*Function

var functions = sync.OnceValue(func() table {
	t := table{}
	for _, add := range []func(table){
		addComparisons, addArithmetic, addNumerics, addStrings, addTimes, addJSON, addArrays, addVectors, addVectorMath, addAggregates, addSystem,
		addWindows, addBits, addAddresses,
	} {
		add(t)
	}
	return t
})

func (t table) add(f *Function) *Function {
	key := overloadKey{name: f.Name, form: f.Form}
	t[key] = append(t[key], f)
	return f
}

func (t table) function(name string, args types, result pgtypes.Type, run body) *Function {
	return t.add(&Function{Name: name, Args: args, Result: result, Body: run})
}

func (t table) operator(name string, args types, result pgtypes.Type, run body) {
	t.add(&Function{Name: name, Form: OperatorForm, Args: args, Result: result, Body: run})
}

// generic adds a polymorphic or variadic function. The types given to instantiate may be unknown, and
// the arguments are then converted implicitly to the Args of its result, which need not set Name or Form.
func (t table) generic(name string, form Form, instantiate func(args types) *Function) {
	t.add(&Function{Name: name, Form: form, instantiate: instantiate})
}

func unary(run func(a value) (value, error)) body {
	return func(_ *Env, args []value) (value, error) { return run(args[0]) }
}

func binary(run func(a, b value) (value, error)) body {
	return func(_ *Env, args []value) (value, error) { return run(args[0], args[1]) }
}

// Operator applies the operator whose operands have exactly the types of some nodes. There must be one.
func Operator(name string, args ...*Node) *Node {
	overloads := Overloads(name, OperatorForm)
	return overloads[slices.IndexFunc(overloads, func(f *Function) bool {
		return slices.EqualFunc(f.Args, args, func(t pgtypes.Type, arg *Node) bool { return arg.Type.Is(t) })
	})].Apply(args...)
}

// Overloads returns the candidates for a name.
func Overloads(name string, form Form) []*Function {
	return functions()[overloadKey{name: name, form: form}]
}

// instances returns the overloads that the candidates offer to a call with some argument types.
func instances(candidates []*Function, args []pgtypes.Type) []*Function {
	offered := make([]*Function, 0, len(candidates))
	for _, f := range candidates {
		if f.instantiate == nil {
			offered = append(offered, f)
		} else if instance := f.instantiate(args); instance != nil {
			instance.Name, instance.Form = f.Name, f.Form
			offered = append(offered, instance)
		}
	}
	return offered
}

// Resolve narrows candidates for some argument types by PostgreSQL's rules ("Type Conversion" in
// its manual). It returns none if nothing fits, and several if the call is ambiguous.
func Resolve(candidates []*Function, args []pgtypes.Type) []*Function {
	fitting := slices.DeleteFunc(instances(candidates, args), func(f *Function) bool {
		omitted := len(f.Args) - len(args)
		return omitted < 0 || omitted > len(f.Defaults) ||
			!slices.EqualFunc(args, f.Args[:len(args)], func(from, to pgtypes.Type) bool { return CanCast(from, to, Implicit) })
	})
	count := func(test func(given, wanted pgtypes.Type) bool) func(*Function) int {
		return func(f *Function) (n int) {
			for i, given := range args {
				n += int(pgtypes.BoolValue(test(given, f.Args[i])).Int)
			}
			return n
		}
	}
	known := slices.DeleteFunc(slices.Clone(args), pgtypes.Unknown.Is)
	sameAsKnown := count(func(_, wanted pgtypes.Type) bool { return len(known) > 0 && wanted.Is(known[0]) })
	if len(args) == 2 && len(known) == 1 && len(fitting) > 0 && fitting[0].Form == OperatorForm {
		// An untyped operand is first taken to be of the other one's type.
		if at := slices.IndexFunc(fitting, func(f *Function) bool { return sameAsKnown(f) == 2 }); at >= 0 {
			return fitting[at : at+1]
		}
	}
	for _, score := range []func(*Function) int{
		count(pgtypes.Type.Is),
		count(func(given, wanted pgtypes.Type) bool {
			return given.Is(wanted) || wanted.Info().Preferred && wanted.Info().Category == given.Info().Category
		}),
	} {
		fitting = best(fitting, score)
	}
	if len(fitting) > 1 {
		fitting = forUntyped(fitting, args)
	}
	// At last, untyped arguments are taken to be of the one type that all others have.
	acceptsKnown := count(func(given, wanted pgtypes.Type) bool {
		return len(known) > 0 && (given.Is(pgtypes.Unknown) || given.Is(known[0])) && CanCast(known[0], wanted, Implicit)
	})
	if last := best(fitting, acceptsKnown); len(last) == 1 && acceptsKnown(last[0]) == len(args) {
		return last
	}
	return fitting
}

// forUntyped prefers a string for each untyped argument, and then the preferred type of a category that all
// agree on. It narrows nothing unless every such argument gets a category.
func forUntyped(candidates []*Function, args []pgtypes.Type) []*Function {
	kept := slices.Clone(candidates)
	for i, given := range args {
		if !given.Is(pgtypes.Unknown) {
			continue
		}
		infoOf := func(f *Function) *pgtypes.Info { return f.Args[i].Info() }
		favoured := best(candidates, func(f *Function) int { return int(pgtypes.BoolValue(infoOf(f).Category == 'S').Int) })
		if slices.ContainsFunc(favoured, func(f *Function) bool { return infoOf(f).Category != infoOf(favoured[0]).Category }) {
			return candidates
		}
		favoured = best(favoured, func(f *Function) int { return int(pgtypes.BoolValue(infoOf(f).Preferred).Int) })
		kept = slices.DeleteFunc(kept, func(f *Function) bool { return !slices.Contains(favoured, f) })
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

// best keeps the candidates with the highest score, and none with a negative one.
func best(candidates []*Function, score func(*Function) int) []*Function {
	var kept []*Function
	highest := 0
	for _, candidate := range candidates {
		if points := score(candidate); points > highest {
			kept, highest = []*Function{candidate}, points
		} else if points == highest {
			kept = append(kept, candidate)
		}
	}
	return kept
}

// CommonType is the type to which the branches of a CASE, the items of an ARRAY and the like convert.
// If two belong to different categories, it returns both.
func CommonType(given []pgtypes.Type) (common, conflicting pgtypes.Type, ok bool) {
	common = pgtypes.Unknown
	for _, t := range given {
		switch {
		case t.Is(pgtypes.Unknown):
		case common.Is(pgtypes.Unknown):
			common = t
		case t.Info().Category != common.Info().Category:
			return common, t, false
		case !common.Info().Preferred && CanCast(common, t, Implicit) && !CanCast(t, common, Implicit):
			common = t
		}
	}
	if common.Is(pgtypes.Unknown) {
		common = pgtypes.Text
	}
	if slices.ContainsFunc(given, func(t pgtypes.Type) bool { return t != common }) {
		common = common.Bare()
	}
	return common, common, true
}
