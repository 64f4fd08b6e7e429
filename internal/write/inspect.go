package write

import (
	"context"

	"lancegate/internal/tabledef"
)

// Inspect implements system.Lake.
func (v *view) Inspect(ctx context.Context, table tabledef.Name, recall float64, verify bool) ([]tabledef.IndexHealth, error) {
	committed, err := v.committed(ctx, table)
	if committed.Lance == nil {
		return nil, err
	}
	return committed.Lance.Inspect(ctx, recall, verify)
}
