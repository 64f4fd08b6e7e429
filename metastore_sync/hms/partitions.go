package hms

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/tabledef"
	metastoresync "lancegate/metastore_sync"
)

var (
	getPartitionNames = method{name: "get_partition_names"}
	getPartitions     = method{"get_partitions_by_names", map[int16]error{2: metastoresync.ErrNotFound}}
	addPartitions     = method{"add_partitions_req", map[int16]error{2: errMayBeRace, 3: errMayBeRace}}
	alterPartitions   = method{name: "alter_partitions"}
	dropPartitions    = method{name: "drop_partitions_req"}
)

const (
	// partitionsAtOnce is the default of hive.metastore.batch.retrieve.max.
	partitionsAtOnce = 300
	// columnsAtOnce bounds a batch of a wide table, each of whose partitions repeats the columns.
	columnsAtOnce = 150_000
)

func batches[T any](table metastoresync.Table, items []T, send func(batch []T) error) error {
	for batch := range slices.Chunk(items, min(partitionsAtOnce, 1+columnsAtOnce/(1+len(table.Columns)))) {
		if err := send(batch); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) partitionNames(ctx context.Context, table metastoresync.Table) ([]string, error) {
	const all = int16(-1)
	result, err := c.call(ctx, getPartitionNames, object{1: table.Database, 2: table.Name, 3: all})
	return itemsOf[string](result[0]), err
}

func (c *client) Partitions(ctx context.Context, table metastoresync.Table) (partitions []metastoresync.Partition, _ error) {
	names, err := c.partitionNames(ctx, table)
	if err != nil {
		return nil, err
	}
	err = batches(table, names, func(batch []string) error {
		result, err := c.call(ctx, getPartitions, object{1: table.Database, 2: table.Name, 3: listOf(batch)})
		for _, stored := range itemsOf[object](result[0]) {
			partition := partitionOf(stored)
			// A write replaces the columns, which are most of a partition's memory.
			delete(stored.child(partitionStorage), storageColumns)
			if slices.Equal(partition.Columns, table.Columns) {
				partition.Columns = table.Columns
			}
			partitions = append(partitions, partition)
		}
		return err
	})
	return partitions, err
}

func partitionList(table metastoresync.Table, partitions []metastoresync.Partition, changes object) sequence {
	objects := make([]object, len(partitions))
	for i, partition := range partitions {
		objects[i] = partitionObject(table, partition).with(changes)
	}
	return listOf(objects)
}

func (c *client) AddPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	const ifNotExists, needResult = 4, 5
	fresh := object{partitionCreated: nil, partitionParameters: mappingOf(nil), partitionPrivileges: nil, partitionWriteID: nil}
	return batches(table, partitions, func(batch []metastoresync.Partition) error {
		request := object{1: table.Database, 2: table.Name, 3: partitionList(table, batch, fresh), ifNotExists: true, needResult: false}
		return c.insert(ctx, addPartitions, object{1: request})
	})
}

func (c *client) UpdatePartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	return batches(table, partitions, func(batch []metastoresync.Partition) error {
		_, err := c.call(ctx, alterPartitions, object{1: table.Database, 2: table.Name, 3: partitionList(table, batch, nil)})
		return err
	})
}

// DropPartitions takes the names from the server, since which characters it escapes depends on its version and its system.
func (c *client) DropPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	names, err := c.partitionNames(ctx, table)
	if err != nil {
		return err
	}
	isDropped := make(map[string]bool, len(partitions))
	for _, partition := range partitions {
		isDropped[fmt.Sprintf("%q", partition.Values)] = true
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isDropped[fmt.Sprintf("%q", valuesOf(name))] })
	const withData, ifExists, needResult = 4, 5, 8
	return batches(table, names, func(batch []string) error {
		request := object{1: table.Database, 2: table.Name, 3: object{1: listOf(batch)}, withData: deleteData, ifExists: true, needResult: false}
		_, err := c.call(ctx, dropPartitions, object{1: request})
		return err
	})
}

func valuesOf(name string) (values []string) {
	for folder := range strings.SplitSeq(name, "/") {
		_, value, _ := strings.Cut(folder, "=")
		values = append(values, tabledef.UnescapePartition(value))
	}
	return values
}
