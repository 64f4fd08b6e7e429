package textfile

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

const jsonSpaces = " \t\r\n"

// JSON reads objects that follow one another, or that are the items of one array. Each key is a column.
type JSON struct {
	scanner *bufio.Scanner
	line    int
	afterCR bool
	inArray bool

	names   []string
	columns map[string]int
	cells   []Cell
	// seenIn holds the number of the last row that had each key.
	seenIn []int
	rows   int
}

// NewJSON reads input in UTF-8.
func NewJSON(input io.Reader) *JSON {
	j := &JSON{scanner: bufio.NewScanner(input), line: 1, columns: map[string]int{}}
	j.scanner.Buffer(make([]byte, 1<<20), maxRowBytes)
	j.scanner.Split(splitObject)
	return j
}

// splitObject yields a whole object, or else one byte.
func splitObject(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if len(data) == 0 {
		return 0, nil, nil
	}
	size := 1
	if data[0] == '{' {
		if size = valueSize(data); size < 0 && !atEOF {
			return 0, nil, nil
		} else if size < 0 {
			size = len(data)
		}
	}
	return size, data[:size], nil
}

// valueSize returns the length of the string, array or object that text starts with, or -1 if it does not end.
func valueSize[T string | []byte](text T) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if depth == 0 && !inString {
			return i + 1
		}
	}
	return -1
}

// Names implements Reader.
func (j *JSON) Names() []string { return j.names }

// Next implements Reader.
func (j *JSON) Next() (Row, error) {
	for j.scanner.Scan() && j.scanner.Err() == nil {
		token, line := j.scanner.Text(), j.line
		j.countLines(token)
		switch {
		case token[0] == '{':
			err := j.readObject(token, line)
			return Row{Cells: j.cells, Line: line}, err
		case token == "[" && !j.inArray, token == "]" && j.inArray:
			j.inArray = !j.inArray
		case token == "\x00":
			return Row{}, checkEncoding(token, line, "")
		case !strings.Contains(jsonSpaces+",", token):
			return Row{}, malformed(line, "", "expected a JSON object, but found %q", token).WithHint(`Each row is an object such as {"id": 1}, and JSON has no comments.`)
		}
	}
	if err := j.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Row{}, errTooLong(j.line)
	} else if err != nil {
		return Row{}, err
	} else if j.inArray {
		return Row{}, malformed(j.line, "", "the file ends inside an array")
	}
	return Row{}, io.EOF
}

func (j *JSON) countLines(text string) {
	j.line += strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
	if j.afterCR && text[0] == '\n' {
		j.line--
	}
	j.afterCR = text == "\r"
}

func (j *JSON) readObject(text string, line int) error {
	clear(j.cells)
	j.rows++
	for rest := strings.TrimLeft(text[1:], jsonSpaces); rest != "}"; {
		key, after, ok := cutValue(rest)
		after, hasColon := strings.CutPrefix(after, ":")
		if !ok || key.Kind != String || !hasColon {
			return malformed(line, "", "expected a key in quotes and a colon, but found %.30q", rest)
		} else if err := checkEncoding(key.Text, line, ""); err != nil {
			return err
		}
		value, next, ok := cutValue(strings.TrimLeft(after, jsonSpaces))
		if next, hasComma := strings.CutPrefix(next, ","); ok && (hasComma || next == "}") {
			rest = strings.TrimLeft(next, jsonSpaces)
		} else {
			return malformed(line, key.Text, "%.40q is not a JSON value and then a comma or a closing brace", strings.TrimSpace(after))
		}
		if err := j.set(key.Text, value, line); err != nil {
			return err
		}
	}
	return nil
}

func (j *JSON) set(key string, value Cell, line int) error {
	column, isKnown := j.columns[key]
	if !isKnown {
		if column = len(j.names); column == maxColumns {
			return errTooWide(line)
		}
		key = strings.Clone(key)
		j.columns[key], j.names, j.cells, j.seenIn = column, append(j.names, key), append(j.cells, Cell{}), append(j.seenIn, 0)
	}
	if j.seenIn[column] == j.rows {
		return malformed(line, key, "the object has this key twice")
	}
	j.cells[column], j.seenIn[column] = value, j.rows
	return checkEncoding(value.Text, line, key)
}

// cutValue takes one value and the spaces after it. NaN and Infinity count as numbers, since Python writes them.
func cutValue(text string) (cell Cell, rest string, ok bool) {
	size := strings.IndexAny(text, ",]}"+jsonSpaces)
	if text != "" && strings.Contains(`"[{`, text[:1]) {
		size = valueSize(text)
	}
	if size <= 0 {
		return cell, "", false
	}
	raw, rest := text[:size], strings.TrimLeft(text[size:], jsonSpaces)
	switch cell = (Cell{Text: raw, Kind: Number}); {
	case raw == "null":
		return Cell{}, rest, true
	case raw == "NaN" || raw == "Infinity" || raw == "-Infinity":
		return cell, rest, true
	case raw == "true" || raw == "false":
		cell.Kind = Boolean
	case raw[0] == '[':
		if cell.Kind = Array; strings.ContainsAny(raw, "NI") && !strings.ContainsAny(raw[1:], `"[{`) {
			_, ok = Items(raw)
			return cell, rest, ok
		}
	case raw[0] == '{':
		cell.Kind = Object
	case raw[0] == '"':
		cell = Cell{Text: raw[1 : size-1], Kind: String}
		// Unmarshal would replace bytes that are not UTF-8, which the caller is to report.
		if strings.Contains(raw, `\`) && checkEncoding(raw, 0, "") == nil {
			err := json.Unmarshal([]byte(raw), &cell.Text)
			return cell, rest, err == nil
		}
		return cell, rest, !strings.ContainsAny(raw, "\r\n")
	}
	return cell, rest, json.Valid([]byte(raw))
}

// Items returns the items of an Array.
func Items(array string) (items []Cell, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(array), "[")
	for rest = strings.TrimLeft(rest, jsonSpaces); ok && rest != "]"; {
		var item Cell
		item, rest, ok = cutValue(rest)
		next, hasComma := strings.CutPrefix(rest, ",")
		items, rest, ok = append(items, item), strings.TrimLeft(next, jsonSpaces), ok && (hasComma || next == "]")
	}
	return items, ok
}
