package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func checkTableOptions(stmt *pg.CreateStmt, columns int) error {
	if columns > tabledef.MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", tabledef.MaxColumns)
	}
	isHudi := stmt.GetAccessMethod() == tabledef.HudiFormat
	return refuse(
		feature{"INHERITS or PARTITION OF", stmt.GetInhRelations() != nil},
		feature{"PARTITION BY", stmt.GetPartspec() != nil && !isHudi},
		feature{"a typed table", stmt.GetOfTypename() != nil},
		feature{"WITH in CREATE TABLE", stmt.GetOptions() != nil && !isHudi},
		feature{"TABLESPACE", stmt.GetTablespacename() != ""},
		feature{"table format " + stmt.GetAccessMethod(), stmt.GetAccessMethod() != "" && stmt.GetAccessMethod() != tabledef.LanceFormat && !isHudi},
		feature{"a table without columns", columns == 0},
	)
}

func addColumn(command *plan.CreateTable, column tabledef.Column) error {
	if slices.ContainsFunc(command.Columns, func(c tabledef.Column) bool { return c.Name == column.Name }) {
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", column.Name)
	}
	command.Columns = append(command.Columns, column)
	return nil
}

func (b *binder) createTable(stmt *pg.CreateStmt) (*plan.CreateTable, error) {
	name, err := newName(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	command := &plan.CreateTable{Tag: "CREATE TABLE", Name: name, IfNotExists: stmt.GetIfNotExists(), OnCommit: onCommitActions[stmt.GetOncommit()]}
	var (
		constraints []*pg.Constraint
		likes       []likeness
	)
	for _, element := range stmt.GetTableElts() {
		switch {
		case element.GetConstraint() != nil:
			constraints = append(constraints, element.GetConstraint())
			continue
		case element.GetTableLikeClause() != nil:
			var like likeness
			like, err = b.copyColumns(command, element.GetTableLikeClause())
			likes = append(likes, like)
		default:
			column, own, failure := b.defineColumn(element.GetColumnDef())
			constraints, err = append(constraints, own...), cmp.Or(failure, addColumn(command, column))
		}
		if err := cmp.Or(err, checkTableOptions(stmt, len(command.Columns))); err != nil {
			return nil, err
		}
	}
	editor := &tableEditor{binder: b, table: &tabledef.Table{Name: command.Name, Columns: command.Columns}}
	if editor.parents, err = b.findParents(command.Name, constraints); err == nil {
		err = editor.addRules(constraints, likes)
	}
	command.Rules = editor.table.Rules
	return command, cmp.Or(checkTableOptions(stmt, len(command.Columns)), err, chooseFormat(command, stmt))
}

var serialTypes = map[string]string{"smallserial": "int2", "serial2": "int2", "serial": "int4", "serial4": "int4", "bigserial": "int8", "serial8": "int8"}

// defineColumn also returns the constraints that it leaves to the table, with the column as their key.
func (b *binder) defineColumn(definition *pg.ColumnDef) (column tabledef.Column, keys []*pg.Constraint, _ error) {
	typeName := definition.GetTypeName()
	if integer := serialTypes[lastName(typeName.GetNames())]; integer != "" && typeName.GetArrayBounds() == nil {
		typeName = &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(integer)}, Typmods: typeName.GetTypmods(), Location: typeName.GetLocation()}
		column.Sequence, column.NotNull = tabledef.Sequence{Generation: tabledef.Serial, Start: 1}, true
	}
	t, err := typeOf(typeName)
	column.Name, column.TypeOID, column.TypeMod = definition.GetColname(), t.OID, t.Mod
	saidNull, defaults := false, len(column.Sequence.Generation)
	for i := 0; i < len(definition.GetConstraints()) && err == nil; i++ {
		switch constraint := definition.GetConstraints()[i].GetConstraint(); constraint.GetContype() {
		case pg.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case pg.ConstrType_CONSTR_NULL:
			saidNull = true
		case pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_IDENTITY:
			if defaults > 0 {
				return column, nil, sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q", column.Name).At(constraint.GetLocation())
			} else if defaults++; constraint.GetRawExpr() != nil {
				column.Default, err = b.defaultText(column, constraint.GetRawExpr())
			} else {
				column.NotNull = true
				column.Sequence, err = identity(column, constraint)
			}
		case pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_IMMEDIATE:
		case pg.ConstrType_CONSTR_ATTR_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_DEFERRED:
			if keys == nil {
				return column, nil, sqlerr.New(sqlerr.SyntaxError, "misplaced DEFERRABLE clause").At(constraint.GetLocation())
			}
			last := keys[len(keys)-1]
			last.Deferrable, last.Initdeferred = true, last.GetInitdeferred() || constraint.GetContype() == pg.ConstrType_CONSTR_ATTR_DEFERRED
		default:
			constraint = proto.CloneOf(constraint)
			constraint.Keys, keys = []*pg.Node{pg.MakeStrNode(column.Name)}, append(keys, constraint)
		}
	}
	if err == nil && saidNull && column.NotNull {
		err = sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q", column.Name).At(definition.GetLocation())
	}
	collation := cmp.Or(lastName(definition.GetCollClause().GetCollname()), "C")
	return column, keys, cmp.Or(err, refuse(feature{"collation " + collation, !slices.Contains([]string{"C", "POSIX", "default"}, collation)}))
}

func identity(column tabledef.Column, constraint *pg.Constraint) (sequence tabledef.Sequence, err error) {
	sequence = tabledef.Sequence{Generation: map[string]tabledef.Generation{"a": tabledef.Always, "d": tabledef.ByDefault}[constraint.GetGeneratedWhen()], Start: 1}
	if !slices.Contains([]string{"int2", "int4", "int8"}, expr.TypeOf(column).Info().Name) {
		return sequence, sqlerr.New(sqlerr.InvalidParameterValue, "identity column type must be smallint, integer, or bigint")
	}
	for _, item := range constraint.GetOptions() {
		switch name, text := item.GetDefElem().GetDefname(), optionText(item.GetDefElem().GetArg()); {
		case name == "start":
			if sequence.Start, err = strconv.ParseInt(text, 10, 64); err != nil || sequence.Start < 1 {
				return sequence, sqlerr.New(sqlerr.InvalidParameterValue, "START value (%s) must be a positive integer", text)
			}
		case name != "cache" && (name != "increment" || text != "1"):
			return sequence, sqlerr.Unsupported("the option %s of an identity column is not supported", strings.ToUpper(name))
		}
	}
	return sequence, nil
}
