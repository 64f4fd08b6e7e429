package tabledef

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// DefinitionsFolder holds the definition files of a lake's root or of a ref.
	DefinitionsFolder = "_lakefs_tables"
	// DefinitionSuffix ends the name of each.
	DefinitionSuffix = ".yaml"
	// MaxDefinitionBytes leaves 600 bytes for each of MaxColumns.
	MaxDefinitionBytes = 1 << 20
	// MaxNameBytes is PostgreSQL's NAMEDATALEN, less one.
	MaxNameBytes = 63

	// hiveType is what lakeFS calls a folder of Parquet files.
	hiveType = "hive"
)

// DefinitionError says what is wrong with a definition file, and where.
type DefinitionError struct {
	Line  int
	Cause string
}

func (e *DefinitionError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

func errAt(node *yaml.Node, format string, args ...any) error {
	return &DefinitionError{Line: max(node.Line, 1), Cause: fmt.Sprintf(format, args...)}
}

// checkName refuses a name that SQL could not reach, or that would read as a table's earlier version.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("a table's name cannot be empty")
	case len(name) > MaxNameBytes:
		return fmt.Errorf("a table's name can have at most %d bytes", MaxNameBytes)
	case name[0] == '.' || strings.ContainsAny(name, "/@") || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		return fmt.Errorf(`%q cannot be a table's name, which does not start with "." or hold "/", "@" or a control character`, name)
	}
	return nil
}

// ParseDefinition reads a definition file. Like lakeFS, it passes over keys that it does not know.
// A failure is a *DefinitionError, and comes with the entry's Name if the file still tells that.
func ParseDefinition(data []byte) (Entry, error) {
	if len(data) > MaxDefinitionBytes {
		return Entry{Name: salvageName(data)}, &DefinitionError{Line: 1, Cause: fmt.Sprintf("the file has more than %d bytes", MaxDefinitionBytes)}
	}
	data, _, _ = transform.Bytes(encodings.BOMOverride(transform.Nop), data)
	root, err := parseDocument(data)
	if err != nil {
		return Entry{Name: salvageName(data)}, err
	}
	file := definitionFile{root: root}
	entry := Entry{Name: file.text("name", true)}
	if err := checkName(entry.Name); err != nil {
		file.fail(file.at("name"), "%v", err)
		return Entry{}, file.err
	}
	switch entry.Format = strings.ToLower(file.text("type", true)); entry.Format {
	case hiveType, ParquetFormat:
		entry.Format, entry.Fields = ParquetFormat, file.fields()
	case HudiFormat:
		entry.IsReadOptimized = file.flag("read_optimized")
	case IcebergFormat:
		entry.Metadata = file.text("metadata_location", false)
	case DeltaFormat, LanceFormat:
	default:
		file.fail(file.at("type"), "the type is %.64q, and must be hive, delta, iceberg, hudi or lance", entry.Format)
	}
	entry.Location, entry.Comment = file.text("path", true), file.text("comment", false)
	if entry.PartitionColumns = file.partitionColumns(entry.Fields); file.err != nil {
		return Entry{Name: entry.Name}, file.err
	}
	return entry, nil
}

// salvageName reads the line of a name alone.
func salvageName(data []byte) string {
	for line := range bytes.Lines(data) {
		var alone struct{ Name string }
		if len(line) < 8*MaxNameBytes && bytes.HasPrefix(line, []byte("name:")) && yaml.Unmarshal(line, &alone) == nil && checkName(alone.Name) == nil {
			return alone.Name
		}
	}
	return ""
}

// definitionFile keeps the first failure.
type definitionFile struct {
	root *yaml.Node
	err  error
}

func (f *definitionFile) fail(node *yaml.Node, format string, args ...any) {
	f.err = cmp.Or(f.err, errAt(node, format, args...))
}

// at returns a key's value, or else the file's start.
func (f *definitionFile) at(key string) *yaml.Node { return cmp.Or(member(f.root, key), f.root) }

func (f *definitionFile) text(key string, isRequired bool) string {
	switch node := member(f.root, key); {
	case node != nil && node.Kind != yaml.ScalarNode:
		f.fail(node, "%q must be text", key)
	case node != nil && node.Value != "":
		return node.Value
	case isRequired:
		f.fail(f.at(key), "%q is missing", key)
	}
	return ""
}

