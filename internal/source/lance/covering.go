package lance

import (
	"context"
	"slices"

	"lancegate/internal/tabledef"
)

// SetIndependentCovering chooses how the table's manifests declare the columns that indexes carry.
func (c *Change) SetIndependentCovering(isOn bool) { c.draft.SetIndependentCovering(isOn) }

// SizedSummary is Summary, but lists the folder of each index segment whose entry names no files.
func (s *Source) SizedSummary(ctx context.Context) (*tabledef.Summary, error) {
	summary := s.Summary()
	for _, entry := range s.snapshot.Indexes {
		at := slices.IndexFunc(summary.Indexes, func(index tabledef.Index) bool { return index.Name == entry.Name })
		if at < 0 || len(entry.Files) > 0 {
			continue
		}
		bytes, err := s.snapshot.Table.ListedBytes(ctx, entry)
		if err != nil {
			return nil, err
		}
		summary.Indexes[at].Bytes += bytes
	}
	return summary, nil
}
