package load

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"lancegate/internal/load/infer"
	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Options holds the command's flags as they were typed. Each zero value means to find out.
type Options struct {
	Format, Encoding, Delimiter  string
	Decimal, DateOrder, TimeZone string
	NoQuotes, NoHeader, Round    bool
	HeaderLine, DataLine         int
	// Footer is nil if it was not given.
	Footer *int
	// Nulls holds the texts that mean NULL, Types holds name=type, and Ignored the columns to leave out.
	Nulls, Types, Ignored []string
	// TempFolder takes a copy of each input that cannot be read twice.
	TempFolder string
	// Stdin is the file named "-".
	Stdin io.Reader
	// Progress, unless nil, is told how many bytes of all files a stage has read.
	Progress func(stage string, done, total int64)
}

// settings is Options, checked.
type settings struct {
	Options
	layout  textfile.Options
	values  infer.Options
	decoder transform.Transformer
	types   map[string]pgtypes.Type
}

func badOption(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func (o Options) check() (s settings, err error) {
	s = settings{Options: o, decoder: transform.Nop, types: map[string]pgtypes.Type{}}
	if s.layout, err = o.layout(); err != nil {
		return s, err
	}
	if s.values, err = o.values(); err != nil {
		return s, err
	}
	if o.Format != "" && !slices.Contains(formats, o.Format) {
		return s, badOption("--file-format must be one of %s", strings.Join(formats, ", "))
	}
	if o.Encoding != "" {
		encoding, err := htmlindex.Get(o.Encoding)
		if err != nil {
			return s, badOption("--encoding %q is unknown", o.Encoding).WithHint("Examples are windows-1252, utf-16le and shift_jis.")
		} else if name, _ := htmlindex.Name(encoding); name != "utf-8" { // whose decoder would hide bad bytes
			s.decoder = encoding.NewDecoder()
		}
	}
	for _, assignment := range o.Types {
		at := strings.LastIndexByte(assignment, '=')
		if at < 0 {
			return s, badOption("--type %q is not of the form column=type", assignment)
		} else if s.types[assignment[:at]], err = pgtypes.ParseName(assignment[at+1:]); err != nil {
			return s, fmt.Errorf("--type %s: %w", assignment, err)
		}
	}
	return s, nil
}

func (o Options) layout() (textfile.Options, error) {
	layout := textfile.Options{Delimiter: o.Delimiter, NoQuotes: o.NoQuotes, NoHeader: o.NoHeader, HeaderLine: o.HeaderLine, DataLine: o.DataLine, Footer: o.Footer}
	const maxFooter = 1000
	switch {
	case o.HeaderLine < 0 || o.DataLine < 0 || o.DataLine > 0 && o.DataLine <= o.HeaderLine:
		return layout, badOption("--header-line and --data-line count from 1, and the data follows the header")
	case o.NoHeader && o.HeaderLine > 0:
		return layout, badOption("--no-header and --header-line contradict each other")
	case o.Footer != nil && (*o.Footer < 0 || *o.Footer > maxFooter):
		return layout, badOption("--footer must be from 0 to %d", maxFooter)
	case o.Delimiter == "tab" || o.Delimiter == `\t`:
		layout.Delimiter = "\t"
	case o.Delimiter == "none":
		layout.Delimiter = textfile.NoDelimiter
	case utf8.RuneCountInString(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n"):
		return layout, badOption("--delimiter must be one character other than a quote, or tab, or none")
	}
	return layout, nil
}

func (o Options) values() (values infer.Options, err error) {
	values.Round = o.Round
	if values.Mark = map[string]infer.Mark{"point": infer.Point, ".": infer.Point, "comma": infer.Comma, ",": infer.Comma}[o.Decimal]; values.Mark == 0 && o.Decimal != "" {
		return values, badOption("--decimal must be point or comma")
	}
	if values.Order = map[string]infer.Order{"dmy": infer.DayFirst, "mdy": infer.MonthFirst}[strings.ToLower(o.DateOrder)]; values.Order == 0 && o.DateOrder != "" {
		return values, badOption("--date-order must be dmy or mdy")
	}
	if o.TimeZone != "" {
		values.Zone, err = pgtypes.ZoneOrOffset(o.TimeZone)
	}
	return values, err
}

// parseTableName follows SQL: a schema is optional, and a part without double quotes is folded to lower case.
func parseTableName(text string) (tabledef.Name, error) {
	parts, isQuoted := []string{""}, false
	for i, r := range text {
		last := &parts[len(parts)-1]
		switch {
		case r == '"':
			if isQuoted = !isQuoted; isQuoted && i > 0 && text[i-1] == '"' {
				*last += `"`
			}
		case r == '.' && !isQuoted:
			parts = append(parts, "")
		case r >= 'A' && r <= 'Z' && !isQuoted:
			*last += string(r + 'a' - 'A')
		default:
			*last += string(r)
		}
	}
	if isQuoted || len(parts) > 2 || slices.ContainsFunc(parts, func(part string) bool { return part == "" || len(part) > tabledef.MaxNameBytes }) {
		return tabledef.Name{}, sqlerr.New(sqlerr.InvalidName, "%q is not a table's name", text).WithHint("Write table or schema.table, each of at most %d bytes.", tabledef.MaxNameBytes)
	} else if len(parts) == 1 {
		return tabledef.Name{Table: parts[0]}, nil
	}
	return tabledef.Name{Schema: parts[0], Table: parts[1]}, nil
}
