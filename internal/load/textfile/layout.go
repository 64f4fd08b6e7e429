package textfile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// The layout is found from the first sampleRows records within sampleBytes.
	sampleBytes = 1 << 20
	sampleRows  = 200
)

var (
	// separatorLine is how a file tells Excel its delimiter.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])"?[,;\t]*[\r\n]`)
	looksLikeData = regexp.MustCompile(`^\s*([-+]?[.,]?\d[-\d.,/: TZeE+]*|\[[-\d\s.,eE+]+\])\s*$`)
	totalLabel    = regexp.MustCompile(`(?i)^\s*((grand )?totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*$`)
)

// sample returns the first records that can be read with a delimiter, from a line on.
func sample(head []byte, delimiter string, options Options) (rows []Row) {
	s := splitter{lines: newLines(bytes.NewReader(head)), delimiter: delimiter, noQuotes: options.NoQuotes}
	if skipLines(s.lines, options.HeaderLine-1) != nil {
		return nil
	}
	for len(rows) < sampleRows {
		row, err := s.next()
		if err != nil {
			break
		}
		rows = append(rows, Row{Cells: slices.Clone(row.Cells), Line: row.Line})
	}
	return rows
}

func skipLines(l *lines, count int) (err error) {
	for l.number < count && err == nil {
		_, err = l.next()
	}
	return err
}

func countFilled(rows []Row) (n int) {
	for _, row := range rows {
		n += min(filled(row.Cells), 1)
	}
	return n
}

// usualWidth returns the commonest number of fields above one, and how many records have it.
func usualWidth(rows []Row) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		if n := len(row.Cells); n > 1 && filled(row.Cells) > 0 {
			if counts[n]++; counts[n] > count {
				width, count = n, counts[n]
			}
		}
	}
	return width, count
}

// findDelimiter takes the one that gives the largest share of the records the same width.
func findDelimiter(head []byte, options Options) (string, error) {
	best, rival, bestShare := options.Likely, "", 0.0
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		rows := sample(head, delimiter, options)
		_, count := usualWidth(rows)
		// The one more lets many records that agree outweigh a few.
		if share := float64(count) / float64(countFilled(rows)+1); share > bestShare {
			best, rival, bestShare = delimiter, "", share
		} else if share == bestShare && count > 0 {
			rival = delimiter
		}
	}
	if rival != "" && options.Likely == "\t" && (best == "\t" || rival == "\t") {
		return "\t", nil
	} else if rival != "" {
		return "", malformed(max(options.HeaderLine, 1), "", "both %q and %q could separate the columns", best, rival).WithHint("Choose with --delimiter.")
	}
	return best, nil
}

// findHeader returns the line of the column names. Rows above it must be too narrow to be the table's.
func findHeader(rows []Row) (line int, err error) {
	width := 0
	for _, row := range rows {
		width = max(width, filled(row.Cells))
	}
	usual, _ := usualWidth(rows)
	width = min(width, max(usual, 1))
	first := slices.IndexFunc(rows, func(row Row) bool { return filled(row.Cells) > 0 })
	if first < 0 {
		return 1, nil
	}
	at := first + max(slices.IndexFunc(rows[first:], func(row Row) bool { return couldBeHeader(row, width) }), 0)
	// Details of an export, such as "Date,2024-01-31", are set off by a blank row from a header that is wider.
	if gap := slices.IndexFunc(rows[at:], func(row Row) bool { return filled(row.Cells) == 0 }); gap > 0 {
		next := at + gap + max(slices.IndexFunc(rows[at+gap:], func(row Row) bool { return filled(row.Cells) > 0 }), 0)
		isAsWide := func(row Row) bool { return extent(row) >= extent(rows[next]) }
		if !slices.ContainsFunc(rows[first:next], isAsWide) && dataCell(rows[next]) < 0 {
			at = next
		}
	}
	const hint = "Give the line of the column names, as in --header-line %d, or pass --no-header. For a single column, pass --delimiter none."
	header := rows[at]
	if column := dataCell(header); column >= 0 {
		return 0, malformed(header.Line, "", "%.40q in column %d looks like a value, not a name", header.Cells[column].Text, column+1).WithHint(hint, rows[first].Line)
	} else if at == first {
		return header.Line, nil
	}
	// A title is set off by a blank row, or is one cell above a wide table, and is not most of the file.
	if above := filled(rows[at-1].Cells); above > 1 || above == 1 && (width <= 2 || countFilled(rows[:at]) >= countFilled(rows[at:])) {
		return 0, malformed(rows[first].Line, "", "the column names could be here or on line %d", header.Line).WithHint(hint, header.Line)
	}
	return header.Line, nil
}

// couldBeHeader allows for the empty name that pandas gives its index.
func couldBeHeader(row Row, width int) bool {
	n := filled(row.Cells)
	return n > 0 && len(row.Cells) >= width && (2*n > width || isEmpty(row.Cells[0]) && n == width-1)
}

// extent is the number of cells up to the last that is filled.
func extent(row Row) int {
	n := len(row.Cells)
	for n > 0 && isEmpty(row.Cells[n-1]) {
		n--
	}
	return n
}

func dataCell(row Row) int {
	return slices.IndexFunc(row.Cells, func(cell Cell) bool { return looksLikeData.MatchString(cell.Text) })
}

// isPadded reports whether a header has a space after each delimiter, and so its rows will.
func isPadded(header []Cell) bool {
	isTight := func(cell Cell) bool { return cell.Kind == Bare && !strings.HasPrefix(cell.Text, " ") }
	return !slices.ContainsFunc(header[1:], isTight) && slices.ContainsFunc(header[1:], func(cell Cell) bool { return cell.Kind == Bare })
}
