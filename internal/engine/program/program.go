// Package program prints a bound query as SQL for DuckDB, with the Go code that this SQL calls.
//
// DuckDB joins, groups, sorts and frames. It computes a scalar only where native.go lists the
// operation as having PostgreSQL's meaning there; all else is a call back into package expr. The SQL
// holds no name of the user's, and no type whose meaning differs: dates and times are integers, and
// numerics of varying scale, intervals, arrays and records are bytes, compared through a key.
package program

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// Form is how DuckDB holds a value.
type Form uint8

// The forms. Those up to Bytes hold a Value's Int or Text as it is.
const (
	Boolean Form = iota
	Int16
	Int32
	Int64
	// Date is an Int32 whose extremes are the infinities.
	Date
	Float
	Double
	Varchar
	Bytes
	// Packed is pgtypes.AppendPacked.
	Packed
	// List is an array as a list of packed items, which DuckDB can gather and unnest.
	List
	// Decimal is a finite numeric of a fixed scale. Go code reads it, and only scans write it.
	Decimal
)

// Forms lists those that Go code can return.
var Forms = []Form{Boolean, Int16, Int32, Int64, Date, Float, Double, Varchar, Bytes, Packed, List}

// sqlType is DuckDB's name for the form's type.
func (f Form) sqlType() string {
	return [...]string{"BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "INTEGER", "FLOAT", "DOUBLE", "VARCHAR", "BLOB", "BLOB", "BLOB[]"}[f]
}

func formOf(t pgtypes.Type) Form {
	switch t.Bare() {
	case pgtypes.Bool:
		return Boolean
	case pgtypes.Int2:
		return Int16
	case pgtypes.Int4:
		return Int32
	case pgtypes.Int8, pgtypes.TID, pgtypes.Time, pgtypes.Timestamp, pgtypes.Timestamptz:
		return Int64
	case pgtypes.Date:
		return Date
	case pgtypes.Float4:
		return Float
	case pgtypes.Float8:
		return Double
	case pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar, pgtypes.Name, pgtypes.JSON, pgtypes.Unknown:
		return Varchar
	case pgtypes.Bytea, pgtypes.UUID, pgtypes.Char, pgtypes.JSONB, pgtypes.Vector, pgtypes.Halfvec:
		return Bytes
	}
	if info := t.Info(); info.Category == 'N' && info.Size == 4 {
		return Int64 // oid and its aliases
	}
	return Packed
}

// ScanFunction names the table function. Like the other functions that run Go code, it takes a Reference first.
const ScanFunction = "go_scan"

// AggregateFunction names the aggregate that takes some inputs.
func AggregateFunction(inputs int) string { return fmt.Sprintf("go_aggregate%d", inputs) }

// CallFunction names the scalar function that returns a form.
func CallFunction(result Form, volatile bool) string {
	if volatile {
		return fmt.Sprintf("go_volatile%d", result)
	}
	return fmt.Sprintf("go_call%d", result)
}

// Reference is the number by which SQL names one of a program's Parts.
type Reference int64

const partBits = 24

// Split returns the program's ID and the position in its Parts.
func (r Reference) Split() (id int64, part int) {
	return int64(r >> partBits), int(r & (1<<partBits - 1))
}

// Program is a query that is ready for DuckDB.
type Program struct {
	SQL    string
	Output []Form
	// Parts holds each *Call, *Aggregate and *Scan.
	Parts []any
	// PlanningBytes estimates what DuckDB takes, beyond its limit, to plan the SQL.
	PlanningBytes int64
	// Optimistic is set if the SQL may overflow a decimal where PostgreSQL has no limit.
	Optimistic bool
	// Expects, unless 0, is the number of rows without which the result does not count, because it may
	// lack some that lie outside a search's shortlist.
	Expects int
	// Searches is set if an index gives the outermost query a shortlist.
	Searches bool
	// Describe returns the plan with the work done so far. It is nil unless the program is traced.
	Describe func(ctx context.Context) (*explain.Node, error)
}

// Body computes one row's result. It may keep the values but not the slice.
type Body func(args []pgtypes.Value) (pgtypes.Value, error)

// Call is a scalar function.
type Call struct {
	Inputs []Form
	Result Form
	// Start returns a body for one goroutine and one batch of rows.
	Start func() Body
	// FloatOperator is + - * or / for that operation on two floats of the result's form. The body is then
	// given no NULL, and is needed only where the plain result is zero or not finite.
	FloatOperator byte
	// Memos is set if the result depends on nothing but a single input. The engine keeps its threads' memos there.
	Memos *sync.Pool
}

// Aggregate is an aggregate whose parts merge. Its result is Packed, or NULL if it was given no row.
type Aggregate struct {
	Inputs    []Form
	SeesNulls bool
	Start     func() expr.Merger
}

// Scan is a table. Exactly one of Batches and Rows is set.
type Scan struct {
	Columns []Column
	// Size estimates the number of rows, and Examined the rows that Batches reads to find them.
	Size, Examined int64
	// Batches reads some columns of the lake's table.
	Batches func(ctx context.Context, tableColumns []int) (pushdown.Stream, error)
	// Rows yields rows of all Columns, each of which lasts until yield returns.
	Rows func(ctx context.Context, yield func([]pgtypes.Value) error) error
	// Env serves the Value of Columns.
	Env *expr.Env
}

// Column is a column of a Scan. The first is there to be asked for when none is needed, and is always true.
type Column struct {
	Name             string
	Form             Form
	Precision, Scale int
	// Value is, for a table of the lake, an expression over the table's columns. It is mostly just one of them.
	Value *expr.Node
	// IsPosition stands in place of Value for an Int64 that grows in the order of the table's rows.
	IsPosition bool
}

// Options steers printing.
type Options struct {
	// ID is unique among the programs that are running.
	ID int64
	// Cautious prints a program that is not Optimistic.
	Cautious bool
	// Shortlist is how many rows a search in a join may take for each that is wanted. With 0, Expects is 0.
	Shortlist int
	Traced    bool
}

// Limits that keep DuckDB's planner, which cannot always be interrupted, within bounds.
const (
	maxSQLBytes = 16 << 20
	// maxMarks bounds the blanks, commas and brackets of the SQL, each of which costs the planner about bytesPerMark.
	maxMarks, bytesPerMark = 500_000, 4 << 10
	// The time to plan a UNION grows with the square of its arms.
	maxQueries  = 4000
	maxNesting  = 100
	maxJoins    = 100
	maxSubplans = 100
	maxCTEs     = 100
	// The time to plan lateral joins grows with the fourth power of their number.
	maxLaterals = 30
)

type printer struct {
	Options
	ctx     context.Context //nolint:containedctx // a printer lives within one call
	run     *fastpath.Run
	plan    *plan.Plan
	frame   expr.Frame
	program Program
	// columns holds what each column in reach is in SQL, and tables those that are added to a scan on first use.
	columns    map[int]operand
	tables     map[int]*tableScan
	shortlists map[*plan.Table]*shortlist
	// unsearched says why a table that is ordered by a distance has none.
	unsearched map[*plan.Table]string
	ctes       map[*plan.CTE]*namedQuery
	// unjoined is the only table of a query, or nil. With no joins to order, its filter is not sampled.
	unjoined *plan.Table
	// subplans holds the subqueries that have been printed for the query at hand.
	subplans []step
	// joins counts those of the query at hand.
	names, joins int
	// depth counts the expressions, and nesting the queries, that are being printed.
	depth, nesting int
	// laterals and queries count the lateral joins and the SELECTs of the whole program.
	laterals, queries int
	// dependents counts the subqueries and lateral items around the query at hand.
	dependents int
	// summing is set within the argument of an aggregate.
	summing bool
	// branching is set within CASE and COALESCE, which some rows do not need all of.
	branching bool
	// err is the first failure. Printing goes on after it, to no effect.
	err error
}

// Print makes the program for one execution of a query. The program keeps run, whose Env.Context must last as long.
func Print(ctx context.Context, run *fastpath.Run, p *plan.Plan, query *plan.Select, options Options) (*Program, error) {
	printer := &printer{
		Options: options, ctx: ctx, run: run, plan: p, frame: expr.Frame{Env: &run.Env},
		columns: map[int]operand{}, tables: map[int]*tableScan{}, ctes: map[*plan.CTE]*namedQuery{}, shortlists: map[*plan.Table]*shortlist{},
		unsearched: map[*plan.Table]string{},
	}
	if table, isTable := query.From.(*plan.Table); isTable && len(run.Sources) == 1 {
		printer.unjoined = table
	}
	result := printer.query(query)
	program := &printer.program
	if program.SQL = result.statement(result.columns); options.Traced {
		program.Describe = result.step
	}
	for _, column := range result.columns {
		program.Output = append(program.Output, column.form)
	}
	marks := countMarks(printer.checkSize(program.SQL))
	if program.PlanningBytes = int64(marks) * bytesPerMark; marks > maxMarks {
		printer.fail(errTooLarge())
	}
	return program, printer.err
}

func (p *printer) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// withinLimit fails unless a count is at most a limit, and reports whether printing is still of use.
func (p *printer) withinLimit(count, limit int, what string) bool {
	if count > limit {
		p.fail(sqlerr.New(sqlerr.StatementTooComplex, "a query can have at most %d %s", limit, what))
	}
	return p.err == nil
}

// checkSize returns the SQL, or a short stand-in once printing has failed.
func (p *printer) checkSize(sql string) string {
	if len(sql) > maxSQLBytes || len(p.program.Parts) >= 1<<partBits {
		p.fail(errTooLarge())
	}
	if p.err != nil {
		return "NULL"
	}
	return sql
}

func errTooLarge() error {
	return sqlerr.New(sqlerr.StatementTooComplex, "the query is too large to plan")
}

func countMarks(sql string) int {
	return strings.Count(sql, " ") + strings.Count(sql, ",") + 2*strings.Count(sql, "(")
}

// name returns a new name for a column or a query.
func (p *printer) name() string {
	p.names++
	return fmt.Sprintf("c%d", p.names)
}

// refer adds a part to the program, and returns its Reference in SQL.
func (p *printer) refer(part any) string {
	p.program.Parts = append(p.program.Parts, part)
	return fmt.Sprint(p.ID<<partBits | int64(len(p.program.Parts)-1))
}

// scanItem adds a scan to the program, and returns it as an item of FROM.
//
// DuckDB plans a statement with a table function anew when it executes it. A parameter here makes it
// give up the first plan early, where it would otherwise do all that work twice. The engine binds 0.
func (p *printer) scanItem(scan *Scan) string {
	return fmt.Sprintf("%s(%s + $1) AS %s", ScanFunction, p.refer(scan), p.name())
}
