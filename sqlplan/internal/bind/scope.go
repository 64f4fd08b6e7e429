package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// scope binds the expressions of one level of a query.
type scope struct {
	*binder
	outer *scope
	depth int
	query *plan.Select
	// visible holds the FROM items that names can mean just now, and entries all that are bound so far.
	visible, entries []*entry
	ctes             []*cte
	// clause names the part being bound if aggregates and windows are not allowed there.
	clause  string
	windows []*pg.Node
	// boundWindows keeps a window that is named many times from being bound as often.
	boundWindows map[*pg.WindowDef]plan.Window
	masks        []maskCall
	// perGroup holds expressions outside the query's outputs that may read only what is grouped.
	perGroup []*expr.Node
	// volatile holds the targets that equal no other node, and that ORDER BY or GROUP BY may still repeat.
	volatile []writtenTarget
	setCalls int
	// borrowsCTE is set if this level, or one inside it, reads a CTE from further out.
	borrowsCTE bool
}

func (b *binder) bareScope(clause string) *scope {
	return &scope{binder: b, query: &plan.Select{}, clause: clause}
}

func (s *scope) inner() *scope {
	return &scope{binder: s.binder, outer: s, depth: s.depth + 1, query: &plan.Select{}}
}

func (s *scope) within(clause string) (restore func()) {
	previous := s.clause
	s.clause = clause
	return func() { s.clause = previous }
}

// role says which part of a query defines a column.
type role uint8

const (
	inputRole role = iota
	groupRole
	aggregateRole
	windowRole
)

type columnInfo struct {
	depth int
	role  role
	// label names an input in errors.
	label string
	// fields describes a record, where that is known.
	fields []pgtypes.Field
	// table and attribute are set where the values come straight from a table.
	table     tabledef.Name
	attribute int
	stamp     tabledef.Stamp
}

func (s *scope) newColumn(name string, t pgtypes.Type, info columnInfo) *expr.Node {
	info.depth = s.depth
	s.columns = append(s.columns, info)
	return &expr.Node{Kind: expr.Column, Type: t, Index: len(s.columns) - 1, Name: name, Location: -1}
}

// describe returns what a column that holds an expression inherits from it.
func (b *binder) describe(n *expr.Node) columnInfo {
	info := columnInfo{fields: b.fieldsOf(n), stamp: b.lackOf(n)}
	if n.Kind == expr.Column {
		from := b.columns[n.Index]
		info.table, info.attribute, info.stamp = from.table, from.attribute, from.stamp
	}
	return info
}

// findColumn returns the first column in an expression that satisfies a test, or nil.
func (b *binder) findColumn(n *expr.Node, test func(columnInfo) bool) *expr.Node {
	return n.Find(func(n *expr.Node) bool { return n.Kind == expr.Column && test(b.columns[n.Index]) })
}

// column is a name for a value.
type column struct {
	name  string
	value *expr.Node
	// hidden keeps the column out of *.
	hidden bool
}

// entry is a FROM item as names see it.
type entry struct {
	// alias is empty for an item that cannot be named, and schema is set for a table under its own name.
	alias, schema string
	columns       []column
	// joined is set once the columns are found through a join, and here only with a qualifier.
	joined bool
	// scalar is set for a function whose whole row is its one value.
	scalar bool
	table  *tabledef.Table
	// present returns a condition that holds unless an outer join filled the item with NULLs. It may be nil.
	present func() *expr.Node
	// tupleID returns the item's ctid. It is nil if there is none.
	tupleID func(location int32) (*expr.Node, error)
	// stamp returns one of plan.Stamps, or nil for any other name. It is nil if the item has none.
	stamp func(name string, location int32) (*expr.Node, error)
}

// find returns the column of a name, or nil.
func (e *entry) find(name string, location int32) (found *expr.Node, err error) {
	for _, c := range e.columns {
		if c.name == name && found != nil {
			return nil, errAmbiguous(name, location)
		} else if c.name == name {
			found = locatedAt(c.value, location)
		}
	}
	if found == nil && name == "tableoid" && e.table != nil {
		return e.tableOID(location), nil
	} else if found == nil && name == "ctid" && e.tupleID != nil {
		return e.tupleID(location)
	} else if found == nil && e.stamp != nil {
		return e.stamp(name, location)
	}
	return found, nil
}

// tableOID looks the table up when the statement runs, as a regclass literal does.
func (e *entry) tableOID(location int32) *expr.Node {
	name := expr.Constant(pgtypes.Text, pgtypes.Value{Text: expr.Identifier(e.table.Name.Schema) + "." + expr.Identifier(e.table.Name.Table)})
	oid := expr.Cast(expr.Cast(name, pgtypes.Regclass, expr.Implicit), pgtypes.OID, expr.Implicit)
	if e.present != nil {
		oid = expr.OnlyIf(e.present(), oid)
	}
	return locatedAt(oid, location)
}

func errAmbiguous(name string, location int32) error {
	return sqlerr.New(sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name).At(location)
}

func locatedAt(n *expr.Node, location int32) *expr.Node {
	located := *n
	located.Location = location
	return &located
}

