package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// The pseudo-types that stand for any type in a signature.
const (
	anyOID        = 2276
	anyArrayOID   = 2277
	anyElementOID = 2283
)

// Signature is a function, aggregate or operator as the catalog lists it.
type Signature struct {
	Function *Function
	Args     []uint32
	Result   uint32
}

// Parameter is an argument or an OUT parameter. Its Mode is IN, OUT or VARIADIC.
type Parameter struct {
	Mode, Name string
	Type       uint32
}

// Parameters returns the arguments, and then the OUT parameters.
func (s Signature) Parameters() (parameters []Parameter) {
	for i, arg := range s.Args {
		p := Parameter{Mode: "IN", Type: arg}
		if i < len(s.Function.ArgNames) {
			p.Name = s.Function.ArgNames[i]
		}
		if arg == anyOID {
			p.Mode = "VARIADIC"
		}
		parameters = append(parameters, p)
	}
	for _, field := range s.Function.Fields {
		parameters = append(parameters, Parameter{Mode: "OUT", Name: field.Name, Type: field.Type.OID})
	}
	return parameters
}

// Signatures lists the table of functions. The order of different names is not fixed.
func Signatures() []Signature {
	signatures := []Signature{{Function: Count, Result: Count.Result.OID}, {Function: Count, Args: []uint32{anyElementOID}, Result: Count.Result.OID}}
	for _, overloads := range functions() {
		for _, f := range overloads {
			if f.instantiate == nil {
				signatures = append(signatures, generalise(f, f))
			} else {
				signatures = append(signatures, f.familySignatures()...)
			}
		}
	}
	return signatures
}

// familySignatures finds out what a generic function takes by offering it arguments: whatever
// follows the type that is offered is polymorphic.
func (f *Function) familySignatures() (signatures []Signature) {
	const manyArgs, mostArgs = 20, 4
	offer := func(args types) *Function { return append(instances([]*Function{f}, args), nil)[0] }
	if many := offer(slices.Repeat(types{pgtypes.Text}, manyArgs)); many != nil && len(many.Args) == manyArgs {
		return []Signature{{Function: many, Args: []uint32{anyOID}, Result: many.Result.OID}}
	}
	shapes := [][2]types{{}}
	for arity := 0; arity <= mostArgs; arity++ {
		for _, shape := range shapes {
			if one, other := offer(shape[0]), offer(shape[1]); one != nil && other != nil && len(one.Args) == len(other.Args) {
				signatures = append(signatures, generalise(one, other))
				break
			}
		}
		shapes = longerShapes(shapes)
	}
	return signatures
}

// longerShapes adds each kind of argument to pairs of lists that differ only in their item type.
func longerShapes(shapes [][2]types) (longer [][2]types) {
	kinds := [][2]pgtypes.Type{{pgtypes.Date, pgtypes.UUID}, {arrayOf(pgtypes.Date), arrayOf(pgtypes.UUID)}, {pgtypes.Unknown, pgtypes.Unknown}}
	for _, shape := range shapes {
		for _, kind := range kinds {
			longer = append(longer, [2]types{append(slices.Clone(shape[0]), kind[0]), append(slices.Clone(shape[1]), kind[1])})
		}
	}
	return longer
}

func generalise(one, other *Function) Signature {
	common := func(a, b pgtypes.Type) uint32 {
		if a.Is(b) {
			return a.OID
		} else if a.IsArray() {
			return anyArrayOID
		}
		return anyElementOID
	}
	signature := Signature{Function: one, Result: common(one.Result, other.Result)}
	for i, arg := range one.Args {
		signature.Args = append(signature.Args, common(arg, other.Args[i]))
	}
	return signature
}
