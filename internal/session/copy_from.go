package session

import (
	"context"
	"io"

	"lancegate/internal/copyformat"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

func (s *Session) copyFrom(ctx context.Context, command *plan.CopyFrom, env *pgtypes.Env) (rows int, err error) {
	table := command.Into.Definition
	inserter, err := s.lake().Insert(ctx, table, command.Columns)
	if err != nil {
		return 0, err
	}
	input, err := s.client.CopyIn(command.Options.Format == plan.CopyBinary, len(command.Columns))
	if err != nil {
		return 0, err
	}
	columns := make([]tabledef.Column, len(command.Columns))
	for i, column := range command.Columns {
		columns[i] = table.Columns[column]
	}
	reader := copyformat.NewReader(input, table.Name.Table, columns, &command.Options, env)
	for ; ctx.Err() == nil; rows++ {
		row, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // the reader never wraps it, and a wrapped one is a failure
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		if err := inserter.Add(ctx, row); err != nil {
			return rows, reader.Locate(err)
		}
	}
	return rows, ctx.Err()
}
