package lance

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance/querypb"
	"lancegate/internal/sqlerr"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/pushdown"
)

// lanceDistance gives a distance in Lance's terms: L2 is squared, and the inner product is taken from 1.
func lanceDistance(metric knn.Metric, distance float64) float32 {
	switch metric {
	case knn.L2:
		return float32(distance * distance)
	case knn.InnerProduct:
		return float32(1 + distance)
	default:
		return float32(distance)
	}
}

// ownDistance is the inverse of lanceDistance.
func ownDistance(metric knn.Metric, distance float32) float64 {
	switch metric {
	case knn.L2:
		return math.Sqrt(max(float64(distance), 0))
	case knn.InnerProduct:
		return float64(distance) - 1
	default:
		return float64(distance)
	}
}

// encodeQuery returns a search as Lance's VectorQueryProto, or nil if that cannot express its distance. The index may be nil.
func (s *Source) encodeQuery(request *pushdown.Request, index *indexes.Index) ([]byte, error) {
	nearest := request.Nearest
	if nearest.Metric == knn.L1 || nearest.Query == nil {
		return nil, nil
	}
	query := &querypb.VectorQuery{
		Column: s.definition.Columns[nearest.Column].Name, K: uint32(min(request.Limit, math.MaxUint32)),
		Metric: new(int32(nearest.Metric)), UseIndex: nearest.Recall < 1 || nearest.Probes > 0,
	}
	if nearest.Probes > 0 {
		query.LeastProbes, query.MostProbes = new(uint32(nearest.Probes)), new(uint32(nearest.Probes))
	}
	if nearest.Within != nil {
		query.UpperBound = new(math.Nextafter32(lanceDistance(nearest.Metric, nearest.Within.Distance), math.MaxFloat32))
	}
	if index != nil {
		query.CoveringProjection = s.projectionOf(request, index)
	}
	var err error
	if query.Vector, err = columnar.WriteFloatsIPC("query_vector", nearest.Query); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(query)
}

// projectionOf lists the columns that the index is to give, and returns nil if that is all that it carries.
func (s *Source) projectionOf(request *pushdown.Request, index *indexes.Index) *querypb.VectorQuery_Projection {
	projection, isNarrower := &querypb.VectorQuery_Projection{}, false
	for column, field := range s.snapshot.Fields {
		if !index.Carries(field) {
			continue
		} else if slices.Contains(request.Columns, column) && !slices.Contains(request.Nearest.FromTable, column) {
			projection.Columns = append(projection.Columns, []byte(field.Name))
		} else {
			isNarrower = true
		}
	}
	if !isNarrower {
		return nil
	}
	return projection
}

func errBadQuery(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the Lance query is not valid: "+format, args...)
}

// decodeQuery returns the search that a VectorQueryProto asks for, without its columns. It reads no centroids.
func (s *Source) decodeQuery(ctx context.Context, encoded []byte, recall float64) (*pushdown.Request, error) {
	var query querypb.VectorQuery
	if proto.Unmarshal(encoded, &query) != nil {
		return nil, errBadQuery("it does not parse as a VectorQueryProto")
	}
	nearest := &pushdown.Nearest{Column: s.definition.Position(query.GetColumn()), Recall: 1}
	if nearest.Column < 0 {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", query.GetColumn(), s.Location.Name.Table)
	}
	key := expr.TypeOf(s.definition.Columns[nearest.Column])
	floats, err := columnar.ReadFloatsIPC(query.GetVector())
	if !key.IsVector() {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q has type %s, and a search needs vector or halfvec", query.GetColumn(), key)
	} else if err != nil {
		return nil, errBadQuery("its vector: %v", err)
	}
	vector, err := pgtypes.NewVector(key.Bare(), floats)
	if err == nil && key.Mod >= 0 {
		err = pgtypes.CheckSameDimensions(key, int(key.Mod), len(floats))
	}
	if err != nil {
		return nil, err
	}
	request := &pushdown.Request{Nearest: nearest, Limit: int(query.GetK())}
	index, err := s.chooseMetric(ctx, nearest, query.Metric)
	if nearest.Query = vector.Vector(); err != nil {
		return nil, err
	} else if query.GetUseIndex() && index != nil {
		planned, _, _ := index.Effort(request.Limit, &indexes.Query{Recall: recall})
		if nearest.Recall = recall; query.GetMostProbes() > 0 || int(query.GetLeastProbes()) > planned {
			nearest.Probes = int(max(query.GetLeastProbes(), query.GetMostProbes()))
		}
	}
	request.Filter = boundsOf(&query, nearest, expr.Constant(key.Bare(), vector))
	nearest.FromTable, err = s.outside(query.GetCoveringProjection())
	return request, err
}

// chooseMetric takes the one that is asked for, or else that of an index, or else L2. It returns an index for it, or nil.
func (s *Source) chooseMetric(ctx context.Context, nearest *pushdown.Nearest, asked *int32) (*indexes.Index, error) {
	metrics := []knn.Metric{knn.L2, knn.Cosine, knn.InnerProduct}
	if asked != nil && (*asked < 0 || int(*asked) >= len(metrics)) {
		return nil, sqlerr.Unsupported("Lance's distance type %d is not supported", *asked)
	} else if asked != nil {
		metrics = metrics[*asked:][:1]
	}
	nearest.Metric = metrics[0]
	for _, metric := range metrics {
		choice, err := indexes.Find(ctx, s.snapshot, s.snapshot.Fields[nearest.Column], metric)
		if err != nil {
			return nil, err
		} else if len(choice.Usable) > 0 {
			nearest.Metric = metric
			return choice.Usable[0], nil
		}
	}
	return nil, nil
}

// boundsOf returns the filter for a query's range of distances, which holds its lower end and not its upper.
func boundsOf(query *querypb.VectorQuery, nearest *pushdown.Nearest, vector *expr.Node) *expr.Node {
	distance := expr.Operator([]string{"<->", "<=>", "<#>"}[nearest.Metric], &expr.Node{Kind: expr.Column, Type: vector.Type, Index: nearest.Column}, vector)
	var conditions []*expr.Node
	for operator, bound := range map[string]*float32{">=": query.LowerBound, "<": query.UpperBound} {
		if bound != nil {
			conditions = append(conditions, expr.Operator(operator, distance, expr.Constant(pgtypes.Float8, pgtypes.FloatValue(ownDistance(nearest.Metric, *bound)))))
		}
	}
	return expr.AllOf(conditions)
}

// outside returns the columns that a projection, which may be nil, keeps the index from giving.
func (s *Source) outside(projection *querypb.VectorQuery_Projection) ([]int, error) {
	if projection == nil {
		return nil, nil
	}
	var named []int
	for _, item := range projection.GetColumns() {
		columns := []int{s.definition.Position(string(item))}
		if columns[0] < 0 {
			columns = s.columnsWithIDs(item)
		}
		if named = append(named, columns...); columns == nil {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of the covering projection does not exist", item)
		}
	}
	return slices.DeleteFunc(s.definition.All(), func(column int) bool { return slices.Contains(named, column) }), nil
}

// columnsWithIDs returns nil unless all of some packed field ids are those of columns.
func (s *Source) columnsWithIDs(packed []byte) (columns []int) {
	for len(packed) > 0 {
		id, size := binary.Uvarint(packed)
		column := slices.IndexFunc(s.snapshot.Fields, func(field *file.Field) bool { return uint64(field.ID) == id })
		if size <= 0 || column < 0 {
			return nil
		}
		columns, packed = append(columns, column), packed[size:]
	}
	return columns
}
