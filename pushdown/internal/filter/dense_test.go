package filter

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func counted(first, n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(first + i)
	}
	return rows
}

func checkTwins[K int32 | int64](t *testing.T, lowest, highest K) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	values := []K{lowest, lowest + 1, -2, -1, 0, 1, 2, highest - 1, highest}
	pick := func() K { return values[random.IntN(len(values))] }
	for range 500 {
		keys := make([]K, 70)
		for i := range keys {
			keys[i] = pick()
		}
		only, rows := interval{int64(pick()), int64(pick())}, counted(random.IntN(10), random.IntN(60))
		if len(rows) > 0 && random.IntN(4) == 0 {
			rows = slices.Delete(rows, len(rows)/2, len(rows)/2+1)
		}
		twin := slices.Clone(rows)
		require.Equal(t, twin[:keepIntervalGo(twin, 0, twin, keys, only)], keepInterval(rows, keys, only), "%v of %v", only, keys)
	}
}

func TestIntervalKernelsMatchTwins(t *testing.T) {
	checkTwins[int32](t, math.MinInt32, math.MaxInt32)
	checkTwins[int64](t, math.MinInt64, math.MaxInt64)
}

// BenchmarkKernels measures each kernel beside its twin, on 784 keys that all pass.
func BenchmarkKernels(b *testing.B) {
	const n = 784
	rows, short, long := counted(0, n), make([]int32, n), make([]int64, n)
	for _, kernel := range []struct {
		name       string
		fast, twin func()
	}{
		{"keepShort", func() { keepInterval(rows, short, integers) }, func() { keepIntervalGo(rows, 0, rows, short, integers) }},
		{"keepLong", func() { keepInterval(rows, long, integers) }, func() { keepIntervalGo(rows, 0, rows, long, integers) }},
	} {
		for i, run := range []func(){kernel.fast, kernel.twin} {
			b.Run(kernel.name+[]string{"/chosen", "/twin"}[i], func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
