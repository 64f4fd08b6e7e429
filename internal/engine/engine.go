// Package engine runs general queries on an embedded DuckDB. It is the only package that touches it.
//
// DuckDB holds no tables, opens no file but its own for spilling, and sees only the SQL that package
// program prints. Rows and functions reach it through callbacks into Go.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/parallel"
)

const (
	defaultMemoryBytes = 2 << 30
	minMemoryBytes     = 128 << 20
)

// Options holds the engine's limits. Zero values mean defaults.
type Options struct {
	// MemoryBytes is what all running queries share before they spill.
	MemoryBytes int64
	// TempFolder is where they spill.
	TempFolder string
}

// Check reports a mistake that would otherwise show only at the first general query.
func (o Options) Check() error {
	if o.MemoryBytes < minMemoryBytes {
		return fmt.Errorf("the memory for queries must be at least %d MiB", minMemoryBytes>>20)
	} else if info, err := os.Stat(cmp.Or(o.TempFolder, os.TempDir())); err != nil || !info.IsDir() {
		return fmt.Errorf("the place for temporary files, %s, is not a folder", cmp.Or(o.TempFolder, os.TempDir()))
	}
	return nil
}

// Engine is one DuckDB, which starts on first use. It may be shared.
type Engine struct {
	options Options

	lock       sync.Mutex
	database   duckdb.Database
	tempFolder string
}

// New returns an engine, which must be closed.
func New(options Options) *Engine { return &Engine{options: options} }

// Close must not be called while a query is open.
func (e *Engine) Close() {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.close()
}

func (e *Engine) close() {
	duckdb.Close(&e.database)
	if e.tempFolder != "" {
		_ = os.RemoveAll(e.tempFolder) // it holds nothing of value, and nothing more can be done
		e.tempFolder = ""
	}
}

// connect returns a new connection, which has room for one open result.
func (e *Engine) connect() (connection duckdb.Connection, database duckdb.Database, err error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if e.database.Ptr == nil {
		if err := e.open(); err != nil {
			e.close()
			return connection, database, fmt.Errorf("cannot start the query engine: %w", err)
		}
	}
	if duckdb.Connect(e.database, &connection) == duckdb.StateError {
		return connection, database, errors.New("cannot connect to the query engine")
	}
	return connection, e.database, nil
}

// discard gives up a database that DuckDB has declared broken, so that the next query starts another.
// Its open connections keep it alive until they close.
func (e *Engine) discard(broken duckdb.Database) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if e.database == broken {
		e.close()
	}
}

func (e *Engine) open() (err error) {
	parallel.ExpectCallbacks()
	if e.tempFolder, err = os.MkdirTemp(e.options.TempFolder, "lancegate"); err != nil {
		return err
	}
	var (
		config  duckdb.Config
		message string
	)
	duckdb.CreateConfig(&config)
	defer duckdb.DestroyConfig(&config)
	for name, value := range map[string]string{
		"temp_directory": filepath.Join(e.tempFolder, "spill"), "threads": fmt.Sprint(parallel.Workers()),
		"memory_limit":                 fmt.Sprintf("%dB", cmp.Or(e.options.MemoryBytes, defaultMemoryBytes)),
		"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "allow_community_extensions": "false",
	} {
		if duckdb.SetConfig(config, name, value) == duckdb.StateError {
			return fmt.Errorf("cannot set %s to %s", name, value)
		}
	}
	if duckdb.OpenExt(":memory:", &e.database, config, &message) == duckdb.StateError {
		return errors.New(message)
	}
	var connection duckdb.Connection
	if duckdb.Connect(e.database, &connection) == duckdb.StateError {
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
