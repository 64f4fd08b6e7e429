package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// maxIndexColumns is PostgreSQL's INDEX_MAX_KEYS.
const maxIndexColumns = 32

// storageOptions holds the names that WITH may have, for each method whose indexes are declared among the table's rules.
var storageOptions = map[string]string{
	"btree": "fillfactor deduplicate_items", "hash": "fillfactor", "gin": "fastupdate gin_pending_list_limit",
	"bitmap": "fillfactor", "gist": "fillfactor buffering", "spgist": "fillfactor", "brin": "pages_per_range autosummarize",
}

// declareIndex binds CREATE INDEX for any method but those for vectors.
func (b *binder) declareIndex(stmt *pg.IndexStmt) (*plan.DeclareIndex, error) {
	on, err := b.target(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	e := &tableEditor{binder: b, table: on.Definition}
	index, err := e.layOut(stmt)
	if err != nil {
		return nil, err
	}
	index.Name = cmp.Or(stmt.GetIdxname(), e.indexName(&index))
	command := &plan.DeclareIndex{On: on, Name: index.Name, IfNotExists: stmt.GetIfNotExists()}
	if !stmt.GetUnique() {
		command.Notice = `index "` + index.Name + `" is only recorded, and speeds up no query`
		if column := index.ColumnOf(index.Parts[0]); column >= 0 && expr.TypeOf(on.Definition.Columns[column]).IsVector() {
			command.Notice += "; for a vector index, write USING ivf_rq"
		}
		command.Edit = func(table *tabledef.Table) error { table.Declared = append(table.Declared, index); return nil }
		return command, nil
	}
	command.Edit = func(table *tabledef.Table) error {
		table.Keys = append(table.Keys, tabledef.Key{Name: index.Name, IsIndex: true, Columns: index.Columns})
		return nil
	}
	return command, refuse(
		feature{"a unique " + index.Method + " index", index.Method != tabledef.KeyIndex},
		feature{"a partial unique index", stmt.GetWhereClause() != nil}, feature{"NULLS NOT DISTINCT", stmt.GetNullsNotDistinct()},
		feature{"a unique index on an expression", slices.ContainsFunc(index.Parts, func(part tabledef.IndexPart) bool { return part.Label != "" })},
		feature{"INCLUDE or a repeated column in a unique index", index.Included > 0 || len(index.Parts) != len(index.Columns)},
	)
}

func (e *tableEditor) layOut(stmt *pg.IndexStmt) (index tabledef.Declaration, err error) {
	index.Method, index.Included = stmt.GetAccessMethod(), len(stmt.GetIndexIncludingParams())
	f, items := e.formulas("index expressions"), slices.Concat(stmt.GetIndexParams(), stmt.GetIndexIncludingParams())
	switch method := index.Method; {
	case len(items) > maxIndexColumns:
		return index, sqlerr.New(sqlerr.TooManyColumns, "cannot use more than %d columns in an index", maxIndexColumns)
	case len(stmt.GetIndexParams()) > 1 && (method == "hash" || method == "spgist" || method == "bitmap"):
		return index, sqlerr.Unsupported("access method %q does not support multicolumn indexes", method)
	case index.Included > 0 && (method == "hash" || method == "gin" || method == "brin" || method == "bitmap"):
		return index, sqlerr.Unsupported("access method %q does not support included columns", method)
	}
	for i, item := range items {
		part, err := indexPart(f, item.GetIndexElem(), index.Method, i < len(stmt.GetIndexParams()))
		if index.Parts = append(index.Parts, part); err != nil {
			return index, err
		}
	}
	for _, item := range stmt.GetOptions() {
		option := item.GetDefElem()
		if !slices.Contains(strings.Fields(storageOptions[index.Method]), option.GetDefname()) {
			return index, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", option.GetDefname())
		}
		index.Options = append(index.Options, option.GetDefname()+"="+cmp.Or(optionText(option.GetArg()), "true"))
	}
	if stmt.GetWhereClause() != nil {
		index.Where, _, err = indexFormula(f, stmt.GetWhereClause(), true)
	}
	index.Columns = f.columns
	return index, cmp.Or(err, refuse(feature{"TABLESPACE", stmt.GetTableSpace() != ""}))
}

func indexFormula(f *formulas, tree *pg.Node, isCondition bool) (tabledef.Formula, *expr.Node, error) {
	formula, bound, err := f.add(tree, isCondition)
	if err == nil && bound.IsVolatile() {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "functions in index expression must be marked IMMUTABLE")
	}
	return formula, bound, err
}

