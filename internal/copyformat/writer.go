package copyformat

import (
	"bytes"
	"encoding/binary"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// Encoder writes rows in one of COPY's formats. What its methods return lasts until the next call.
type Encoder struct {
	columns   []plan.Output
	infos     []*pgtypes.Info
	options   *plan.CopyOptions
	env       *pgtypes.Env
	row, text []byte
}

// NewEncoder encodes rows of the given columns.
func NewEncoder(columns []plan.Output, options *plan.CopyOptions, env *pgtypes.Env) *Encoder {
	e := &Encoder{columns: columns, options: options, env: env}
	for _, column := range columns {
		e.infos = append(e.infos, column.Type.Info())
	}
	return e
}

// Header returns what comes before the rows, if anything.
func (e *Encoder) Header() []byte {
	if e.options.Format == plan.CopyBinary {
		return []byte(binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00")
	} else if !e.options.Header {
		return nil
	}
	e.row = e.row[:0]
	for i, column := range e.columns {
		e.separate(i)
		e.appendField([]byte(column.Name), false)
	}
	return append(e.row, '\n')
}

// Trailer returns what comes after the rows, if anything.
func (e *Encoder) Trailer() []byte {
	if e.options.Format == plan.CopyBinary {
		return []byte{0xff, 0xff}
	}
	return nil
}

// Row encodes one row.
func (e *Encoder) Row(values []pgtypes.Value) []byte {
	if e.row = e.row[:0]; e.options.Format == plan.CopyBinary {
		e.row = binary.BigEndian.AppendUint16(e.row, uint16(len(e.infos)))
		for i, info := range e.infos {
			e.row = info.AppendFramed(e.row, values[i], nil)
		}
		return e.row
	}
	for i, info := range e.infos {
		if e.separate(i); values[i].Null {
			e.row = append(e.row, e.options.Null...)
			continue
		}
		e.text = info.AppendText(e.text[:0], values[i], e.env)
		e.appendField(e.text, e.options.ForceQuote[i])
	}
	e.row = append(e.row, '\n')
	return e.row
}

func (e *Encoder) separate(column int) {
	if column > 0 {
		e.row = append(e.row, e.options.Delimiter)
	}
}

func (e *Encoder) appendField(text []byte, forceQuote bool) {
	if e.options.Format == plan.CopyCSV {
		e.appendCSV(text, forceQuote)
		return
	}
	for _, c := range text {
		switch {
		case c >= '\b' && c <= '\r':
			e.row = append(e.row, '\\', "btnvfr"[c-'\b'])
		case c == '\\' || c == e.options.Delimiter:
			e.row = append(e.row, '\\', c)
		default:
			e.row = append(e.row, c)
		}
	}
}

// appendCSV also quotes a value that would otherwise read as NULL, or as the end of the data.
func (e *Encoder) appendCSV(text []byte, forceQuote bool) {
	o := e.options
	if !forceQuote && string(text) != o.Null && (len(e.infos) > 1 || string(text) != `\.`) &&
		bytes.IndexByte(text, o.Delimiter) < 0 && bytes.IndexByte(text, o.Quote) < 0 && !hasLineBreak(text) {
		e.row = append(e.row, text...)
		return
	}
	e.row = append(e.row, o.Quote)
	for _, c := range text {
		if c == o.Quote || c == o.Escape {
			e.row = append(e.row, o.Escape)
		}
		e.row = append(e.row, c)
	}
	e.row = append(e.row, o.Quote)
}
