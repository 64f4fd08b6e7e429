package pgtypes

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// agreesWithStrconv reports whether plainElement took the text.
func agreesWithStrconv(t *testing.T, text string) bool {
	t.Helper()
	text += "," + strings.Repeat("1", 60)
	got, size := plainElement(text)
	if size == 0 {
		return false
	}
	want, err := parseFloat(strings.TrimPrefix(text[:size-1], " "), 32)
	if err != nil || text[size-1] != ',' || math.Float32bits(got) != math.Float32bits(float32(want)) {
		t.Fatalf("%q gives %v, not %v (%v)", text[:size], got, float32(want), err)
	}
	return true
}

func TestPlainElementsRoundAsStrconvDoes(t *testing.T) {
	const rounds = 100_000
	random, taken := rand.New(rand.NewPCG(1, 1)), 0
	for range rounds {
		x := float32(random.NormFloat64() * math.Pow10(random.IntN(10)-4))
		if agreesWithStrconv(t, strconv.FormatFloat(float64(x), 'f', -1, 32)) {
			taken++
		}
		middle := (float64(x) + float64(math.Nextafter32(x, 0))) / 2
		agreesWithStrconv(t, strconv.FormatFloat(middle, 'f', random.IntN(24), 64))
	}
	require.Greater(t, taken, rounds*99/100)
}

func FuzzPlainElement(f *testing.F) {
	for _, text := range []string{
		"0", "-0", " -0.0", "1.", ".5", "-", "", "1..2", "1.2:", "1./", "1.\xb1", "1e5", "+1", "16777217.0", "123456789", "0.00000000000000000001",
		"99999999.99999999999", "99999999.9999999999999999", "0.9999999999999999999", "00000000.1", "1.00000005960464478",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agreesWithStrconv(t, text) })
}
