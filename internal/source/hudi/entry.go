package hudi

import (
	"context"
	"net/url"
	"strings"

	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Entry describes the table for a definition or a metastore, with the meta columns first. Its location is a key of the store.
func (s *Source) Entry(context.Context) (tabledef.Entry, error) {
	entry := tabledef.Entry{
		Name: s.Name.Table, Format: tabledef.HudiFormat, Location: s.Folder, Fields: parquet.FieldsOf(s.fields), PartitionColumns: s.config.partitionFields(),
		IsMergeOnRead: strings.EqualFold(strings.TrimSpace(s.config.properties[typeKey]), "MERGE_ON_READ"),
	}
	entry.IsReadOptimized = entry.IsMergeOnRead && s.isBaseOnly
	for i, column := range s.definition.Columns {
		entry.Fields[i].Comment = column.Comment
	}
	return entry, nil
}

// Partitions returns those that hold files, in the order of their folders. Their Files are the base files, without the logs.
func (s *Source) Partitions(ctx context.Context) (partitions []tabledef.Partition, _ error) {
	all, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	} else if len(all.slices) == 0 && len(s.config.partitionFields()) == 0 {
		return []tabledef.Partition{{Location: s.Folder}}, nil
	}
	for i, each := range all.slices {
		if i == 0 || each.Partition != all.slices[i-1].Partition {
			values, err := s.config.hiveValues(each.Partition)
			if err != nil {
				return nil, err
			}
			partitions = append(partitions, tabledef.Partition{Values: values, Location: s.keyOf(each.Partition, "")})
		}
		if last := &partitions[len(partitions)-1]; each.base.name != "" {
			last.Files = append(last.Files, s.keyOf(each.Partition, each.base.name))
		}
	}
	return partitions, nil
}

// hiveValues reads a partition's path. The folders of a single column, such as 2024/01/16, are joined by dashes.
func (c *config) hiveValues(path string) ([]string, error) {
	fields, values := c.partitionFields(), strings.Split(path, "/")
	if len(fields) == 0 && path == "" {
		return nil, nil
	} else if len(fields) == 1 {
		values = []string{strings.Join(values, "-")}
	}
	if len(values) != len(fields) || path == "" {
		return nil, sqlerr.Unsupported("listing a Hudi table whose folder %q does not match its partition columns %q is not supported", path, fields)
	}
	for i, field := range fields {
		values[i] = strings.TrimPrefix(values[i], field+"=")
		if plain, err := url.PathUnescape(values[i]); err == nil && c.isOn(urlEncodeKey) {
			values[i] = plain
		}
	}
	return values, nil
}
