package metastoresync

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"lancegate/internal/tabledef"
)

// purgeKeys make Hive 4 delete the files of an external table when anyone drops it.
var purgeKeys = []string{"external.table.purge", "TRANSLATED_TO_EXTERNAL"}

// merge returns a stored entry with all that is wanted of it, and with all else that others have set.
func merge(stored, wanted Table) Table {
	merged := stored
	merged.Type, merged.Location = wanted.Type, wanted.Location
	merged.Columns, merged.PartitionKeys, merged.Comment = slices.Clone(wanted.Columns), slices.Clone(wanted.PartitionKeys), wanted.Comment
	merged.Parameters, merged.SerdeParameters = map[string]string{}, map[string]string{}
	maps.Copy(merged.Parameters, stored.Parameters)
	maps.Copy(merged.SerdeParameters, stored.SerdeParameters)

	isConverted := stored.format() != wanted.format()
	outdated := []string{commentsKey}
	if isConverted {
		outdated = slices.AppendSeq(append(outdated, typeKey, providerKey, pointerKey, oldPointerKey, ownPointerKey), maps.Keys(conventions[stored.format()].parameters))
		clear(merged.SerdeParameters)
	}
	if schema, _ := joinPieces(wanted.Parameters, schemaKey); schema != "" || isConverted {
		outdated = append(outdated, schemaKey)
	}
	if stored.Parameters[ownerKey] != wanted.Parameters[ownerKey] || stored.Parameters[copyKey] != wanted.Parameters[copyKey] {
		outdated = append(append(outdated, ownerKey, nameKey, copyKey), purgeKeys...)
	}
	maps.DeleteFunc(merged.Parameters, func(key, _ string) bool {
		return slices.ContainsFunc(outdated, func(o string) bool { return isKeyOf(o, key) })
	})
	maps.Copy(merged.SerdeParameters, wanted.SerdeParameters)
	if theirs := stored.SerdeParameters[pathKey]; theirs != "" && sameLocation(theirs, wanted.SerdeParameters[pathKey]) {
		merged.SerdeParameters[pathKey] = theirs // as Spark has respelled it
	}
	maps.Copy(merged.Parameters, wanted.Parameters)
	for _, key := range []string{typeKey, providerKey} { // which engines spell in either case
		if theirs := stored.Parameters[key]; theirs != "" && strings.EqualFold(theirs, wanted.Parameters[key]) {
			merged.Parameters[key] = theirs
		}
	}
	if isConverted || wanted.format() != tabledef.IcebergFormat {
		merged.InputFormat, merged.OutputFormat, merged.Serde = wanted.InputFormat, wanted.OutputFormat, wanted.Serde
	} else {
		mergeIceberg(&merged, stored)
	}
	keepComments(&merged, stored)
	return merged
}

// isKeyOf reports whether a parameter is a given one or a piece of it.
func isKeyOf(whole, key string) bool { return key == whole || strings.HasPrefix(key, whole+".") }

// mergeIceberg leaves Hive's classes to the engines, each of which sets or removes them as it commits.
func mergeIceberg(merged *Table, stored Table) {
	if _, hasHandler := stored.Parameters["storage_handler"]; !hasHandler {
		delete(merged.Parameters, "storage_handler")
	}
	if old := stored.Parameters[pointerKey]; sameLocation(old, merged.Parameters[pointerKey]) {
		merged.Parameters[pointerKey] = old
	} else if old != "" {
		merged.Parameters[oldPointerKey] = old
	}
}

// commentMark is the same for the same comment on the same column. The table's own has no column.
func commentMark(column, comment string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(column+"\x00"+comment)))
}

// markComments records which comments are the lake's, so that one which the lake loses can be told from one that another has set.
func markComments(t *Table) {
	var marks []string
	for _, column := range slices.Concat([]Column{{Comment: t.Comment}}, t.Columns, t.PartitionKeys) {
		if column.Comment != "" {
			marks = append(marks, commentMark(column.Name, column.Comment))
		}
	}
	putPieces(t.Parameters, commentsKey, strings.Join(marks, " "))
}

