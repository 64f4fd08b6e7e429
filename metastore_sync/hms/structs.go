package hms

import (
	"cmp"
	"maps"

	metastoresync "lancegate/metastore_sync"
)

// The fields of Table.
const (
	tableName          = 1
	tableDatabase      = 2
	tableOwner         = 3
	tableStorage       = 7
	tablePartitionKeys = 8
	tableParameters    = 9
	tableType          = 12
	tablePrivileges    = 13
	tableWriteID       = 19
	tableStatistics    = 21
	tableID            = 25
)

// The fields of Partition.
const (
	partitionValues     = 1
	partitionDatabase   = 2
	partitionTable      = 3
	partitionCreated    = 4
	partitionStorage    = 6
	partitionParameters = 7
	partitionPrivileges = 8
	partitionWriteID    = 10
)

// The fields of StorageDescriptor, SerDeInfo and FieldSchema.
const (
	storageColumns      = 1
	storageLocation     = 2
	storageInputFormat  = 3
	storageOutputFormat = 4
	storageBuckets      = 6
	storageSerde        = 7
	storageBucketKeys   = 8
	storageSortKeys     = 9
	storageParameters   = 10

	serdeLibrary    = 2
	serdeParameters = 3

	columnName    = 1
	columnType    = 2
	columnComment = 3
)

const (
	commentParameter = "comment"
	defaultOwner     = "lancegate"
)

// plainStorage is what Hive itself sets for a table without buckets. Its clients expect the lists to be there.
var plainStorage = object{
	storageBuckets: int32(-1), storageBucketKeys: listOf([]string{}), storageSortKeys: listOf([]object{}), storageParameters: mappingOf(nil),
}

func tableOf(stored object) metastoresync.Table {
	parameters := stored.properties(tableParameters)
	comment := parameters[commentParameter]
	delete(parameters, commentParameter)
	return metastoresync.Table{
		Database: stored.text(tableDatabase), Name: stored.text(tableName), Type: stored.text(tableType), Comment: comment,
		Storage: storageOf(stored.child(tableStorage)), PartitionKeys: columnsOf(stored[tablePartitionKeys]), Parameters: parameters, Stored: stored,
	}
}

func (c *client) tableObject(table metastoresync.Table) object {
	stored, _ := table.Stored.(object)
	parameters := map[string]string{}
	if maps.Copy(parameters, table.Parameters); table.Comment != "" {
		parameters[commentParameter] = table.Comment
	}
	return stored.with(object{
		tableName: table.Name, tableDatabase: table.Database, tableType: table.Type, tableOwner: cmp.Or(stored.text(tableOwner), c.user, defaultOwner),
		tableStorage:       storageObject(table.Storage, stored.child(tableStorage)),
		tablePartitionKeys: columnList(table.PartitionKeys), tableParameters: mappingOf(parameters),
	})
}

func partitionOf(stored object) metastoresync.Partition {
	return metastoresync.Partition{Values: itemsOf[string](stored[partitionValues]), Storage: storageOf(stored.child(partitionStorage)), Stored: stored}
}

func partitionObject(table metastoresync.Table, partition metastoresync.Partition) object {
	stored, _ := partition.Stored.(object)
	return stored.with(object{
		partitionValues: listOf(partition.Values), partitionDatabase: table.Database, partitionTable: table.Name,
		partitionStorage:    storageObject(partition.Storage, stored.child(partitionStorage)),
		partitionParameters: mappingOf(stored.properties(partitionParameters)),
	})
}

func storageOf(stored object) metastoresync.Storage {
	serde := stored.child(storageSerde)
	return metastoresync.Storage{
		Location: stored.text(storageLocation), Columns: columnsOf(stored[storageColumns]),
		InputFormat: stored.text(storageInputFormat), OutputFormat: stored.text(storageOutputFormat),
		Serde: serde.text(serdeLibrary), SerdeParameters: serde.properties(serdeParameters),
	}
}

func storageObject(storage metastoresync.Storage, stored object) object {
	if stored == nil {
		stored = plainStorage
	}
	return stored.with(object{
		storageColumns: columnList(storage.Columns), storageLocation: optional(storage.Location),
		storageInputFormat: optional(storage.InputFormat), storageOutputFormat: optional(storage.OutputFormat),
		storageSerde: stored.child(storageSerde).with(object{serdeLibrary: optional(storage.Serde), serdeParameters: mappingOf(storage.SerdeParameters)}),
	})
}

func columnsOf(list any) (columns []metastoresync.Column) {
	for _, stored := range itemsOf[object](list) {
		columns = append(columns, metastoresync.Column{Name: stored.text(columnName), Type: stored.text(columnType), Comment: stored.text(columnComment)})
	}
	return columns
}

func columnList(columns []metastoresync.Column) sequence {
	objects := make([]object, len(columns))
	for i, column := range columns {
		if objects[i] = (object{columnName: column.Name, columnType: column.Type}); column.Comment != "" {
			objects[i][columnComment] = column.Comment
		}
	}
	return listOf(objects)
}

func optional(text string) any {
	if text == "" {
		return nil
	}
	return text
}
