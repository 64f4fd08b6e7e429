package copyformat

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"lancegate/internal/sqlerr"
)

// lines cuts input at LF or, if its start has only those, at CR. A byte order mark is skipped.
type lines struct {
	input  *bufio.Reader
	ending byte
	number int
	long   []byte
}

func (l *lines) start() error {
	head, err := l.input.Peek(l.input.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// A CR in the last byte seen may be the first half of a CRLF.
	if l.ending = '\n'; bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(len(head)-1, 0)], '\r') >= 0 {
		l.ending = '\r'
	}
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the data is in UTF-16").WithHint("Save it as UTF-8.")
	} else if bytes.HasPrefix(head, []byte("\xef\xbb\xbf")) {
		_, _ = l.input.Discard(3) // they are buffered
	}
	return nil
}

// next returns a line, and apart from it the bytes that ended it. Both last until the next call.
func (l *lines) next() (line, ending []byte, err error) {
	if l.number++; l.ending == 0 {
		if err := l.start(); err != nil {
			return nil, nil, err
		}
	}
	line, err = l.input.ReadSlice(l.ending)
	if errors.Is(err, bufio.ErrBufferFull) {
		for l.long = append(l.long[:0], line...); errors.Is(err, bufio.ErrBufferFull); l.long = append(l.long, line...) {
			if len(l.long) > maxRowBytes {
				return nil, nil, errRowTooLong()
			}
			line, err = l.input.ReadSlice(l.ending)
		}
		line = l.long
	}
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return nil, nil, err
	}
	content := bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	return content, line[len(content):], nil
}

// expectEnd follows the end-of-data marker. PostgreSQL would drop what comes after it without a word.
func (l *lines) expectEnd() error {
	for {
		if line, _, err := l.next(); err != nil {
			return err
		} else if len(line) > 0 {
			return malformed(`data follows the end-of-data marker \.`)
		}
	}
}
