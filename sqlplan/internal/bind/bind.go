// Package bind turns a parse tree into a plan.
package bind

import (
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// binder holds what the parts of one statement share.
type binder struct {
	plan  plan.Plan
	env   *pgtypes.Env
	names plan.Names
	parse Parser
	// used marks the parameters that the statement mentions.
	used map[int]bool
	// columns describes every column of every query, by its number.
	columns []columnInfo
	// sublinks holds the subqueries that are bound so far.
	sublinks map[sublink][]*expr.Node
	// sublinkNames holds the name that each subquery gives to an output column.
	sublinkNames map[*pg.SubLink]string
	// views holds those whose queries are being bound, outermost first. viewBytes counts the text of all so far.
	views     []*plan.Relation
	viewBytes int
	// definesView is set in CREATE VIEW, which needs the mentions, and every column that its query names.
	definesView bool
	mentions    []mention
	// lacksStamps is set once a table has been bound that does not record its commit times.
	lacksStamps bool
}

// newBinder returns one that knows no tables or parameters yet.
func newBinder(env *pgtypes.Env) *binder {
	return &binder{env: env, used: map[int]bool{}, sublinks: map[sublink][]*expr.Node{}, sublinkNames: map[*pg.SubLink]string{}}
}

// Statement binds one statement.
func Statement(tree *pg.Node, declared []pgtypes.Type, env *pgtypes.Env, names plan.Names, parse Parser) (_ *plan.Plan, err error) {
	b := newBinder(env)
	b.plan.Params, b.names, b.parse = slices.Clone(declared), names, parse
	if b.plan.Command, err = b.command(tree); err != nil {
		return nil, err
	}
	for i, t := range b.plan.Params {
		if t.Is(pgtypes.Unknown) && !b.used[i] {
			return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
		} else if t.Is(pgtypes.Unknown) {
			b.plan.Params[i] = pgtypes.Text
		}
	}
	return &b.plan, nil
}

func (b *binder) command(tree *pg.Node) (any, error) {
	switch node := tree.GetNode().(type) {
	case *pg.Node_SelectStmt:
		if into := node.SelectStmt.GetIntoClause(); into != nil {
			query := proto.CloneOf(node.SelectStmt)
			query.IntoClause = nil
			return b.createFromQuery(into, query, false)
		}
		query, output, err := b.statementQuery(node.SelectStmt)
		b.plan.Output = output
		return query, err
	case *pg.Node_ExplainStmt:
		return b.explain(node.ExplainStmt)
	case *pg.Node_InsertStmt:
		return b.insert(node.InsertStmt)
	case *pg.Node_UpdateStmt:
		return b.update(node.UpdateStmt)
	case *pg.Node_DeleteStmt:
		return b.delete(node.DeleteStmt)
	case *pg.Node_MergeStmt:
		return b.merge(node.MergeStmt)
	case *pg.Node_TruncateStmt:
		return b.truncate(node.TruncateStmt)
	case *pg.Node_CreateTableAsStmt:
		return b.createTableAs(node.CreateTableAsStmt)
	case *pg.Node_CopyStmt:
		return b.copy(node.CopyStmt)
	case *pg.Node_DeclareCursorStmt:
		return b.declare(node.DeclareCursorStmt)
	case *pg.Node_CreateStmt:
		return b.createTable(node.CreateStmt)
	case *pg.Node_IndexStmt:
		if storageOptions[node.IndexStmt.GetAccessMethod()] != "" {
			return b.declareIndex(node.IndexStmt)
		}
		return b.createIndex(node.IndexStmt)
	case *pg.Node_DropStmt:
		return drop(node.DropStmt)
	case *pg.Node_ViewStmt:
		return b.createView(node.ViewStmt)
	case *pg.Node_CreateSchemaStmt:
		return createSchema(node.CreateSchemaStmt)
	case *pg.Node_AlterTableStmt:
		return b.alterTable(node.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return rename(node.RenameStmt)
	case *pg.Node_AlterObjectSchemaStmt:
		return setSchema(node.AlterObjectSchemaStmt)
	case *pg.Node_CommentStmt:
		return b.comment(node.CommentStmt)
	case *pg.Node_CreateExtensionStmt:
		if name := node.CreateExtensionStmt.GetExtname(); name != "vector" && name != "pg_prewarm" {
			return nil, sqlerr.Unsupported("extension %q is not available", name)
		}
		return &plan.CreateExtension{}, nil
	}
	return b.upkeepCommand(tree)
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// syntaxNames gives users' names to the nodes whose own would mean nothing to them.
var syntaxNames = map[string]string{
	"RangeTableFunc": "XMLTABLE", "ConstraintsSetStmt": "SET CONSTRAINTS", "CreateSeqStmt": "CREATE SEQUENCE", "AlterSeqStmt": "ALTER SEQUENCE", "SetToDefault": "DEFAULT in an expression",
	"JsonTable": "JSON_TABLE", "JsonSerializeExpr": "JSON_SERIALIZE", "JsonScalarExpr": "JSON_SCALAR",
	"JsonArrayQueryConstructor": "JSON_ARRAY of a query", "JsonParseExpr": "JSON with UNIQUE KEYS",
}

// unsupportedNode refuses a kind of syntax by name.
func unsupportedNode(node *pg.Node) error {
	kind, message := "this syntax", node.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); field != nil {
		kind = string(field.Message().Name())
	}
	name, known := syntaxNames[kind]
	if !known {
		name = strings.ToUpper(wordStart.ReplaceAllString(strings.TrimSuffix(kind, "Stmt"), "$1 $2"))
	}
	return sqlerr.Unsupported("%s is not supported", name)
}

// feature is a part of a statement that is refused if present.
type feature struct {
	name    string
	present bool
}

func refuse(features ...feature) error {
	for _, f := range features {
		if f.present {
			return sqlerr.Unsupported("%s is not supported", f.name)
		}
	}
	return nil
}

func stringsOf(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.GetString_().GetSval()
	}
	return names
}

// splitName returns the last two parts of a dotted name. The first is empty if there is only one.
func splitName(nodes []*pg.Node) (qualifier, name string) {
	parts := append([]string{""}, stringsOf(nodes)...)
	return parts[len(parts)-2], parts[len(parts)-1]
}

func nameOf(table *pg.RangeVar) tabledef.Name {
	return tabledef.Name{Schema: table.GetSchemaname(), Table: table.GetRelname()}
}

func (b *binder) relation(table *pg.RangeVar) (*plan.Relation, error) {
	definition, err := b.names.Table(nameOf(table))
	if err != nil {
		return nil, sqlerr.From(err).At(table.GetLocation())
	}
	relation := &plan.Relation{Name: nameOf(table), Definition: definition, Position: len(b.plan.Relations), Location: table.GetLocation()}
	b.plan.Relations = append(b.plan.Relations, relation)
	return relation, nil
}

// target is relation for a table that the statement changes.
func (b *binder) target(table *pg.RangeVar) (*plan.Relation, error) {
	relation, err := b.unread(table)
	if err == nil && relation.Definition.View != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a view, and cannot be changed", table.GetRelname()).WithHint("Write to its table.")
	}
	return relation, err
}

