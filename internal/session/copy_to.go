package session

import (
	"context"
	"fmt"

	"lancegate/internal/copyformat"
	"lancegate/internal/execute"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

func (s *Session) copyTo(ctx context.Context, run *execute.Run, command *plan.CopyTo) (Result, error) {
	rows, err := run.Open(ctx)
	if err != nil {
		return Result{}, err
	}
	encoder, sent := copyformat.NewEncoder(command.Output, &command.Options, &run.Env.Env), 0
	output := s.client.CopyOut(command.Options.Format == plan.CopyBinary, len(command.Output))
	_, _ = output.Write(encoder.Header()) // a failure shows again at the next write
	err = fastpath.Drain(ctx, rows, func(row []pgtypes.Value) error {
		sent++
		_, err := output.Write(encoder.Row(row))
		return err
	})
	if err == nil {
		_, err = output.Write(encoder.Trailer())
	}
	if err == nil {
		err = output.Close()
	}
	return Result{Tag: fmt.Sprintf("COPY %d", sent)}, err
}
