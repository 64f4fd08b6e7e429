package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lancegate/internal/load/infer"
	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/write"
)

func (j *job) openText(in *input) (textfile.Reader, error) {
	stream, err := in.stream()
	if err != nil {
		return nil, err
	}
	j.decoder.Reset()
	stream = transform.NewReader(stream, unicode.BOMOverride(j.decoder))
	if in.format == formatJSON {
		return textfile.NewJSON(stream), nil
	}
	layout := j.layout
	if layout.Likely = ","; in.format == formatTSV {
		layout.Likely = "\t"
	}
	return textfile.NewDelimited(stream, layout)
}

// eachRow applies --null to each row before it is visited.
func (j *job) eachRow(ctx context.Context, reader textfile.Reader, stage string, visit func(textfile.Row) error) error {
	const rowsPerReport = 256
	for count := 0; ; count++ {
		row, err := reader.Next()
		if textfile.IsEnd(err) {
			return j.advance(ctx, stage)
		} else if err == nil && count%rowsPerReport == 0 {
			err = j.advance(ctx, stage)
		}
		if err != nil {
			return err
		}
		for i := 0; i < len(row.Cells) && len(j.Nulls) > 0; i++ {
			if slices.Contains(j.Nulls, strings.TrimSpace(row.Cells[i].Text)) {
				row.Cells[i] = textfile.Cell{}
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

func (j *job) surveyText(ctx context.Context, in *input) error {
	reader, err := j.openText(in)
	if err != nil {
		return err
	}
	if delimited, ok := reader.(*textfile.Delimited); ok {
		j.delimiters.Comma = j.delimiters.Comma || delimited.Delimiter == ","
		j.delimiters.Semicolon = j.delimiters.Semicolon || delimited.Delimiter == ";"
		if delimited.Preamble > 0 {
			j.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s: the column names are taken from line %d, and the text above is left out", in.name, delimited.Preamble+1).
				WithHint("To choose another line, pass --header-line."))
		}
	}
	matchNewNames := func() (err error) {
		for names := reader.Names(); len(in.columns) < len(names) && err == nil; {
			err = j.match(in, names[len(in.columns)])
		}
		return err
	}
	if err := matchNewNames(); err != nil {
		return err
	}
	return j.eachRow(ctx, reader, "Checking", func(row textfile.Row) error {
		if err := matchNewNames(); err != nil {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
		for i, cell := range row.Cells {
			if c := in.columns[i]; c != nil {
				c.Add(cell, in.name, row.Line)
			}
		}
		return nil
	})
}

func (j *job) writeText(ctx context.Context, in *input, sources []int, inserter *write.Inserter) error {
	reader, err := j.openText(in)
	if err != nil {
		return err
	}
	converters, values := make([]*infer.Converter, len(sources)), make([]pgtypes.Value, len(sources))
	for i, source := range sources {
		converters[i] = in.columns[source].Converter(j.values)
	}
	return j.eachRow(ctx, reader, "Loading", func(row textfile.Row) (err error) {
		for i, source := range sources {
			if values[i] = pgtypes.Null; source >= len(row.Cells) {
				continue
			} else if values[i], err = converters[i].Value(row.Cells[source]); err != nil {
				return fmt.Errorf("%s: %w", textfile.Where(row.Line, in.columns[source].Name), err)
			}
		}
		if err := inserter.Add(ctx, values); err != nil {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
		j.result.Rows++
		return nil
	})
}