// unread is target for a statement that a view may be the object of.
func (b *binder) unread(table *pg.RangeVar) (*plan.Relation, error) {
	if isSearchName(table) {
		return nil, errSearchWritten(table)
	}
	relation, err := b.relation(table)
	if err != nil {
		return nil, err
	}
	if relation.Written = true; relation.Definition.Name.Table != table.GetRelname() {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an earlier version of a table, and cannot be changed", table.GetRelname())
	} else if relation.Definition.IsSequence {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a sequence, and not a table", table.GetRelname())
	}
	return relation, nil
}

// columnsOf resolves a list of column names; none means all.
func columnsOf(table *tabledef.Table, names []string) ([]int, error) {
	if len(names) == 0 {
		return table.All(), nil
	}
	var columns []int
	for _, name := range names {
		column := table.Position(name)
		if column < 0 {
			return nil, withCaseHint(sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name.Table), table, name)
		} else if slices.Contains(columns, column) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// withCaseHint helps with the commonest surprise: lake columns keep their letter case, and SQL folds it.
func withCaseHint(err *sqlerr.Error, table *tabledef.Table, name string) *sqlerr.Error {
	for _, column := range table.Columns {
		if strings.EqualFold(column.Name, name) {
			return err.WithHint("Perhaps you meant the column %q; write its name in double quotes.", column.Name)
		}
	}
	return err
}

// optionText returns the value of an option or of SET as text.
func optionText(value *pg.Node) string {
	switch node := value.GetNode().(type) {
	case *pg.Node_AConst:
		text, _ := literalText(node.AConst)
		return text
	case *pg.Node_Integer:
		return itoa(node.Integer.GetIval())
	case *pg.Node_Float:
		return node.Float.GetFval()
	case *pg.Node_Boolean:
		return map[bool]string{true: "true", false: "false"}[node.Boolean.GetBoolval()]
	case *pg.Node_TypeName:
		return strings.Join(stringsOf(node.TypeName.GetNames()), ".")
	case *pg.Node_TypeCast:
		return optionText(node.TypeCast.GetArg())
	}
	return value.GetString_().GetSval()
}

func booleanOption(option *pg.DefElem) (bool, error) {
	if option.GetArg() == nil {
		return true, nil
	}
	v, err := pgtypes.Bool.Info().Parse(optionText(option.GetArg()), nil)
	if err != nil {
		return false, sqlerr.New(sqlerr.SyntaxError, "%s requires a Boolean value", option.GetDefname()).At(option.GetLocation())
	}
	return v.IsTrue(), nil
}
