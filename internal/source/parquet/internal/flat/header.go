package flat

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/thrift/lib/go/thrift"
)

// The kinds of page that hold values.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

// header is what matters of Parquet's PageHeader, and of the struct inside it that belongs to its kind.
type header struct {
	kind, plainBytes, storedBytes, rows int
	encoding, levelEncoding             parquet.Encoding
	levelBytes, repetitionBytes         int
	checksum                            uint32
	hasChecksum, isUncompressed         bool
}

// The fields of PageHeader that hold a struct, and outermost for the header itself.
const (
	outermost    = 0
	inData       = 5
	inDictionary = 7
	inDataV2     = 8
)

// set takes a number by the ids of its struct and its field.
func (h *header) set(within, id int16, number int32) {
	type field [2]int16
	switch (field{within, id}) {
	case field{outermost, 1}:
		h.kind = int(number)
	case field{outermost, 2}:
		h.plainBytes = int(number)
	case field{outermost, 3}:
		h.storedBytes = int(number)
	case field{outermost, 4}:
		h.checksum, h.hasChecksum = uint32(number), true
	case field{inData, 1}, field{inDictionary, 1}, field{inDataV2, 1}:
		h.rows = int(number)
	case field{inData, 2}, field{inDictionary, 2}, field{inDataV2, 4}:
		h.encoding = parquet.Encoding(number)
	case field{inData, 3}:
		h.levelEncoding = parquet.Encoding(number)
	case field{inDataV2, 5}:
		h.levelBytes = int(number)
	case field{inDataV2, 6}:
		h.repetitionBytes = int(number)
	}
}

type headerReader struct {
	input    *thrift.TMemoryBuffer
	protocol *thrift.TCompactProtocol
}

func newHeaderReader() headerReader {
	input := thrift.NewTMemoryBuffer()
	return headerReader{input: input, protocol: thrift.NewTCompactProtocolConf(input, &thrift.TConfiguration{})}
}

// read returns the size of the header at the start of some bytes.
func (r *headerReader) read(ctx context.Context, data []byte, h *header) (int, error) {
	*h, *r.input.Buffer = header{}, *bytes.NewBuffer(data)
	if err := r.readStruct(ctx, h, outermost); err != nil {
		*r = newHeaderReader() // the protocol remembers the structs that it is inside
		return 0, err
	}
	size := len(data) - r.input.Len()
	*r.input.Buffer = bytes.Buffer{}
	return size, nil
}

func (r *headerReader) readStruct(ctx context.Context, h *header, within int16) error {
	const isCompressed = 7
	for _, err := r.protocol.ReadStructBegin(ctx); ; {
		if err != nil {
			return err
		}
		var (
			kind thrift.TType
			id   int16
		)
		switch _, kind, id, err = r.protocol.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return r.protocol.ReadStructEnd(ctx)
		case kind == thrift.I32:
			var number int32
			number, err = r.protocol.ReadI32(ctx)
			h.set(within, id, number)
		case kind == thrift.BOOL && within == inDataV2 && id == isCompressed:
			var is bool
			is, err = r.protocol.ReadBool(ctx)
			h.isUncompressed = !is
		case kind == thrift.STRUCT && within == outermost && (id == inData || id == inDictionary || id == inDataV2):
			err = r.readStruct(ctx, h, id)
		default:
			err = r.protocol.Skip(ctx, kind)
		}
	}
}
