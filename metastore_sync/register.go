package metastoresync

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"lancegate/internal/tabledef"
)

const (
	readOptimizedSuffix = "_ro"
	realtimeSuffix      = "_rt"
	// The lengths of comments are Glue's, which are below Hive's.
	maxColumnComment = 255
	maxTableComment  = 2048
	// maxTypeLength is that of Hive 2.3.
	maxTypeLength = 2000
)

var hudiMetaColumns = []string{"_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path", "_hoodie_file_name"}

// target is what a metastore should hold under one name.
type target struct {
	Table
	partitions []Partition
	notes      []string
	// lists holds the content of each symlink file by its key. It is nil for an entry of any other format.
	lists map[string][]byte
}

// registeredNames returns the names under which an entry is registered, with whether each shows Hudi's base files alone.
func registeredNames(entry tabledef.Entry) map[string]bool {
	name := strings.ToLower(entry.Name)
	if !entry.IsMergeOnRead || entry.IsReadOptimized || strings.HasSuffix(name, realtimeSuffix) {
		return map[string]bool{name: entry.IsReadOptimized}
	}
	return map[string]bool{name: false, name + realtimeSuffix: false, name + readOptimizedSuffix: true}
}

// register returns the target of an entry, whose locations are as other engines spell them.
func register(entry tabledef.Entry, partitions []tabledef.Partition) (target, error) {
	how, isKnown := conventions[entry.Format]
	if !isKnown {
		return target{}, fmt.Errorf("the format %q cannot be registered", entry.Format)
	}
	t := target{Table: Table{
		Type: externalTable, Comment: cut(entry.Comment, maxTableComment, true),
		Parameters: map[string]string{externalKey: "TRUE", nameKey: entry.Name},
		Storage:    Storage{Location: qualified(entry.Location), InputFormat: how.input, OutputFormat: how.output, Serde: how.serde},
	}}
	maps.Copy(t.Parameters, how.parameters)
	if !how.hasPartitions {
		entry.PartitionColumns = nil
	}
	data, keys, err := divide(entry)
	if err == nil {
		err = t.setColumns(data, keys)
	}
	if err != nil {
		return target{}, err
	}
	if how.hasSparkSchema {
		t.SerdeParameters = map[string]string{pathKey: t.Location}
		putSparkSchema(t.Parameters, slices.Concat(data, keys), len(keys), entry.Format == tabledef.DeltaFormat)
	}
	switch entry.Format {
	case tabledef.HudiFormat:
		if t.SerdeParameters[readOptimizedKey] = strconv.FormatBool(entry.IsReadOptimized); entry.IsMergeOnRead && !entry.IsReadOptimized {
			t.InputFormat = realtimeInput
		}
	case tabledef.IcebergFormat:
		if t.Parameters[pointerKey] = qualified(entry.Metadata); entry.Metadata == "" {
			return target{}, errors.New("its current metadata file is not known")
		}
		t.Parameters[ownPointerKey] = t.Parameters[pointerKey]
	}
	markComments(&t.Table)
	return t, t.setPartitions(partitions)
}

// divide returns the columns of the files, and the partition columns in their order.
func divide(entry tabledef.Entry) (data, keys []tabledef.Field, _ error) {
	fields := entry.Fields
	if entry.Format == tabledef.HudiFormat {
		fields = nil
		for _, name := range hudiMetaColumns {
			fields = append(fields, tabledef.Field{Name: name, Type: tabledef.DataType{Name: "string"}})
		}
		fields = append(fields, slices.DeleteFunc(slices.Clone(entry.Fields), func(f tabledef.Field) bool { return slices.Contains(hudiMetaColumns, f.Name) })...)
	}
	keys = make([]tabledef.Field, len(entry.PartitionColumns))
	spellings := map[string]string{}
	for _, field := range fields {
		if other, isTaken := spellings[columnName(field.Name)]; isTaken {
			return nil, nil, fmt.Errorf("its columns %q and %q have the same name in lower case", other, field.Name)
		}
		spellings[columnName(field.Name)] = field.Name
		if i := slices.IndexFunc(entry.PartitionColumns, func(name string) bool { return strings.EqualFold(name, field.Name) }); i >= 0 {
			keys[i] = field
		} else {
			data = append(data, field)
		}
	}
	if i := slices.IndexFunc(keys, func(f tabledef.Field) bool { return f.Name == "" }); i >= 0 {
		return nil, nil, fmt.Errorf("its partition column %q is not among its columns", entry.PartitionColumns[i])
	}
	return data, keys, nil
}

