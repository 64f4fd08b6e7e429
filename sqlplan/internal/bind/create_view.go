package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func (b *binder) createView(stmt *pg.ViewStmt) (*plan.CreateView, error) {
	b.definesView = true
	tree := proto.CloneOf(stmt.GetQuery())
	_, output, err := b.statementQuery(tree.GetSelectStmt())
	if err = cmp.Or(err, refuse(
		feature{"WITH in CREATE VIEW", stmt.GetOptions() != nil},
		feature{"WITH CHECK OPTION", stmt.GetWithCheckOption() != pg.ViewCheckOption_NO_CHECK_OPTION},
		feature{"a view that reads a sequence", slices.ContainsFunc(b.plan.Relations, func(r *plan.Relation) bool { return r.Definition.IsSequence })},
	)); err != nil {
		return nil, err
	} else if len(b.used) > 0 {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "the query of a view cannot have parameters")
	} else if len(stmt.GetAliases()) > len(output) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "CREATE VIEW specifies more column names than columns")
	}
	for i, name := range stringsOf(stmt.GetAliases()) {
		output[i].Name = name
	}
	view := &tabledef.View{IsRelabelled: stmt.GetAliases() != nil}
	for _, column := range output {
		if slices.ContainsFunc(view.Columns, func(c tabledef.ViewColumn) bool { return c.Name == column.Name }) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", column.Name)
		}
		view.Columns = append(view.Columns, tabledef.ViewColumn{Name: column.Name, TypeOID: column.Type.OID, TypeMod: column.Type.Mod})
	}
	if view.Query, err = b.storedQuery(tree); err != nil {
		return nil, err
	} else if tree, err = b.parse(view.Query); err == nil {
		view.Uses, err = b.uses(tree.GetSelectStmt(), view.Query)
	}
	if err != nil && !strings.HasPrefix(string(sqlerr.From(err).Code), "42") {
		return nil, err // the lake has failed, and not the query
	} else if err != nil {
		return nil, sqlerr.Unsupported("this query cannot be kept as a view: %v", err).WithHint("Give each table in it an alias of its own.")
	}
	name, err := newName(stmt.GetView())
	return &plan.CreateView{Name: name, View: view, Replace: stmt.GetReplace()}, err
}

// storedQuery prints a bound query so that it depends on no search path, and so that a relation can be renamed in one place.
func (b *binder) storedQuery(tree *pg.Node) (string, error) {
	for _, m := range b.mentions {
		if m.tree.Catalogname, m.tree.Schemaname = "", m.name.Schema; m.tree.GetAlias() == nil {
			m.tree.Alias = &pg.Alias{Aliasname: m.name.Table}
		}
	}
	walk(tree.ProtoReflect(), func(message proto.Message) {
		if ref, ok := message.(*pg.ColumnRef); ok && len(ref.GetFields()) > 2 {
			ref.Fields = ref.GetFields()[len(ref.GetFields())-2:]
		}
	})
	return deparseStatement(tree)
}

func walk(message protoreflect.Message, visit func(proto.Message)) {
	visit(message.Interface())
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				walk(value.List().Get(i).Message(), visit)
			}
		default:
			walk(value.Message(), visit)
		}
		return true
	})
}

func deparseStatement(statement *pg.Node) (string, error) {
	// The printer wants the version that only a parse tells.
	frame, err := pg.Parse("SELECT 1")
	if err != nil {
		return "", err
	}
	frame.Stmts[0].Stmt = statement
	return pg.Deparse(frame)
}

// newName puts a temporary relation in the schema of those.
func newName(relation *pg.RangeVar) (tabledef.Name, error) {
	name := nameOf(relation)
	if relation.GetRelpersistence() != "t" {
		return name, nil
	} else if name.Schema != "" && name.Schema != tabledef.TemporarySchema {
		return name, sqlerr.New(sqlerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema").At(relation.GetLocation())
	}
	return tabledef.Name{Schema: tabledef.TemporarySchema, Table: name.Table}, nil
}

var onCommitActions = map[pg.OnCommitAction]tabledef.OnCommit{
	pg.OnCommitAction_ONCOMMIT_DELETE_ROWS: tabledef.EmptyOnCommit, pg.OnCommitAction_ONCOMMIT_DROP: tabledef.DropOnCommit,
}
