package copyformat

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"lancegate/internal/plan"
)

// textSplitter reads the text and CSV formats.
type textSplitter struct {
	lines
	options *plan.CopyOptions
	// maxFields is enough to tell that a row has too many.
	maxFields int
	fields    []field
	// values holds the row's decoded fields end to end.
	values []byte
}

func (s *textSplitter) position() int { return s.number }

func (s *textSplitter) next() ([]field, error) {
	line, ending, err := s.lines.next()
	if err != nil {
		return nil, err
	} else if string(line) == `\.` {
		return nil, s.expectEnd()
	}
	s.fields, s.values = s.fields[:0], s.values[:0]
	cut := s.cutText
	if s.options.Format == plan.CopyCSV {
		cut = s.cutCSV
	}
	for rest := (remainder{line: line, ending: ending}); ; rest.line = rest.line[1:] {
		start := len(s.values)
		f, err := cut(&rest)
		if err != nil {
			return nil, err
		}
		if f.data = s.values[start:]; len(s.fields) < s.maxFields {
			s.fields = append(s.fields, f)
		}
		if len(rest.line) == 0 {
			return s.fields, nil
		}
	}
}

// remainder is the unread part of the current line.
type remainder struct {
	line, ending []byte
}

// continueLine takes the line's ending as data, and moves to the next line.
func (s *textSplitter) continueLine(rest *remainder) (err error) {
	if s.values = append(s.values, rest.ending...); len(s.values) > maxRowBytes {
		return errRowTooLong()
	}
	rest.line, rest.ending, err = s.lines.next()
	return err
}

// takeUntil moves bytes into the value up to the first of two, or the end of the line. It searches
// in growing windows, so that a line with many of one and none of the other is not searched many times.
func (s *textSplitter) takeUntil(rest *remainder, a, b byte) []byte {
	const firstWindow = 256
	end := 0
	for found := false; !found && end < len(rest.line); {
		part := rest.line[end:min(8*end+firstWindow, len(rest.line))]
		for _, stop := range [2]byte{a, b} {
			if at := bytes.IndexByte(part, stop); at >= 0 {
				part, found = part[:at], true
			}
		}
		end += len(part)
	}
	taken := rest.line[:end]
	s.values, rest.line = append(s.values, taken...), rest.line[end:]
	return taken
}

func hasLineBreak(data []byte) bool {
	return bytes.IndexByte(data, '\r') >= 0 || bytes.IndexByte(data, '\n') >= 0
}

// cutText reads one field of the text format, up to its delimiter.
func (s *textSplitter) cutText(rest *remainder) (field, error) {
	after, isMarker := bytes.CutPrefix(rest.line, []byte(s.options.Null))
	if isMarker && (len(after) == 0 || after[0] == s.options.Delimiter) {
		rest.line = after
		return field{isNull: true}, nil
	}
	for {
		if hasLineBreak(s.takeUntil(rest, '\\', s.options.Delimiter)) {
			return field{}, malformed("literal carriage return or newline found in data").WithHint(`Use "\r" and "\n" to represent them.`)
		}
		switch {
		case len(rest.line) == 0 || rest.line[0] != '\\':
			return field{}, nil
		case len(rest.line) == 1:
			if err := s.continueLine(rest); err != nil && !errors.Is(err, io.EOF) {
				return field{}, err
			}
		case rest.line[1] == '.':
			return field{}, malformed("end-of-copy marker is not alone on its line")
		default:
			decoded, size := unescape(rest.line[1:])
			s.values, rest.line = append(s.values, decoded), rest.line[1+size:]
		}
	}
}

// unescape decodes what follows a backslash.
func unescape(text []byte) (decoded byte, size int) {
	if at := strings.IndexByte("bfnrtv", text[0]); at >= 0 {
		return "\b\f\n\r\t\v"[at], 1
	}
	prefix, base := 0, 8
	if text[0] == 'x' {
		prefix, base = 1, 16
	}
	if text[0] == 'x' || text[0]-'0' < 8 {
		for size = min(len(text), 3); size > prefix; size-- {
			if n, err := strconv.ParseUint(string(text[prefix:size]), base, 16); err == nil {
				return byte(n), size
			}
		}
	}
	return text[0], 1
}

// cutCSV reads one CSV field, up to its delimiter. As in PostgreSQL, quotes may open anywhere in it.
func (s *textSplitter) cutCSV(rest *remainder) (f field, err error) {
	for {
		if hasLineBreak(s.takeUntil(rest, s.options.Delimiter, s.options.Quote)) {
			return f, malformed("unquoted carriage return or newline found in data").WithHint("Use a quoted CSV field to represent them.")
		}
		if len(rest.line) == 0 || rest.line[0] == s.options.Delimiter {
			return f, nil
		}
		f.quoted, rest.line = true, rest.line[1:]
		if err := s.cutQuoted(rest); err != nil {
			return f, err
		}
	}
}

func (s *textSplitter) cutQuoted(rest *remainder) error {
	quote, escape, opened := s.options.Quote, s.options.Escape, s.number
	for {
		switch s.takeUntil(rest, escape, quote); {
		case len(rest.line) == 0:
			if err := s.continueLine(rest); errors.Is(err, io.EOF) {
				s.number = opened
				return malformed("unterminated CSV quoted field")
			} else if err != nil {
				return err
			}
		case rest.line[0] == escape && len(rest.line) > 1 && (rest.line[1] == quote || rest.line[1] == escape):
			s.values, rest.line = append(s.values, rest.line[1]), rest.line[2:]
		case rest.line[0] == quote:
			rest.line = rest.line[1:]
			return nil
		default:
			s.values, rest.line = append(s.values, escape), rest.line[1:]
		}
	}
}
