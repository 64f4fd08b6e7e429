package write

import (
	"context"
	"fmt"
	"strings"

	"lancegate/internal/catalog"
	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
)

// Commits lets the transactions of one server share versions. Its zero value is ready for use.
type Commits = lance.Queue

// Commit checks every table and the names before it commits any. Lance has no commit across tables, so if one
// still fails, the error names those that landed. The names follow the tables that they lead to.
func (t *Transaction) Commit(ctx context.Context) error {
	defer t.Rollback(ctx)
	if err := t.stageSequences(ctx); err != nil || t.IsUntouched() {
		return err
	}
	unlock, err := t.guardReferences(ctx)
	defer unlock()
	if err != nil {
		return err
	} else if err := t.check(ctx); err != nil {
		return err
	}
	var landed []string
	for _, isTemporary := range []bool{false, true} {
		for _, table := range t.touched {
			// Nothing leads to a new table in a spare folder until the names are committed.
			name, isHidden := table.location.Name, table.change.IsNew() && catalog.IsSpare(table.location)
			if (name.Schema == system.Temporary) != isTemporary {
				continue
			} else if err := t.hudi.commitBefore(ctx, table.change, &landed); err != nil {
				return afterLanding(err, landed)
			} else if err := table.change.Commit(ctx, t.Commits); err != nil {
				return afterLanding(fmt.Errorf("table %q: %w", name.Table, err), landed)
			} else if ctx = context.WithoutCancel(ctx); !isHidden {
				landed = append(landed, name.String())
			}
			if t.Committed != nil && !isTemporary {
				t.Committed(name)
			}
		}
		names := t.lakeNames()
		if isTemporary {
			names = &t.temporary.names
		} else if err := t.hudi.commitBefore(ctx, nil, &landed); err != nil {
			return afterLanding(err, landed)
		} else if landed != nil {
			ctx = context.WithoutCancel(ctx)
		}
		if err := names.Commit(ctx, t.warnUntidy); err != nil {
			return afterLanding(err, landed)
		}
	}
	return nil
}

func (t *Transaction) check(ctx context.Context) error {
	if err := t.endTemporary(ctx); err != nil {
		return err
	}
	for _, table := range t.touched {
		err := table.flush(ctx)
		if err == nil && len(t.touched)+len(t.hudi.touched) > 1 {
			err = table.change.Check(ctx)
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table.location.Name.Table, err)
		}
	}
	if err := t.hudi.check(ctx); err != nil {
		return err
	} else if err := t.lakeNames().Check(ctx); err != nil {
		return err
	}
	return t.temporary.names.Check(ctx)
}

func (t *Transaction) warnUntidy(cause error) {
	t.Report("WARNING", sqlerr.New(sqlerr.Warning, "the lake's folders do not match its tables yet: %v", cause).WithHint("A later VACUUM tries again."))
}

func afterLanding(err error, landed []string) error {
	report := sqlerr.From(err)
	if landed != nil {
		// A client would retry a serialization failure, and so write to these twice.
		report.Code, report.Hint = sqlerr.TransactionResolutionUnknown, ""
		report.Detail = "The changes to these tables were committed: " + strings.Join(landed, ", ") + "."
	}
	return report
}
