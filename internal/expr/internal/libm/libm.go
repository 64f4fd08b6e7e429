// Package libm calls the C library's elementary functions, as PostgreSQL does. Go's own often differ
// from them in the last bit, which shows in a printed result.
package libm

/*
#cgo LDFLAGS: -lm
#include <math.h>
*/
import "C"

// Unary holds the functions of one argument by their names in C.
var Unary = map[string]func(float64) float64{
	"exp":   func(x float64) float64 { return float64(C.exp(C.double(x))) },
	"log":   func(x float64) float64 { return float64(C.log(C.double(x))) },
	"log10": func(x float64) float64 { return float64(C.log10(C.double(x))) },
	"cbrt":  func(x float64) float64 { return float64(C.cbrt(C.double(x))) },
	"sin":   func(x float64) float64 { return float64(C.sin(C.double(x))) },
	"cos":   func(x float64) float64 { return float64(C.cos(C.double(x))) },
	"tan":   func(x float64) float64 { return float64(C.tan(C.double(x))) },
	"asin":  func(x float64) float64 { return float64(C.asin(C.double(x))) },
	"acos":  func(x float64) float64 { return float64(C.acos(C.double(x))) },
	"atan":  func(x float64) float64 { return float64(C.atan(C.double(x))) },
	"sinh":  func(x float64) float64 { return float64(C.sinh(C.double(x))) },
	"cosh":  func(x float64) float64 { return float64(C.cosh(C.double(x))) },
	"tanh":  func(x float64) float64 { return float64(C.tanh(C.double(x))) },
	"asinh": func(x float64) float64 { return float64(C.asinh(C.double(x))) },
	"acosh": func(x float64) float64 { return float64(C.acosh(C.double(x))) },
	"atanh": func(x float64) float64 { return float64(C.atanh(C.double(x))) },
	"erf":   func(x float64) float64 { return float64(C.erf(C.double(x))) },
	"erfc":  func(x float64) float64 { return float64(C.erfc(C.double(x))) },
}

// Pow returns x to the power of y.
func Pow(x, y float64) float64 { return float64(C.pow(C.double(x), C.double(y))) }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 { return float64(C.atan2(C.double(y), C.double(x))) }
