package main

import (
	"context"
	"errors"

	"lancegate/internal/catalog"
	"lancegate/internal/tabledef"
	metastoresync "lancegate/metastore_sync"
)

// servedMetastore implements catalog.Metastore.
type servedMetastore struct{ metastoresync.Metastore }

func (m servedMetastore) Tables(ctx context.Context, database string) ([]catalog.Registered, error) {
	tables, err := m.Metastore.Tables(ctx, database)
	if errors.Is(err, metastoresync.ErrNotFound) {
		return nil, nil
	}
	registered := make([]catalog.Registered, len(tables))
	for i, table := range tables {
		registered[i].Entry, registered[i].Failure = table.Entry()
		registered[i].Partitions = func(ctx context.Context) ([]tabledef.Partition, error) {
			return metastoresync.ReadPartitions(ctx, m.Metastore, table)
		}
	}
	return registered, err
}
