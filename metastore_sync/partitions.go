package metastoresync

import (
	"context"
	"fmt"
	"slices"
)

// partitionChanges is what makes a table's partitions the wanted ones.
type partitionChanges struct {
	added, updated, gone []Partition
}

func (j Job) comparePartitions(ctx context.Context, table Table, wanted []Partition) (changes partitionChanges, _ error) {
	if len(table.PartitionKeys) == 0 {
		return partitionChanges{added: wanted}, nil
	}
	stored, err := j.Metastore.Partitions(ctx, table)
	if err != nil {
		return changes, fmt.Errorf("reading its partitions: %w", err)
	}
	positions := make(map[string]int, len(stored))
	for i, partition := range stored {
		positions[partitionName(nil, partition.Values)] = i
	}
	isWanted := make([]bool, len(stored))
	for _, partition := range wanted {
		i, isStored := positions[partitionName(nil, partition.Values)]
		if !isStored {
			changes.added = append(changes.added, partition)
			continue
		}
		old := stored[i]
		// Hive and Athena read a partition by its own columns, so these follow the table's.
		if isWanted[i] = true; !sameLocation(old.Location, partition.Location) || old.InputFormat != partition.InputFormat || old.Serde != partition.Serde ||
			!slices.EqualFunc(old.Columns, partition.Columns, sameColumn) {
			partition.Stored, partition.SerdeParameters = old.Stored, movedPath(old.SerdeParameters, old.Location, partition.Location)
			changes.updated = append(changes.updated, partition)
		}
	}
	for i, partition := range stored {
		if !isWanted[i] {
			changes.gone = append(changes.gone, partition)
		}
	}
	return changes, nil
}

func (c partitionChanges) write(ctx context.Context, metastore Metastore, table Table) error {
	err := metastore.AddPartitions(ctx, table, c.added)
	if err == nil {
		err = metastore.UpdatePartitions(ctx, table, c.updated)
	}
	if err == nil && len(c.gone) > 0 {
		err = metastore.DropPartitions(ctx, table, c.gone)
	}
	return err
}