func (f *definitionFile) flag(key string) (isSet bool) {
	if node := member(f.root, key); node != nil && node.Decode(&isSet) != nil {
		f.fail(node, "%q must be true or false", key)
	}
	return isSet
}

// list takes a missing value for an empty list, and so an empty mapping, which is how lakeFS's Lua prints one.
func (f *definitionFile) list(in *yaml.Node, key string) []*yaml.Node {
	node := member(in, key)
	if node == nil {
		return nil
	} else if node.Kind == yaml.ScalarNode || node.Kind == yaml.MappingNode && len(node.Content) > 0 {
		f.fail(node, "%q must be a list", key)
		return nil
	}
	return node.Content
}

// fields reads one at a time, to know the line of a bad one.
func (f *definitionFile) fields() (fields []Field) {
	schema := member(f.root, "schema")
	if schema == nil {
		return nil
	} else if kind := member(schema, "type"); schema.Kind != yaml.MappingNode || kind != nil && kind.Value != "struct" && kind.Value != "" {
		f.fail(cmp.Or(kind, schema), `"schema" must have the type struct, and fields`)
		return nil
	} else if len(schema.Content) > 0 && (kind == nil || kind.Value != "") && member(schema, "fields") == nil {
		f.fail(schema, `"schema" has no fields`)
	}
	seen := map[string]bool{}
	for _, node := range f.list(schema, "fields") {
		var decoded any
		err := node.Decode(&decoded)
		name := member(node, "name")
		if err != nil || name == nil || name.Value == "" || strings.ContainsRune(name.Value, 0) {
			f.fail(node, "a field must have a name and a type")
			return nil
		}
		one, err := fieldsOfSparkTree(map[string]any{"fields": []any{decoded}})
		if err != nil {
			f.fail(cmp.Or(member(node, "type"), node), "%v", err)
			return nil
		} else if seen[name.Value] {
			f.fail(node, "field %.64q appears twice", name.Value)
		} else if len(fields) == MaxColumns {
			f.fail(node, "tables can have at most %d columns", MaxColumns)
		}
		fields, seen[name.Value] = append(fields, one...), true
	}
	return fields
}

func (f *definitionFile) partitionColumns(fields []Field) (columns []string) {
	for _, node := range f.list(f.root, "partition_columns") {
		switch node = followed(node); {
		case node.Kind != yaml.ScalarNode || node.Value == "":
			f.fail(node, "a partition column must be a name")
		case slices.Contains(columns, node.Value):
			f.fail(node, "partition column %.64q appears twice", node.Value)
		case fields != nil && !slices.ContainsFunc(fields, func(field Field) bool { return field.Name == node.Value }):
			f.fail(node, "partition column %.64q is not among the schema's fields", node.Value)
		case len(columns) == MaxColumns:
			f.fail(node, "tables can have at most %d columns", MaxColumns)
		}
		if columns = append(columns, node.Value); f.err != nil {
			return nil
		}
	}
	return columns
}

// Definition undoes ParseDefinition. Only a Parquet table's file has its columns, since the other formats hold their own.
func (e Entry) Definition() ([]byte, error) {
	file := struct {
		Name             string   `json:"name"`
		Type             string   `json:"type"`
		Path             string   `json:"path"`
		Comment          string   `json:"comment,omitempty"`
		Metadata         string   `json:"metadata_location,omitempty"`
		IsReadOptimized  bool     `json:"read_optimized,omitempty"`
		PartitionColumns []string `json:"partition_columns,omitempty"`
		Schema           any      `json:"schema,omitempty"`
	}{Name: e.Name, Type: e.Format, Path: e.Location, Comment: e.Comment, Metadata: e.Metadata, IsReadOptimized: e.IsReadOptimized}
	if e.Format == ParquetFormat {
		if file.Type, file.PartitionColumns = hiveType, e.PartitionColumns; e.Fields != nil {
			file.Schema = DataType{Name: "struct", Fields: e.Fields}.Spark()
		}
	}
	data, err := printDocument(file)
	if err == nil {
		_, err = ParseDefinition(data)
	}
	if invalid, ok := errors.AsType[*DefinitionError](err); ok {
		return nil, errors.New(invalid.Cause)
	}
	return data, err
}
