package session

import (
	"context"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
	"lancegate/sqlplan"
)

// conditionOf serves write.Transaction.
func (s *Session) conditionOf(ctx context.Context, table *tabledef.Table, check tabledef.Check) (write.Condition, error) {
	frame := &expr.Frame{Env: &s.newRun(ctx, nil).Env}
	n, err := sqlplan.BindCheck(table, check, &frame.Env.Env)
	if err != nil {
		return nil, err
	}
	var current []pgtypes.Value
	for _, column := range check.Columns {
		frame.Readers = append(frame.Readers, func(int) (pgtypes.Value, error) { return current[column], nil })
	}
	n = frame.Fold(n.Replace(func(n *expr.Node) *expr.Node {
		if n.Kind != expr.Param {
			return nil
		}
		return &expr.Node{Kind: expr.Column, Type: n.Type, Index: n.Index}
	}))
	return func(row []pgtypes.Value) (bool, error) {
		current = row
		v, err := frame.Eval(n)
		return v.Null || v.IsTrue(), err
	}, nil
}

// Sequences implements expr.Session.
func (s *Session) Sequences() expr.Sequences { return &s.transaction.Numbering }