// entryNamed finds the nearest visible item of a name. It returns nil if there is none.
func (s *scope) entryNamed(schema, alias string, location int32) (found *entry, err error) {
	for level := s; level != nil && found == nil; level = level.outer {
		for _, e := range level.visible {
			if e.alias != alias || schema != "" && schema != e.schema {
				continue
			} else if found != nil {
				return nil, sqlerr.New(sqlerr.AmbiguousAlias, "table reference %q is ambiguous", alias).At(location)
			}
			found = e
		}
	}
	return found, nil
}

// qualifier resolves all but the last part of a dotted name.
func (s *scope) qualifier(ref *pg.ColumnRef) (*entry, error) {
	if len(ref.GetFields()) > 4 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "improper qualified name (too many dotted names)").At(ref.GetLocation())
	}
	schema, alias := splitName(ref.GetFields()[:len(ref.GetFields())-1])
	if e, err := s.entryNamed(schema, alias, ref.GetLocation()); e != nil || err != nil {
		return e, err
	}
	for level := s; level != nil; level = level.outer {
		if slices.ContainsFunc(level.entries, func(e *entry) bool { return e.alias == alias || e.table != nil && e.table.Name.Table == alias }) {
			return nil, sqlerr.New(sqlerr.UndefinedTable, "invalid reference to FROM-clause entry for table %q", alias).At(ref.GetLocation()).
				WithHint("The table has an alias, or cannot be seen from this part of the query without LATERAL.")
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", alias).At(ref.GetLocation())
}

// ownColumn finds a bare name at this level. It returns nil if there is none.
func (s *scope) ownColumn(name string, location int32) (*expr.Node, error) {
	return onlyMatch(s.visible, name, location, func(e *entry) (*expr.Node, error) {
		if e.joined {
			return nil, nil
		}
		return e.find(name, location)
	})
}

// onlyMatch returns the column of a name that one of some items has, or nil if none does.
func onlyMatch(entries []*entry, name string, location int32, find func(*entry) (*expr.Node, error)) (found *expr.Node, _ error) {
	for _, e := range entries {
		n, err := find(e)
		if err != nil {
			return nil, err
		} else if n != nil && found != nil {
			return nil, errAmbiguous(name, location)
		} else if n != nil {
			found = n
		}
	}
	return found, nil
}

func isStar(fields []*pg.Node) bool {
	return len(fields) > 0 && fields[len(fields)-1].GetAStar() != nil
}

func (s *scope) column(ref *pg.ColumnRef) (*expr.Node, error) {
	qualifier, name := splitName(ref.GetFields())
	if qualifier == "" {
		return s.bareColumn(name, ref.GetLocation())
	}
	e, err := s.qualifier(ref)
	if err != nil {
		return nil, err
	} else if isStar(ref.GetFields()) {
		return wholeRow(e, ref.GetLocation()), nil
	}
	if n, err := e.find(name, ref.GetLocation()); err != nil {
		return nil, err
	} else if n != nil {
		if n.Kind == expr.Column {
			n.Name = expr.Identifier(qualifier) + "." + expr.Identifier(name)
		}
		return n, nil
	}
	return nil, errNoColumn(qualifier+"."+name, name, []*entry{e}).At(ref.GetLocation())
}

func (s *scope) bareColumn(name string, location int32) (*expr.Node, error) {
	for level := s; level != nil; level = level.outer {
		if n, err := level.ownColumn(name, location); n != nil || err != nil {
			return n, err
		}
	}
	if name == "" {
		return nil, sqlerr.New(sqlerr.SyntaxError, "row expansion via \"*\" is not supported here").At(location)
	}
	e, err := s.entryNamed("", name, location)
	if err != nil {
		return nil, err
	} else if e == nil {
		return nil, errNoColumn(`"`+name+`"`, name, s.visible).At(location)
	}
	return wholeRow(e, location), nil
}

var systemColumns = strings.Fields("ctid xmin xmax cmin cmax")

func errNoColumn(shown, name string, among []*entry) *sqlerr.Error {
	err := sqlerr.New(sqlerr.UndefinedColumn, "column %s does not exist", shown)
	for _, e := range among {
		if e.table != nil && slices.Contains(systemColumns, name) {
			return sqlerr.Unsupported("the system column %s is not supported", name)
		} else if e.table != nil {
			err = withCaseHint(err, e.table, name)
		}
	}
	return err
}

// star returns the columns that * or name.* stands for.
func (s *scope) star(ref *pg.ColumnRef) (columns []column, err error) {
	if len(ref.GetFields()) > 1 {
		e, err := s.qualifier(ref)
		if err != nil {
			return nil, err
		}
		columns = slices.Clone(e.columns)
	} else if len(s.visible) == 0 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "SELECT * with no tables specified is not valid").At(ref.GetLocation())
	}
	for _, e := range s.visible {
		if !e.joined && len(ref.GetFields()) == 1 {
			columns = append(columns, e.columns...)
		}
	}
	for i := range columns {
		columns[i].value = locatedAt(columns[i].value, ref.GetLocation())
	}
	return slices.DeleteFunc(columns, func(c column) bool { return c.hidden }), nil
}
