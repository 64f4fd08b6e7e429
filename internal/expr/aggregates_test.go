package expr

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
)

// Which rows meet in which accumulator is up to the engine, so SQL cases cannot be sure to reach Merge.
func TestMergingEqualsAdding(t *testing.T) {
	literals := map[pgtypes.Type]string{
		pgtypes.Int4: `-?[0-9]{1,9}`, pgtypes.Int8: `-?[1-8][0-9]{18}|[0-9]`, pgtypes.Numeric: `-?[0-9]{1,20}\.[0-9]{0,4}`,
		pgtypes.Float8: `-?[0-9]{1,2}\.[0-9]`, pgtypes.Bool: `t|f`, pgtypes.Vector: `\[[0-9],-[1-9]\]`,
	}
	for key, overloads := range functions() {
		for _, f := range overloads {
			if f.Accumulate == nil || len(f.Args) == 0 || literals[f.Args[0]] == "" || key.name == "any_value" {
				continue
			} else if _, merges := f.Accumulate(nil).(Merger); merges {
				t.Run(key.name+" "+f.Args[0].String(), rapid.MakeCheck(func(t *rapid.T) { checkMerge(t, f, literals[f.Args[0]]) }))
			}
		}
	}
}

func checkMerge(t *rapid.T, f *Function, literal string) {
	whole, parts := f.Accumulate(nil), []Accumulator{f.Accumulate(nil), f.Accumulate(nil), f.Accumulate(nil)}
	for _, part := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2}), 0, 8).Draw(t, "parts") {
		row := make([]value, len(f.Args))
		for i := range row {
			var err error
			row[i], err = f.Args[i].Info().Parse(rapid.StringMatching(literal).Draw(t, "value"), nil)
			require.NoError(t, err)
		}
		require.NoError(t, whole.Add(row))
		require.NoError(t, parts[part].Add(row))
	}
	require.NoError(t, parts[0].(Merger).Merge(parts[1]))
	require.NoError(t, parts[0].(Merger).Merge(parts[2]))
	wanted, err := whole.Result()
	require.NoError(t, err)
	got, err := parts[0].Result()
	require.NoError(t, err)
	switch {
	case f.Result.Is(pgtypes.Float8):
		// Rounding can leave a constant column a trace of variance, which decides whether a slope is NULL.
		if !wanted.Null && !got.Null {
			require.InDelta(t, wanted.Float(), got.Float(), 1e-6)
		}
	case wanted.Null:
		require.True(t, got.Null)
	default:
		require.Zero(t, f.Result.Info().Comparator()(wanted, got))
	}
}
