package copyformat

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const binarySignature = "PGCOPY\n\xff\r\n\x00"

// binarySplitter reads a header, then rows of a 16-bit field count and length-prefixed fields, then a count of -1.
type binarySplitter struct {
	input   *bufio.Reader
	columns int
	row     int
	fields  []field
	values  bytes.Buffer
}

func (s *binarySplitter) position() int { return s.row }

// take grows its buffer only as bytes arrive, so a wrong length costs no memory.
func (s *binarySplitter) take(n int) ([]byte, error) {
	start := s.values.Len()
	if start+n > maxRowBytes {
		return nil, errRowTooLong()
	}
	for s.values.Len() < start+n {
		part, err := s.input.Peek(min(start+n-s.values.Len(), s.input.Size()))
		if errors.Is(err, io.EOF) {
			return nil, malformed("unexpected EOF in COPY data")
		} else if err != nil {
			return nil, err
		}
		s.values.Write(part)
		_, _ = s.input.Discard(len(part)) // they are buffered
	}
	return s.values.Bytes()[start:], nil
}

func (s *binarySplitter) readHeader() error {
	if head, err := s.input.Peek(len(binarySignature)); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(head) != binarySignature {
		return malformed("COPY file signature not recognized")
	}
	header, err := s.take(len(binarySignature) + 8)
	if err != nil {
		return err
	}
	if flags := binary.BigEndian.Uint32(header[len(binarySignature):]); flags>>16 != 0 {
		return malformed("unrecognized critical flags in COPY file header")
	}
	_, err = s.take(int(binary.BigEndian.Uint32(header[len(binarySignature)+4:])))
	return err
}

func (s *binarySplitter) next() ([]field, error) {
	if s.row++; s.row == 1 {
		if err := s.readHeader(); err != nil {
			return nil, err
		}
	}
	// The trailer is optional, and pgx leaves it out.
	if _, err := s.input.Peek(1); err != nil {
		return nil, err
	}
	if s.cutBuffered() {
		return s.fields, nil
	}
	s.fields = s.fields[:0]
	s.values.Reset()
	word, err := s.take(2)
	if err != nil {
		return nil, err
	}
	if count := int(int16(binary.BigEndian.Uint16(word))); count == -1 {
		if _, err := s.input.Peek(1); err != nil {
			return nil, err
		}
		return nil, malformed("received copy data after EOF marker")
	} else if count != s.columns {
		return nil, malformed("row field count is %d, expected %d", count, s.columns)
	}
	for range s.columns {
		f, err := s.readField()
		if err != nil {
			return nil, err
		}
		s.fields = append(s.fields, f)
	}
	return s.fields, nil
}

// cutBuffered takes a row without copying it, if it is well formed and all in the input's buffer.
func (s *binarySplitter) cutBuffered() bool {
	buffered, _ := s.input.Peek(s.input.Buffered())
	if len(buffered) < 2 || int(binary.BigEndian.Uint16(buffered)) != s.columns {
		return false
	}
	rest := buffered[2:]
	for s.fields = s.fields[:0]; len(s.fields) < s.columns; {
		if len(rest) < 4 {
			return false
		}
		size := int(int32(binary.BigEndian.Uint32(rest)))
		if rest = rest[4:]; size < -1 || size > len(rest) {
			return false
		}
		s.fields, rest = append(s.fields, field{data: rest[:max(size, 0)], isNull: size == -1}), rest[max(size, 0):]
	}
	_, _ = s.input.Discard(len(buffered) - len(rest)) // they are buffered
	return true
}

func (s *binarySplitter) readField() (field, error) {
	word, err := s.take(4)
	if err != nil {
		return field{}, err
	}
	size := int(int32(binary.BigEndian.Uint32(word)))
	if size < -1 {
		return field{}, malformed("invalid field size")
	}
	data, err := s.take(max(size, 0))
	return field{data: data, isNull: size == -1}, err
}
