package bind

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/knn"
)

// maxLists is pgvector's IVFFLAT_MAX_LISTS.
const maxLists = 32768

func (b *binder) createIndex(stmt *pg.IndexStmt) (*plan.CreateIndex, error) {
	on, err := b.target(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	command, method := &plan.CreateIndex{On: on, Name: stmt.GetIdxname(), IfNotExists: stmt.GetIfNotExists()}, stmt.GetAccessMethod()
	switch method {
	case "ivf_rq":
	case "hnsw", "ivfflat":
		command.Notices = []string{fmt.Sprintf("building an ivf_rq index in place of %s", method)}
	default:
		return nil, sqlerr.New(sqlerr.UndefinedObject, "access method %q does not exist", method)
	}
	var names []string
	for _, item := range slices.Concat(stmt.GetIndexParams(), stmt.GetIndexIncludingParams()) {
		names = append(names, item.GetIndexElem().GetName())
	}
	// pgvector indexes a column of many dimensions through a cast to halfvec. Ours serves such searches from the column itself.
	cast := stmt.GetIndexParams()[0].GetIndexElem().GetExpr().GetTypeCast()
	if names[0] == "" {
		names[0] = lastName(cast.GetArg().GetColumnRef().GetFields())
	}
	if err := refuse(
		feature{"a unique vector index", stmt.GetUnique()},
		feature{"a partial index", stmt.GetWhereClause() != nil},
		feature{"a vector index on several columns", len(stmt.GetIndexParams()) > 1},
		feature{"an index on an expression", slices.Contains(names, "")},
	); err != nil {
		return nil, err
	}
	for _, name := range names {
		column, err := columnsOf(on.Definition, []string{name})
		if err != nil {
			return nil, err
		}
		command.Include = append(command.Include, column[0])
	}
	command.Key, command.Include = command.Include[0], command.Include[1:]
	key, err := castKey(on.Definition.Columns[command.Key], cast)
	if err != nil {
		return nil, err
	} else if command.Metric, err = metricOf(key, stmt.GetIndexParams()[0].GetIndexElem(), method); err != nil {
		return nil, err
	}
	return command, indexOptions(command, method, stmt.GetOptions())
}

// castKey gives a vector column the type of a cast, which may be nil.
func castKey(key tabledef.Column, cast *pg.TypeCast) (tabledef.Column, error) {
	if cast == nil {
		return key, nil
	}
	t, err := typeOf(cast.GetTypeName())
	if err == nil && (!t.IsVector() || !expr.TypeOf(key).IsVector() || t.Mod != key.TypeMod) {
		err = sqlerr.Unsupported("an index on a cast from %s to %s is not supported", expr.TypeOf(key), t).WithHint("Give the column that type.")
	}
	key.TypeOID = t.OID
	return key, err
}

// metricOf reads an operator class. Without one, the distance is L2.
func metricOf(key tabledef.Column, element *pg.IndexElem, method string) (knn.Metric, error) {
	t := expr.TypeOf(key)
	if !t.IsVector() {
		return 0, sqlerr.New(sqlerr.DatatypeMismatch, "column %q has type %s, and a vector index needs vector or halfvec", key.Name, t)
	} else if t.Mod < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "column does not have dimensions")
	} else if element.GetOpclass() == nil {
		return knn.L2, nil
	}
	_, class := splitName(element.GetOpclass())
	family, suffix, _ := strings.Cut(class, "_")
	metric, known := map[string]knn.Metric{"l2_ops": knn.L2, "cosine_ops": knn.Cosine, "ip_ops": knn.InnerProduct, "l1_ops": knn.L1}[suffix]
	switch {
	case !known || family != "vector" && family != "halfvec":
		return 0, sqlerr.New(sqlerr.UndefinedObject, "operator class %q does not exist for access method %q", class, method).
			WithHint("Use %[1]s_l2_ops, %[1]s_cosine_ops or %[1]s_ip_ops.", t.Bare())
	case family != t.Info().Name:
		return 0, sqlerr.New(sqlerr.DatatypeMismatch, "operator class %q does not accept data type %s", class, t.Bare())
	case metric == knn.L1:
		return 0, sqlerr.Unsupported("an index for the L1 distance is not supported").WithHint("Searches with <+> scan the table.")
	}
	return metric, nil
}

// indexOptions honours lists for ivf_rq. pgvector's options were tuned for other structures, and are set aside.
func indexOptions(command *plan.CreateIndex, method string, options []*pg.Node) error {
	allowed := map[string][]string{"ivf_rq": {"lists"}, "ivfflat": {"lists"}, "hnsw": {"m", "ef_construction"}}[method]
	for _, item := range options {
		name, text := item.GetDefElem().GetDefname(), optionText(item.GetDefElem().GetArg())
		n, err := strconv.Atoi(text)
		switch {
		case name == "flag_free":
			if command.FlagFree, err = switchOption(item.GetDefElem()); err != nil {
				return err
			}
		case !slices.Contains(allowed, name):
			return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", name)
		case err != nil || n < 1 || n > maxLists:
			return sqlerr.New(sqlerr.InvalidParameterValue, "value %s out of bounds for option %q", text, name).
				WithDetail("Valid values are integers between 1 and %d.", maxLists)
		case method == "ivf_rq":
			command.Lists = n
		default:
			command.Notices = append(command.Notices, fmt.Sprintf("option %q is ignored; the index tunes itself", name))
		}
	}
	return nil
}
