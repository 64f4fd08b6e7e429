package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Coercion is how freely a value may change its type.
type Coercion uint8

// Each level allows the casts of those before it.
const (
	Implicit Coercion = iota
	Assignment
	Explicit
	never
)

type conversion = func(env *Env, v value) (value, error)

func unchanged(_ *Env, v value) (value, error) { return v, nil }

// CanCast reports whether a cast exists at a level.
func CanCast(from, to pgtypes.Type, level Coercion) bool {
	_, needed := findCast(from, to)
	return needed <= level
}

// Cast converts a node to a type, modifier included. CanCast must allow it.
func Cast(n *Node, to pgtypes.Type, level Coercion) *Node {
	if n.Type == to || n.Type.Is(to) && to.Mod < 0 && level != Explicit {
		return n
	}
	convert, _ := findCast(n.Type, to)
	name := "implicit"
	if level == Explicit && to.Mod >= 0 {
		name = "explicit" // which cuts strings where the other fails
	}
	return (&Function{Name: name, Form: CastForm, Args: types{n.Type}, Result: to, Body: func(env *Env, args []value) (value, error) {
		v, err := convert(env, args[0])
		if err != nil {
			return v, err
		}
		return to.Fit(v, level == Explicit)
	}}).Apply(n)
}

// numberTower lists the number types; each converts implicitly to those after it.
var numberTower = types{pgtypes.Int2, pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric, pgtypes.Float4, pgtypes.Float8}

func rank(tower types, t pgtypes.Type) int { return slices.IndexFunc(tower, t.Is) }

func isInteger(t pgtypes.Type) bool { return rank(numberTower[:3], t) >= 0 }

func isString(t pgtypes.Type) bool { return t.Info().Category == 'S' }

func isOID(t pgtypes.Type) bool { return t.Is(pgtypes.OID) || t.IsNamedOID() }

// sharesOIDs reports whether a cast between two kinds of oid makes sense.
func sharesOIDs(a, b pgtypes.Type) bool {
	within := func(pair ...pgtypes.Type) bool { return rank(pair, a) >= 0 && rank(pair, b) >= 0 }
	return !a.IsNamedOID() || !b.IsNamedOID() || within(pgtypes.Regproc, pgtypes.Regprocedure) || within(pgtypes.Regoper, pgtypes.Regoperator)
}

func implicitIf(condition bool) Coercion {
	if condition {
		return Implicit
	}
	return Assignment
}

func findCast(from, to pgtypes.Type) (conversion, Coercion) {
	switch {
	case from.Is(to):
		return unchanged, Implicit
	case from.Is(pgtypes.Unknown):
		return throughText(from, to), Implicit
	case isString(to):
		return toString(from, to)
	case to.Is(pgtypes.Regclass) && (from.Is(pgtypes.Text) || from.Is(pgtypes.Varchar)):
		return throughText(from, to), Implicit
	case isString(from):
		return throughText(from, to), Explicit
	case rank(numberTower, from) >= 0 && rank(numberTower, to) >= 0:
		return betweenNumbers(from, to), implicitIf(rank(numberTower, from) < rank(numberTower, to))
	case from.IsArray() && to.IsArray() && to.LowerBound() == 1:
		convert, level := findCast(from.Elem(), to.Elem())
		return func(env *Env, v value) (value, error) {
			return pgtypes.MapItems(v, func(item value) (value, error) { return convert(env, item) })
		}, level
	case from.IsVector() || to.IsVector():
		return vectorCast(from, to)
	case isBits(from) || isBits(to):
		return bitCast(from, to)
	case isTemporal(from) && isTemporal(to):
		return timeCast(from, to)
	}
	return otherCast(from, to)
}

func otherCast(from, to pgtypes.Type) (conversion, Coercion) {
	switch {
	case isOID(to) && (isOID(from) && sharesOIDs(from, to) || isInteger(from)):
		return func(_ *Env, v value) (value, error) {
			if v.Int > math.MaxUint32 || v.Int < 0 && from.Is(pgtypes.Int8) {
				return v, sqlerr.New(sqlerr.NumericValueOutOfRange, "OID out of range")
			}
			return value{Int: int64(uint32(v.Int))}, nil
		}, Implicit
	case isOID(from) && to.Is(pgtypes.Int4):
		return func(_ *Env, v value) (value, error) { return value{Int: int64(int32(v.Int))}, nil }, Assignment
	case isOID(from) && to.Is(pgtypes.Int8):
		return unchanged, Assignment
	case from.Is(pgtypes.Bool) && to.Is(pgtypes.Int4):
		return unchanged, Explicit
	case from.Is(pgtypes.Int4) && to.Is(pgtypes.Bool):
		return func(_ *Env, v value) (value, error) { return pgtypes.BoolValue(v.Int != 0), nil }, Explicit
	case from.Is(pgtypes.Char) && to.Is(pgtypes.Int4):
		return func(_ *Env, v value) (value, error) {
			return value{Int: int64(int8(from.Info().AppendBinary(nil, v)[0]))}, nil
		}, Explicit
	case from.Is(pgtypes.Int4) && to.Is(pgtypes.Char):
		return func(_ *Env, v value) (value, error) {
			if v.Int < math.MinInt8 || v.Int > math.MaxInt8 {
				return v, sqlerr.New(sqlerr.NumericValueOutOfRange, `"char" out of range`)
			}
			return to.Info().Receive([]byte{byte(v.Int)})
		}, Explicit
	case isJSON(from):
		return jsonCast(from, to)
	}
	return nil, never
}

