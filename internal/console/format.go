package console

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"lancegate/internal/copyformat"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// Format is a way to print results. It serves as a flag's value.
type Format string

// The formats. Only Table shows command tags.
const (
	Table     Format = "table"
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (f *Format) Type() string { return "format" }

// Set takes a format's name.
func (f *Format) Set(name string) error {
	if *f = Format(name); !slices.Contains([]Format{Table, CSV, JSONLines}, *f) {
		return errors.New("the formats are table, csv and jsonl")
	}
	return nil
}

// printer prints one result. Its writer keeps the first failure, so not every write is checked.
type printer interface {
	row(values []pgtypes.Value) error
	end()
}

func (f Format) printer(out *bufio.Writer, columns []plan.Output, env *pgtypes.Env) printer {
	switch f {
	case CSV:
		options := &plan.CopyOptions{Format: plan.CopyCSV, Delimiter: ',', Quote: '"', Escape: '"', Header: true, ForceQuote: make([]bool, len(columns))}
		encoder := copyformat.NewEncoder(columns, options, env)
		_, _ = out.Write(encoder.Header())
		return csvPrinter{out: out, encoder: encoder}
	case JSONLines:
		return &jsonPrinter{out: out, columns: columns, env: env}
	}
	return newTablePrinter(out, columns, env)
}

type csvPrinter struct {
	out     *bufio.Writer
	encoder *copyformat.Encoder
}

func (p csvPrinter) row(values []pgtypes.Value) error {
	_, err := p.out.Write(p.encoder.Row(values))
	return err
}

func (csvPrinter) end() {}

type jsonPrinter struct {
	out     *bufio.Writer
	columns []plan.Output
	env     *pgtypes.Env
	line    bytes.Buffer
}

func (p *jsonPrinter) row(values []pgtypes.Value) error {
	p.line.Reset()
	p.list('{', '}', len(values), func(i int) { p.member(p.columns[i].Name, p.columns[i].Type, values[i]) })
	p.line.WriteByte('\n')
	_, err := p.out.Write(p.line.Bytes())
	return err
}

func (*jsonPrinter) end() {}

func (p *jsonPrinter) list(opening, closing byte, n int, item func(i int)) {
	p.line.WriteByte(opening)
	for i := range n {
		if i > 0 {
			p.line.WriteByte(',')
		}
		item(i)
	}
	p.line.WriteByte(closing)
}

func (p *jsonPrinter) member(name string, t pgtypes.Type, v pgtypes.Value) {
	p.text(name)
	p.line.WriteByte(':')
	p.value(t, v)
}

func (p *jsonPrinter) value(t pgtypes.Type, v pgtypes.Value) {
	switch {
	case v.Null:
		p.line.WriteString("null")
	case t.Is(pgtypes.Bool):
		p.line.WriteString([]string{"false", "true"}[v.Int])
	case t.IsArray():
		p.list('[', ']', len(v.Items()), func(i int) { p.value(t.Elem(), v.Items()[i]) })
	case t.Is(pgtypes.Record):
		row := v.Row()
		p.list('{', '}', len(row.Values), func(i int) { p.member(row.Fields[i].Name, row.Fields[i].Type, row.Values[i]) })
	default:
		text := t.Info().AppendText(nil, v, p.env)
		isJSON := t.Info().Category == 'N' && !t.IsNamedOID() || t.IsVector() || t.Is(pgtypes.JSON) || t.Is(pgtypes.JSONB)
		// NaN and the infinities are not JSON, so they become strings.
		if !isJSON || json.Compact(&p.line, text) != nil {
			p.text(string(text))
		}
	}
}

func (p *jsonPrinter) text(text string) {
	encoder := json.NewEncoder(&p.line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)          // any string can be encoded
	p.line.Truncate(p.line.Len() - 1) // Encode ends the line
}
