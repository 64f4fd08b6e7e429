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

// maxColumns is PostgreSQL's MaxHeapAttributeNumber.
const maxColumns = 1600

func checkTableOptions(stmt *pg.CreateStmt, columns int) error {
	if columns > maxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	return refuse(
		feature{"a temporary table", stmt.GetRelation().GetRelpersistence() == "t"},
		feature{"INHERITS or PARTITION OF", stmt.GetInhRelations() != nil},
		feature{"PARTITION BY", stmt.GetPartspec() != nil},
		feature{"a typed table", stmt.GetOfTypename() != nil},
		feature{"WITH in CREATE TABLE", stmt.GetOptions() != nil},
		feature{"ON COMMIT", stmt.GetOncommit() != pg.OnCommitAction_ONCOMMIT_NOOP},
		feature{"TABLESPACE", stmt.GetTablespacename() != ""},
		feature{"table format " + stmt.GetAccessMethod(), stmt.GetAccessMethod() != "" && stmt.GetAccessMethod() != "lance"},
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
	command := &plan.CreateTable{Tag: "CREATE TABLE", Name: nameOf(stmt.GetRelation()), IfNotExists: stmt.GetIfNotExists()}
	var keys []*pg.Constraint
	for _, element := range stmt.GetTableElts() {
		if constraint := element.GetConstraint(); constraint != nil {
			keys = append(keys, constraint)
			continue
		} else if element.GetColumnDef() == nil {
			return nil, unsupportedNode(element)
		}
		column, own, err := b.defineColumn(element.GetColumnDef())
		if keys = append(keys, own...); err == nil {
			err = cmp.Or(addColumn(command, column), checkTableOptions(stmt, len(command.Columns)))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, constraint := range keys {
		if err := addKey(command, constraint); err != nil {
			return nil, err
		}
	}
	return command, checkTableOptions(stmt, len(command.Columns))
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

func addKey(command *plan.CreateTable, constraint *pg.Constraint) error {
	kind := constraint.GetContype()
	key, table := tabledef.Key{Name: constraint.GetConname(), Primary: kind == pg.ConstrType_CONSTR_PRIMARY}, &tabledef.Table{Name: command.Name, Columns: command.Columns}
	if !key.Primary && kind != pg.ConstrType_CONSTR_UNIQUE {
		name := strings.NewReplacer("CONSTR_", "", "ATTR_", "", "FOREIGN", "FOREIGN KEY").Replace(kind.String())
		return sqlerr.Unsupported("a %s constraint is not supported", name).At(constraint.GetLocation()).WithHint("NOT NULL, PRIMARY KEY and UNIQUE can be enforced.")
	} else if key.Primary && slices.ContainsFunc(command.Keys, func(other tabledef.Key) bool { return other.Primary }) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", command.Name.Table).At(constraint.GetLocation())
	}
	err := refuse(
		feature{"a DEFERRABLE key", constraint.GetDeferrable()}, feature{"NULLS NOT DISTINCT", constraint.GetNullsNotDistinct()},
		feature{"INCLUDE, WITH or USING INDEX in a key", constraint.GetIncluding() != nil || constraint.GetOptions() != nil || constraint.GetIndexname() != ""},
	)
	if err == nil {
		key.Columns, err = columnsOf(table, stringsOf(constraint.GetKeys()))
	}
	if err != nil {
		return err
	}
	for _, at := range key.Columns {
		column := &command.Columns[at]
		if column.NotNull = column.NotNull || key.Primary; expr.TypeOf(*column).Info().Comparator() == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "data type %s has no equality, and cannot be part of a key", expr.TypeOf(*column))
		}
	}
	isTaken := func(name string) bool {
		return slices.ContainsFunc(command.Keys, func(other tabledef.Key) bool { return other.Name == name })
	}
	if isTaken(key.Name) {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", key.Name)
	} else if key.Name == "" && key.Primary {
		key.Name = tabledef.ChooseName([]string{command.Name.Table}, "pkey", isTaken)
	} else if key.Name == "" {
		key.Name = tabledef.ChooseName(append([]string{command.Name.Table}, stringsOf(constraint.GetKeys())...), "key", isTaken)
	}
	command.Keys = append(command.Keys, key)
	return nil
}
