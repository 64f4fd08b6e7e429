package plan

import "lancegate/internal/tabledef"

// EditRules is an action of AlterTable. It is bound when it runs, since the actions before it decide what its names mean.
type EditRules struct {
	// Edit may append to the rules of a table that is its own, and change the columns' defaults and NOT NULLs.
	Edit func(table *tabledef.Table) error
	// Refers is set if it adds a foreign key, which may need a key from another action.
	Refers bool
}

// DropConstraint is an action of AlterTable.
type DropConstraint struct {
	Name              string
	IfExists, Cascade bool
}

// DeclareIndex is CREATE INDEX for all but vector indexes. Notice is for one that gets no files.
type DeclareIndex struct {
	EditRules
	On           *Relation
	Name, Notice string
	IfNotExists  bool
}
