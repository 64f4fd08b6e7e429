// Package flat decodes the usual kind of Parquet column straight into Arrow's buffers: numbers or strings that are not nested,
// in plain or dictionary pages. The library's readers allocate several times the size of their result, which halves the speed of a scan.
package flat

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"lancegate/internal/sqlerr"
)

const (
	// maxPageBytes is the library's limit too.
	maxPageBytes = 256 << 20
	// pieceBytes is the least that is fetched at once, and the most that a pooled buffer keeps.
	pieceBytes = 1 << 20
)

var errShort = errors.New("a page is shorter than its values")

// Column describes one column of one row group.
type Column struct {
	Offset, Size int64
	Codec        compress.Compression
	// Width is 4 or 8 for numbers, and 0 for strings.
	Width      int
	IsOptional bool
}

// Fetch fills a buffer from some place in the file.
type Fetch func(into []byte, offset int64) (int, error)

// Decoder reads a column from its start. One goroutine may use it at a time.
type Decoder struct {
	column Column
	fetch  Fetch
	// window holds the bytes that are fetched but not yet read, and unfetched counts those after it.
	window    []byte
	unfetched int64

	// left counts the rows of the current page. Its values are in plain or else in indices.
	left            int
	levels, indices hybrid
	isIndexed       bool
	plain           []byte
	// entries is the size of the dictionary, or -1 without one.
	entries int

	*room
}

// room is the memory that one decoder passes on to the next.
type room struct {
	headers                   headerReader
	fetched, page, dictionary []byte
	// starts holds where each string of the dictionary begins, at its length, and then where the last ends.
	starts           []int32
	presence, picked [stepRows]uint32
}

var rooms = sync.Pool{New: func() any { return &room{headers: newHeaderReader()} }}

// Start takes a column's first bytes, which must not change, and a way to get any others.
func Start(column Column, first []byte, fetch Fetch) *Decoder {
	return &Decoder{column: column, fetch: fetch, window: first, unfetched: column.Size - int64(len(first)), entries: -1, room: rooms.Get().(*room)}
}

// Release hands the decoder's memory on. It is optional, and the decoder cannot be used after it.
func (d *Decoder) Release() {
	if max(cap(d.fetched), cap(d.page), cap(d.dictionary)) <= 4*pieceBytes {
		rooms.Put(d.room)
	}
	d.room = nil
}

// extend makes the window hold some bytes, or all that are left.
func (d *Decoder) extend(size int) error {
	kept := len(d.window)
	if kept >= size || d.unfetched == 0 {
		return nil
	}
	more := int(min(int64(max(size-kept, pieceBytes)), d.unfetched))
	d.fetched = slices.Grow(d.fetched[:0], kept+more)[:kept+more]
	copy(d.fetched, d.window)
	_, err := d.fetch(d.fetched[kept:], d.column.Offset+d.column.Size-d.unfetched)
	d.window, d.unfetched = d.fetched, d.unfetched-int64(more)
	return err
}

// takePage returns the next page as it is stored. It lasts until the next call.
func (d *Decoder) takePage(ctx context.Context) (h header, stored []byte, _ error) {
	const usualHeader, maxHeader = 16 << 10, 16 << 20
	for wanted := usualHeader; ; wanted *= 4 {
		if err := d.extend(wanted); err != nil {
			return h, nil, err
		}
		size, err := d.headers.read(ctx, d.window[:min(len(d.window), wanted)], &h)
		if err == nil {
			d.window = d.window[size:]
			break
		} else if len(d.window) < wanted || wanted >= maxHeader {
			return h, nil, fmt.Errorf("a page has no header: %w", err)
		}
	}
	if min(h.storedBytes, h.plainBytes, h.rows) < 0 || int64(h.storedBytes) > int64(len(d.window))+d.unfetched {
		return h, nil, errors.New("a page does not fit its column")
	} else if max(h.storedBytes, h.plainBytes) > maxPageBytes {
		return h, nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a Parquet page can have at most %d MB", maxPageBytes>>20)
	} else if err := d.extend(h.storedBytes); err != nil {
		return h, nil, err
	}
	if stored, d.window = d.window[:h.storedBytes], d.window[h.storedBytes:]; h.hasChecksum && crc32.ChecksumIEEE(stored) != h.checksum {
		return h, nil, errors.New("a page does not match its checksum")
	}
	return h, stored, nil
}

