// Package textfile cuts delimited text and JSON into rows of cells. It gives the cells no types.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// maxRowBytes bounds the memory that a quote or a bracket that is never closed can take.
const maxRowBytes = 64 << 20

// Kind is what a file's syntax says of a cell.
type Kind uint8

// Bare and Quoted are fields of delimited text. The kinds after them are JSON's.
const (
	Null Kind = iota
	Bare
	Quoted
	String
	Number
	Boolean
	Array
	Object
)

// Cell is one value. Text has no quotes or escapes, except inside an Array or an Object.
type Cell struct {
	Text string
	Kind Kind
}

// IsField reports whether the cell comes from delimited text.
func (c Cell) IsField() bool { return c.Kind == Bare || c.Kind == Quoted }

// Row has a cell for each column that is known so far.
type Row struct {
	Cells []Cell
	// Line is where the row starts, counted from 1.
	Line int
}

// Reader yields a file's rows.
type Reader interface {
	// Next returns a row whose slice lasts until the next call, or io.EOF.
	Next() (Row, error)
	// Names returns the columns so far. JSON can add some in any row. A name may be empty.
	Names() []string
}

// Where names a place in a file. The column may be empty.
func Where(line int, column string) string {
	if column == "" {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("line %d, column %q", line, column)
}

func malformed(line int, column, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, "%s: %s", Where(line, column), fmt.Sprintf(format, args...))
}

func checkEncoding(text string, line int, column string) error {
	problem, hint := "", ""
	if strings.IndexByte(text, 0) >= 0 {
		problem, hint = "has a zero byte", "Text cannot hold one. If the file is UTF-16 with no byte order mark, pass --encoding utf-16le or utf-16be."
	} else if !utf8.ValidString(text) {
		problem, hint = "is not UTF-8", "Name the file's encoding, as in --encoding windows-1252."
	} else {
		return nil
	}
	return sqlerr.New(sqlerr.CharacterNotInRepertoire, "%s: %.40q %s", Where(line, column), text, problem).WithHint("%s", hint)
}

// lines cuts text after each LF, CRLF or CR.
type lines struct {
	scanner *bufio.Scanner
	number  int
}

func newLines(input io.Reader) *lines {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, 256<<10), maxRowBytes)
	scanner.Split(splitLine)
	return &lines{scanner: scanner}
}

// next returns a line with its ending.
func (l *lines) next() (string, error) {
	// A scanner yields the rest of its buffer even after a failed read.
	if l.number++; l.scanner.Scan() && l.scanner.Err() == nil {
		return l.scanner.Text(), nil
	} else if err := l.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return "", errTooLong(l.number)
	} else if err != nil {
		return "", err
	}
	return "", io.EOF
}

func errTooLong(line int) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "line %d: a row is longer than %d MB", line, maxRowBytes>>20).WithHint("A quote or a bracket may be left open.")
}

// IsEnd reports whether err is the end of the rows, which no reader wraps.
func IsEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped one is a failure
