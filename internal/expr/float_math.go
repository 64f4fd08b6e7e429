package expr

import (
	"math"

	"lancegate/internal/expr/internal/libm"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const radiansPerDegree = math.Pi / 180

func errNegativeRoot() error {
	return sqlerr.New(sqlerr.InvalidArgumentForPower, "cannot take square root of a negative number")
}

func checkLogarithm(x float64) error {
	if x == 0 {
		return sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	} else if x < 0 {
		return sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	}
	return nil
}

func checkPower(base, exponent float64) error {
	if base == 0 && exponent < 0 {
		return sqlerr.New(sqlerr.InvalidArgumentForPower, "zero raised to a negative power is undefined")
	} else if base < 0 && math.Floor(exponent) < exponent {
		return sqlerr.New(sqlerr.InvalidArgumentForPower, "a negative number raised to a non-integer power yields a complex result")
	}
	return nil
}

// floatFunction adds a function whose arguments are out of range where it turns a number into NaN.
func (t table) floatFunction(name string, f func(float64) float64) *Function {
	return t.function(name, types{pgtypes.Float8}, pgtypes.Float8, unary(func(a value) (value, error) {
		result := f(a.Float())
		if math.IsNaN(result) && !math.IsNaN(a.Float()) {
			return a, sqlerr.New(sqlerr.NumericValueOutOfRange, "input is out of range")
		}
		return pgtypes.FloatValue(result), nil
	}))
}

func addFloatMath(t table) {
	float := pgtypes.Float8
	one, pair := types{float}, types{float, float}
	for _, name := range []string{"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"} {
		t.floatFunction(name, libm.Unary[name])
	}
	tan, exp := libm.Unary["tan"], libm.Unary["exp"]
	t.floatFunction("cot", func(x float64) float64 { return 1 / tan(x) })
	t.floatFunction("trunc", math.Trunc)
	t.floatFunction("sign", func(x float64) float64 { return float64(pgtypes.BoolValue(x > 0).Int - pgtypes.BoolValue(x < 0).Int) })
	t.operator("||/", one, float, t.floatFunction("cbrt", libm.Unary["cbrt"]).Body)
	t.operator("|/", one, float, t.function("sqrt", one, float, unary(func(a value) (value, error) {
		if a.Float() < 0 {
			return a, errNegativeRoot()
		}
		return pgtypes.FloatValue(math.Sqrt(a.Float())), nil
	})).Body)
	t.function("exp", one, float, unary(func(a value) (value, error) { return floatOf(float, exp(a.Float()), isInf(a), isInf(a)) }))
	for name, logarithm := range map[string]func(float64) float64{"ln": libm.Unary["log"], "log": libm.Unary["log10"], "log10": libm.Unary["log10"]} {
		t.function(name, one, float, unary(func(a value) (value, error) {
			return pgtypes.FloatValue(logarithm(a.Float())), checkLogarithm(a.Float())
		}))
	}
	t.power(pair, func(a, b value) (value, error) {
		if err := checkPower(a.Float(), b.Float()); err != nil {
			return a, err
		}
		return floatOf(float, libm.Pow(a.Float(), b.Float()), isInf(a) || isInf(b), a.Float() == 0 || isInf(a) || isInf(b))
	})
	t.function("pi", nil, float, func(*Env, []value) (value, error) { return pgtypes.FloatValue(math.Pi), nil })
	t.function("degrees", one, float, unary(func(a value) (value, error) { return floatOf(float, a.Float()/radiansPerDegree, isInf(a), true) }))
	t.function("radians", one, float, unary(func(a value) (value, error) { return floatOf(float, a.Float()*radiansPerDegree, true, a.Float() == 0) }))
	t.function("atan2", pair, float, binary(func(y, x value) (value, error) { return pgtypes.FloatValue(libm.Atan2(y.Float(), x.Float())), nil }))
	addDegrees(t)
	addInverseDegrees(t)
}

func (t table) power(pair types, run func(base, exponent value) (value, error)) {
	t.operator("^", pair, pair[0], binary(run))
	t.function("power", pair, pair[0], binary(run))
	t.function("pow", pair, pair[0], binary(run))
}

// addDegrees adds trigonometry in degrees. It scales the library's results so that those for 30, 45 and 60 degrees are exact.
func addDegrees(t table) {
	sin, cos := libm.Unary["sin"], libm.Unary["cos"]
	inRadians := func(degrees float64) float64 { return degrees * radiansPerDegree }
	sin30, versin60 := sin(inRadians(30)), 1-cos(inRadians(60))
	smallSine := func(x float64) float64 { return sin(inRadians(x)) / sin30 / 2 }
	smallCosine := func(x float64) float64 { return 1 - (1-cos(inRadians(x)))/versin60/2 }
	sineAndCosine := func(x float64) (sine, cosine float64) {
		sineSign, cosineSign := 1.0, 1.0
		if x = math.Mod(x, 360); x < 0 {
			x, sineSign = -x, -1
		}
		if x > 180 {
			x, sineSign = 360-x, -sineSign
		}
		if x > 90 {
			x, cosineSign = 180-x, -1
		}
		if sine, cosine = smallCosine(90-x), smallSine(90-x); x <= 30 {
			sine = smallSine(x)
		}
		if x <= 60 {
			cosine = smallCosine(x)
		}
		return sineSign * sine, cosineSign * cosine
	}
	sine45, cosine45 := sineAndCosine(45)
	// Adding zero turns -0 into 0.
	for name, of := range map[string]func(sine, cosine float64) float64{
		"sind": func(sine, _ float64) float64 { return sine },
		"cosd": func(_, cosine float64) float64 { return cosine },
		"tand": func(sine, cosine float64) float64 { return sine/cosine/(sine45/cosine45) + 0 },
		"cotd": func(sine, cosine float64) float64 { return cosine/sine/(cosine45/sine45) + 0 },
	} {
		t.floatFunction(name, func(x float64) float64 { return of(sineAndCosine(x)) })
	}
}

func addInverseDegrees(t table) {
	asin, acos, atan := libm.Unary["asin"], libm.Unary["acos"], libm.Unary["atan"]
	asinHalf, acosHalf, atanOne := asin(0.5), acos(0.5), atan(1)
	angles := func(x float64) (ofSine, ofCosine float64) {
		if x <= 0.5 {
			ofSine = float64(asin(x) / asinHalf * 30)
			return ofSine, 90 - ofSine
		}
		ofCosine = float64(acos(x) / acosHalf * 60)
		return 90 - ofCosine, ofCosine
	}
	t.floatFunction("asind", func(x float64) float64 {
		angle, _ := angles(math.Abs(x))
		return math.Copysign(angle, x)
	})
	t.floatFunction("acosd", func(x float64) float64 {
		ofSine, ofCosine := angles(math.Abs(x))
		if x < 0 {
			return 90 + ofSine
		}
		return ofCosine
	})
	t.floatFunction("atand", func(x float64) float64 { return atan(x) / atanOne * 45 })
	t.function("atan2d", types{pgtypes.Float8, pgtypes.Float8}, pgtypes.Float8, binary(func(y, x value) (value, error) {
		return pgtypes.FloatValue(libm.Atan2(y.Float(), x.Float()) / atanOne * 45), nil
	}))
}
