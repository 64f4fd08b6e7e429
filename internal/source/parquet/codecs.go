package parquet

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

func init() { //nolint:gochecknoinits // the library keeps its codecs in a global table, without a lock
	snappy, _ := compress.GetCodec(compress.Codecs.Snappy)
	raw, _ := compress.GetCodec(compress.Codecs.Lz4Raw)
	compress.RegisterCodec(compress.Codecs.Snappy, lenientSnappy{snappy})
	compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
}

// lenientSnappy takes no bytes for no values, as Java writes a page of NULLs in the second format of pages.
type lenientSnappy struct{ compress.Codec }

func (c lenientSnappy) DecodeWithError(into, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return into[:0], nil
	}
	return compress.Decode(c.Codec, into, data)
}

// hadoopLZ4 reads what Spark and Hive call lz4. Early writers in C++ gave a bare block the same name.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) DecodeWithError(into, data []byte) ([]byte, error) {
	if size, err := inflateFrames(into, data); err == nil {
		return into[:size], nil
	}
	return compress.Decode(c.Codec, into, data)
}

// inflateFrames reads frames that each give their inflated size and then blocks, each after its own size.
func inflateFrames(into, data []byte) (size int, _ error) {
	const word = 4
	for end := 0; len(data) > 0; {
		if len(data) < word {
			return 0, errNotFramed
		}
		n := int(binary.BigEndian.Uint32(data))
		if data = data[word:]; size == end && n <= len(into)-size {
			end += n
			continue
		} else if size == end || n > len(data) {
			return 0, errNotFramed
		}
		inflated, err := lz4.UncompressBlock(data[:n], into[size:end])
		if size, data = size+inflated, data[n:]; err != nil {
			return 0, err
		}
	}
	if size != len(into) {
		return 0, errNotFramed
	}
	return size, nil
}

var errNotFramed = errors.New("it does not have Hadoop's frames")
