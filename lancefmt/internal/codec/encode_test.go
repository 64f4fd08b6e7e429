package codec

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/lancefmt/internal/pb"
)

func TestPackingMatchesTheLayoutBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, wordBits := range []int{8, 16, 32, 64} {
		for used := range wordBits + 1 {
			values, width := make([]uint64, 1+random.IntN(3*PackedGroup)), wordBits/8
			for i := range values {
				values[i] = random.Uint64() >> (64 - used)
			}
			group := values[:min(len(values), PackedGroup)]
			needed := bits.Len64(slices.Max(group))
			inline := PackInline(plain(group, width), width)
			require.Equal(t, append(AppendUint(nil, uint64(needed), width), packGroup(group, wordBits, needed)...), inline)
			require.Len(t, inline, InlineSize(plain(group, width), width))

			packed := PackOutOfLine(plain(values, width), width, used)
			require.Len(t, packed, OutOfLineSize(len(values), width, used))
			block, err := Whole(nil, outOfLineOf(wordBits, used), packed, len(values))
			require.NoError(t, err)
			require.Equal(t, plain(values, width), block.Data, "%d of %d bits", used, wordBits)
		}
	}
}

// compressible makes strings from a few pieces of any bytes, with some noise between them.
func compressible(random *rand.Rand, count int) Block {
	noise := func(n int) (data []byte) {
		for range n {
			data = append(data, []byte{0, fsstEscape, byte(random.Uint32())}[random.IntN(3)])
		}
		return data
	}
	pieces := make([][]byte, 1+random.IntN(40))
	for i := range pieces {
		pieces[i] = noise(4 + random.IntN(12))
	}
	block := Block{Offsets: []int{0}}
	for range count {
		var value []byte
		for range random.IntN(6) {
			value = slices.Concat(value, pieces[random.IntN(len(pieces))], noise(random.IntN(8)/7))
		}
		block.AppendValue(value)
	}
	return block
}

func requireFSSTRoundTrip(t *testing.T, values *Block) (size int) {
	t.Helper()
	symbols := TrainFSST(values)
	coded := symbols.Compress(values)
	expanded, err := ExpandFSST(nil, symbols.Table(), &coded)
	require.NoError(t, err)
	require.Equal(t, values.Offsets, expanded.Offsets)
	require.True(t, bytes.Equal(values.Data, expanded.Data))
	return len(coded.Data)
}

func TestFSSTShrinksRepeatedPieces(t *testing.T) {
	for seed := range uint64(20) {
		values := compressible(rand.New(rand.NewPCG(seed, 0)), 2000)
		require.Less(t, requireFSSTRoundTrip(t, &values), len(values.Data)/2, "seed %d", seed)
	}
}

func TestDistinctNumbersValuesAsTheyCome(t *testing.T) {
	values := compressible(rand.New(rand.NewPCG(3, 3)), 20_000)
	seen, want := NewDistinct(&values), map[string]uint32{}
	for i := range values.Len {
		if _, known := want[string(values.Value(i))]; !known {
			want[string(values.Value(i))] = uint32(len(want))
		}
		index := seen.Index(values.Value(i))
		require.Equal(t, want[string(values.Value(i))], index)
		require.Equal(t, string(values.Value(i)), string(seen.Values.Value(int(index))))
	}
}

func TestASampleTellsDiverseValues(t *testing.T) {
	const n, limit = 400_000, 100_000
	for distinct, isDiverse := range map[int]bool{1: false, limit: false, n: true} {
		values := Block{Len: n, Width: 4}
		for i := range n {
			values.Data = AppendUint(values.Data, uint64(i/(n/distinct)), 4)
		}
		require.Equal(t, isDiverse, LooksDiverse(&values, limit), "%d values", distinct)
	}
}

func FuzzEncodersAreUndone(f *testing.F) {
	f.Add([]byte("one,two,,one,\xff\x00\xff,two"))
	f.Add(bytes.Repeat([]byte{7}, 2100))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, width := range []int{1, 2, 4, 8} {
			integers := data[:len(data)/width*width]
			runs := WholeRuns(integers, width)
			require.LessOrEqual(t, len(runs)-8, RunsSize(integers, width))
			c := &pb.Compression{RunLength: &pb.Compression_RunLength{Values: flatOf(8 * width), Lengths: flatOf(8)}}
			block, err := Whole(nil, c, runs, len(integers)/width)
			require.NoError(t, err)
			require.Equal(t, string(integers), string(block.Data))
		}
		deflated, err := DeflateLZ4(data)
		require.NoError(t, err)
		inflated, err := Inflate(LZ4, deflated)
		require.NoError(t, err)
		require.Equal(t, string(data), string(inflated))

		values := Block{Offsets: []int{0}}
		for value := range bytes.SplitSeq(append(data, '.'), []byte(",")) {
			values.AppendValue(value)
		}
		requireFSSTRoundTrip(t, &values)
		coded, err := DeflateEach(&values)
		require.NoError(t, err)
		undone, err := PerValue(&pb.Compression{General: &pb.Compression_General{Scheme: &pb.Compression_Scheme{Id: Zstd}}}, &coded)
		require.NoError(t, err)
		require.Equal(t, values, undone)
	})
}