func throughText(from, to pgtypes.Type) conversion {
	source, target := from.Info(), to.Info()
	if isString(from) || from.Is(pgtypes.Unknown) {
		return func(env *Env, v value) (value, error) { return target.Parse(v.Text, &env.Env) }
	}
	return func(env *Env, v value) (value, error) {
		text := source.AppendText(nil, v, &env.Env)
		if err := checkTextSize(int64(len(text))); err != nil {
			return v, err
		}
		return target.Parse(string(text), &env.Env)
	}
}

func toString(from, to pgtypes.Type) (conversion, Coercion) {
	convert := throughText(from, to)
	switch {
	case from.Is(pgtypes.Bool):
		return func(_ *Env, v value) (value, error) { return value{Text: strconv.FormatBool(v.IsTrue())}, nil }, Assignment
	case from.Is(pgtypes.Inet) && !to.Is(pgtypes.Name):
		return func(_ *Env, v value) (value, error) { return inetAsText(v), nil }, Assignment
	case from.Is(pgtypes.Bpchar):
		return func(env *Env, v value) (value, error) {
			return convert(env, value{Text: strings.TrimRight(v.Text, " ")})
		}, Implicit
	case from.Is(pgtypes.Name), from.Is(pgtypes.Char), from.Is(pgtypes.NodeTree):
		return convert, implicitIf(to.Is(pgtypes.Text))
	}
	return convert, implicitIf(isString(from))
}

func betweenNumbers(from, to pgtypes.Type) conversion {
	switch {
	case isInteger(from) && isInteger(to):
		return func(_ *Env, v value) (value, error) { return integerOf(to, v.Int, true) }
	case isInteger(from) && to.Is(pgtypes.Numeric):
		return func(_ *Env, v value) (value, error) { return value{Ref: apd.New(v.Int, 0)}, nil }
	case isInteger(from) && to.Is(pgtypes.Float4):
		return func(_ *Env, v value) (value, error) { return pgtypes.FloatValue(float64(float32(v.Int))), nil }
	case isInteger(from):
		return func(_ *Env, v value) (value, error) { return pgtypes.FloatValue(float64(v.Int)), nil }
	case from.Is(pgtypes.Numeric) && isInteger(to):
		return func(_ *Env, v value) (value, error) {
			if n, ok := pgtypes.SmallCoefficient(v.Numeric(), 0); ok {
				return integerOf(to, n, true)
			} else if v.Numeric().Form != apd.Finite {
				return v, sqlerr.Unsupported("cannot convert %s to %s", v.Numeric(), to)
			}
			n := pgtypes.Coefficient(v.Numeric(), 0)
			return integerOf(to, n.Int64(), n.IsInt64())
		}
	case from.Is(pgtypes.Numeric):
		size, parsed := 8*int(to.Info().Size), throughText(from, to)
		return func(env *Env, v value) (value, error) {
			if f, ok := pgtypes.NumericAsFloat(v.Numeric(), size); ok {
				return pgtypes.FloatValue(f), nil
			}
			return parsed(env, v)
		}
	case isInteger(to):
		return func(_ *Env, v value) (value, error) {
			n := math.RoundToEven(v.Float())
			return integerOf(to, int64(n), n >= -0x1p63 && n < 0x1p63)
		}
	case to.Is(pgtypes.Numeric):
		// PostgreSQL keeps only the digits that the float is sure of.
		digits := map[uint32]int{pgtypes.Float4.OID: 6, pgtypes.Float8.OID: 15}[from.OID]
		return func(_ *Env, v value) (value, error) { return pgtypes.FloatAsNumeric(v.Float(), digits) }
	}
	return func(_ *Env, v value) (value, error) { return floatOf(to, v.Float(), isInf(v), v.Float() == 0) }
}
