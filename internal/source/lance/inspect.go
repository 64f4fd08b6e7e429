package lance

import (
	"cmp"
	"context"

	"lancegate/indexes"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Inspect describes each index that has files. One that cannot be read has its Failure set.
func (s *Source) Inspect(ctx context.Context, recall float64, verify bool) (all []tabledef.IndexHealth, _ error) {
	for _, name := range s.IndexNames() {
		health, err := indexes.Inspect(ctx, s.snapshot, name, recall, verify)
		if fatal := cmp.Or(ctx.Err(), store.Outage(err)); fatal != nil {
			return nil, fatal
		}
		all = append(all, tabledef.IndexHealth{
			Name: name, Segments: health.Segments, IndexedRows: health.IndexedRows, UnindexedRows: health.UnindexedRows,
			Lists: health.Lists, Probes: health.Probes, Recall: health.Recall, Unused: health.Unused, Failure: err,
		})
	}
	return all, nil
}
