package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

var objectKinds = map[pg.ObjectType]plan.ObjectKind{
	pg.ObjectType_OBJECT_TABLE: plan.TableObject, pg.ObjectType_OBJECT_VIEW: plan.ViewObject,
	pg.ObjectType_OBJECT_INDEX: plan.IndexObject, pg.ObjectType_OBJECT_SCHEMA: plan.SchemaObject,
}

func errObjectKind(verb string, kind pg.ObjectType) error {
	words := strings.NewReplacer("OBJECT_", "", "MATVIEW", "MATERIALIZED VIEW", "TABCONSTRAINT", "CONSTRAINT", "_", " ")
	return sqlerr.Unsupported("%s %s is not supported", verb, words.Replace(kind.String()))
}

// objectName reads the name of a relation, or that of a schema into the place of a table's.
func objectName(object *pg.Node) (name tabledef.Name) {
	if object.GetList() == nil {
		return tabledef.Name{Table: object.GetString_().GetSval()}
	}
	name.Schema, name.Table = splitName(object.GetList().GetItems())
	return name
}

func drop(stmt *pg.DropStmt) (*plan.Drop, error) {
	command := &plan.Drop{Kind: objectKinds[stmt.GetRemoveType()], IfExists: stmt.GetMissingOk(), Cascade: stmt.GetBehavior() == pg.DropBehavior_DROP_CASCADE}
	if command.Kind == "" {
		return nil, errObjectKind("DROP", stmt.GetRemoveType())
	}
	for _, object := range stmt.GetObjects() {
		if name := objectName(object); !slices.Contains(command.Names, name) {
			command.Names = append(command.Names, name)
		}
	}
	return command, nil
}

func createSchema(stmt *pg.CreateSchemaStmt) (*plan.CreateSchema, error) {
	command := &plan.CreateSchema{Name: cmp.Or(stmt.GetSchemaname(), stmt.GetAuthrole().GetRolename()), IfNotExists: stmt.GetIfNotExists()}
	return command, refuse(feature{"CREATE SCHEMA with statements inside it", stmt.GetSchemaElts() != nil}, feature{"a schema without a name", command.Name == ""})
}

func altered(kind pg.ObjectType, relation *pg.RangeVar, ifExists bool) (plan.Altered, error) {
	target := plan.Altered{Name: nameOf(relation), IfExists: ifExists, MustBeView: kind == pg.ObjectType_OBJECT_VIEW}
	if kind != pg.ObjectType_OBJECT_TABLE && !target.MustBeView {
		return target, errObjectKind("ALTER", kind)
	}
	return target, nil
}

func rename(stmt *pg.RenameStmt) (any, error) {
	switch kind := stmt.GetRenameType(); kind {
	case pg.ObjectType_OBJECT_SCHEMA:
		return &plan.RenameSchema{From: stmt.GetSubname(), To: stmt.GetNewname()}, nil
	case pg.ObjectType_OBJECT_COLUMN:
		target, err := altered(stmt.GetRelationType(), stmt.GetRelation(), stmt.GetMissingOk())
		return &plan.RenameColumn{Altered: target, From: stmt.GetSubname(), To: stmt.GetNewname()}, err
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW:
		target, err := altered(kind, stmt.GetRelation(), stmt.GetMissingOk())
		return &plan.Rename{Altered: target, To: tabledef.Name{Table: stmt.GetNewname()}}, err
	default:
		return nil, errObjectKind("RENAME", kind)
	}
}

func setSchema(stmt *pg.AlterObjectSchemaStmt) (*plan.Rename, error) {
	target, err := altered(stmt.GetObjectType(), stmt.GetRelation(), stmt.GetMissingOk())
	return &plan.Rename{Altered: target, To: tabledef.Name{Schema: stmt.GetNewschema()}}, err
}

