package codec

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"lancegate/internal/sqlerr"
)

// The general-purpose compressors, by their ids in a page layout.
const (
	LZ4  = 1
	Zstd = 2
)

// The most that each format can expand. Four bytes of zstd can fill a block of 128 KiB.
const (
	maxLZ4Ratio  = 255
	maxZstdRatio = 32 << 10
)

var (
	zstdMagic   = []byte{0x28, 0xb5, 0x2f, 0xfd}
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBytes), zstd.WithDecoderConcurrency(0))
	})
)

// Inflate undoes a general-purpose compressor.
func Inflate(scheme int32, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, nil
	}
	switch scheme {
	case LZ4:
		return inflateLZ4(data)
	case Zstd:
		return inflateZstd(data)
	}
	return nil, sqlerr.Unsupported("Lance compression scheme %d is not supported", scheme)
}

func inflateLZ4(data []byte) ([]byte, error) {
	cursor := Cursor{Data: data}
	size := cursor.Uint(4)
	if cursor.failed || size > uint64(len(data))*maxLZ4Ratio {
		return nil, short("an LZ4 buffer")
	}
	plain := make([]byte, size)
	if size == 0 {
		return plain, nil
	}
	if n, err := lz4.UncompressBlock(cursor.Rest(), plain); err != nil || n != len(plain) {
		return nil, sqlerr.Corrupt("an LZ4 buffer does not decompress")
	}
	return plain, nil
}

// inflateZstd reads a frame after its 8-byte size. Early writers left the size out.
func inflateZstd(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, zstdMagic) && len(data) > 8 {
		data = data[8:]
	}
	// The decoder allocates the size that a frame declares before it reads any block.
	var header zstd.Header
	if header.Decode(data) == nil && header.FrameContentSize > uint64(len(data))*maxZstdRatio {
		return nil, short("a zstd buffer")
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	plain, err := decoder.DecodeAll(data, nil)
	if err != nil {
		return nil, sqlerr.Corrupt("a zstd buffer does not decompress: %v", err)
	}
	return plain, nil
}
