package hudi

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/parquet"
	"lancegate/internal/tabledef"
)

const dropKey = "hoodie.datasource.write.drop.partition.columns"

// folderEnv prints and parses the values in folders' names.
var folderEnv = &pgtypes.Env{Zone: time.UTC}

// namesFolders reports whether Java and PostgreSQL print the values of a type alike.
func namesFolders(t pgtypes.Type) bool {
	return slices.ContainsFunc([]pgtypes.Type{pgtypes.Text, pgtypes.Varchar, pgtypes.Int2, pgtypes.Int4, pgtypes.Int8, pgtypes.Date, pgtypes.Bool}, t.Is)
}

// partitionFields leaves out the kinds, such as ":SIMPLE", that a custom key generator adds.
func (c *config) partitionFields() []string {
	fields := c.names(partitionKey)
	for i := range fields {
		fields[i], _, _ = strings.Cut(fields[i], ":")
	}
	return fields
}

// partitionValues returns the columns whose value a partition's path gives for sure. A timestamp
// key generator, for one, names its folders after something other than the column's value.
func (s *Source) partitionValues(path string) map[int]pgtypes.Value {
	values, fields, parts := map[int]pgtypes.Value{}, s.config.partitionFields(), strings.Split(path, "/")
	if generator := s.config.generator(); len(parts) != len(fields) || generator != "SIMPLE" && generator != "COMPLEX" {
		return values
	}
	for i, field := range fields {
		column := parquet.Position(s.fields, field)
		if text, isKnown := s.config.folderValue(field, parts[i]); column < 0 || !isKnown {
			continue
		} else if t := expr.TypeOf(s.definition.Columns[column]); !namesFolders(t) {
			continue
		} else if text == tabledef.DefaultPartition || text == "default" {
			if s.config.isOn(dropKey) && text == tabledef.DefaultPartition {
				values[column] = pgtypes.Null
			} else if s.config.isOn(dropKey) && t.Is(pgtypes.Text) {
				values[column] = pgtypes.Value{Text: text}
			}
		} else if v, err := t.Info().Parse(text, folderEnv); err == nil && textOf(v, t) == text {
			values[column] = v
		}
	}
	return values
}

// folderValue undoes the style of a folder's name. Old tables do not always record theirs.
func (c *config) folderValue(field, folder string) (text string, isKnown bool) {
	if bare, hasName := strings.CutPrefix(folder, field+"="); c.isOn(hiveStyleKey) != hasName {
		return "", false
	} else if folder = bare; !c.isOn(urlEncodeKey) {
		return folder, !strings.Contains(folder, "%")
	}
	text, err := url.PathUnescape(folder)
	return text, err == nil
}

// textOf prints a value as Hudi does in keys and paths.
func textOf(v pgtypes.Value, t pgtypes.Type) string {
	if t.Is(pgtypes.Bool) {
		return fmt.Sprint(v.IsTrue())
	}
	return string(t.Info().AppendText(nil, v, folderEnv))
}

// folderOf names a partition's folder in Hive's style, and with its escapes.
func folderOf(field string, v pgtypes.Value, t pgtypes.Type) string {
	if v.Null || textOf(v, t) == "" {
		return field + "=" + tabledef.DefaultPartition
	}
	return field + "=" + tabledef.EscapePartition(textOf(v, t))
}
