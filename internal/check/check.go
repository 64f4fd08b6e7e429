// Package check is "lancegate check": it reads all of a lake's tables, views and indexes, and says what to do about each problem.
package check

import (
	"context"
	"fmt"
	"io"

	"lancegate/internal/console"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// staleShare of a table's rows outside an index makes searches clearly slower.
const staleShare = 0.1

type relation struct {
	tabledef.Name
	// format is empty for a view, and for a table that cannot be opened.
	format string
	isView bool
}

func (r relation) String() string { return r.sibling(r.Table) }

// sibling spells another name of the relation's schema.
func (r relation) sibling(name string) string {
	return expr.Identifier(r.Schema) + "." + expr.Identifier(name)
}

func (r relation) at(cursor string) string { return r.sibling(r.Table + "@" + cursor) }

type checker struct {
	console  *console.Console
	out      io.Writer
	problems int
}

// Run checks some relations, named as in SQL, or with none all. It changes nothing, and returns the number of problems.
func Run(ctx context.Context, c *console.Console, names []string, out io.Writer) (problems int, _ error) {
	k := &checker{console: c, out: out}
	relations, err := k.list(ctx, names)
	for i := 0; i < len(relations) && err == nil; i++ {
		k.check(ctx, relations[i])
		err = ctx.Err()
	}
	return k.problems, err
}

func (k *checker) list(ctx context.Context, names []string) (chosen []relation, _ error) {
	const query = `SELECT schema_name, table_name, format, false FROM pg_lancegate_tables
		UNION ALL SELECT schemaname, viewname, NULL, true FROM pg_views WHERE schemaname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2`
	var all []relation
	byName := map[tabledef.Name]relation{}
	if err := k.console.Each(ctx, query, func(row []pgtypes.Value) {
		r := relation{tabledef.Name{Schema: row[0].Detached().Text, Table: row[1].Detached().Text}, row[2].Detached().Text, row[3].IsTrue()}
		all, byName[r.Name] = append(all, r), r
	}); err != nil || len(names) == 0 {
		return all, err
	}
	for _, text := range names {
		name, err := tabledef.ParseName(text)
		if name.Schema == "" {
			name.Schema = "public"
		}
		if _, exists := byName[name]; err != nil || !exists {
			return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", text)
		}
		chosen = append(chosen, byName[name])
	}
	return chosen, nil
}

func (k *checker) say(verdict, subject, format string, args ...any) {
	_, _ = fmt.Fprintf(k.out, "%-7s %s: %s\n", verdict, subject, fmt.Sprintf(format, args...)) // the exit status tells the outcome too
}

func (k *checker) fail(subject string, err error, remedy string) {
	k.problems++
	k.say("FAILED", subject, "%v (%s)\n        %s", err, sqlerr.From(err).Code, remedy)
}

func (k *checker) check(ctx context.Context, r relation) {
	if r.isView {
		if err := k.console.Each(ctx, "SELECT * FROM "+r.String()+" LIMIT 0", func([]pgtypes.Value) {}); err != nil {
			k.fail("view "+r.String(), err, "Mend what it reads, or make it again with CREATE OR REPLACE VIEW.")
		} else {
			k.say("ok", "view "+r.String(), "its query is valid")
		}
		return
	}
	if rows, err := k.read(ctx, r.String()); err != nil {
		k.fail("table "+r.String(), err, k.remedy(ctx, r, sqlerr.From(err)))
	} else {
		k.say("ok", "table "+r.String(), "%s, %d rows", r.format, rows)
	}
	if r.format == tabledef.LanceFormat {
		k.checkIndexes(ctx, r)
	}
}

// read decodes every value.
func (k *checker) read(ctx context.Context, table string) (rows int, _ error) {
	err := k.console.Each(ctx, "SELECT * FROM "+table, func([]pgtypes.Value) { rows++ })
	return rows, err
}

func (k *checker) remedy(ctx context.Context, r relation, failure *sqlerr.Error) string {
	if failure.Code != sqlerr.DataCorrupted && failure.Code != sqlerr.UndefinedFile {
		if failure.Hint != "" {
			return failure.Hint
		}
		return "Nothing says that its files are damaged. Remove the cause, and check again."
	}
	const fromBackup = "Restore the file from a backup."
	if cursor := k.lastReadable(ctx, r); cursor != "" {
		return fromBackup + " The newest state that reads whole is " + r.at(cursor) + "; it lacks the later commits."
	}
	return fromBackup
}

// lastReadable returns the cursor of a recent state that is whole, or "".
func (k *checker) lastReadable(ctx context.Context, r relation) string {
	const tries = 10
	var cursors []string
	query := "SELECT cursor FROM commits(" + expr.QuoteLiteral(r.String()) + ")"
	if k.console.Each(ctx, query, func(row []pgtypes.Value) { cursors = append(cursors, row[0].Detached().Text) }) != nil {
		return ""
	}
	for i := len(cursors) - 2; i >= max(len(cursors)-1-tries, 0); i-- {
		if _, err := k.read(ctx, r.at(cursors[i])); err == nil {
			return cursors[i]
		}
	}
	return ""
}

func (k *checker) checkIndexes(ctx context.Context, r relation) {
	var all []tabledef.IndexHealth
	if err := sqlerr.Guard(func() (err error) { all, err = k.console.Session.VerifyIndexes(ctx, r.Name); return err }); err != nil {
		k.fail("indexes of "+r.String(), err, "Remove the cause, and check again.")
	}
	for _, index := range all {
		name, rows := r.sibling(index.Name), index.IndexedRows+index.UnindexedRows
		switch {
		case sqlerr.Is(index.Failure, sqlerr.FeatureNotSupported):
			k.say("note", "index "+name, "it was not read: %v", index.Failure)
		case index.Failure != nil:
			k.fail("index "+name, index.Failure, "No row is lost. Run REINDEX INDEX "+name+", or drop it if another program built it.")
		case index.Unused != "":
			k.say("note", "index "+name, "no query uses it, because %s", index.Unused)
		case float64(index.UnindexedRows) > staleShare*float64(rows):
			k.say("note", "index "+name, "it lacks %d of %d rows, which queries scan; run OPTIMIZE %s", index.UnindexedRows, rows, r)
		default:
			k.say("ok", "index "+name, "%d of %d rows", index.IndexedRows, rows)
		}
	}
}
