package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/knn"
)

// Distance marks a function of two vectors as a metric, or as a metric negated.
type Distance struct {
	Metric  knn.Metric
	Negated bool
}

func addVectors(t table) {
	for _, vector := range (types{pgtypes.Vector, pgtypes.Halfvec}) {
		for _, d := range []struct {
			operator, function string
			metric             knn.Metric
		}{
			{"<->", "l2_distance", knn.L2}, {"<=>", "cosine_distance", knn.Cosine},
			{"<#>", "inner_product", knn.InnerProduct}, {"<+>", "l1_distance", knn.L1},
		} {
			t.add(distanceFunction(d.operator, OperatorForm, vector, Distance{Metric: d.metric}))
			t.add(distanceFunction(d.function, FunctionForm, vector, Distance{Metric: d.metric, Negated: d.metric == knn.InnerProduct}))
		}
		t.function("vector_dims", types{vector}, pgtypes.Int4, unary(func(a value) (value, error) { return value{Int: int64(len(a.Vector()))}, nil }))
	}
	norm := unary(func(a value) (value, error) { return pgtypes.FloatValue(vectorLength(a.Vector())), nil })
	t.function("vector_norm", types{pgtypes.Vector}, pgtypes.Float8, norm)
	t.function("l2_norm", types{pgtypes.Halfvec}, pgtypes.Float8, norm)
}

func distanceFunction(name string, form Form, vector pgtypes.Type, d Distance) *Function {
	return &Function{Name: name, Form: form, Args: types{vector, vector}, Result: pgtypes.Float8, Distance: &d, Body: binary(func(a, b value) (value, error) {
		if err := pgtypes.CheckSameDimensions(vector, len(a.Vector()), len(b.Vector())); err != nil {
			return a, err
		}
		scorer := d.Metric.Scorer(a.Vector())
		distance := scorer.Distance(b.Vector())
		if d.Negated {
			distance = -distance
		}
		return pgtypes.FloatValue(distance), nil
	})}
}

// vectorCast holds pgvector's casts, among its two types and with arrays of numbers.
func vectorCast(from, to pgtypes.Type) (conversion, Coercion) {
	switch {
	case from.IsVector() && to.IsVector():
		return func(_ *Env, v value) (value, error) { return pgtypes.NewVector(to, slices.Clone(v.Vector())) }, implicitIf(to.Is(pgtypes.Halfvec))
	case to.IsArray() && to.Elem().Is(pgtypes.Float4):
		return func(_ *Env, v value) (value, error) {
			items := make([]value, len(v.Vector()))
			for i, x := range v.Vector() {
				items[i] = pgtypes.FloatValue(float64(x))
			}
			return pgtypes.ArrayValue(items), nil
		}, implicitIf(from.Is(pgtypes.Vector))
	case from.IsArray() && rank(types{pgtypes.Int4, pgtypes.Numeric, pgtypes.Float4, pgtypes.Float8}, from.Elem()) >= 0:
		widen, _ := findCast(from.Elem(), pgtypes.Float8)
		if from.Elem().Is(pgtypes.Numeric) {
			widen, _ = findCast(from.Elem(), pgtypes.Float4) // by way of a double it would round twice
		}
		return func(env *Env, v value) (value, error) {
			elements := make([]float32, len(v.Items()))
			for i, item := range v.Items() {
				if item.Null {
					return v, sqlerr.New(sqlerr.NullValueNotAllowed, "array must not contain nulls")
				}
				wide, err := widen(env, item)
				if err != nil {
					return v, err
				}
				elements[i] = float32(wide.Float())
			}
			return pgtypes.NewVector(to, elements)
		}, Assignment
	}
	return nil, never
}
