package pgtypes

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// agreesWithStrconv reports whether a fast way took the text.
func agreesWithStrconv(t *testing.T, text string) bool {
	t.Helper()
	margin := strings.Repeat("1", plainWindow) + ","
	body := margin + text + "," + margin
	got, end := appendWholeElements(nil, body, len(margin))
	got, end = appendPlainElements(got, body, end)
	elements := strings.Split(body[len(margin):end], ",")
	if len(elements) != len(got)+1 || elements[len(got)] != "" {
		t.Fatalf("%q gives %v, and ends at %d", text, got, end)
	}
	for i, x := range got {
		want, err := parseFloat(strings.TrimPrefix(elements[i], " "), 32)
		if err != nil || math.Float32bits(x) != math.Float32bits(float32(want)) {
			t.Fatalf("%q gives %v, not %v (%v)", elements[i], x, float32(want), err)
		}
	}
	return len(got) > 0
}

func TestPlainElementsRoundAsStrconvDoes(t *testing.T) {
	const rounds = 100_000
	random, taken := rand.New(rand.NewPCG(1, 1)), 0
	for range rounds {
		x := float32(random.NormFloat64() * math.Pow10(-random.IntN(6)))
		if agreesWithStrconv(t, strconv.FormatFloat(float64(x), 'f', -1, 32)) {
			taken++
		}
		require.True(t, agreesWithStrconv(t, strconv.Itoa(random.IntN(10_000_000)>>random.IntN(24))))
		middle := (float64(x) + float64(math.Nextafter32(x, 0))) / 2
		agreesWithStrconv(t, strconv.FormatFloat(middle, 'f', random.IntN(24), 64))
	}
	require.Greater(t, taken, rounds*99/100)
}

func FuzzPlainElement(f *testing.F) {
	for _, text := range []string{
		"0", "007", "12345678", "1,22,333", "1:", "1\xb1", "-0", " -0.0", "1.", ".5", "-", "", "1..2", "1.2:", "1./", "1.\xb1", "1e5", "+1", "16777217.0", "123456789", "0.00000000000000000001",
		"99999999.99999999999", "99999999.9999999999999999", "9.999999999999999999", "9.200000000000000001", "1.5,-2.5, 3.5", "--1.5", "1.-5", "00000000.1", "1.00000005960464478",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agreesWithStrconv(t, text) })
}
