package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"lancegate/internal/expr"
	"lancegate/internal/load/infer"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// column is a column of the table, or one that may turn out to be.
type column struct {
	infer.Profile
	// isUnnamed marks a column that is kept only if it holds a value.
	isUnnamed bool
	// lists is set while typed files are surveyed for whether their lists of floats are vectors.
	lists *infer.Lists
}

func (c *column) hasType() bool { return c.Type != pgtypes.Type{} }

func (j *job) adoptColumns() error {
	if j.existing == nil {
		return nil
	}
	for _, defined := range j.existing.Columns {
		j.columns = append(j.columns, &column{Profile: infer.Profile{Name: defined.Name, Type: expr.TypeOf(defined)}})
	}
	for name, t := range j.types {
		if c := j.find(columnName(name)); c != nil && c.Type != t {
			return badOption("--type cannot change column %q, which is %s", c.Name, c.Type)
		}
	}
	return nil
}

// columnName returns the nearest name that both Lance and SQL allow.
func columnName(name string) string {
	name = strings.ReplaceAll(norm.NFC.String(name), ".", "_")
	return strings.ToValidUTF8(name[:min(len(name), tabledef.MaxNameBytes)], "")
}

// find prefers the exact name. A table's column is also found by another letter case, if only one is.
func (j *job) find(name string) *column {
	var alike []*column
	for _, c := range j.columns {
		if c.Name == name {
			return c
		} else if j.existing != nil && !c.isUnnamed && strings.EqualFold(columnName(c.Name), name) {
			alike = append(alike, c)
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return nil
}

// option returns whichever of the names in an option is that of a column.
func (j *job) option(names []string, column string) (name string, ok bool) {
	for _, name := range names {
		if columnName(name) == column {
			j.usedOptions[name] = true
			return name, true
		}
	}
	return "", false
}

// match finds or makes the target of a file's next column.
func (j *job) match(in *input, given string) error {
	name, position := columnName(given), len(in.columns)
	if given == "" && j.NoHeader && j.existing != nil && position < len(j.existing.Columns) {
		name = j.existing.Columns[position].Name
	} else if given == "" {
		name = fmt.Sprintf("column%d", position+1)
	}
	if _, isIgnored := j.option(j.Ignored, name); isIgnored {
		in.columns = append(in.columns, nil)
		return nil
	}
	c := j.find(name)
	typed, hasType := j.option(slices.Collect(maps.Keys(j.types)), name)
	switch {
	case c == nil && j.existing != nil && given != "":
		return j.errUnknown(given)
	case c == nil:
		c = &column{Profile: infer.Profile{Name: name}, isUnnamed: given == "" && in.isText()}
		if j.columns = append(j.columns, c); hasType {
			c.Type = j.types[typed]
		}
		if given != "" && name != norm.NFC.String(given) {
			j.remark("column %q is named %q, since a name has no dots and at most %d bytes", given, name, tabledef.MaxNameBytes)
		}
	case slices.Contains(in.columns, c):
		return sqlerr.New(sqlerr.DuplicateColumn, "columns %d and %d are both named %q", slices.Index(in.columns, c)+1, position+1, c.Name).
			WithHint("Rename one. If the names are on another line, pass --header-line.")
	}
	in.columns = append(in.columns, c)
	return nil
}

func (j *job) errUnknown(name string) error {
	var names []string
	for _, c := range j.existing.Columns {
		names = append(names, expr.Identifier(c.Name))
	}
	return sqlerr.New(sqlerr.UndefinedColumn, "table %s has no column %q", j.existing.Name, name).
		WithDetail("Its columns are %s.", strings.Join(names, ", ")).WithHint("Pass --ignore %q to leave it out.", name)
}

// settleColumns gives every column its type, once all files are surveyed.
func (j *job) settleColumns() error {
	for _, name := range slices.Concat(j.Ignored, slices.Sorted(maps.Keys(j.types))) {
		if !j.usedOptions[name] {
			return sqlerr.New(sqlerr.UndefinedColumn, "--type or --ignore names %q, but no file has that column", name)
		}
	}
	j.columns = slices.DeleteFunc(j.columns, func(c *column) bool { return c.isUnnamed && c.IsEmpty() })
	if j.existing != nil && len(j.columns) > len(j.existing.Columns) {
		return j.errUnknown(j.columns[len(j.existing.Columns)].Name)
	} else if len(j.columns) == 0 {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "the files are empty, or have no columns to load")
	}
	profiles := make([]*infer.Profile, len(j.columns))
	for i, c := range j.columns {
		profiles[i] = &c.Profile
	}
	return infer.Resolve(profiles, j.values, j.delimiters, j.notify)
}