func columnName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// setColumns leaves out a column that Hive cannot describe, since one such makes its clients fail on the whole table.
func (t *target) setColumns(data, keys []tabledef.Field) error {
	for i, field := range slices.Concat(data, keys) {
		column := Column{Name: columnName(field.Name), Type: field.Type.Hive(), Comment: cut(field.Comment, maxColumnComment, false)}
		isFit := column.Name != "" && len(column.Name) <= maxColumnComment && !strings.ContainsFunc(column.Name, func(r rune) bool { return r == ',' || r < ' ' }) &&
			len(column.Type) <= maxTypeLength && hiveHas(field.Type)
		switch isKey := i >= len(data); {
		case isFit && isKey:
			t.PartitionKeys = append(t.PartitionKeys, column)
		case isFit:
			t.Columns = append(t.Columns, column)
		case isKey:
			return fmt.Errorf("its partition column %q has a name or a type that Hive cannot hold", field.Name)
		default:
			t.notes = append(t.notes, fmt.Sprintf("Column %q is left out of Hive's columns, which cannot hold its name or its type.", field.Name))
		}
	}
	return nil
}

func hiveHas(t tabledef.DataType) bool {
	switch name, _, _ := strings.Cut(t.Name, "("); name {
	case "array":
		return hiveHas(*t.Element)
	case "map":
		return t.Key.Element == nil && t.Key.Name != "struct" && hiveHas(*t.Key) && hiveHas(*t.Element)
	case "struct":
		return len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f tabledef.Field) bool {
			return f.Name == "" || strings.ContainsFunc(f.Name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) || !hiveHas(f.Type)
		})
	case "decimal":
		const maxPrecision = 38
		precision, _, _ := t.Decimal()
		return precision <= maxPrecision
	case "boolean", "byte", "short", "integer", "long", "float", "double", "string", "char", "varchar", "binary", "date", "timestamp", "timestamp_ntz":
		return true
	}
	return false
}

// cut returns a comment that fits a length in UTF-16, and has only characters that Glue takes.
func cut(comment string, length int, mayBreak bool) string {
	var fitting strings.Builder
	for _, r := range comment {
		if length -= utf16.RuneLen(r); length < 0 {
			break
		} else if r < ' ' && r != '\t' && (!mayBreak || r != '\n') {
			r = ' '
		}
		fitting.WriteRune(r)
	}
	return fitting.String()
}

// putSparkSchema takes fields whose last are the partition columns. Delta's log has its own word on a field's metadata.
func putSparkSchema(parameters map[string]string, fields []tabledef.Field, keys int, dropsMetadata bool) {
	if dropsMetadata {
		fields = slices.Clone(fields)
		for i := range fields {
			fields[i].Metadata = nil
		}
	}
	putPieces(parameters, schemaKey, string(tabledef.SparkSchema(fields)))
	if keys > 0 {
		parameters[schemaKey+".numPartCols"] = strconv.Itoa(keys)
	}
	for i, key := range fields[len(fields)-keys:] {
		parameters[fmt.Sprintf("%s.partCol.%d", schemaKey, i)] = key.Name
	}
}

func (t *target) setPartitions(partitions []tabledef.Partition) error {
	if len(t.PartitionKeys) == 0 {
		return nil
	}
	locations := make(map[string]string, len(partitions))
	for _, partition := range partitions {
		if len(partition.Values) != len(t.PartitionKeys) {
			return fmt.Errorf("the folder %s does not give a value for each of its %d partition columns", partition.Location, len(t.PartitionKeys))
		}
		values := hiveValues(partition.Values)
		name := partitionName(t.PartitionKeys, values)
		if other, isTaken := locations[name]; isTaken {
			return fmt.Errorf("both %s and %s hold the partition %s, which can have only one location", other, partition.Location, name)
		}
		locations[name] = partition.Location
		storage := t.Storage
		storage.Location, storage.SerdeParameters = qualified(partition.Location), nil
		t.partitions = append(t.partitions, Partition{Values: values, Storage: storage})
	}
	return nil
}

// hiveValues spells an empty value like a NULL, since Hive has none.
func hiveValues(values []string) []string {
	spelled := make([]string, len(values))
	for i, value := range values {
		spelled[i] = cmp.Or(value, tabledef.DefaultPartition)
	}
	return spelled
}
