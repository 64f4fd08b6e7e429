package textfile

import (
	"bytes"
	"strings"
)

const quoteHint = "Inside quotes, a quote is written twice. If quotes mean nothing in this file, pass --no-quotes."

func splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	// Short steps keep a file that has only one of the two endings from being searched to its end for the other.
	const step = 512
	for start := 0; start < len(data); start += step {
		part := data[start:min(start+step, len(data))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			if end = cr; start+cr+1 == len(data) && !atEOF {
				return 0, nil, nil
			} else if bytes.HasPrefix(data[start+cr:], []byte("\r\n")) {
				end++
			}
		}
		if end >= 0 {
			return start + end + 1, data[:start+end+1], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// splitter cuts delimited text into records. Unlike encoding/csv it tells "" from an empty field,
// keeps a CR inside quotes, and bounds a record's size.
type splitter struct {
	lines     *lines
	delimiter string
	noQuotes  bool
	cells     []Cell
}

// next returns a record whose slice lasts until the next call.
func (s *splitter) next() (Row, error) {
	rest, err := s.lines.next()
	if err != nil {
		return Row{}, err
	}
	row := Row{Cells: s.cells[:0], Line: s.lines.number}
	for more := true; more; {
		cell := Cell{Kind: Bare}
		if opened, isQuoted := strings.CutPrefix(s.skipSpaces(rest), `"`); isQuoted && !s.noQuotes {
			cell.Kind = Quoted
			if cell.Text, rest, err = s.quoted(opened, len(row.Cells)); err != nil {
				return row, err
			}
			if rest, more = strings.CutPrefix(s.skipSpaces(rest), s.delimiter); !more && trimEnding(rest) != "" {
				return row, malformed(s.lines.number, "", "%.20q follows the closing quote of column %d", trimEnding(rest), len(row.Cells)+1).WithHint(quoteHint)
			}
		} else if cell.Text, rest, more = strings.Cut(rest, s.delimiter); !more {
			cell.Text = trimEnding(cell.Text)
		}
		if row.Cells = append(row.Cells, cell); len(row.Cells) > maxColumns {
			return row, errTooWide(row.Line)
		}
	}
	s.cells = row.Cells
	return row, nil
}

func (s *splitter) skipSpaces(text string) string {
	for s.delimiter != " " && text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

func trimEnding(line string) string { return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") }

// quoted reads from just past an opening quote, and returns the text and what follows the closing one.
func (s *splitter) quoted(rest string, column int) (text, after string, err error) {
	var gathered strings.Builder
	for start := s.lines.number; gathered.Len() <= maxRowBytes; {
		text, after, found := strings.Cut(rest, `"`)
		isClosed := found && !strings.HasPrefix(after, `"`)
		if isClosed && gathered.Len() == 0 {
			return text, after, nil
		}
		if gathered.WriteString(text); isClosed {
			return gathered.String(), after, nil
		} else if found {
			gathered.WriteByte('"')
			rest = after[1:]
		} else if rest, err = s.lines.next(); IsEnd(err) {
			return "", "", malformed(start, "", "the quote that opens column %d is never closed", column+1).WithHint(quoteHint)
		} else if err != nil {
			return "", "", err
		} else if gathered.Len() > maxRowBytes {
			return "", "", errTooLong(start)
		}
	}
	return "", "", errTooLong(s.lines.number)
}

// maxColumns is a spreadsheet's limit.
const maxColumns = 16384

func errTooWide(line int) error {
	return malformed(line, "", "there are more than %d columns", maxColumns)
}

func isEmpty(cell Cell) bool { return strings.TrimSpace(cell.Text) == "" }

// filled counts the cells that hold more than spaces.
func filled(cells []Cell) (n int) {
	for _, cell := range cells {
		if !isEmpty(cell) {
			n++
		}
	}
	return n
}
