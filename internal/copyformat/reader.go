// Package copyformat reads the text, CSV and binary formats of COPY.
package copyformat

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// maxRowBytes bounds one row of input.
const maxRowBytes = 256 << 20

// field is one value of a row as the input has it.
type field struct {
	data   []byte
	isNull bool
	quoted bool
}

// splitter yields the fields of each row, which last until the next call, and then io.EOF.
type splitter interface {
	next() ([]field, error)
	// position returns the number of the line or row that was read last.
	position() int
}

// Reader yields typed rows.
type Reader struct {
	splitter   splitter
	table      string
	columns    []tabledef.Column
	options    *plan.CopyOptions
	env        *pgtypes.Env
	row        []pgtypes.Value
	pastHeader bool
	types      []*pgtypes.Info
	// line is where the latest row ended.
	line int
	// ahead takes over once the bytes that were converted show that the input is large.
	ahead        *lookAhead
	converted    int
	mayLookAhead bool
}

// NewReader reads rows of the given columns of a table.
func NewReader(input io.Reader, table string, columns []tabledef.Column, options *plan.CopyOptions, env *pgtypes.Env) *Reader {
	r := &Reader{table: table, columns: columns, options: options, env: env, row: make([]pgtypes.Value, len(columns)), pastHeader: !options.Header}
	// Binary values cost less to convert than to hand over.
	r.mayLookAhead = options.Format != plan.CopyBinary
	for _, column := range columns {
		t := expr.TypeOf(column)
		r.types, r.mayLookAhead = append(r.types, t.Info()), r.mayLookAhead && !readsCatalog(t)
	}
	buffered := bufio.NewReaderSize(input, 64<<10)
	if options.Format == plan.CopyBinary {
		r.splitter = &binarySplitter{input: buffered, columns: len(columns)}
	} else {
		r.splitter = &textSplitter{lines: lines{input: buffered}, options: options, maxFields: len(columns) + 1}
	}
	return r
}

// readsCatalog reports whether a type is regclass or the like. Only the session's goroutine may look up their names.
func readsCatalog(t pgtypes.Type) bool {
	if t.IsArray() {
		t = t.Elem()
	}
	return t.IsNamedOID()
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

func errRowTooLong() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of COPY data exceeds %d MB", maxRowBytes>>20)
}

// Locate adds the place in the input to an error about the latest row.
func (r *Reader) Locate(err error) error { return r.locate(err, r.line, "") }

func (r *Reader) locate(err error, line int, detail string) error {
	report := sqlerr.From(err)
	report.Where = fmt.Sprintf("COPY %s, line %d%s", r.table, line, detail)
	return report
}

func (r *Reader) locateField(err error, line, column int, f field) error {
	detail := ", column " + r.columns[column].Name
	if r.options.Format != plan.CopyBinary {
		detail += fmt.Sprintf(`: "%.100s"`, strings.ToValidUTF8(strings.ReplaceAll(string(f.data), "\x00", "?"), "?"))
	}
	return r.locate(err, line, detail)
}

// Next returns a row that lasts until the next call, or io.EOF.
func (r *Reader) Next() ([]pgtypes.Value, error) {
	if r.ahead != nil {
		return r.nextAhead()
	}
	fields, err := r.split()
	if err != nil {
		return nil, err
	}
	r.line = r.splitter.position()
	for i, f := range fields {
		if r.row[i], err = r.convert(i, f); err != nil {
			return nil, r.locateField(err, r.line, i, f)
		}
		r.converted += len(f.data) + fieldBytes
	}
	if r.converted > chunkBytes && r.mayLookAhead {
		r.ahead = &lookAhead{}
	}
	return r.row, nil
}

// split returns a field for each column, or io.EOF.
func (r *Reader) split() ([]field, error) {
	fields, err := r.splitter.next()
	if err == nil && !r.pastHeader {
		if r.pastHeader = true; r.options.MatchHeader {
			err = r.matchHeader(fields)
		}
		if err == nil {
			fields, err = r.splitter.next()
		}
	}
	if err == nil {
		err = r.checkCount(fields)
	} else if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, r.locate(err, r.splitter.position(), "")
	}
	return fields, nil
}

func (r *Reader) matchHeader(fields []field) error {
	if len(fields) != len(r.columns) {
		return malformed("wrong number of fields in header line: got %d, expected %d", len(fields), len(r.columns))
	}
	for i, f := range fields {
		if string(f.data) != r.columns[i].Name {
			return malformed("column name mismatch in header line field %d: got %.100q, expected %q", i+1, f.data, r.columns[i].Name)
		}
	}
	return nil
}

func (r *Reader) checkCount(fields []field) error {
	switch {
	case len(fields) > len(r.columns):
		return malformed("extra data after last expected column")
	case len(fields) == len(r.columns):
		return nil
	}
	err := malformed("missing data for column %q", r.columns[len(fields)].Name)
	if len(fields) == 1 && len(fields[0].data) == 0 {
		return err.WithHint("The line is empty.")
	} else if len(fields) == 1 {
		return err.WithHint("The line has no %q. If the data has another separator, name it with the DELIMITER option.", r.options.Delimiter)
	}
	return err
}

func (r *Reader) convert(column int, f field) (v pgtypes.Value, err error) {
	t := expr.TypeOf(r.columns[column])
	if r.options.Format == plan.CopyCSV && string(f.data) == r.options.Null {
		f.isNull = !f.quoted && !r.options.ForceNotNull[column] || f.quoted && r.options.ForceNull[column]
	}
	switch {
	case f.isNull:
		return pgtypes.Null, nil
	case r.options.Format == plan.CopyBinary:
		v, err = r.types[column].Receive(f.data)
	default:
		text := string(f.data)
		if err = pgtypes.CheckEncoding(text); err == nil {
			v, err = t.ParseLiteral(text, r.env)
		}
	}
	if err != nil {
		return v, err
	}
	return t.Fit(v, false)
}