func (b *binder) alterTable(stmt *pg.AlterTableStmt) (_ *plan.AlterTable, err error) {
	command := &plan.AlterTable{}
	command.Altered, err = altered(stmt.GetObjtype(), stmt.GetRelation(), stmt.GetMissingOk())
	for i := 0; i < len(stmt.GetCmds()) && err == nil; i++ {
		var actions []any
		actions, err = b.alterActions(command.Name, stmt.GetCmds()[i].GetAlterTableCmd())
		command.Actions = append(command.Actions, actions...)
	}
	// PostgreSQL drops first, whatever the order in which the actions are written.
	slices.SortStableFunc(command.Actions, func(a, b any) int { return cmp.Compare(alterPass(a), alterPass(b)) })
	return command, err
}

func alterPass(action any) int {
	switch action := action.(type) {
	case *plan.DropColumn, *plan.DropConstraint:
		return 0
	case *plan.EditRules:
		return map[bool]int{false: 2, true: 3}[action.Refers]
	}
	return 1
}

func (b *binder) alterActions(table tabledef.Name, cmd *pg.AlterTableCmd) ([]any, error) {
	switch cmd.GetSubtype() {
	case pg.AlterTableType_AT_AddColumn:
		column, constraints, err := b.defineColumn(cmd.GetDef().GetColumnDef())
		action := &plan.AddColumn{Column: column, IfNotExists: cmd.GetMissingOk()}
		if err == nil {
			action.Constraints, err = b.addingConstraints(table, constraints)
		}
		return []any{action}, err
	case pg.AlterTableType_AT_AddConstraint:
		actions, err := b.addingConstraints(table, []*pg.Constraint{cmd.GetDef().GetConstraint()})
		return []any{actions[0]}, err
	case pg.AlterTableType_AT_DropConstraint:
		return []any{&plan.DropConstraint{Name: cmd.GetName(), IfExists: cmd.GetMissingOk(), Cascade: cmd.GetBehavior() == pg.DropBehavior_DROP_CASCADE}}, nil
	case pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull:
		return []any{b.changingColumn(cmd)}, nil
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		return tableOptions(cmd)
	case pg.AlterTableType_AT_DropColumn:
		return []any{&plan.DropColumn{Name: cmd.GetName(), IfExists: cmd.GetMissingOk(), Cascade: cmd.GetBehavior() == pg.DropBehavior_DROP_CASCADE}}, nil
	default:
		words := wordStart.ReplaceAllString(strings.TrimPrefix(cmd.GetSubtype().String(), "AT_"), "$1 $2")
		return nil, sqlerr.Unsupported("ALTER TABLE ... %s is not supported", strings.ToUpper(words))
	}
}

func (b *binder) comment(stmt *pg.CommentStmt) (*plan.Comment, error) {
	command, parts := &plan.Comment{Text: stmt.GetComment(), Column: -1}, stmt.GetObject().GetList().GetItems()
	kind, column := objectKinds[stmt.GetObjtype()], ""
	switch {
	case kind == plan.SchemaObject:
		command.Schema = objectName(stmt.GetObject()).Table
		return command, nil
	case stmt.GetObjtype() == pg.ObjectType_OBJECT_COLUMN && len(parts) < 2:
		return nil, sqlerr.New(sqlerr.SyntaxError, "column name must be qualified")
	case stmt.GetObjtype() == pg.ObjectType_OBJECT_COLUMN:
		parts, column = parts[:len(parts)-1], lastName(parts)
	case kind != plan.TableObject && kind != plan.ViewObject:
		return nil, errObjectKind("COMMENT ON", stmt.GetObjtype())
	}
	schema, name := splitName(parts)
	on, err := b.unread(&pg.RangeVar{Schemaname: schema, Relname: name, Location: -1})
	if command.On = on; err != nil {
		return nil, err
	} else if column == "" && (on.Definition.View != nil) != (kind == plan.ViewObject) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", name, kind)
	} else if column == "" {
		return command, nil
	}
	columns, err := columnsOf(on.Definition, []string{column})
	if err != nil {
		return nil, err
	}
	command.Column = columns[0]
	return command, nil
}
