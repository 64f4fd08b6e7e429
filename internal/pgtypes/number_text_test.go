package pgtypes

import (
	"flag"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var floatStride = flag.Uint("float-stride", 401, "the distance between the float32s that are printed; 1 tries all")

func checkFloatText(t *testing.T, x float32, got, want []byte) { //nolint:thelper // marking it on every call would take longer than the check
	if got, want = appendFloat32(got, x), appendFloat(want, float64(x), 32); string(got) != string(want) {
		t.Helper()
		t.Fatalf("%#x is written as %s, not %s", math.Float32bits(x), got, want)
	}
}

func TestFloat32TextIsThatOfStrconv(t *testing.T) {
	got, want := make([]byte, 1, 64), make([]byte, 1, 64)
	for raw := math.Float32bits(0.00009); raw < math.Float32bits(1.1e6); raw += uint32(*floatStride) {
		checkFloatText(t, math.Float32frombits(raw|raw<<31), got, want)
	}
	for n := range 5000 {
		checkFloatText(t, float32(n)/1024, got, want)
		checkFloatText(t, float32(n)/1000, got, want)
		checkFloatText(t, 300000+float32(n)/32, got, want)
	}
}

func TestIntegerTextIsThatOfStrconv(t *testing.T) {
	for n := int64(-3); n < 1e10; n += max(n/1000, 1) {
		for _, n := range []int64{n, int64(math.Pow10(int(n % 11))), int64(math.Pow10(int(n%11))) - 1} {
			require.Equal(t, "x"+strconv.FormatInt(n, 10), string(formatInteger([]byte("x"), Value{Int: n}, nil)))
		}
	}
}

func FuzzFloat32Text(f *testing.F) {
	for _, x := range []float64{0, math.Copysign(0, -1), 1e-4, 1e6, 999999.94, -0.5, 1e-45, math.Inf(-1), math.NaN()} {
		f.Add(float32(x))
	}
	f.Fuzz(func(t *testing.T, x float32) { checkFloatText(t, x, nil, nil) })
}
