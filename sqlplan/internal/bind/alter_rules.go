package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// addingConstraints returns an action for each of some constraints.
func (b *binder) addingConstraints(child tabledef.Name, constraints []*pg.Constraint) (actions []*plan.EditRules, _ error) {
	b.plan.Private = true // the actions keep the session's settings
	parents, err := b.findParents(child, constraints)
	for _, constraint := range constraints {
		actions = append(actions, &plan.EditRules{Refers: constraint.GetPktable() != nil, Edit: func(table *tabledef.Table) error {
			if constraint.GetSkipValidation() {
				return sqlerr.Unsupported("NOT VALID is not supported").WithHint("Without it, the rows are checked at once.")
			}
			return (&tableEditor{binder: b, table: table, parents: parents}).addConstraint(constraint)
		}})
	}
	return actions, err
}

// changingColumn returns the action of ALTER COLUMN.
func (b *binder) changingColumn(cmd *pg.AlterTableCmd) *plan.EditRules {
	b.plan.Private = true
	return &plan.EditRules{Edit: func(table *tabledef.Table) error {
		found, err := columnsOf(table, []string{cmd.GetName()})
		if err != nil {
			return err
		}
		column, kind := &table.Columns[found[0]], cmd.GetSubtype()
		switch {
		case kind == pg.AlterTableType_AT_SetNotNull:
			column.NotNull = true
		case column.Sequence.ID != "" && column.Sequence.Generation != tabledef.Serial:
			return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is an identity column", column.Name, table.Name.Table)
		case kind == pg.AlterTableType_AT_DropNotNull:
			if slices.ContainsFunc(table.Keys, func(key tabledef.Key) bool { return key.Primary && slices.Contains(key.Columns, found[0]) }) {
				return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key", column.Name)
			}
			column.NotNull = false
		default:
			if column.Default, column.Sequence = "", (tabledef.Sequence{}); cmd.GetDef() != nil {
				column.Default, err = b.defaultText(*column, cmd.GetDef())
			}
		}
		return err
	}}
}
