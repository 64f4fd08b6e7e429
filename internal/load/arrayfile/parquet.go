package arrayfile

import (
	"context"
	"io"

	"lancegate/internal/columnar"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// maxBatchRows limits a batch whose size the metadata understates, as it does for long strings in a dictionary.
const maxBatchRows = 16384

type parquetFile struct{ *parquet.Stream }

// OpenParquet takes choose and onNanos as parquet.StreamOptions has them.
func OpenParquet(ctx context.Context, input *io.SectionReader, choose func(position int) bool, onNanos error) (File, error) {
	stream, err := parquet.NewStream(ctx, input, parquet.StreamOptions{Choose: choose, BatchBytes: batchBytes, BatchRows: maxBatchRows, OnNanos: onNanos})
	return parquetFile{stream}, asBadInput(err)
}

func (p parquetFile) Next(ctx context.Context) (columnar.Batch, error) {
	batch, err := p.Stream.Next(ctx)
	return batch, asBadInput(err)
}

// asBadInput keeps damage to a file that is being loaded from passing for damage to the lake.
func asBadInput(err error) error {
	if sqlerr.Is(err, sqlerr.DataCorrupted) {
		return damaged("%v", err)
	}
	return err
}
