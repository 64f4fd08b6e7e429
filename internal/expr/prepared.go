package expr

import "lancegate/internal/pgtypes"

// preparation works out what to do for one argument, such as the name of a field or a template.
type preparation = func(argument value) (body, error)

// prepared gives a function its body, and runs the preparation only once if the argument at a position is constant.
func prepared(position int, declared Function, prepare preparation) *Function {
	general := &declared
	general.Body = func(env *Env, args []value) (value, error) {
		run, err := prepare(args[position])
		if err != nil {
			return pgtypes.Null, err
		}
		return run(env, args)
	}
	general.specialise = func(args []*Node) *Function {
		if constant := args[position]; constant.Kind == Const && !constant.Value.Null {
			if run, err := prepare(constant.Value); err == nil {
				special := *general
				special.Body, special.specialise = run, nil
				return &special
			}
		}
		return general
	}
	return general
}

func (t table) preparedAt(position int, name string, args types, result pgtypes.Type, prepare preparation) *Function {
	return t.add(prepared(position, Function{Name: name, Args: args, Result: result}, prepare))
}