// keepComments fills in those that others have set where the lake has none.
func keepComments(merged *Table, stored Table) {
	marks, _ := joinPieces(stored.Parameters, commentsKey)
	theirs := map[string]string{}
	for _, column := range slices.Concat([]Column{{Comment: stored.Comment}}, stored.Columns, stored.PartitionKeys) {
		if column.Comment != "" && !strings.Contains(marks, commentMark(column.Name, column.Comment)) {
			theirs[column.Name] = column.Comment
		}
	}
	if len(theirs) == 0 {
		return
	}
	merged.Comment = cmp.Or(merged.Comment, theirs[""])
	for _, columns := range [][]Column{merged.Columns, merged.PartitionKeys} {
		for i, column := range columns {
			columns[i].Comment = cmp.Or(column.Comment, theirs[column.Name])
		}
	}
	schema, _ := joinPieces(merged.Parameters, schemaKey)
	fields, _ := tabledef.ParseSparkSchema([]byte(schema))
	isChanged := false
	for i, field := range fields {
		if comment := theirs[columnName(field.Name)]; field.Comment == "" && comment != "" {
			fields[i].Comment, isChanged = comment, true
		}
	}
	if isChanged {
		maps.DeleteFunc(merged.Parameters, func(key, _ string) bool { return key == schemaKey || isKeyOf(schemaKey+".part", key) })
		putPieces(merged.Parameters, schemaKey, string(tabledef.SparkSchema(fields)))
	}
}

// differences says in words what an update from one entry to another would do. It is empty if none is needed.
func differences(from, to Table) (changes []string) {
	set := func(what, old, now string) {
		if old != now {
			changes = append(changes, fmt.Sprintf("set %s to %.200q", what, now))
		}
	}
	set("the type", from.Type, to.Type)
	set("the comment", from.Comment, to.Comment)
	if !sameLocation(from.Location, to.Location) {
		set("the location", from.Location, to.Location)
	}
	set("the input format", from.InputFormat, to.InputFormat)
	set("the output format", from.OutputFormat, to.OutputFormat)
	set("the serde", from.Serde, to.Serde)
	changes = append(changes, columnDifferences("column", from.Columns, to.Columns)...)
	changes = append(changes, columnDifferences("partition key", from.PartitionKeys, to.PartitionKeys)...)
	changes = append(changes, parameterDifferences("serde parameter", from.SerdeParameters, to.SerdeParameters)...)
	return append(changes, parameterDifferences("parameter", from.Parameters, to.Parameters)...)
}

func sameColumn(a, b Column) bool { return a.Name == b.Name && strings.EqualFold(a.Type, b.Type) }

func columnDifferences(kind string, from, to []Column) (changes []string) {
	old := map[string]Column{}
	for _, column := range from {
		old[column.Name] = column
	}
	for _, column := range to {
		before, wasThere := old[column.Name]
		switch delete(old, column.Name); {
		case !wasThere:
			changes = append(changes, fmt.Sprintf("add %s %s %.200s", kind, column.Name, column.Type))
		case !sameColumn(before, column):
			changes = append(changes, fmt.Sprintf("change %s %s from %.200s to %.200s", kind, column.Name, before.Type, column.Type))
		case before.Comment != column.Comment:
			changes = append(changes, fmt.Sprintf("set the comment of %s %s to %q", kind, column.Name, column.Comment))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		changes = append(changes, fmt.Sprintf("remove %s %s", kind, name))
	}
	if len(changes) == 0 && !slices.EqualFunc(from, to, sameColumn) {
		changes = append(changes, fmt.Sprintf("reorder the %ss", kind))
	}
	return changes
}

func parameterDifferences(kind string, from, to map[string]string) (changes []string) {
	all := map[string]string{}
	maps.Copy(all, from)
	maps.Copy(all, to)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch now, stays := to[key]; {
		case from[key] == now, isKeyOf(commentsKey, key), key == oldPointerKey, key == ownPointerKey:
		case isKeyOf(schemaKey, key):
			changes = append(changes, "set Spark's schema")
		case stays:
			changes = append(changes, fmt.Sprintf("set %s %s to %.200q", kind, key, now))
		default:
			changes = append(changes, fmt.Sprintf("remove %s %s", kind, key))
		}
	}
	return slices.Compact(changes)
}
