package metastore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	metastoresync "lancegate/metastore_sync"
	"lancegate/sqltests/internal/metastores"
)

func TestSuiteOnAMap(t *testing.T) {
	proxy := new(metastores.Proxy)
	runSuite(t, backend{
		Metastore: &inMemory{proxy: proxy, databases: map[string]map[string]*heldTable{}}, Proxy: proxy,
		createTable: "createTable", updateTable: "updateTable", addPartitions: "addPartitions", dropPartitions: "dropPartitions", addedAtOnce: batch, droppedAtOnce: batch,
	}, registersAllOfSparksHudiTables)
}

const batch = 100

// inMemory lets the suite run where no real metastore is installed. A table's Stored is its version.
type inMemory struct {
	proxy     *metastores.Proxy
	mutex     sync.Mutex
	databases map[string]map[string]*heldTable
}

type heldTable struct {
	metastoresync.Table
	partitions map[string]metastoresync.Partition
}

// call repeats as the real clients do.
func (m *inMemory) call(ctx context.Context, name string, work func() error) error {
	for range 4 {
		switch fault := m.proxy.Admit(name); {
		case ctx.Err() != nil:
			return ctx.Err()
		case fault == metastores.Refuse:
			return errors.New("injected")
		case fault != metastores.Throttle && fault != metastores.Disconnect:
			m.mutex.Lock()
			err := work()
			if m.mutex.Unlock(); fault != metastores.LoseReply {
				return err
			}
		}
	}
	return metastoresync.ErrUnreachable
}

func (m *inMemory) on(ctx context.Context, name string, table metastoresync.Table, work func(*heldTable) error) error {
	return m.call(ctx, name, func() error {
		if held := m.databases[table.Database][table.Name]; held != nil {
			return work(held)
		}
		return metastoresync.ErrNotFound
	})
}

func cloned(table metastoresync.Table) metastoresync.Table {
	table.Columns, table.PartitionKeys = slices.Clone(table.Columns), slices.Clone(table.PartitionKeys)
	table.Parameters, table.SerdeParameters = maps.Clone(table.Parameters), maps.Clone(table.SerdeParameters)
	return table
}

func (m *inMemory) Close() {}

func (m *inMemory) Databases(ctx context.Context) (names []string, err error) {
	err = m.call(ctx, "getDatabases", func() error { names = slices.Sorted(maps.Keys(m.databases)); return nil })
	return names, err
}

func (m *inMemory) CreateDatabase(ctx context.Context, name string) error {
	return m.call(ctx, "createDatabase", func() error {
		if m.databases[name] == nil {
			m.databases[name] = map[string]*heldTable{}
		}
		return nil
	})
}

func (m *inMemory) Tables(ctx context.Context, database string) (tables []metastoresync.Table, err error) {
	err = m.call(ctx, "getTables", func() error {
		if tables = nil; m.databases[database] == nil {
			return metastoresync.ErrNotFound
		}
		for _, held := range m.databases[database] {
			tables = append(tables, cloned(held.Table))
		}
		return nil
	})
	return tables, err
}

func (m *inMemory) Table(ctx context.Context, database, name string) (table metastoresync.Table, err error) {
	err = m.on(ctx, "getTable", metastoresync.Table{Database: database, Name: name}, func(held *heldTable) error { table = cloned(held.Table); return nil })
	return table, err
}

func (m *inMemory) CreateTable(ctx context.Context, table metastoresync.Table) error {
	return m.call(ctx, "createTable", func() error {
		if m.databases[table.Database] == nil {
			return metastoresync.ErrNotFound
		} else if m.databases[table.Database][table.Name] != nil {
			return metastoresync.ErrExists
		}
		table.Stored = 1
		m.databases[table.Database][table.Name] = &heldTable{cloned(table), map[string]metastoresync.Partition{}}
		return nil
	})
}

func (m *inMemory) UpdateTable(ctx context.Context, table metastoresync.Table) error {
	return m.on(ctx, "updateTable", table, func(held *heldTable) error {
		if held.Stored != table.Stored {
			return metastoresync.ErrChanged
		}
		held.Table = cloned(table)
		held.Stored = table.Stored.(int) + 1
		return nil
	})
}

func (m *inMemory) DropTable(ctx context.Context, table metastoresync.Table) error {
	return m.call(ctx, "dropTable", func() error { delete(m.databases[table.Database], table.Name); return nil })
}

func (m *inMemory) Partitions(ctx context.Context, table metastoresync.Table) (partitions []metastoresync.Partition, err error) {
	err = m.on(ctx, "getPartitions", table, func(held *heldTable) error { partitions = slices.Collect(maps.Values(held.partitions)); return nil })
	return partitions, err
}

type partitionMap = map[string]metastoresync.Partition

func (m *inMemory) batches(ctx context.Context, name string, table metastoresync.Table, partitions []metastoresync.Partition,
	work func(held partitionMap, key string, partition metastoresync.Partition),
) error {
	for some := range slices.Chunk(partitions, batch) {
		if err := m.on(ctx, name, table, func(held *heldTable) error {
			for _, partition := range some {
				work(held.partitions, fmt.Sprintf("%q", partition.Values), partition)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *inMemory) AddPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	return m.batches(ctx, "addPartitions", table, partitions, func(held partitionMap, key string, partition metastoresync.Partition) {
		if _, exists := held[key]; !exists {
			held[key] = partition
		}
	})
}

func (m *inMemory) UpdatePartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	return m.batches(ctx, "updatePartitions", table, partitions, func(held partitionMap, key string, partition metastoresync.Partition) { held[key] = partition })
}

func (m *inMemory) DropPartitions(ctx context.Context, table metastoresync.Table, partitions []metastoresync.Partition) error {
	return m.batches(ctx, "dropPartitions", table, partitions, func(held partitionMap, key string, _ metastoresync.Partition) { delete(held, key) })
}