func indexPart(f *formulas, element *pg.IndexElem, method string, isKey bool) (part tabledef.IndexPart, _ error) {
	tree := element.GetExpr()
	if tree == nil {
		tree = pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(element.GetName())}, -1)
	}
	formula, bound, err := indexFormula(f, tree, false)
	if err != nil {
		return part, err
	} else if part.Formula = formula; bound.Kind != expr.Param {
		name, _ := newBinder(f.env).outputName(tree)
		part.Label, part.TypeOID = cmp.Or(name, "expr"), bound.Type.OID
	}
	order, nulls := element.GetOrdering(), element.GetNullsOrdering()
	part.Descending = order == pg.SortByDir_SORTBY_DESC
	part.NullsFirst = nulls == pg.SortByNulls_SORTBY_NULLS_FIRST || part.Descending && nulls != pg.SortByNulls_SORTBY_NULLS_LAST
	collation := cmp.Or(lastName(element.GetCollation()), "C")
	if err := refuse(
		feature{"an expression in INCLUDE", !isKey && part.Label != ""},
		feature{"an order in a " + method + " index", method != tabledef.KeyIndex && (part.Descending || part.NullsFirst)},
		feature{"collation " + collation, !slices.Contains([]string{"C", "POSIX", "default"}, collation)},
	); err != nil || !isKey {
		return part, err
	}
	part.Class, err = operatorClass(method, lastName(element.GetOpclass()), bound.Type.Bare())
	return part, err
}

// operatorClass checks the class that a part names, if any, and returns "" for the default one.
func operatorClass(method, class string, t pgtypes.Type) (string, error) {
	isText, isOrdered := t.Info().Category == 'S', t.Info().Comparator() != nil
	hasDefault := map[string]bool{
		"btree": isOrdered, "bitmap": isOrdered && !t.IsVector(), "hash": isOrdered && !t.IsVector(), "gin": t.Is(pgtypes.JSONB) || t.IsArray(), "spgist": isText,
		"brin": isOrdered && !t.IsVector() && !t.IsArray() && !t.Is(pgtypes.JSONB) && !t.Is(pgtypes.Bool),
	}[method]
	isDefault := class == "" || class == t.Info().Name+"_ops" || class == "array_ops" && t.IsArray() || class == "text_ops" && isText
	switch {
	case isDefault && hasDefault:
		return "", nil
	case class == "":
		return "", sqlerr.New(sqlerr.UndefinedObject, "data type %s has no default operator class for access method %q", t, method)
	case !slices.Contains(tabledef.DeclaredClasses(method), class):
		return "", sqlerr.New(sqlerr.UndefinedObject, "operator class %q does not exist for access method %q", class, method)
	case method == "gin" && !t.Is(pgtypes.JSONB), method != "gin" && !isText:
		return "", sqlerr.New(sqlerr.DatatypeMismatch, "operator class %q does not accept data type %s", class, t)
	}
	return class, nil
}

// indexName follows PostgreSQL, which numbers the parts that would repeat a name.
func (e *tableEditor) indexName(index *tabledef.Declaration) string {
	var words []string
	for _, part := range index.Parts {
		stem := part.Label
		if column := index.ColumnOf(part); column >= 0 {
			stem = e.table.Columns[column].Name
		}
		word := stem
		for n := 1; slices.Contains(words, word); n++ {
			word = stem + strconv.Itoa(n)
		}
		words = append(words, word)
	}
	return tabledef.ChooseName(append([]string{e.table.Name.Table}, words...), "idx", e.table.HasIndex)
}
