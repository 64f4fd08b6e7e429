// Package arrayfile reads files whose values have types, as Arrow batches: Parquet, .npy and .fvecs.
package arrayfile

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// batchBytes is the size that a batch aims for. It is a page of a Lance file, so the writer need not join batches.
const batchBytes = 8 << 20

// File is one reading of a file. Its arrays have 32-bit offsets and no dictionaries or extension types.
type File interface {
	Fields() []arrow.Field
	// Next returns the next rows, or io.EOF.
	Next(ctx context.Context) (columnar.Batch, error)
}

func damaged(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}
