package codec

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
})

// DeflateLZ4 is the inverse of Inflate for LZ4.
func DeflateLZ4(plain []byte) ([]byte, error) {
	data := make([]byte, 4+lz4.CompressBlockBound(len(plain)))
	AppendUint(data[:0], uint64(len(plain)), 4)
	n, err := lz4.CompressBlock(plain, data[4:], nil)
	return data[:4+n], err
}

// DeflateEach compresses each value of a block on its own, with zstd. An empty value stays empty.
func DeflateEach(plain *Block) (Block, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return Block{}, err
	}
	coded := Block{Len: plain.Len, Offsets: make([]int, plain.Len+1)}
	for i := range plain.Len {
		if value := plain.Value(i); len(value) > 0 {
			coded.Data = encoder.EncodeAll(value, AppendUint(coded.Data, uint64(len(value)), 8))
		}
		coded.Offsets[i+1] = len(coded.Data)
	}
	return coded, nil
}
