package codec

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

func flatOf(bits int) *pb.Compression {
	return &pb.Compression{Flat: &pb.Compression_Flat{Bits: uint64(bits)}}
}

func inlineOf(wordBits int) *pb.Compression {
	return &pb.Compression{InlineBitpack: &pb.Compression_InlineBitpack{Bits: uint64(wordBits)}}
}

func outOfLineOf(wordBits, bits int) *pb.Compression {
	return &pb.Compression{OutOfLineBitpack: &pb.Compression_OutOfLineBitpack{Bits: uint64(wordBits), Packed: flatOf(bits)}}
}

func plain(values []uint64, width int) (data []byte) {
	for _, value := range values {
		data = AppendUint(data, value, width)
	}
	return data
}

func requireDamage(t *testing.T, err error) {
	t.Helper()
	require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted), "got %v", err)
}

// packGroup lays out up to 1,024 values one bit at a time, unlike the decoder, which moves words.
func packGroup(values []uint64, wordBits, bits int) []byte {
	packed, lanes := make([]byte, 128*bits), 1024/wordBits
	for lane := range lanes {
		for row := range wordBits {
			index := []int{0, 4, 2, 6, 1, 5, 3, 7}[row/8]*16 + row%8*128 + lane
			for bit := 0; bit < bits && index < len(values); bit++ {
				inLane := row*bits + bit
				at := (inLane/wordBits*lanes+lane)*wordBits + inLane%wordBits
				packed[at/8] |= byte(values[index]>>bit&1) << (at % 8)
			}
		}
	}
	return packed
}

func TestBitPackingOfEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, wordBits := range []int{8, 16, 32, 64} {
		for bits := range wordBits + 1 {
			values, width := make([]uint64, 1024+3), wordBits/8
			for i := range values {
				values[i] = random.Uint64() >> (64 - bits)
			}
			whole, tail := packGroup(values[:1024], wordBits, bits), packGroup(values[1024:], wordBits, bits)
			header := AppendUint(nil, uint64(bits), width)
			for name, c := range map[string]struct {
				compression *pb.Compression
				data        []byte
			}{
				"inline":      {inlineOf(wordBits), slices.Concat(header, whole, header, tail)},
				"padded tail": {outOfLineOf(wordBits, bits), slices.Concat(whole, tail)},
				"raw tail":    {outOfLineOf(wordBits, bits), slices.Concat(whole, plain(values[1024:], width))},
			} {
				block, err := Whole(nil, c.compression, c.data, len(values))
				require.NoError(t, err)
				require.Equal(t, plain(values, width), block.Data, "%s, %d of %d bits", name, bits, wordBits)
				if bits > 0 {
					_, err = Whole(nil, c.compression, c.data[:len(c.data)-1], len(values))
					requireDamage(t, err)
				}
			}
		}
	}
}

func TestRunLengths(t *testing.T) {
	runs, lengths := []uint64{7, 200, 7, 0, 9}, []byte{1, 255, 0, 3, 100}
	var values []uint64
	for i, value := range runs {
		values = append(values, slices.Repeat([]uint64{value}, int(lengths[i]))...)
	}
	for _, width := range []int{1, 2, 4, 8} {
		c := &pb.Compression{RunLength: &pb.Compression_RunLength{Values: flatOf(8 * width), Lengths: flatOf(8)}}
		block, err := Chunk(nil, c, [][]byte{plain(runs, width), lengths}, len(values))
		require.NoError(t, err)
		require.Equal(t, plain(values, width), block.Data)

		joined := slices.Concat(AppendUint(nil, uint64(len(runs)*width), 8), plain(runs, width), lengths)
		block, err = Whole(nil, c, joined, 300)
		require.NoError(t, err)
		require.Equal(t, plain(values[:300], width), block.Data)
		total, _ := RunTotal(c, joined)
		require.Len(t, values, total)
		_, err = Whole(nil, c, joined, len(values)+1)
		requireDamage(t, err)
	}
}

