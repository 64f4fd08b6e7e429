package console

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// alignedBytes of rows are measured before any is printed. Past that, columns can only widen.
const alignedBytes = 4 << 20

// tablePrinter aligns rows as psql does.
type tablePrinter struct {
	out         *bufio.Writer
	columns     []plan.Output
	env         *pgtypes.Env
	widths      []int
	header      []string
	waiting     [][]string
	rows, bytes int
}

func newTablePrinter(out *bufio.Writer, columns []plan.Output, env *pgtypes.Env) *tablePrinter {
	p := &tablePrinter{out: out, columns: columns, env: env, widths: make([]int, len(columns))}
	for i, column := range columns {
		p.header = append(p.header, p.measure(i, column.Name))
	}
	return p
}

// measure returns a cell as it is shown, and widens its column to hold it.
func (p *tablePrinter) measure(column int, text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		var shown strings.Builder
		for _, r := range text {
			if unicode.IsControl(r) && r != '\n' {
				shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
			} else {
				shown.WriteRune(r)
			}
		}
		text = shown.String()
	}
	for line := range strings.SplitSeq(text, "\n") {
		p.widths[column] = max(p.widths[column], displayWidth(line))
	}
	return text
}

func (p *tablePrinter) row(values []pgtypes.Value) error {
	const cellOverhead = 16
	cells := make([]string, len(values))
	for i, v := range values {
		if !v.Null {
			cells[i] = p.measure(i, string(p.columns[i].Type.Info().AppendText(nil, v, p.env)))
		}
		p.bytes += len(cells[i]) + cellOverhead
	}
	p.waiting, p.rows, p.bytes = append(p.waiting, cells), p.rows+1, p.bytes+cellOverhead
	if p.bytes < alignedBytes {
		return nil
	}
	p.printWaiting()
	return p.out.Flush()
}

func (p *tablePrinter) printWaiting() {
	if p.header != nil {
		p.print(p.header, func(_, spare int) int { return spare / 2 })
		rules := make([]string, len(p.widths))
		for i, size := range p.widths {
			rules[i] = strings.Repeat("-", size+2)
		}
		_, _ = fmt.Fprintln(p.out, strings.Join(rules, "+"))
	}
	for _, cells := range p.waiting {
		p.print(cells, func(column, spare int) int {
			if p.columns[column].Type.Info().Category == 'N' {
				return spare
			}
			return 0
		})
	}
	p.header, p.waiting, p.bytes = nil, nil, 0
}

// print uses up one row. A cell that goes on in the next line ends in a plus.
func (p *tablePrinter) print(cells []string, indent func(column, spare int) int) {
	parts := make([]string, len(cells))
	for more := len(cells) > 0; more; {
		more = false
		for i := range cells {
			line, rest, goesOn := strings.Cut(cells[i], "\n")
			spare, mark := p.widths[i]-displayWidth(line), " "
			if cells[i] = rest; goesOn {
				more, mark = true, "+"
			}
			left := indent(i, spare)
			parts[i] = strings.Repeat(" ", 1+left) + line + strings.Repeat(" ", spare-left) + mark
		}
		_, _ = fmt.Fprintln(p.out, strings.TrimRight(strings.Join(parts, "|"), " "))
	}
}

func (p *tablePrinter) end() {
	if p.printWaiting(); p.rows == 1 {
		_, _ = p.out.WriteString("(1 row)\n\n")
	} else {
		_, _ = fmt.Fprintf(p.out, "(%d rows)\n\n", p.rows)
	}
}

// displayWidth returns the columns that text takes on a terminal.
func displayWidth(text string) (columns int) {
	for _, r := range text {
		if r < unicode.MaxASCII {
			columns++
		} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns += 2
		} else if !unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
			columns++
		}
	}
	return columns
}
