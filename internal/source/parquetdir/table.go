package parquetdir

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// partition is the files that lie in one folder.
type partition struct {
	folder    string
	spellings []spelling
	files     []*fileset.File
}

func (l Location) newSource(ctx context.Context, found []dataFile) (_ *fileset.Source, err error) {
	if found, err = l.onlyParquet(ctx, found); err != nil {
		return nil, err
	}
	var partitions []*partition
	files := make(state, len(found))
	for i, file := range found {
		if i == 0 || path.Dir(file.Key) != path.Dir(found[i-1].Key) || !slices.Equal(file.listedAs, found[i-1].listedAs) {
			partitions = append(partitions, &partition{folder: path.Dir(file.Key), spellings: l.spellings(file)})
		}
		files[i] = &fileset.File{Identity: file.Identity, Rows: -1}
		last := partitions[len(partitions)-1]
		last.files = append(last.files, files[i])
	}
	table := fileset.Table{Place: l.Place, State: files, Format: tabledef.ParquetFormat}
	if d := l.Declared; d != nil {
		table.Comment, table.Fields, table.PartitionColumns = d.Comment, d.Fields, d.PartitionColumns
	}
	fields := parquet.ArrowFields(table.Fields)
	if len(fields) == 0 {
		if fields, err = l.storedFields(ctx, files); err != nil {
			return nil, err
		}
		var keys []string
		fields, keys = withPartitions(fields, table.PartitionColumns, partitions)
		table.Fields, table.PartitionColumns = parquet.FieldsOf(fields), keys
	}
	table.Fields = slices.Clone(table.Fields)
	for i, field := range fields {
		// Nothing keeps a NULL out of a file.
		table.Columns, table.Fields[i].NotNull = append(table.Columns, fileset.ByName(field)), false
		table.Columns[i].AnyCase = !hasTwin(fields, field.Name)
	}
	for _, p := range partitions {
		if err := l.assign(&table, fields, p); err != nil {
			return nil, fmt.Errorf("folder %q: %w", p.folder, err)
		}
	}
	return fileset.NewSource(table)
}

// assign gives a partition's files the values that its path spells.
func (l Location) assign(table *fileset.Table, fields []arrow.Field, p *partition) (err error) {
	constants, values := map[int]pgtypes.Value{}, make([]string, len(table.PartitionColumns))
	for _, s := range p.spellings {
		if at := parquet.Position(fields, s.column); at >= 0 {
			if constants[at], err = parse(&table.Columns[at], s.text); err != nil {
				return err
			}
		}
	}
	for i, name := range table.PartitionColumns {
		values[i] = tabledef.DefaultPartition
		if at := slices.IndexFunc(p.spellings, func(s spelling) bool { return strings.EqualFold(s.column, name) }); at >= 0 {
			values[i] = p.spellings[at].text
		} else if l.Declared != nil && slices.Contains(l.Declared.PartitionColumns, name) {
			return sqlerr.New(sqlerr.InvalidTableDefinition, "it holds files, but its path has no value for partition column %q", name).
				WithHint("Such files belong in a folder named %s=VALUE.", name)
		}
	}
	for _, file := range p.files {
		file.Constants, file.Partition = constants, values
	}
	return nil
}

// parse takes for NULL what writers leave for it, unless that is also a value of the column.
func parse(column *fileset.Column, text string) (pgtypes.Value, error) {
	if text == tabledef.DefaultPartition || !arrow.IsBinaryLike(column.Type.ID()) && (text == "" || strings.EqualFold(text, "null")) {
		return pgtypes.Null, nil
	}
	return column.Parse(text)
}

// withPartitions adds the columns that the folders name, after any that are declared, and returns the names of all those.
func withPartitions(fields []arrow.Field, declared []string, partitions []*partition) (_ []arrow.Field, keys []string) {
	keys, texts := slices.Clone(declared), make([][]string, len(declared))
	for _, p := range partitions {
		for _, s := range p.spellings {
			at := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, s.column) })
			if at < 0 {
				at, keys, texts = len(keys), append(keys, s.column), append(texts, nil)
			}
			if s.text != tabledef.DefaultPartition {
				texts[at] = append(texts[at], s.text)
			}
		}
	}
	for i, key := range keys {
		if at := parquet.Position(fields, key); at < 0 {
			fields = append(fields, parquet.Nullable(key, inferType(texts[i])))
		} else if keys[i] = fields[at].Name; fields[at].Type.ID() == arrow.NULL {
			fields[at].Type = inferType(texts[i])
		}
	}
	return fields, keys
}

// inferType chooses a type only if it prints every value as the folder spells it.
func inferType(texts []string) arrow.DataType {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "NULL" }) // as DuckDB has spelled it
	allAre := func(reprint func(text string) string) bool {
		return len(texts) > 0 && !slices.ContainsFunc(texts, func(text string) bool { return reprint(text) != text })
	}
	if allAre(func(text string) string {
		n, _ := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10)
	}) {
		return arrow.PrimitiveTypes.Int64
	} else if allAre(func(text string) string {
		day, _ := time.Parse(time.DateOnly, text)
		return day.AddDate(max(1-day.Year(), 0), 0, 0).Format(time.DateOnly) // PostgreSQL has no year 0
	}) {
		return arrow.FixedWidthTypes.Date32
	}
	return arrow.BinaryTypes.String
}

// state is the files of a folder, which has no other state. It implements fileset.State.
type state []*fileset.File

func (s state) Files(_ context.Context, filter fileset.Filter) (kept []*fileset.File, all int, _ error) {
	if !filter.IsSet() {
		return s, len(s), nil
	}
	mayPass := false
	for i, file := range s {
		// The files of a partition share one slice of values.
		if i == 0 || len(file.Partition) == 0 || &file.Partition[0] != &s[i-1].Partition[0] {
			mayPass = filter.MayPass(file.Constants, nil)
		}
		if mayPass {
			kept = append(kept, file)
		}
	}
	return kept, len(s), nil
}

func (state) Commits(context.Context) ([]tabledef.Commit, error) { return nil, nil }

func (state) Tags(context.Context) ([]tabledef.Tag, error) { return nil, nil }

func (state) At(context.Context, tabledef.Point, bool) (*fileset.Source, error) {
	return nil, errNoHistory()
}

func (state) Steps(context.Context, tabledef.Period) (*fileset.Source, []fileset.Step, error) {
	return nil, nil, errNoHistory()
}

func errNoHistory() error {
	return sqlerr.Unsupported("a folder of Parquet files keeps no history, so earlier states and changes are not supported").
		WithHint("Lance, Hudi, Delta and Iceberg tables keep one, and so do the refs of lakeFS.")
}
