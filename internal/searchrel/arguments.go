package searchrel

import (
	"context"
	"errors"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/knn"
	"lancegate/pushdown"
)

// metricNames are those in pgvector's operator classes. Both lists are in the order of knn.Metric.
var (
	metricNames     = []string{knn.L2: "l2", knn.Cosine: "cosine", knn.InnerProduct: "ip", knn.L1: "l1"}
	metricOperators = []string{knn.L2: "<->", knn.Cosine: "<=>", knn.InnerProduct: "<#>", knn.L1: "<+>"}
)

// guessedK stands in for a k that EXPLAIN does not know.
const guessedK = 10

// arguments is a filter taken apart.
type arguments struct {
	// given holds what each column before the distance must equal, or nil.
	given      [plan.SearchDistance]*expr.Node
	conditions []*expr.Node
}

func (s *Source) arguments(filter *expr.Node) *arguments {
	args := &arguments{}
	for _, condition := range expr.Conjuncts(filter) {
		column, value := equality(condition)
		if added := column - s.width(); added >= 0 && added < len(args.given) && args.given[added] == nil {
			args.given[added] = value
		} else {
			args.conditions = append(args.conditions, condition)
		}
	}
	return args
}

// equality returns the column that a condition sets to a value, or -1.
func equality(condition *expr.Node) (column int, value *expr.Node) {
	if condition.Kind != expr.Call || condition.Function.Form != expr.OperatorForm || condition.Function.Name != "=" {
		return -1, nil
	}
	for side, arg := range condition.Args {
		if arg.Kind == expr.Call && arg.Function.Form == expr.CastForm && arg.Type.Is(pgtypes.Int8) && arg.Args[0].Type.Is(pgtypes.Int4) {
			arg = arg.Args[0]
		}
		if arg.Kind == expr.Column && condition.Args[1-side].IsConstant() {
			return arg.Index, condition.Args[1-side]
		}
	}
	return -1, nil
}

// check returns nil if the arguments make a search.
func (s *Source) check(args *arguments) *sqlerr.Error {
	name := func(added int) string { return expr.Identifier(s.Definition().Columns[s.width()+added].Name) }
	var missing string
	switch hasText, hasVector := args.given[plan.SearchQuery] != nil, args.given[plan.SearchQueryVector] != nil; {
	case hasText && hasVector:
		return sqlerr.New(sqlerr.InvalidParameterValue, "a search takes %s or %s, but not both", name(plan.SearchQuery), name(plan.SearchQueryVector))
	case !hasText && !hasVector:
		missing = name(plan.SearchQuery)
	case args.given[plan.SearchK] == nil:
		missing = name(plan.SearchK)
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "a search of %q needs a value for %s", s.Relation.Name.Table, missing).
		WithHint("Write WHERE %s = '[...]' AND %s = 10. Through postgres_fdw, a value that needs a cast or a function goes in a subquery, as in (SELECT v::text), "+
			"and a search for each row of a table in a LATERAL subquery with ORDER BY %s.", name(plan.SearchQuery), name(plan.SearchK), name(plan.SearchDistance))
}

// values holds what each column after the table's own stands for: a constant, or the distance.
type values struct {
	nodes [plan.SearchColumns]*expr.Node
	// failure is expr.ErrNotRun if EXPLAIN has had to guess at one.
	failure error
}

// search returns the request to the table.
func (s *Source) search(ctx context.Context, request *pushdown.Request, args *arguments) (_ *pushdown.Request, _ *values, err error) {
	key, frame, isEmpty := *s.Relation.SearchKey, expr.Frame{Env: request.Env}, false
	v, keyType := &values{}, expr.TypeOf(s.Definition().Columns[key])
	var given [plan.SearchDistance]pgtypes.Value
	for i, n := range args.given {
		if given[i] = pgtypes.Null; n == nil {
			continue
		} else if given[i], err = frame.Eval(n); errors.Is(err, expr.ErrNotRun) {
			given[i], v.failure = pgtypes.Null, err
		} else if isEmpty = isEmpty || given[i].Null; err != nil {
			return nil, nil, err
		}
	}
	nearest := &pushdown.Nearest{Column: key, Recall: s.Recall, Probes: s.Probes}
	search := &pushdown.Request{Columns: s.stored(request.Columns), Env: request.Env, Nearest: nearest, Stats: request.Stats}
	query, err := queryVector(keyType, given[plan.SearchQuery], given[plan.SearchQueryVector])
	if err != nil {
		return nil, nil, err
	} else if !query.Null {
		nearest.Query = query.Vector()
	}
	if search.Limit, err = rowCount(given[plan.SearchK]); err != nil {
		return nil, nil, err
	} else if search.Limit = min(search.Limit, request.Limit); isEmpty {
		search.Limit = 0
	}
	if nearest.Metric, err = s.metric(ctx, request.Env, given[plan.SearchMetric]); err != nil {
		return nil, nil, err
	}
	given[plan.SearchMetric] = pgtypes.Value{Text: metricNames[nearest.Metric]}
	for i, value := range given {
		v.nodes[i] = expr.Constant(expr.TypeOf(s.Definition().Columns[s.width()+i]), value)
	}
	if args.conditions != nil {
		v.nodes[plan.SearchDistance] = expr.Operator(metricOperators[nearest.Metric], &expr.Node{Kind: expr.Column, Type: keyType, Index: key}, expr.Constant(keyType, query))
		search.Filter = frame.Fold(expr.AllOf(args.conditions).Replace(func(n *expr.Node) *expr.Node {
			if n.Kind == expr.Column && n.Index >= s.width() {
				return v.nodes[n.Index-s.width()]
			}
			return nil
		}))
	}
	return search, v, nil
}

func queryVector(key pgtypes.Type, text, vector pgtypes.Value) (_ pgtypes.Value, err error) {
	if !text.Null {
		vector, err = key.Info().Parse(text.Text, nil)
	}
	if err != nil || vector.Null || key.Mod < 0 {
		return vector, err
	}
	return vector, pgtypes.CheckSameDimensions(key, int(key.Mod), len(vector.Vector()))
}

func rowCount(k pgtypes.Value) (int, error) {
	if k.Null {
		return guessedK, nil
	} else if k.Int < 0 || k.Int != int64(int32(k.Int)) {
		return 0, sqlerr.New(sqlerr.InvalidRowCountInLimit, "k must be between 0 and 2147483647")
	}
	return int(k.Int), nil
}

// metric returns the one with a name, or for NULL that of the column's index, or else L2.
func (s *Source) metric(ctx context.Context, env *expr.Env, name pgtypes.Value) (knn.Metric, error) {
	if at := slices.Index(metricNames, name.Text); at >= 0 {
		return knn.Metric(at), nil
	} else if !name.Null {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "unknown metric %q", name.Text).WithHint("Write l2, cosine, ip or l1.")
	}
	for _, metric := range []knn.Metric{knn.L2, knn.Cosine, knn.InnerProduct} {
		// Every kind of index serves a search of one list, so the answer does not depend on the session's settings.
		trial := &pushdown.Request{Env: env, Nearest: &pushdown.Nearest{Column: *s.Relation.SearchKey, Metric: metric, Probes: 1}, Limit: 1}
		if access, err := s.Table.Plan(ctx, trial); err != nil || access.IsIndexedSearch() {
			return metric, err
		}
	}
	return knn.L2, nil
}
