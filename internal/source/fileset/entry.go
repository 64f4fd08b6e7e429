package fileset

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Entry describes the table for a definition or a metastore. Its locations are keys of the store.
func (s *Source) Entry(context.Context) (tabledef.Entry, error) {
	return tabledef.Entry{
		Name: s.Name.Table, Format: s.Format, Location: s.Folder, Comment: s.Comment,
		Fields: slices.Clone(s.Fields), PartitionColumns: slices.Clone(s.PartitionColumns), Metadata: s.Metadata,
	}, nil
}

// Partitions returns the table's files by the values of its partition columns, in order. It refuses a table
// whose rows a reader of just those files would get wrong.
func (s *Source) Partitions(ctx context.Context) (partitions []tabledef.Partition, _ error) {
	files, _, err := s.files(ctx, Filter{})
	if err != nil {
		return nil, err
	} else if s.IsMapped || slices.ContainsFunc(files, func(file *File) bool { return file.Deletes != nil }) {
		return nil, sqlerr.Unsupported("listing the files of a %s table with deleted rows or mapped columns is not supported", tabledef.FormatTitle(s.Format)).
			WithDetail("The files alone do not give the table's rows.")
	}
	byValues := map[string]*tabledef.Partition{}
	if len(s.PartitionColumns) == 0 {
		byValues[""] = &tabledef.Partition{Location: s.Folder}
	}
	for _, file := range files {
		name := strings.Join(file.Partition, "\x00")
		if byValues[name] == nil {
			byValues[name] = &tabledef.Partition{Values: file.Partition, Location: path.Dir(file.Key)}
		}
		partition := byValues[name]
		for partition.Location != "" && !strings.HasPrefix(file.Key, partition.Location+"/") {
			partition.Location = partition.Location[:max(strings.LastIndexByte(partition.Location, '/'), 0)]
		}
		partition.Files = append(partition.Files, file.Key)
	}
	for _, name := range slices.Sorted(maps.Keys(byValues)) {
		slices.Sort(byValues[name].Files)
		partitions = append(partitions, *byValues[name])
	}
	return partitions, nil
}
