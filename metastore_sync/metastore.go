// Package metastoresync keeps a lake's tables and a metastore's entries alike, and reads a metastore's tables for a catalog.
//
// Every run compares the two states and keeps no watermark. The packages hms and glue implement Metastore.
package metastoresync

import (
	"context"
	"errors"
)

// Metastore is a Hive Metastore or a Glue catalog. All methods may run concurrently, and none deletes a file.
//
// Names of databases, tables and columns are in lower case. A call whose reply was lost is sent again,
// so ErrExists and ErrChanged may be the echo of a call that worked.
type Metastore interface {
	Databases(ctx context.Context) ([]string, error)
	// CreateDatabase does nothing if the database exists.
	CreateDatabase(ctx context.Context, name string) error

	// Tables fails with ErrNotFound for a missing database.
	Tables(ctx context.Context, database string) ([]Table, error)
	Table(ctx context.Context, database, name string) (Table, error)
	CreateTable(ctx context.Context, table Table) error
	// UpdateTable writes a changed copy of a table that was read, or fails with ErrChanged if another has written since.
	UpdateTable(ctx context.Context, table Table) error
	// DropTable does nothing if the table is gone.
	DropTable(ctx context.Context, table Table) error

	// Partitions and the three that change them take any number, and divide them into batches.
	Partitions(ctx context.Context, table Table) ([]Partition, error)
	// AddPartitions skips those that exist.
	AddPartitions(ctx context.Context, table Table, partitions []Partition) error
	// UpdatePartitions writes changed copies of partitions that were read.
	UpdatePartitions(ctx context.Context, table Table, partitions []Partition) error
	// DropPartitions skips those that are gone.
	DropPartitions(ctx context.Context, table Table, partitions []Partition) error

	Close()
}

// The failures of a Metastore that callers act on. Match them with errors.Is.
var (
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrChanged     = errors.New("changed by another writer")
	ErrUnreachable = errors.New("cannot reach the metastore")
)

// Table is a metastore's entry for a table or a view.
type Table struct {
	Database, Name string
	// Type is EXTERNAL_TABLE, MANAGED_TABLE, VIRTUAL_VIEW and so on.
	Type    string
	Comment string
	Storage
	PartitionKeys []Column
	// Parameters lacks the comment.
	Parameters map[string]string
	// Stored is the entry as its Metastore read it, or nil. A write takes from it all that the other fields do not say.
	Stored any
}

// Partition is a metastore's entry for one partition of a table.
type Partition struct {
	// Values are unescaped, and in the order of the table's PartitionKeys.
	Values []string
	Storage
	// Stored is as for a Table.
	Stored any
}

// Storage says where files are and how Hive reads them.
type Storage struct {
	// Location is as Hadoop prints a path: it has a scheme, but no percent-encoding.
	Location                         string
	Columns                          []Column
	InputFormat, OutputFormat, Serde string
	SerdeParameters                  map[string]string
}

// Column has its type in Hive's spelling.
type Column struct {
	Name, Type, Comment string
}
