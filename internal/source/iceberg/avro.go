package iceberg

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// checkAvro holds the lengths in an Avro file's framing to its size, since the decoder reserves what they ask for.
func checkAvro(data []byte) error {
	const syncBytes = 16
	rest, isWhole := bytes.CutPrefix(data, []byte("Obj\x01"))
	number := func() int64 {
		n, size := binary.Varint(rest)
		isWhole, rest = isWhole && size > 0, rest[max(size, 0):]
		return n
	}
	skip := func(size int64) {
		if isWhole = isWhole && size >= 0 && size <= int64(len(rest)); isWhole {
			rest = rest[size:]
		}
	}
	for pairs := number(); isWhole && pairs != 0; pairs = number() {
		if pairs < 0 {
			pairs = -pairs
			number() // their size in bytes
		}
		for ; pairs > 0 && isWhole; pairs-- {
			skip(number())
			skip(number())
		}
	}
	for skip(syncBytes); isWhole && len(rest) > 0; skip(syncBytes) {
		number() // of records
		skip(number())
	}
	if !isWhole {
		return errors.New("it is not a whole Avro file")
	}
	return nil
}
