package fileset

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/damagetest"
	"lancegate/internal/sqlerr"
)

func vectorOf(t require.TestingT, rows ...uint64) []byte {
	bitmap := roaring64.BitmapOf(rows...)
	bitmap.RunOptimize()
	data, err := bitmap.MarshalBinary()
	require.NoError(t, err)
	return append(binary.LittleEndian.AppendUint32(nil, portableMagic), data...)
}

func TestVectorsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfDistinct(rapid.OneOf(rapid.Uint64Max(40), rapid.Uint64Max(1<<34)), rapid.ID).Draw(t, "rows")
		got := []uint64{}
		require.NoError(t, MarkVector(vectorOf(t, want...), int64(len(want)), func(row int64) error {
			got = append(got, uint64(row))
			return nil
		}))
		slices.Sort(want)
		require.Equal(t, want, got)
	})
}

func FuzzVector(f *testing.F) {
	whole := vectorOf(f, 1, 2, 3, 4, 5, 70_000, 1<<33)
	for at := range whole {
		f.Add(whole[:at], int64(7))
		for _, flip := range damagetest.Flips {
			f.Add(slices.Concat(whole[:at], []byte{whole[at] ^ flip}, whole[at+1:]), int64(7))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, count int64) {
		marked := int64(0)
		if damagetest.Survives(t, "a vector", func() error {
			return MarkVector(data, count, func(int64) error {
				if marked++; marked > 1<<20 {
					return sqlerr.Corrupt("no file is so long")
				}
				return nil
			})
		}) == nil {
			assert.Equal(t, count, marked)
		}
	})
}

// A model gives each file the commits that wrote its rows, and copies them wherever a step may.
func TestChangesAreWholeFilesOfNewRowsOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live, order := map[string]string{"a": "old", "b": "old"}, []string{"a", "b"}
		steps := make([]Step, rapid.IntRange(0, 5).Draw(t, "steps"))
		for i := range steps {
			step, rows := Step{Writes: rapid.Bool().Draw(t, "writes"), Copies: rapid.Bool().Draw(t, "copies")}, ""
			if step.Writes {
				rows = "new"
			}
			for _, key := range order {
				if live[key] != "" && rapid.Bool().Draw(t, "removes") {
					if step.Removed = append(step.Removed, key); step.Copies {
						rows += live[key]
					}
					delete(live, key)
				}
			}
			if key := string(rune('c' + i)); rows != "" {
				step.Added, live[key], order = []string{key}, rows, append(order, key)
			}
			steps[i] = step
		}
		want, isMixed := map[string]bool{}, false
		for key, rows := range live {
			if strings.Contains(rows, "new") {
				want[key], isMixed = true, isMixed || strings.Contains(rows, "old")
			}
		}
		if got, err := written(steps); isMixed {
			require.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported), err)
		} else {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
