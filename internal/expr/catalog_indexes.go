package expr

import (
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// ColumnNames returns those of some columns, as SQL writes them.
func ColumnNames(table *tabledef.Table, columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = Identifier(table.Columns[column].Name)
	}
	return names
}

// ColumnList names some columns in brackets.
func ColumnList(table *tabledef.Table, columns []int) string {
	return bracketed(ColumnNames(table, columns))
}

func bracketed(items []string) string { return "(" + strings.Join(items, ", ") + ")" }

// indexParts returns the keys of an index and then its other columns, without their options.
func indexParts(table *tabledef.Table, index *tabledef.Index, brief bool) (parts []string) {
	if index.Declared == nil {
		return ColumnNames(table, slices.Concat(index.Keys, index.Include))
	}
	for _, part := range index.Declared.Parts {
		text := part.Spell(brief, ColumnNames(table, index.Declared.Columns))
		if part.Label != "" && !strings.HasPrefix(strings.ToLower(part.Text), part.Label+"(") {
			text = "(" + text + ")" // only a call may stand alone
		}
		parts = append(parts, text)
	}
	return parts
}

func partOptions(part tabledef.IndexPart) (options string) {
	if part.Class != "" {
		options += " " + part.Class
	}
	if part.Descending {
		options += " DESC"
	}
	if part.NullsFirst != part.Descending {
		options += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[part.NullsFirst]
	}
	return options
}

// IndexDefinition returns the statement that makes an index, with its table named as given.
func IndexDefinition(names pgtypes.Names, table *tabledef.Table, index *tabledef.Index, tableName string, brief bool) string {
	parts, keys := indexParts(table, index, brief), len(index.Keys)
	for i := range keys {
		if index.Declared != nil {
			parts[i] += partOptions(index.Declared.Parts[i])
		} else if index.Class != "" { // it needs its schema whenever the vector type does
			parts[i] += " " + strings.TrimSuffix(names.NameOf(pgtypes.Regtype, pgtypes.Vector.OID), "vector") + index.Class
		}
	}
	unique := map[bool]string{true: "UNIQUE "}[index.Key != nil]
	definition := fmt.Sprintf("CREATE %sINDEX %s ON %s USING %s %s", unique, Identifier(index.Name), tableName, index.Method, bracketed(parts[:keys]))
	if len(parts) > keys {
		definition += " INCLUDE " + bracketed(parts[keys:])
	}
	var options []string
	for _, option := range index.Options {
		name, setting, _ := strings.Cut(option, "=")
		if Identifier(setting) != setting {
			setting = QuoteLiteral(setting)
		}
		options = append(options, name+"="+setting)
	}
	if options != nil {
		definition += " WITH " + bracketed(options)
	}
	if index.Declared != nil && index.Declared.Where.Text != "" {
		definition += " WHERE " + index.Declared.Where.Spell(brief, ColumnNames(table, index.Declared.Columns))
	}
	return definition
}

func indexDefinition(env *Env, table *tabledef.Summary, index *tabledef.Index, args []value) (value, error) {
	brief := len(args) > 1 && args[2].IsTrue()
	if index == nil {
		return pgtypes.Null, nil
	} else if len(args) > 1 && args[1].Int != 0 {
		parts := indexParts(table.Table, index, brief)
		if args[1].Int < 0 || args[1].Int > int64(len(parts)) {
			return value{}, nil
		}
		return value{Text: parts[args[1].Int-1]}, nil
	}
	name := Identifier(table.Name.Schema) + "." + Identifier(table.Name.Table)
	if brief {
		oid, err := env.Names.OIDOf(pgtypes.Regclass, name)
		if err != nil {
			return pgtypes.Null, err
		}
		name = env.Names.NameOf(pgtypes.Regclass, oid)
	}
	return value{Text: IndexDefinition(env.Names, table.Table, index, name, brief)}, nil
}

func indexColumnProperty(_ *Env, _ *tabledef.Summary, index *tabledef.Index, args []value) (value, error) {
	if index == nil || args[1].Int < 1 || args[1].Int > int64(len(index.Keys)+len(index.Include)) {
		return pgtypes.Null, nil
	}
	var part tabledef.IndexPart
	if index.Declared != nil {
		part = index.Declared.Parts[args[1].Int-1]
	}
	isKey, isOurs, isOrdered := args[1].Int <= int64(len(index.Keys)), index.Method == tabledef.VectorIndex, index.Method == tabledef.KeyIndex
	switch property := strings.ToLower(args[2].Text); property {
	case "orderable":
		return pgtypes.BoolValue(isKey && isOrdered), nil
	case "distance_orderable":
		return pgtypes.BoolValue(isKey && isOurs), nil
	case "returnable":
		return pgtypes.BoolValue(isOurs || isOrdered), nil
	case "asc", "desc", "nulls_first", "nulls_last", "search_array", "search_nulls":
		lacks := map[string]bool{"asc": part.Descending, "desc": !part.Descending, "nulls_first": !part.NullsFirst, "nulls_last": part.NullsFirst}[property]
		return value{Int: pgtypes.BoolValue(isOrdered && !lacks).Int, Null: !isKey}, nil
	}
	return pgtypes.Null, nil
}