func TestFSST(t *testing.T) {
	symbols := []string{"vectors ", "lake", "ö", "\xff"}
	table := []byte{byte(len(symbols)), 0, 0, 1, 'T', 'S', 'S', 'F'}
	for _, symbol := range symbols {
		table = append(table, (symbol + "????????")[:8]...)
	}
	for _, symbol := range symbols {
		table = append(table, byte(len(symbol)))
	}
	texts, coded := []string{"", "lake", strings.Repeat("vectors ", 99), "a größer lake\xff\xfe", ""}, Block{Offsets: []int{0}}
	for _, text := range texts {
		var codes []byte
		for text != "" {
			if code := slices.IndexFunc(symbols, func(s string) bool { return strings.HasPrefix(text, s) }); code >= 0 {
				codes, text = append(codes, byte(code)), text[len(symbols[code]):]
			} else {
				codes, text = append(codes, 255, text[0]), text[1:]
			}
		}
		coded.AppendValue(codes)
	}
	block, err := ExpandFSST(nil, table, &coded)
	require.NoError(t, err)
	for i, text := range texts {
		require.Equal(t, text, string(block.Value(i)))
	}
	for _, code := range []byte{4, 255} {
		_, err = ExpandFSST(nil, table, &Block{Len: 1, Data: []byte{code}, Offsets: []int{0, 1}})
		requireDamage(t, err)
	}
	_, err = ExpandFSST(nil, table, &Block{Len: 2, Data: []byte{255, 0}, Offsets: []int{0, 1, 2}})
	requireDamage(t, err)
	table[3] = 0
	block, err = ExpandFSST(nil, table, &coded)
	require.NoError(t, err)
	require.Equal(t, coded, block, "a table that is switched off changes nothing")
}

func TestGeneralCompressors(t *testing.T) {
	text := bytes.Repeat([]byte("a lake of vectors "), 500)
	block := make([]byte, lz4.CompressBlockBound(len(text)))
	n, err := lz4.CompressBlock(text, block, nil)
	require.NoError(t, err)
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	frame, size := encoder.EncodeAll(text, nil), binary.LittleEndian.AppendUint64(nil, uint64(len(text)))
	for _, c := range []struct {
		scheme int32
		data   []byte
	}{{LZ4, slices.Concat(size[:4], block[:n])}, {Zstd, slices.Concat(size, frame)}, {Zstd, frame}} {
		got, err := Inflate(c.scheme, c.data)
		require.NoError(t, err)
		require.Equal(t, text, got)
		_, err = Inflate(c.scheme, c.data[:len(c.data)-3])
		requireDamage(t, err)
	}
	_, err = Inflate(9, text)
	require.ErrorContains(t, err, "scheme 9 is not supported")
}

func TestADeclaredSizeAloneAllocatesNothing(t *testing.T) {
	few := bytes.Repeat([]byte{1}, 64)
	runs := &pb.Compression{RunLength: &pb.Compression_RunLength{Values: flatOf(64), Lengths: flatOf(8)}}
	decoders := map[string]func() error{
		"lz4": func() error { _, err := Inflate(LZ4, append([]byte{0, 0, 0, 0x40}, few...)); return err },
		// The frame's header declares 1 GB of content in one segment.
		"zstd": func() error {
			_, err := Inflate(Zstd, slices.Concat(zstdMagic, []byte{0xa0, 0, 0, 0, 0x40}, few))
			return err
		},
	}
	for name, c := range map[string]*pb.Compression{"flat": flatOf(64), "inline": inlineOf(64), "out of line": outOfLineOf(64, 1), "runs": runs} {
		decoders[name] = func() error { _, err := Whole(nil, c, few, MaxValues/2); return err }
	}
	for name, decode := range decoders {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		requireDamage(t, decode())
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20), name)
	}
}
