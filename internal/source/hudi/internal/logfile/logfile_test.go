package logfile

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// framed returns a delete block of instant 7.
func framed(content []byte) []byte {
	body := binary.BigEndian.AppendUint64([]byte("\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x017"), uint64(len(content)))
	body = append(append(body, content...), 0, 0, 0, 0)
	block := append(binary.BigEndian.AppendUint64([]byte(magic), uint64(len(body)+8)), body...)
	return binary.BigEndian.AppendUint64(block, uint64(len(block)))
}

func TestBlocksAfterATornOneAreFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "content")
		whole := framed(content)
		torn := whole[:rapid.IntRange(0, len(whole)-1).Draw(t, "cut")]
		blocks, isTorn := Parse(slices.Concat(whole, torn, whole))
		require.Equal(t, slices.Repeat([]Block{{Kind: Delete, Instant: "7", Content: content}}, 2), blocks)
		require.Equal(t, len(torn) > 0, isTorn)
	})
}

// deletions holds key a without an order, and key b with the long 3 and the text x.
const deletions = "\x00\x00\x00\x03\x00\x00\x00\x15" + "\x04" + "\x02\x02a\x00\x04\x00" + "\x02\x02b\x00\x18\x02\x04\x06\x06\x0e\x02x\x00" + "\x00"

func TestDeletions(t *testing.T) {
	got, err := Block{Content: []byte(deletions)}.Deletions()
	require.NoError(t, err)
	assert.Equal(t, []Deletion{{Key: "a"}, {Key: "b", Order: []Typed{{pgtypes.Int8, pgtypes.Value{Int: 3}}, {pgtypes.Text, pgtypes.Value{Text: "x"}}}}}, got)
}

func FuzzParse(f *testing.F) {
	f.Add(framed([]byte(deletions)))
	f.Fuzz(func(t *testing.T, data []byte) {
		blocks, _ := Parse(data)
		for _, block := range append(blocks, Block{Content: data}) {
			_, ofRecords := block.Records()
			_, ofDeletions := block.Deletions()
			assert.False(t, sqlerr.Is(ofRecords, sqlerr.InternalError) || sqlerr.Is(ofDeletions, sqlerr.InternalError))
		}
	})
}
