package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/parallel"
)

// instance is one DuckDB, which starts on first use.
type instance struct {
	memoryBytes int64
	tempParent  string

	lock       sync.Mutex
	database   duckdb.Database
	tempFolder string
}

func (in *instance) stop() {
	in.lock.Lock()
	defer in.lock.Unlock()
	in.close()
}

func (in *instance) close() {
	duckdb.Close(&in.database)
	if in.tempFolder != "" {
		_ = os.RemoveAll(in.tempFolder) // it holds nothing of value, and nothing more can be done
		in.tempFolder = ""
	}
}

// connect returns a new connection, which has room for one open result.
func (in *instance) connect() (connection duckdb.Connection, database duckdb.Database, err error) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if in.database.Ptr == nil {
		if err := in.open(); err != nil {
			in.close()
			return connection, database, fmt.Errorf("cannot start the query engine: %w", err)
		}
	}
	if duckdb.Connect(in.database, &connection) == duckdb.StateError {
		return connection, database, errors.New("cannot connect to the query engine")
	}
	return connection, in.database, nil
}

// discard gives up a database that DuckDB has declared broken, so that the next query starts another.
// Its open connections keep it alive until they close.
func (in *instance) discard(broken duckdb.Database) {
	in.lock.Lock()
	defer in.lock.Unlock()
	if in.database == broken {
		in.close()
	}
}

func (in *instance) open() (err error) {
	parallel.ExpectCallbacks()
	if in.tempFolder, err = os.MkdirTemp(in.tempParent, "lancegate"); err != nil {
		return err
	}
	var (
		config  duckdb.Config
		message string
	)
	duckdb.CreateConfig(&config)
	defer duckdb.DestroyConfig(&config)
	for name, value := range map[string]string{
		"temp_directory": filepath.Join(in.tempFolder, "spill"), "threads": fmt.Sprint(parallel.Workers()),
		"memory_limit":                 fmt.Sprintf("%dB", in.memoryBytes),
		"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "allow_community_extensions": "false",
	} {
		if duckdb.SetConfig(config, name, value) == duckdb.StateError {
			return fmt.Errorf("cannot set %s to %s", name, value)
		}
	}
	if duckdb.OpenExt(":memory:", &in.database, config, &message) == duckdb.StateError {
		return errors.New(message)
	}
	var connection duckdb.Connection
	if duckdb.Connect(in.database, &connection) == duckdb.StateError {
		return errors.New("cannot connect")
	}
	defer duckdb.Disconnect(&connection)
	if err := errors.Join(registerCalls(connection), registerAggregates(connection), registerScan(connection)); err != nil {
		return err
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(connection, "SET GLOBAL ieee_floating_point_ops = false; SET GLOBAL enable_external_access = false; SET GLOBAL lock_configuration = true", &result) == duckdb.StateError {
		return errors.New(duckdb.ResultError(&result))
	}
	return nil
}