// expand decompresses into a buffer of the room, or returns bytes that were stored as they are.
func (d *Decoder) expand(into *[]byte, stored []byte, size int) ([]byte, error) {
	if d.column.Codec == compress.Codecs.Uncompressed || size == 0 {
		return stored[:min(len(stored), size)], nil
	}
	codec, err := compress.GetCodec(d.column.Codec)
	if err != nil {
		return nil, sqlerr.Unsupported("Parquet pages compressed with %s are not supported", d.column.Codec)
	} else if claimed, _ := binary.Uvarint(stored); d.column.Codec == compress.Codecs.Snappy && claimed != uint64(size) {
		return nil, errShort // the codec would make room for what is claimed
	}
	*into = slices.Grow((*into)[:0], size)[:size]
	plain, err := compress.Decode(codec, *into, stored)
	if err == nil && len(plain) != size {
		err = errShort
	}
	return plain, err
}

// nextPage moves on to a page that has rows.
func (d *Decoder) nextPage(ctx context.Context) error {
	for d.left == 0 {
		h, stored, err := d.takePage(ctx)
		switch {
		case err != nil:
		case h.kind == dictionaryPage:
			err = d.takeDictionary(h, stored)
		case h.kind == dataPage:
			err = d.startPage(h, stored)
		case h.kind == dataPageV2:
			err = d.startPageV2(h, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) takeDictionary(h header, stored []byte) error {
	plain, err := d.expand(&d.dictionary, stored, h.plainBytes)
	if err != nil {
		return err
	} else if h.encoding != parquet.Encodings.Plain && h.encoding != parquet.Encodings.PlainDict || d.entries >= 0 {
		return errors.New("a dictionary is repeated, or is not plain")
	} else if h.rows > len(plain)/max(d.column.Width, lengthBytes) {
		return errShort
	} else if len(plain) > 0 && (len(d.dictionary) == 0 || &plain[0] != &d.dictionary[0]) {
		d.dictionary = append(d.dictionary[:0], plain...)
	}
	d.dictionary, d.entries, d.starts = d.dictionary[:len(plain)], h.rows, append(d.starts[:0], 0)
	for rest := d.dictionary; d.column.Width == 0 && len(d.starts) <= d.entries; {
		if _, rest, err = cutPrefixed(rest); err != nil {
			return err
		}
		d.starts = append(d.starts, int32(len(d.dictionary)-len(rest)))
	}
	return nil
}

// startPage takes the first form, whose levels are compressed with its values.
func (d *Decoder) startPage(h header, stored []byte) error {
	values, err := d.expand(&d.page, stored, h.plainBytes)
	var levels []byte
	if err == nil && d.column.IsOptional {
		if h.levelEncoding != parquet.Encodings.RLE {
			return sqlerr.Unsupported("Parquet levels in the encoding %s are not supported", h.levelEncoding)
		}
		levels, values, err = cutPrefixed(values)
	}
	if err != nil {
		return err
	}
	return d.startValues(h, levels, values)
}

func (d *Decoder) startPageV2(h header, stored []byte) (err error) {
	before := h.repetitionBytes + h.levelBytes
	if min(h.repetitionBytes, h.levelBytes) < 0 || before > min(h.storedBytes, h.plainBytes) {
		return errShort
	}
	values := stored[before:]
	if !h.isUncompressed {
		if values, err = d.expand(&d.page, values, h.plainBytes-before); err != nil {
			return err
		}
	}
	return d.startValues(h, stored[h.repetitionBytes:before], values)
}

func (d *Decoder) startValues(h header, levels, values []byte) error {
	d.left, d.levels, d.indices, d.plain = h.rows, hybrid{data: levels, bits: 1}, hybrid{}, values
	switch d.isIndexed = h.encoding == parquet.Encodings.RLEDict || h.encoding == parquet.Encodings.PlainDict; {
	case !d.isIndexed && h.encoding != parquet.Encodings.Plain:
		return fmt.Errorf("a page has the encoding %s, which the footer does not list", h.encoding)
	case d.isIndexed && len(values) > 0:
		if d.indices = (hybrid{data: values[1:], bits: uint(values[0])}); d.indices.bits > 32 {
			return errors.New("a page's indices are too wide")
		}
	}
	return nil
}

// lengthBytes is the size of the length before a string.
const lengthBytes = 4

func cutPrefixed(data []byte) (value, rest []byte, _ error) {
	if len(data) < lengthBytes {
		return nil, nil, errShort
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(data))
	if end > len(data) {
		return nil, nil, errShort
	}
	return data[lengthBytes:end], data[end:], nil
}
