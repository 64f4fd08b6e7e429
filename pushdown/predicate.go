package pushdown

import (
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// Predicate evaluates a request's filter over Arrow columns. It may be used concurrently.
type Predicate struct {
	// Columns holds the columns that the filter reads, in the order in which Select wants them.
	Columns    []int
	definition *tabledef.Table
	request    *Request
}

// Predicate returns nil if the request has no filter.
func (r *Request) Predicate(definition *tabledef.Table) *Predicate {
	if r.Filter == nil {
		return nil
	}
	return &Predicate{Columns: expr.Columns(nil, r.Filter), definition: definition, request: r}
}

// Select returns those of some rows for which the filter is true. As everywhere in this package,
// nil rows means all of a batch. The result is never nil.
func (p *Predicate) Select(batch columnar.Batch, rows []int32) ([]int32, error) {
	frame := expr.Frame{Env: p.request.Env, Readers: make([]pgtypes.Reader, len(p.definition.Columns))}
	for i, column := range p.Columns {
		frame.Readers[column] = pgtypes.NewReader(batch.Columns[i], expr.TypeOf(p.definition.Columns[column]))
	}
	selected := []int32{}
	for frame.Row = range columnar.Each(rows, batch.Rows) {
		if v, err := frame.Eval(p.request.Filter); err != nil {
			return nil, err
		} else if v.IsTrue() {
			selected = append(selected, int32(frame.Row))
		}
	}
	return selected, nil
}
