package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// Ordering is how a column of WITHIN GROUP sorts.
type Ordering struct {
	Type                   pgtypes.Type
	Descending, NullsFirst bool
}

func (o Ordering) compare(a, b value) int {
	order, reversed := pgtypes.NullsLast(o.Type.Info().Comparator())(a, b), o.Descending
	if a.Null || b.Null {
		reversed = o.NullsFirst
	}
	if reversed {
		return -order
	}
	return order
}

// IsHypothetical reports whether a name is that of a ranking function that can also take WITHIN GROUP.
func IsHypothetical(name string) bool {
	return slices.Contains([]string{"rank", "dense_rank", "percent_rank", "cume_dist"}, name)
}

// Hypothetical returns the aggregate that ranks one row among the others. Its arguments are those two rows.
func Hypothetical(name string, orders []Ordering) *Function {
	return &Function{Name: name, Result: Overloads(name, FunctionForm)[0].Result, SeesNulls: true, WithinGroup: true, Accumulate: func(*Env) Accumulator {
		return &ranking{name: name, orders: orders}
	}}
}

// ranking counts rows, which arrive in order, by how they compare with the hypothetical one.
type ranking struct {
	name                                string
	orders                              []Ordering
	previous                            []value
	rows, before, distinctBefore, peers int64
}

func (r *ranking) compare(a, b []value) int {
	for i, ordering := range r.orders {
		if order := ordering.compare(a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}

func (r *ranking) Add(args []value) error {
	r.rows++
	row := args[len(r.orders):]
	if order := r.compare(row, args); order == 0 {
		r.peers++
	} else if order < 0 {
		if r.before++; r.previous == nil || r.compare(r.previous, row) != 0 {
			r.distinctBefore, r.previous = r.distinctBefore+1, slices.Clone(row)
		}
	}
	return nil
}

func (r *ranking) Result() (value, error) {
	switch r.name {
	case "rank":
		return value{Int: r.before + 1}, nil
	case "dense_rank":
		return value{Int: r.distinctBefore + 1}, nil
	case "percent_rank":
		return pgtypes.FloatValue(float64(r.before) / float64(max(r.rows, 1))), nil
	}
	return pgtypes.FloatValue(float64(r.before+r.peers+1) / float64(r.rows+1)), nil
}
