package segment

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// ColumnOver returns a carried field's values in some rows, whatever parts they lie in.
func (s *Segment) ColumnOver(ctx context.Context, field *file.Field, rows file.Range) (arrow.Array, error) {
	key := s.key("stretch", rows.Start, field.ID)
	key.Part[2] = rows.End
	return store.Cached(s.table.Cache, key, func() (arrow.Array, int, error) {
		values, err := s.readOver(ctx, s.carried[field.ID], rows)
		if err != nil {
			return nil, 0, err
		}
		return values, columnar.Size(values), nil
	})
}

// IDsOver returns the row ids of some rows, whatever parts they lie in. It does not cache them.
func (s *Segment) IDsOver(ctx context.Context, rows file.Range) ([]uint64, error) {
	ids, err := s.readOver(ctx, s.quantiser[0], rows)
	if err != nil {
		return nil, err
	}
	return columnar.View[uint64](columnar.FixedBytes(ids)), nil
}

// readOver reads some rows as if they were the only part.
func (s *Segment) readOver(ctx context.Context, stored *file.Field, rows file.Range) (arrow.Array, error) {
	view := *s
	view.starts = []int{rows.Start, rows.End}
	reader := Reader{Segment: &view}
	defer reader.Close()
	return reader.read(ctx, stored, 0)
}
