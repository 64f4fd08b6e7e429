// Package fileset answers requests from the formats whose tables are a list of Parquet files, each with some
// constant columns, bounds and deleted rows. A format says which files make up a state, and this package reads them.
package fileset

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// File is one data file of a state. It does not change once made.
type File struct {
	// Identity has only a key and a size, unless the file is one that can be overwritten.
	store.Identity
	// Rows estimates those that are not deleted. It is negative if the format does not tell.
	Rows int64
	// Constants holds, by column, the values that stand in place of whatever the file has.
	Constants map[int]pgtypes.Value
	// Partition is the values of the entry's partition columns, as a tabledef.Partition has them.
	Partition []string
	// Deletes is nil if all rows count.
	Deletes *Deletes
}

// Filter is a request's condition. The zero value passes all rows.
type Filter struct {
	node *expr.Node
	env  *expr.Env
}

// IsSet reports whether any file could be ruled out.
func (f Filter) IsSet() bool { return f.node != nil }

// Columns returns those that the condition reads.
func (f Filter) Columns() []int { return expr.Columns(nil, f.node) }

// MayPass is false only if no row of a file can pass. Of the columns that are not constant, bounds tells what is known. It may be nil.
func (f Filter) MayPass(constants map[int]pgtypes.Value, bounds func(column int) prune.Bounds) bool {
	return prune.MayPass(f.node, f.env, func(column int) prune.Bounds {
		if v, isConstant := constants[column]; isConstant {
			return prune.Exactly(v)
		} else if bounds == nil {
			return prune.Bounds{}
		}
		return bounds(column)
	})
}

// State is a table at one point of its history, as its format knows it.
type State interface {
	tabledef.History
	// Files returns those that may hold rows which pass a filter, and the number of all. The caller does not change the slice.
	Files(ctx context.Context, filter Filter) (files []*File, all int, err error)
	// At takes a point that is not open. Without ownColumns, the format may read that state in the receiver's columns.
	At(ctx context.Context, point tabledef.Point, ownColumns bool) (*Source, error)
	// Steps returns the state at the end of a period, and the commits that lead to it from the start, which is not open.
	Steps(ctx context.Context, period tabledef.Period) (*Source, []Step, error)
}

// Table is what a format says of a state.
type Table struct {
	Place
	State
	Format, Comment string
	Columns         []Column
	// Fields, PartitionColumns and Metadata are those of the table's entry.
	Fields           []tabledef.Field
	PartitionColumns []string
	Metadata         string
	// MetaFolder, unless empty, is the name of the folder whose files are not data.
	MetaFolder string
	// Earlier is the state's cursor, or empty if it is the newest.
	Earlier string
	// Totals, unless nil, spares a summary the list of files.
	Totals *Totals
	// IsMapped is set if the files do not give the columns their names.
	IsMapped bool
	// NeedsIDs is set if nothing tells the columns of a file without field ids.
	NeedsIDs bool
}

// vectorProperty and a column's name are the table property that gives the dimensions of its lists of floats.
const vectorProperty = "lancegate.vector."

// DeclareVectors makes vectors of the columns that a table's properties name. It passes over a property that does not fit its column.
func (t *Table) DeclareVectors(properties map[string]string) {
	for i := range t.Columns {
		column := &t.Columns[i]
		dimensions, _ := strconv.Atoi(strings.TrimSpace(properties[vectorProperty+column.Name]))
		if list, isList := column.Type.(*arrow.ListType); isList && arrow.IsFloating(list.Elem().ID()) && dimensions > 0 && dimensions <= pgtypes.MaxDimensions {
			column.Type, column.Members = arrow.FixedSizeListOf(int32(dimensions), arrow.PrimitiveTypes.Float32), nil
		}
	}
}

// Totals is the size of a state.
type Totals struct{ Rows, Bytes int64 }

// Source is one state of a table. It implements history.Versioned and tabledef.History, and may be shared.
type Source struct {
	Table
	definition *tabledef.Table
	// only, unless nil, confines the rows to those of the files with some keys.
	only map[string]bool
	// appended, unless nil, stands in place of the state's files.
	appended []*File
}

