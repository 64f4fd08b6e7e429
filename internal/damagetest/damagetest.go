// Package damagetest checks that a damaged Lance file costs an error and nothing more.
package damagetest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// allocationLimit is far more than any file of a test needs.
const allocationLimit = 256 << 20

// Survives returns the error of a read. The test fails if the read panics, allocates without
// measure, or ends in an error that has no SQLSTATE of its own. No other test may run meanwhile.
func Survives(tb testing.TB, what string, read func() error) (err error) {
	tb.Helper()
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	require.NotPanics(tb, func() { err = read() }, what)
	require.Less(tb, allocated()-before, uint64(allocationLimit), "%s: %v", what, err)
	if err != nil {
		require.NotEqual(tb, sqlerr.InternalError, sqlerr.From(err).Code, "%s: %v", what, err)
	}
	return err
}

// Read stores bytes as a file in a folder, and reads up to some rows of each of its columns.
// The format has no checksums, so damage to a value may pass.
func Read(tb testing.TB, folder, what string, data []byte, rows int) error {
	tb.Helper()
	// Some file systems flush a file that is overwritten, which is far slower than making a new one.
	path := filepath.Join(folder, "damaged")
	require.NoError(tb, errors.Join(os.RemoveAll(path), os.WriteFile(path, data, 0o600)))
	lake, err := store.OpenLocal(folder)
	require.NoError(tb, err)
	return Survives(tb, what, func() error { return readAll(tb.Context(), lake, rows) })
}

func readAll(ctx context.Context, lake store.Store, rows int) (failure error) {
	reader, err := file.Open(ctx, lake, nil, "damaged")
	if err != nil {
		return err
	}
	defer reader.Close()
	rows = min(rows, reader.Rows())
	for _, field := range reader.Fields() {
		for _, ranges := range [][]file.Range{{{End: rows}}, {{Start: rows / 4, End: rows / 3}, {Start: rows / 2, End: rows - rows/3}}} {
			values, err := reader.Read(ctx, field, ranges)
			if err == nil {
				// Copying follows every offset in the array.
				_, err = columnar.Concat(field.Type, []arrow.Array{values, values})
			}
			if err != nil && sqlerr.From(err).Code == sqlerr.InternalError {
				return err
			} else if err != nil {
				failure = err
			}
		}
	}
	return failure
}

// Flips are the changes to try on a byte: off by one, a longer varint, and all bits.
var Flips = []byte{0x01, 0x80, 0xff}
