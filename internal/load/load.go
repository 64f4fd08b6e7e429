// Package load creates or extends a table from files, in one commit.
//
// It surveys all files before it writes a row, so that a column's type holds its last value as well
// as its first. Neither stage keeps more than a few batches.
package load

import (
	"context"
	"fmt"
	"slices"

	"lancegate/internal/console"
	"lancegate/internal/expr"
	"lancegate/internal/load/infer"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
)

// Result says what a load did.
type Result struct {
	Table     *tabledef.Table
	IsCreated bool
	Rows      int64
}

// String lists the columns of a new table, and the number of rows.
func (r Result) String() (text string) {
	if r.IsCreated {
		text = fmt.Sprintf("Created %s:\n", r.Table.Name)
		for _, column := range r.Table.Columns {
			text += fmt.Sprintf("  %s %s\n", expr.Identifier(column.Name), expr.TypeOf(column))
		}
	}
	if r.Rows == 1 {
		return text + fmt.Sprintf("Loaded 1 row into %s.", r.Table.Name)
	}
	return text + fmt.Sprintf("Loaded %d rows into %s.", r.Rows, r.Table.Name)
}

// job is one load.
type job struct {
	settings
	client *console.Console
	inputs []*input
	// existing is nil if the table is to be created.
	existing   *tabledef.Table
	columns    []*column
	delimiters infer.Delimiters
	// usedOptions holds the names in --type and --ignore that matched a column.
	usedOptions map[string]bool
	result      Result
	nextID      int64
}

// Run loads files and commits. After an error, closing the console rolls back.
func Run(ctx context.Context, client *console.Console, table string, paths []string, options Options) (Result, error) {
	name, err := parseTableName(table)
	if err != nil {
		return Result{}, err
	}
	j := &job{client: client, usedOptions: map[string]bool{}}
	if j.settings, err = options.check(); err != nil {
		return Result{}, err
	}
	for _, path := range paths {
		in := &input{name: path, endReading: func() {}}
		defer in.close()
		if err := in.open(ctx, options); err != nil {
			return Result{}, in.blame(err)
		}
		j.inputs = append(j.inputs, in)
	}
	err = sqlerr.Guard(func() error { return j.run(ctx, name) })
	return j.result, err
}

func (in *input) blame(err error) error { return fmt.Errorf("%s: %w", in.name, err) }

func (j *job) run(ctx context.Context, name tabledef.Name) (err error) {
	if j.existing, err = j.transaction().Definition(ctx, name); err != nil && !sqlerr.Is(err, sqlerr.UndefinedTable) {
		return err
	}
	if err := j.adoptColumns(); err != nil {
		return err
	}
	// Files that state their types go first, so that text is read as those types.
	for _, isText := range []bool{false, true} {
		survey := map[bool]func(context.Context, *input) error{false: j.surveyArrays, true: j.surveyText}[isText]
		for _, in := range j.inputs {
			if in.isText() != isText {
				continue
			} else if err := survey(ctx, in); err != nil {
				return in.blame(err)
			}
		}
		j.settleLists()
	}
	if err := j.settleColumns(); err != nil {
		return err
	}
	if err := j.prepareTable(ctx, name); err != nil {
		return err
	}
	for _, in := range j.inputs {
		in.read.Store(0)
	}
	for _, in := range j.inputs {
		if err := j.write(ctx, in); err != nil {
			return in.blame(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return j.client.Session.Sync(ctx)
}

func (j *job) transaction() *write.Transaction { return j.client.Session.Transaction() }

func (j *job) notify(notice *sqlerr.Error) { j.client.Notice("NOTICE", notice) }

func (j *job) remark(format string, args ...any) {
	j.notify(sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

func (j *job) prepareTable(ctx context.Context, name tabledef.Name) (err error) {
	if j.result.Table = j.existing; j.existing != nil {
		return j.findNextID(ctx)
	}
	create := &plan.CreateTable{Name: name}
	for _, c := range j.columns {
		create.Columns = append(create.Columns, tabledef.Column{Name: c.Name, TypeOID: c.Type.OID, TypeMod: c.Type.Mod})
	}
	j.result.IsCreated = true
	j.result.Table, err = j.transaction().CreateTable(ctx, create, j.notify)
	return err
}

// findNextID lets the numbers of a matrix's rows go on from the table's highest.
func (j *job) findNextID(ctx context.Context) error {
	at := slices.IndexFunc(j.inputs, func(in *input) bool { return in.isMatrix() && in.columns[0] != nil })
	if at < 0 {
		return nil
	}
	name := j.existing.Name
	next, err := j.client.Value(ctx, fmt.Sprintf("SELECT coalesce(max(%s)::bigint + 1, 0) FROM %s.%s",
		expr.Identifier(j.inputs[at].columns[0].Name), expr.Identifier(name.Schema), expr.Identifier(name.Table)))
	j.nextID = next.Int
	return err
}

func (j *job) write(ctx context.Context, in *input) error {
	// sources holds the place in the file of each column that is written, and targets that in the table.
	var sources, targets []int
	for source, c := range in.columns {
		if target := slices.Index(j.columns, c); target >= 0 {
			sources, targets = append(sources, source), append(targets, target)
		}
	}
	inserter, err := j.transaction().Insert(ctx, j.result.Table, targets)
	if err != nil {
		return err
	} else if in.isText() {
		return j.writeText(ctx, in, sources, inserter)
	}
	return j.writeArrays(ctx, in, sources, inserter)
}

// advance reports progress, and whether to go on.
func (j *job) advance(ctx context.Context, stage string) error {
	if j.Progress != nil {
		var done, total int64
		for _, in := range j.inputs {
			done, total = done+min(in.read.Load(), in.size), total+in.size
		}
		j.Progress(stage, done, total)
	}
	return ctx.Err()
}