// NewSource fails for columns that PostgreSQL cannot have.
func NewSource(table Table) (*Source, error) {
	if len(table.Columns) > tabledef.MaxColumns {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", tabledef.MaxColumns)
	}
	definition := &tabledef.Table{Name: table.Name, Format: table.Format, Comment: table.Comment}
	for i, column := range table.Columns {
		if err := pgtypes.CheckEncoding(column.Name); err != nil {
			return nil, err
		} else if definition.Position(column.Name) >= 0 {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q appears more than once", column.Name)
		}
		t, field := column.SeenAs(), table.Fields[i]
		definition.Columns = append(definition.Columns, tabledef.Column{Name: column.Name, TypeOID: t.OID, TypeMod: t.Mod, NotNull: field.NotNull, Comment: field.Comment})
	}
	return &Source{Table: table, definition: definition}, nil
}

// Definition implements pushdown.Source.
func (s *Source) Definition() *tabledef.Table { return s.definition }

// Named returns the same state under a name.
func (s *Source) Named(name tabledef.Name) *Source {
	named := *s
	named.definition = s.definition.Clone()
	named.Name, named.definition.Name = name, name
	return &named
}

// Observe implements pushdown.Source.
func (s *Source) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	meta := s.Key(s.MetaFolder + "/")
	return store.Observe(ctx, func(key string, bytes int64) {
		if !strings.HasPrefix(key, meta) {
			stats.DataReads.Add(1)
			stats.DataBytes.Add(bytes)
		}
	})
}

func (s *Source) files(ctx context.Context, filter Filter) ([]*File, int, error) {
	if s.appended != nil {
		return slices.DeleteFunc(slices.Clone(s.appended), func(file *File) bool { return !filter.MayPass(file.Constants, nil) }), len(s.appended), nil
	}
	files, all, err := s.Files(ctx, filter)
	if s.only != nil {
		files = slices.DeleteFunc(slices.Clone(files), func(file *File) bool { return !s.only[file.Key] })
	}
	return files, all, s.explainCleaned(err)
}

// explainCleaned tells a file that an earlier state has lost from one that the present state lacks.
func (s *Source) explainCleaned(err error) error {
	if s.Earlier == "" || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return sqlerr.New(sqlerr.UndefinedObject, "the state at %s has been cleaned", s.Earlier).WithDetail("%v", err)
}

func totalsOf(files []*File) *Totals {
	const usualRowBytes = 100
	totals := &Totals{}
	for _, file := range files {
		if totals.Bytes += file.Size; file.Rows < 0 {
			totals.Rows += file.Size/usualRowBytes + 1
		} else {
			totals.Rows += file.Rows
		}
	}
	return totals
}

// Summary describes the table. One whose files cannot be listed has no size.
func (s *Source) Summary(ctx context.Context) (*tabledef.Summary, error) {
	totals := s.Totals
	if totals == nil {
		files, _, err := s.files(ctx, Filter{})
		if totals = totalsOf(files); store.Outage(err) != nil {
			return nil, err
		}
	}
	return &tabledef.Summary{Table: s.definition, Format: s.Format, Folder: s.Folder, Rows: totals.Rows, Bytes: totals.Bytes}, nil
}

// Plan implements pushdown.Source.
func (s *Source) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	filter := Filter{node: request.Filter, env: request.Env}
	files, all, err := s.files(ctx, filter)
	if err != nil {
		return pushdown.Access{}, err
	}
	rows := totalsOf(files).Rows
	access := pushdown.Access{Method: pushdown.SeqScan, TableRows: rows, ExaminedRows: rows, Open: func(ctx context.Context) (pushdown.Stream, error) {
		x := &scan{source: s, request: request, filter: filter, files: files, all: all, recent: map[int]*reading{}}
		if request.Nearest != nil {
			return pushdown.ExactSearch(ctx, x, request)
		}
		return pushdown.Scan(ctx, x, request)
	}}
	if request.Nearest != nil {
		access.Method, access.Details = pushdown.ExactVectorScan, func() [][2]string {
			return [][2]string{{"Reason", tabledef.FormatTitle(s.Format) + " tables have no vector index"}}
		}
	}
	return access, nil
}
