package textfile

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"
)

// NoDelimiter makes each record one field.
const NoDelimiter = "\x00none"

// Options settles what a delimited file leaves open. Each zero value means to find out.
type Options struct {
	Delimiter string
	// Likely is the delimiter that the file's name suggests.
	Likely             string
	NoQuotes, NoHeader bool
	// HeaderLine and DataLine count from 1.
	HeaderLine, DataLine int
	// Footer is the number of rows at the end that are not data. If nil, a row of totals there is an error.
	Footer *int
}

// Delimited reads CSV and its relatives. It passes over blank rows.
type Delimited struct {
	// Delimiter is the one in use.
	Delimiter string
	// Preamble is the number of lines above the header, if any holds text that no option said to skip.
	Preamble int

	splitter splitter
	options  Options
	names    []string
	// needed is the number of fields up to the last that has a name.
	needed   int
	isPadded bool
	// ahead holds the rows that may yet turn out to be the footer.
	ahead []Row
	spare []Cell
}

// NewDelimited reads up to the first row of data. The input is in UTF-8.
func NewDelimited(input io.Reader, options Options) (*Delimited, error) {
	buffered := bufio.NewReaderSize(input, sampleBytes)
	head, err := buffered.Peek(sampleBytes)
	if err != nil && !IsEnd(err) {
		return nil, err
	}
	d := &Delimited{Delimiter: options.Delimiter, options: options}
	if err := d.findLayout(head); err != nil {
		return nil, err
	}
	d.splitter = splitter{lines: newLines(buffered), delimiter: d.Delimiter, noQuotes: options.NoQuotes}
	if !options.NoHeader {
		if err := d.readHeader(); IsEnd(err) {
			return nil, malformed(d.options.HeaderLine, "", "the file is empty, or ends before its header")
		} else if err != nil {
			return nil, err
		}
	}
	if err := skipLines(d.splitter.lines, max(options.DataLine, d.options.HeaderLine)-1); err != nil && !IsEnd(err) {
		return nil, err
	}
	return d, nil
}

func (d *Delimited) findLayout(head []byte) (err error) {
	from := d.options
	if first, _, _ := bytes.Cut(head, []byte("\n")); bytes.IndexByte(first, 0) >= 0 {
		return checkEncoding(string(first), 1, "")
	}
	if match := separatorLine.FindSubmatch(head); match != nil {
		if from.HeaderLine = max(from.HeaderLine, 2); d.Delimiter == "" {
			d.Delimiter = string(match[1])
		}
	}
	if from.NoHeader {
		from.HeaderLine = max(from.HeaderLine, from.DataLine)
		d.options.HeaderLine = from.HeaderLine
	}
	if d.Delimiter == "" {
		if d.Delimiter, err = findDelimiter(head, from); err != nil {
			return err
		}
	}
	if from.NoHeader || d.options.HeaderLine > 0 {
		return nil
	}
	rows := sample(head, d.Delimiter, from)
	if d.options.HeaderLine, err = findHeader(rows); err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Line < d.options.HeaderLine && filled(row.Cells) > 0 }) {
		d.Preamble = d.options.HeaderLine - 1
	}
	return nil
}

func (d *Delimited) readHeader() error {
	if err := skipLines(d.splitter.lines, d.options.HeaderLine-1); err != nil {
		return err
	}
	header, err := d.splitter.next()
	if err != nil {
		return err
	} else if filled(header.Cells) == 0 {
		return malformed(header.Line, "", "the header is empty").WithHint("Give the line of the column names with --header-line.")
	}
	for _, cell := range header.Cells {
		if err := checkEncoding(cell.Text, header.Line, ""); err != nil {
			return err
		}
		d.names = append(d.names, strings.TrimSpace(cell.Text))
	}
	d.needed, d.isPadded = extent(header), isPadded(header.Cells)
	return nil
}

// Names implements Reader.
func (d *Delimited) Names() []string { return d.names }

// Next implements Reader.
func (d *Delimited) Next() (Row, error) {
	footer := 1
	if d.options.Footer != nil {
		footer = *d.options.Footer
	}
	for len(d.ahead) <= footer {
		row, err := d.splitter.next()
		if IsEnd(err) && d.options.Footer == nil && len(d.ahead) > 0 {
			if err := checkNotTotals(d.ahead[0]); err != nil {
				return Row{}, err
			}
			break
		} else if err != nil {
			return Row{}, err
		}
		// In a single column, "" is the only way to write an empty string.
		if slices.ContainsFunc(row.Cells, func(cell Cell) bool { return !isEmpty(cell) }) || len(d.names) == 1 && row.Cells[0].Kind == Quoted {
			d.ahead, d.splitter.cells, d.spare = append(d.ahead, row), d.spare, nil
		}
	}
	row := d.ahead[0]
	d.ahead, d.spare = slices.Delete(d.ahead, 0, 1), row.Cells
	return d.fit(row)
}

func checkNotTotals(last Row) error {
	column := slices.IndexFunc(last.Cells, func(cell Cell) bool { return !isEmpty(cell) })
	if column < 0 || !totalLabel.MatchString(last.Cells[column].Text) || dataCell(last) < 0 {
		return nil
	}
	return malformed(last.Line, "", "%q in column %d suggests a row of totals", last.Cells[column].Text, column+1).
		WithHint("Pass --footer 1 to leave the last row out, or --footer 0 to load it.")
}

// fit gives a row a cell for each column.
func (d *Delimited) fit(row Row) (Row, error) {
	if d.names == nil {
		d.names, d.needed = make([]string, len(row.Cells)), extent(row)
	}
	if len(row.Cells) < d.needed || extent(row) > len(d.names) {
		return row, malformed(row.Line, "", "the row has %d fields, but the table has %d columns", len(row.Cells), len(d.names)).
			WithDetail("The row starts with %.40q, and the delimiter is %q.", row.Cells[0].Text, d.Delimiter).
			WithHint("A value that holds the delimiter needs quotes. See also --delimiter, --header-line and --footer.")
	}
	for len(row.Cells) < len(d.names) {
		row.Cells = append(row.Cells, Cell{})
	}
	row.Cells = row.Cells[:len(d.names)]
	for i := range row.Cells {
		cell := &row.Cells[i]
		if cell.Kind == Bare && d.isPadded {
			cell.Text = strings.Trim(cell.Text, " ")
		}
		if cell.Kind == Bare && cell.Text == "" {
			cell.Kind = Null
		} else if err := checkEncoding(cell.Text, row.Line, d.names[i]); err != nil {
			return row, err
		}
	}
	return row, nil
}
