package hms

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	metastoresync "lancegate/metastore_sync"
)

var (
	getAllDatabases = method{name: "get_all_databases"}
	getDatabase     = method{"get_database", map[int16]error{1: metastoresync.ErrNotFound}}
	createDatabase  = method{"create_database", map[int16]error{1: metastoresync.ErrExists, 3: errMayBeRace}}
	getAllTables    = method{name: "get_all_tables"}
	// Hive 4.0.1 dropped the older of each of these two pairs. Some stand-ins for Hive have only the older.
	getTablesRequest = method{"get_table_objects_by_name_req", map[int16]error{3: metastoresync.ErrNotFound}}
	getTables        = method{name: "get_table_objects_by_name"}
	getTableRequest  = method{"get_table_req", map[int16]error{2: metastoresync.ErrNotFound}}
	getTable         = method{"get_table", map[int16]error{2: metastoresync.ErrNotFound}}
	createTable      = method{"create_table", map[int16]error{1: metastoresync.ErrExists, 3: errMayBeRace, 4: metastoresync.ErrNotFound}}
	alterTable       = method{name: "alter_table_with_environment_context"}
	dropTable        = method{"drop_table", map[int16]error{1: metastoresync.ErrNotFound}}
)

// capabilities claims INSERT_ONLY_TABLES, without which one such table fails the reading of its whole batch.
var capabilities = object{1: listOf([]int32{2})}

const (
	tablesAtOnce = 100
	// deleteData is the argument of every drop.
	deleteData = false

	changeTimeParameter = "transient_lastDdlTime"
	icebergParameter    = "metadata_location"
)

func ignoring(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (c *client) Databases(ctx context.Context) ([]string, error) {
	result, err := c.call(ctx, getAllDatabases, object{})
	return itemsOf[string](result[0]), err
}

func (c *client) CreateDatabase(ctx context.Context, name string) error {
	return ignoring(metastoresync.ErrExists, c.insert(ctx, createDatabase, object{1: object{1: name, 4: mappingOf(nil)}}))
}

// isPlain is false for a name in which Hive 3 would see the name of a catalog, or a pattern.
func isPlain(database string) bool { return database != "" && !strings.HasPrefix(database, "@") }

func (c *client) Tables(ctx context.Context, database string) (tables []metastoresync.Table, _ error) {
	if !isPlain(database) {
		return nil, metastoresync.ErrNotFound
	} else if _, err := c.call(ctx, getDatabase, object{1: database}); err != nil {
		return nil, err
	}
	names, err := c.call(ctx, getAllTables, object{1: database})
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(itemsOf[string](names[0]), tablesAtOnce) {
		arguments := object{1: database, 2: listOf(batch)}
		list, err := c.callEither(ctx, getTablesRequest, arguments.with(object{3: capabilities}), getTables, arguments)
		if err != nil {
			return nil, err
		}
		for _, stored := range itemsOf[object](list) {
			tables = append(tables, tableOf(stored))
		}
	}
	return tables, nil
}

func (c *client) Table(ctx context.Context, database, name string) (metastoresync.Table, error) {
	if !isPlain(database) {
		return metastoresync.Table{}, metastoresync.ErrNotFound
	}
	arguments := object{1: database, 2: name}
	value, err := c.callEither(ctx, getTableRequest, arguments.with(object{3: capabilities}), getTable, arguments)
	stored, isTable := value.(object)
	if err == nil && !isTable {
		err = refusal{method: getTable.name, message: "it answered with no table"}
	}
	return tableOf(stored), err
}

func (c *client) CreateTable(ctx context.Context, table metastoresync.Table) error {
	fresh := c.tableObject(table).with(object{tableID: nil, tableWriteID: nil, tableStatistics: nil, tablePrivileges: nil})
	return c.insert(ctx, createTable, object{1: fresh})
}

func (c *client) UpdateTable(ctx context.Context, table metastoresync.Table) error {
	stored, _ := table.Stored.(object)
	before := tableOf(stored)
	err := c.alter(ctx, before, table)
	if refused, ok := errors.AsType[refusal](err); !ok || !strings.Contains(refused.message, "incompatible with the existing columns") {
		return err
	}
	// Hive compares types by position, so it takes a dropped column for a change of all that follow. The files have changed
	// already, and are read by name. So the columns from the first difference on are removed, and then added as they are now.
	shortened, same := before, 0
	for same < min(len(before.Columns), len(table.Columns)) && before.Columns[same].Type == table.Columns[same].Type {
		same++
	}
	shortened.Columns = before.Columns[:same]
	if err := c.alter(ctx, before, shortened); err != nil {
		return err
	}
	between, err := c.Table(ctx, table.Database, table.Name)
	if err != nil {
		return err
	} else if between.Parameters[icebergParameter] != before.Parameters[icebergParameter] {
		return metastoresync.ErrChanged
	}
	return c.alter(ctx, between, table)
}

// alter has the server compare one parameter as it writes. Not all servers can, so it also looks for itself just before.
func (c *client) alter(ctx context.Context, before, table metastoresync.Table) error {
	if hasChanged, err := c.hasChanged(ctx, before); err != nil {
		return err
	} else if hasChanged {
		return metastoresync.ErrChanged
	}
	environment := map[string]string{"DO_NOT_UPDATE_STATS": "true"}
	if pointer := before.Parameters[icebergParameter]; pointer != "" && table.Parameters[icebergParameter] != "" {
		environment["expected_parameter_key"], environment["expected_parameter_value"] = icebergParameter, pointer
	}
	table.Parameters = maps.Clone(table.Parameters)
	delete(table.Parameters, changeTimeParameter) // so that the server sets it
	_, err := c.call(ctx, alterTable, object{1: table.Database, 2: table.Name, 3: c.tableObject(table), 4: object{1: mappingOf(environment)}})
	if _, isRefusal := errors.AsType[refusal](err); isRefusal {
		if hasChanged, _ := c.hasChanged(ctx, before); hasChanged {
			return metastoresync.ErrChanged
		}
	}
	return err
}

func (c *client) hasChanged(ctx context.Context, before metastoresync.Table) (bool, error) {
	now, err := c.Table(ctx, before.Database, before.Name)
	if err != nil {
		return errors.Is(err, metastoresync.ErrNotFound), ignoring(metastoresync.ErrNotFound, err)
	}
	return now.Type != before.Type || now.Comment != before.Comment || now.Location != before.Location || !maps.Equal(now.Parameters, before.Parameters) ||
		!slices.Equal(now.Columns, before.Columns) || !maps.Equal(now.SerdeParameters, before.SerdeParameters), nil
}

func (c *client) DropTable(ctx context.Context, table metastoresync.Table) error {
	_, err := c.call(ctx, dropTable, object{1: table.Database, 2: table.Name, 3: deleteData})
	return ignoring(metastoresync.ErrNotFound, err)
}
