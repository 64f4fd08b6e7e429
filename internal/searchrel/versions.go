package searchrel

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// Versions lets several gateways search the same version of a table, each in its own shard. Its methods may run concurrently.
type Versions interface {
	// Stamp returns a cursor that means the table's version on every gateway, and no other version on any.
	Stamp(table pushdown.Source) (string, error)
	// At returns the table at a stamp, a version or a tag.
	At(ctx context.Context, table pushdown.Source, cursor string) (pushdown.Source, error)
	// Limit returns the rows of the session's shard, for searches of a column.
	Limit(ctx context.Context, table pushdown.Source, column int) (pushdown.Source, error)
}

// asOf returns the relation over the rows that are to be searched. The cursor may be nil.
func (s *Source) asOf(ctx context.Context, env *expr.Env, cursor *expr.Node) (_ *Source, err error) {
	narrowed := *s
	if cursor != nil {
		// A NULL finds nothing in any version, and EXPLAIN may not know the value.
		if value, err := (&expr.Frame{Env: env}).Eval(cursor); err != nil && !errors.Is(err, expr.ErrNotRun) {
			return nil, err
		} else if err == nil && !value.Null {
			if narrowed.Table, err = s.Versions.At(ctx, s.Table, value.Text); err != nil {
				return nil, err
			}
		}
	}
	narrowed.Table, err = s.Versions.Limit(ctx, narrowed.Table, *s.Relation.SearchKey)
	return &narrowed, err
}

// asksForStamp holds for a request that reads as_of alone, with no condition.
func (s *Source) asksForStamp(request *pushdown.Request) bool {
	return request.Filter == nil && len(request.Columns) == 1 && request.Columns[0] == s.width()+plan.SearchAsOf
}

func (s *Source) planStamp(request *pushdown.Request) pushdown.Access {
	return pushdown.Access{Method: pushdown.SeqScan, TableRows: 1, ExaminedRows: 1, Open: func(ctx context.Context) (pushdown.Stream, error) {
		stamp, err := s.Versions.Stamp(s.Table)
		if err != nil {
			return nil, err
		}
		column, err := pgtypes.Text.Repeat(pgtypes.Value{Text: stamp}, 1)
		if err != nil {
			return nil, err
		}
		batch := columnar.Batch{Rows: 1, Columns: []arrow.Array{column}}
		return pushdown.Scan(ctx, &pushdown.Held{Table: s.Definition(), Columns: request.Columns, Batches: []columnar.Batch{batch}}, request)
	}}
}

// deferred searches at the first fetch. postgres_fdw declares its cursors one after another, and only fetches from several servers at once.
type deferred struct {
	open  func(ctx context.Context) (pushdown.Stream, error)
	inner pushdown.Stream
}

func (d *deferred) Next(ctx context.Context) (columnar.Batch, error) {
	if d.inner == nil {
		inner, err := d.open(ctx)
		if err != nil {
			return columnar.Batch{}, err
		}
		d.inner = inner
	}
	return d.inner.Next(ctx)
}

func (d *deferred) Close() {
	if d.inner != nil {
		d.inner.Close()
	}
}
