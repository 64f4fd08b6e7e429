package write

import (
	"context"
	"fmt"
	"strings"

	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
)

// Commits lets the transactions of one server share versions. Its zero value is ready for use.
type Commits = lance.Queue

// Commit checks every table before it commits any. Lance has no commit across tables, so if one
// still fails, the error names those that landed.
func (t *Transaction) Commit(ctx context.Context) error {
	defer t.Rollback(ctx)
	if err := t.stageSequences(ctx); err != nil {
		return err
	}
	for _, table := range t.touched {
		err := table.flush(ctx)
		if err == nil && table.change != nil && len(t.touched) > 1 {
			err = table.change.Check(ctx)
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table.location.Name.Table, err)
		}
	}
	var landed []string
	for _, table := range t.touched {
		if err := table.commit(ctx, t.Commits); err != nil {
			report := sqlerr.From(fmt.Errorf("table %q: %w", table.location.Name.Table, err))
			if landed != nil {
				// A client would retry a serialization failure, and so write to these twice.
				report.Code, report.Hint = sqlerr.TransactionResolutionUnknown, ""
				report.Detail = "The changes to these tables were committed: " + strings.Join(landed, ", ") + "."
			}
			return report
		}
		landed, ctx = append(landed, table.location.Name.String()), context.WithoutCancel(ctx)
	}
	return nil
}

func (table *touchedTable) commit(ctx context.Context, queue *Commits) error {
	if table.change == nil {
		return table.location.Drop(ctx)
	}
	return table.change.Commit(ctx, queue)
}
