package pushdown

import (
	"sync"
	"sync/atomic"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/pushdown/internal/filter"
)

// Predicate evaluates a request's filter over Arrow columns. It may be used concurrently.
type Predicate struct {
	// Columns holds the columns that the filter reads, in the order in which Select wants them.
	Columns []int
	request *Request
	// program is compiled on first use, because only a batch tells how the columns are stored.
	program atomic.Pointer[filter.Program]
}

// Predicate returns nil if the request has no filter.
func (r *Request) Predicate() *Predicate {
	if r.Filter == nil {
		return nil
	}
	return &Predicate{Columns: expr.Columns(nil, r.Filter), request: r}
}

// Select returns those of some ascending rows for which the filter is true. As everywhere in this
// package, nil rows means all of a batch. The result is never nil, and lies in the arena unless that is nil.
func (p *Predicate) Select(arena *columnar.Arena, batch columnar.Batch, rows []int32) ([]int32, error) {
	program := p.program.Load()
	if program == nil || !program.Fits(batch) {
		program = filter.Compile(p.request.Filter, p.request.Env, p.Columns, batch)
		p.program.Store(program)
	}
	selected := columnar.Alloc[int32](arena, columnar.Count(rows, batch.Rows))
	if rows == nil {
		rows = firstRows()
	}
	for row := copy(selected, rows); row < len(selected); row++ {
		selected[row] = int32(row)
	}
	return program.Narrow(batch, selected)
}

// firstRows counts from 0 to the size of a usual split, because copying numbers is faster than counting.
var firstRows = sync.OnceValue(func() []int32 {
	rows := make([]int32, 32<<10)
	for row := range rows {
		rows[row] = int32(row)
	}
	return rows
})
