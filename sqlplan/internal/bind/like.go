package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
)

// The bits of TableLikeClause.Options that matter here.
const (
	likeComments    = 1 << 0
	likeConstraints = 1 << 2
	likeDefaults    = 1 << 3
	likeIdentity    = 1 << 5
	likeIndexes     = 1 << 6
)

// likeness is a LIKE whose columns have been added from a position on.
type likeness struct {
	model   *tabledef.Table
	first   int
	options uint32
}

func (b *binder) copyColumns(command *plan.CreateTable, clause *pg.TableLikeClause) (likeness, error) {
	relation, err := b.unread(clause.GetRelation())
	if err != nil {
		return likeness{}, err
	}
	like := likeness{model: relation.Definition, first: len(command.Columns), options: clause.GetOptions()}
	for i := 0; i < len(like.model.Columns) && err == nil; i++ {
		err = addColumn(command, like.column(like.model.Columns[i]))
	}
	return like, err
}

func (l likeness) column(model tabledef.Column) tabledef.Column {
	column := tabledef.Column{Name: model.Name, TypeOID: model.TypeOID, TypeMod: model.TypeMod, NotNull: model.NotNull}
	if l.options&likeComments != 0 {
		column.Comment = model.Comment
	}
	switch isSerial := model.Sequence.Generation == tabledef.Serial; {
	case model.Sequence.ID != "" && !isSerial && l.options&likeIdentity != 0:
		column.Sequence = tabledef.Sequence{Generation: model.Sequence.Generation, Start: model.Sequence.Start}
	case l.options&likeDefaults == 0:
	case isSerial:
		// Both tables then take their numbers from one sequence.
		name := tabledef.SequenceName(l.model.Name, model)
		column.Default = "nextval('" + strings.ReplaceAll(expr.Identifier(name.Schema)+"."+expr.Identifier(name.Table), "'", "''") + "'::regclass)"
	default:
		column.Default = model.Default
	}
	return column
}

func (l likeness) shifted(columns []int) (moved []int) {
	for _, column := range columns {
		moved = append(moved, column+l.first)
	}
	return moved
}

// copyRules follows PostgreSQL: checks keep their names, indexes get new ones, and foreign keys are left out.
func (e *tableEditor) copyRules(l likeness) error {
	for i := 0; l.options&likeConstraints != 0 && i < len(l.model.Checks); i++ {
		check := l.model.Checks[i]
		if check.Columns = l.shifted(check.Columns); e.table.HasConstraint(check.Name) {
			return e.errDuplicateConstraint(check.Name)
		}
		e.table.Checks = append(e.table.Checks, check)
	}
	if l.options&likeIndexes == 0 {
		return nil
	}
	for _, key := range l.model.Keys {
		if err := e.putKey(tabledef.Key{Primary: key.Primary, IsIndex: key.IsIndex, Columns: l.shifted(key.Columns)}); err != nil {
			return err
		}
	}
	for _, index := range slices.Clone(l.model.Declared) {
		index.Columns = l.shifted(index.Columns)
		index.Name = e.indexName(&index)
		e.table.Declared = append(e.table.Declared, index)
	}
	return nil
}
