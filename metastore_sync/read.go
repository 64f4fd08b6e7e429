package metastoresync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Entry returns how the gateway reads a table, whichever engine registered it. Its locations are absolute paths or s3:// URIs
// where they can be. A view, and a table of a format that the gateway does not read, fail with SQLSTATE 0A000.
func (t Table) Entry() (tabledef.Entry, error) {
	entry := tabledef.Entry{Name: t.Name, Format: t.format(), Location: plain(t.root()), Comment: t.Comment}
	if _, isKnown := conventions[entry.Format]; t.isView() {
		return entry, sqlerr.Unsupported("%s.%s is a view, and a metastore's views are not read", t.Database, t.Name)
	} else if !isKnown || entry.Format == symlinkFormat {
		return entry, sqlerr.Unsupported("%s.%s has the format %.200s, which is not read", t.Database, t.Name, entry.Format)
	} else if t.isTransactional() {
		return entry, sqlerr.Unsupported("%s.%s is one of Hive's transactional tables, which are not read", t.Database, t.Name)
	}
	if err := t.describe(&entry); err != nil {
		return entry, sqlerr.New(sqlerr.InvalidTableDefinition, "the metastore's entry for %s.%s cannot be used: %v", t.Database, t.Name, err)
	}
	return entry, nil
}

func (t Table) describe(entry *tabledef.Entry) error {
	switch entry.Format {
	case tabledef.IcebergFormat:
		if entry.Metadata = plain(t.Parameters[pointerKey]); entry.Location == "" {
			entry.Location = entry.Metadata[:max(strings.LastIndex(entry.Metadata, "/metadata/"), 0)]
		}
	case tabledef.HudiFormat:
		isRealtime := strings.Contains(t.InputFormat, "Realtime")
		flag, isFlagged := t.SerdeParameters[readOptimizedKey]
		entry.IsReadOptimized = strings.EqualFold(flag, "true") || !isFlagged && !isRealtime && strings.HasSuffix(t.Name, readOptimizedSuffix)
		entry.IsMergeOnRead = isRealtime || entry.IsReadOptimized
	}
	if entry.Location == "" || strings.HasSuffix(entry.Location, "-__PLACEHOLDER__") {
		return errors.New("it has no location")
	}
	fields, partitionColumns, err := t.fields()
	if err != nil && entry.Format == tabledef.ParquetFormat {
		return err
	}
	entry.Fields, entry.PartitionColumns = fields, partitionColumns // of the other formats, only the comments count
	return nil
}

// fields follows Spark: its schema decides for the tables of its own sources, and for Hive's only while the columns agree with it.
func (t Table) fields() (fields []tabledef.Field, partitionColumns []string, _ error) {
	columns := slices.Concat(t.Columns, t.PartitionKeys)
	schema, err := joinPieces(t.Parameters, schemaKey)
	if err == nil && schema != "" {
		if fields, err = tabledef.ParseSparkSchema([]byte(schema)); err == nil {
			partitionColumns, err = numbered(t.Parameters, schemaKey+".numPartCols", schemaKey+".partCol.")
		}
	}
	if t.isSparks() && (schema != "" || err != nil) {
		return withComments(fields, columns), partitionColumns, err
	}
	if len(t.Columns) == 0 && len(t.PartitionKeys) == 0 || len(columns) == 1 && columns[0].Name == "col" && t.Serde != parquetSerde {
		return nil, nil, nil
	}
	declared := make([]tabledef.Field, len(columns))
	partitionColumns = nil
	for i, column := range columns {
		kind, err := tabledef.ParseHiveType(column.Type)
		if err != nil {
			return nil, nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		declared[i] = tabledef.Field{Name: column.Name, Type: kind, Comment: column.Comment}
		if same := slices.IndexFunc(fields, func(f tabledef.Field) bool {
			return strings.EqualFold(f.Name, column.Name) && strings.EqualFold(f.Type.Hive(), kind.Hive())
		}); same >= 0 {
			declared[i].Name, declared[i].Type = fields[same].Name, fields[same].Type
		}
		if i >= len(t.Columns) {
			partitionColumns = append(partitionColumns, declared[i].Name)
		}
	}
	return withoutRepeats(declared), partitionColumns, nil
}

// withComments fills in those that were set on Hive's columns alone.
func withComments(fields []tabledef.Field, columns []Column) []tabledef.Field {
	comments := map[string]string{}
	for _, column := range columns {
		comments[column.Name] = column.Comment
	}
	for i, field := range fields {
		fields[i].Comment = cmp.Or(field.Comment, comments[columnName(field.Name)])
	}
	return fields
}

// withoutRepeats keeps the last field of each name. Glue's crawlers repeat a partition key that is also in the files.
func withoutRepeats(fields []tabledef.Field) (kept []tabledef.Field) {
	last := map[string]int{}
	for i, field := range fields {
		last[strings.ToLower(field.Name)] = i
	}
	for i, field := range fields {
		if last[strings.ToLower(field.Name)] == i {
			kept = append(kept, field)
		}
	}
	return kept
}

// ReadPartitions returns the partitions of a Parquet table. It returns nil where the table's folders decide, and not the metastore.
func ReadPartitions(ctx context.Context, metastore Metastore, t Table) ([]tabledef.Partition, error) {
	if t.format() != tabledef.ParquetFormat || len(t.PartitionKeys) == 0 {
		return nil, nil
	} else if t.isProjected() && t.Parameters["storage.location.template"] != "" {
		return nil, sqlerr.Unsupported("%s.%s projects its partitions onto a template of locations, which is not read", t.Database, t.Name)
	} else if t.findsOwnPartitions() {
		return nil, nil
	}
	stored, err := metastore.Partitions(ctx, t)
	if err != nil {
		return nil, err
	}
	partitions := make([]tabledef.Partition, len(stored))
	for i, partition := range stored {
		if len(partition.Values) != len(t.PartitionKeys) {
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "partition %q of %s.%s does not have a value for each key", partition.Values, t.Database, t.Name)
		} else if format := partition.InputFormat; !t.isSparks() && format != "" && !strings.HasSuffix(format, "ParquetInputFormat") {
			return nil, sqlerr.Unsupported("partition %q of %s.%s has the format %.200s, which is not read", partition.Values, t.Database, t.Name, format)
		}
		if partitions[i] = (tabledef.Partition{Values: partition.Values, Location: plain(partition.Location)}); partition.Location == "" {
			partitions[i].Location = plain(t.root()) + "/" + partitionName(t.PartitionKeys, partition.Values)
		}
	}
	slices.SortFunc(partitions, func(a, b tabledef.Partition) int { return slices.Compare(a.Values, b.Values) })
	return partitions, nil
}

// partitionName returns the folders in which Hive would put a partition.
func partitionName(keys []Column, values []string) string {
	folders := make([]string, len(values))
	for i, value := range values {
		if folders[i] = tabledef.EscapePartition(value); i < len(keys) {
			folders[i] = tabledef.EscapePartition(keys[i].Name) + "=" + folders[i]
		}
	}
	return strings.Join(folders, "/")
}
