package glue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	metastoresync "lancegate/metastore_sync"
)

// Glue's limits on the partitions of one call.
const (
	partitionsInPage   = 1000
	partitionsInWrite  = 100
	partitionsInDelete = 25
)

func (c *client) Partitions(ctx context.Context, table metastoresync.Table) (partitions []metastoresync.Partition, _ error) {
	pages := sdk.NewGetPartitionsPaginator(c.api, &sdk.GetPartitionsInput{
		CatalogId: c.catalog, DatabaseName: &table.Database, TableName: &table.Name, MaxResults: aws.Int32(partitionsInPage),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(ctx, err)
		}
		for _, stored := range page.Partitions {
			partitions = append(partitions, metastoresync.Partition{Values: stored.Values, Storage: storageOf(stored.StorageDescriptor), Stored: stored})
		}
	}
	return partitions, nil
}

func (c *client) AddPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	call := batchCall{name: "BatchCreatePartition", size: partitionsInWrite, harmless: "AlreadyExistsException"}
	return call.run(ctx, partitions, func(batch []metastoresync.Partition) ([]types.PartitionError, error) {
		input := &sdk.BatchCreatePartitionInput{CatalogId: c.catalog, DatabaseName: &table.Database, TableName: &table.Name}
		for _, partition := range batch {
			stored, _ := partition.Stored.(types.Partition)
			input.PartitionInputList = append(input.PartitionInputList,
				types.PartitionInput{Values: partition.Values, StorageDescriptor: descriptor(partition.Storage, stored.StorageDescriptor)})
		}
		reply, err := c.api.BatchCreatePartition(ctx, input)
		if err != nil {
			return nil, err
		}
		return reply.Errors, nil
	})
}

func (c *client) UpdatePartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	call := batchCall{name: "BatchUpdatePartition", size: partitionsInWrite}
	return call.run(ctx, partitions, func(batch []metastoresync.Partition) (failed []types.PartitionError, _ error) {
		input := &sdk.BatchUpdatePartitionInput{CatalogId: c.catalog, DatabaseName: &table.Database, TableName: &table.Name}
		for _, partition := range batch {
			stored, _ := partition.Stored.(types.Partition)
			input.Entries = append(input.Entries, types.BatchUpdatePartitionRequestEntry{
				PartitionValueList: partition.Values,
				PartitionInput: &types.PartitionInput{
					Values: partition.Values, StorageDescriptor: descriptor(partition.Storage, stored.StorageDescriptor),
					Parameters: stored.Parameters, LastAccessTime: stored.LastAccessTime, LastAnalyzedTime: stored.LastAnalyzedTime,
				},
			})
		}
		reply, err := c.api.BatchUpdatePartition(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, item := range reply.Errors {
			failed = append(failed, types.PartitionError{PartitionValues: item.PartitionValueList, ErrorDetail: item.ErrorDetail})
		}
		return failed, nil
	})
}

func (c *client) DropPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	call := batchCall{name: "BatchDeletePartition", size: partitionsInDelete, harmless: "EntityNotFoundException"}
	return call.run(ctx, partitions, func(batch []metastoresync.Partition) ([]types.PartitionError, error) {
		input := &sdk.BatchDeletePartitionInput{CatalogId: c.catalog, DatabaseName: &table.Database, TableName: &table.Name}
		for _, partition := range batch {
			input.PartitionsToDelete = append(input.PartitionsToDelete, types.PartitionValueList{Values: partition.Values})
		}
		reply, err := c.api.BatchDeletePartition(ctx, input)
		if err != nil {
			return nil, err
		}
		return reply.Errors, nil
	})
}

// batchCall is a call that succeeds as a whole, and lists the items that failed.
type batchCall struct {
	name string
	size int
	// harmless is the code of an item that is already as it should be.
	harmless string
}

// run sends full batches, and sends again the items that met a passing fault.
func (b batchCall) run(ctx context.Context, partitions []metastoresync.Partition, send func([]metastoresync.Partition) ([]types.PartitionError, error)) error {
	for batch := range slices.Chunk(partitions, b.size) {
		for attempt := 1; ; attempt++ {
			failed, err := send(batch)
			if err != nil {
				return explain(ctx, err)
			} else if batch, err = b.remaining(batch, failed, attempt < throttledAttempts); err != nil {
				return err
			} else if len(batch) == 0 {
				break
			}
			select {
			case <-time.After(pause(attempt)):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (b batchCall) remaining(batch []metastoresync.Partition, failed []types.PartitionError, mayRepeat bool) (again []metastoresync.Partition, _ error) {
	for _, item := range failed {
		detail := cmp.Or(item.ErrorDetail, &types.ErrorDetail{})
		code := cmp.Or(aws.ToString(detail.ErrorCode), "an unnamed error")
		if code == b.harmless {
			continue
		}
		_, isPassing := passingCodes[code]
		i := slices.IndexFunc(batch, func(p metastoresync.Partition) bool { return slices.Equal(p.Values, item.PartitionValues) })
		if i < 0 || !mayRepeat || !isPassing && !isThrottling(code) {
			return nil, fmt.Errorf("partition %q: %w", item.PartitionValues, refusal(b.name, code, aws.ToString(detail.ErrorMessage)))
		}
		again = append(again, batch[i])
	}
	return again, nil
}
