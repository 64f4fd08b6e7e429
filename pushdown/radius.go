package pushdown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/knn"
)

// within returns a complete search in place of a request whose filter limits a distance, or else nil.
func (r *Request) within(table *tabledef.Table) *Request {
	if r.Filter.Find(func(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Distance != nil }) == nil {
		return nil
	}
	conditions := expr.Conjuncts(r.Filter)
	for i, condition := range conditions {
		d := limitedDistance(condition)
		if d == nil || d.Query.Kind != expr.Const || d.Query.Value.Null || len(d.Query.Value.Vector()) != int(table.Columns[d.Column].TypeMod) {
			continue
		}
		nearest := Nearest{Column: d.Column, Metric: d.Metric, Query: d.Query.Value.Vector(), Ranking: knn.Ranking{ByRow: true}}
		if order := r.Nearest; order != nil {
			if order.Column != d.Column || order.Metric != d.Metric || !slices.Equal(order.Query, nearest.Query) {
				continue
			}
			nearest = *order
		}
		if nearest.Within = d.radius(condition, r.Env); nearest.Within != nil {
			search := *r
			nearest.NullsFirst, nearest.NaNFirst, nearest.Recall, nearest.Probes = false, nearest.NaNFirst && nearest.Within.NaN, 1, 0
			if search.Nearest, search.Filter = &nearest, expr.AllOf(slices.Delete(conditions, i, i+1)); r.Nearest == nil {
				search.Limit = NoLimit
			}
			return &search
		}
	}
	return nil
}

// limitedDistance returns the distance of a comparison that holds only for near rows, or nil.
func limitedDistance(condition *expr.Node) *Distance {
	if condition.Kind != expr.Call || condition.Function.Form != expr.OperatorForm || !slices.Contains([]string{"<", "<=", ">", ">="}, condition.Function.Name) {
		return nil
	}
	for side, arg := range condition.Args {
		isBelow := (condition.Function.Name[0] == '<') == (side == 0)
		if m := measureOf(arg); m != nil && !m.IsRough && m.falls != isBelow && condition.Args[1-side].Kind == expr.Const {
			return &m.Distance
		}
	}
	return nil
}

// radius finds the greatest distance that passes a condition by trying it, so that it has no rounding rules of its own.
// It returns nil if all or none pass, or if the condition fails to compute.
func (d *Distance) radius(condition *expr.Node, env *expr.Env) *knn.Radius {
	var (
		tried   float64
		failure error
	)
	condition = d.substitute(condition, &expr.Node{Kind: expr.Column, Type: pgtypes.Float8})
	frame := expr.Frame{Env: env, Readers: []pgtypes.Reader{func(int) (pgtypes.Value, error) { return pgtypes.FloatValue(tried), nil }}}
	passes := func(distance float64) bool {
		tried = distance
		v, err := frame.Eval(condition)
		failure = errors.Join(failure, err)
		return err == nil && v.IsTrue()
	}
	near, far := 0.0, float64(math.MaxFloat32)
	switch d.Metric {
	case knn.Cosine:
		far = 2
	case knn.InnerProduct:
		near = -far
	default:
	}
	if !passes(near) || passes(far) {
		return nil
	}
	for middle := (near + far) / 2; middle > near && middle < far && failure == nil; middle = (near + far) / 2 {
		if passes(middle) {
			near = middle
		} else {
			far = middle
		}
	}
	if radius := (&knn.Radius{Distance: near, NaN: passes(math.NaN())}); failure == nil {
		return radius
	}
	return nil
}

// mostAttempted is the largest limit for which an approximate search is tried before a complete one.
const mostAttempted = 10000

// planRadius answers a request by the access for its search.
func planRadius(source Source, request, search *Request, access Access) Access {
	complete := access.Open
	access.explain("Radius", fmt.Sprintf("%.7g, searched completely", search.Nearest.Within.Distance))
	switch order := request.Nearest; {
	case order == nil:
		access.Open = func(ctx context.Context) (Stream, error) {
			stream, err := complete(ctx)
			if err != nil {
				return nil, err
			}
			return &unranked{Stream: stream, left: request.Limit}, nil
		}
	case request.Limit <= mostAttempted && (order.Recall < 1 || order.Probes > 0):
		access.explain("First Attempt", "an approximate search, which stands if it fills the limit")
		access.Open = func(ctx context.Context) (Stream, error) {
			if stream, err := attempt(ctx, source, search, order); stream != nil || err != nil {
				return stream, err
			}
			return complete(ctx)
		}
	}
	return access
}

// attempt searches without the radius, and returns nil unless all the rows that are wanted lie within it.
func attempt(ctx context.Context, source Source, search *Request, order *Nearest) (Stream, error) {
	request, nearest := *search, *search.Nearest
	request.Nearest, nearest.Within, nearest.Recall, nearest.Probes = &nearest, nil, order.Recall, order.Probes
	stream, err := open(ctx, source, &request)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for found, rows := (fixed{}), 0; ; {
		batch, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) && rows >= request.Limit {
			return &found, nil
		} else if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for row := range batch.Rows {
			if !search.Nearest.Within.Holds(hitAt(batch, row)) {
				return nil, nil
			}
		}
		found, rows = append(found, batch), rows+batch.Rows
	}
}

// fixed is batches that are already read.
type fixed []columnar.Batch

func (f *fixed) Next(context.Context) (batch columnar.Batch, _ error) {
	if len(*f) == 0 {
		return batch, io.EOF
	}
	batch, *f = (*f)[0], (*f)[1:]
	return batch, nil
}

func (*fixed) Close() {}

// unranked makes a search's batches look like those of a scan.
type unranked struct {
	Stream
	left int
}

func (u *unranked) Next(ctx context.Context) (columnar.Batch, error) {
	if u.left == 0 {
		return columnar.Batch{}, io.EOF
	}
	batch, err := u.Stream.Next(ctx)
	if err != nil {
		return batch, err
	}
	batch.Columns = batch.Columns[:len(batch.Columns)-1]
	batch = batch.Slice(0, min(batch.Rows, u.left))
	u.left -= batch.Rows
	return batch, nil
}
