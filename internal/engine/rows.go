package engine

import (
	"context"
	"io"
	"slices"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/headroom"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// rows streams a result. DuckDB runs only a little ahead of its reader.
type rows struct {
	*Query
	options    program.Options
	running    *running
	instance   *instance
	database   duckdb.Database
	connection duckdb.Connection
	statement  duckdb.PreparedStatement
	result     duckdb.Result
	// columns holds the current chunk, of which next is the row to return.
	columns    []reader
	size, next int
	row        []pgtypes.Value
	delivered  bool
	// ended is the error that every later call gets.
	ended error
}

func (r *rows) print(ctx context.Context) (err error) {
	r.running = r.engine.startRunning(ctx)
	run := r.run
	run.Env.Context, r.options.ID = r.running.ctx, r.running.id
	r.program, err = program.Print(ctx, &run, r.plan, r.query, r.options)
	r.running.parts, r.row = r.program.Parts, make([]pgtypes.Value, len(r.program.Output))
	return err
}

func (r *rows) Next(ctx context.Context) ([]pgtypes.Value, error) {
	for r.next >= r.size && r.ended == nil {
		r.ended = r.fetch(ctx)
		if overflowed(r.ended) && r.program.Optimistic && !r.delivered {
			r.Close()
			r.options.Cautious = true
			r.ended = r.print(ctx)
		}
	}
	if r.ended != nil {
		r.Close()
		return nil, r.ended
	}
	for i, read := range r.columns {
		r.row[i] = read(r.next)
	}
	r.next, r.delivered = r.next+1, true
	return r.row, nil
}

func overflowed(err error) bool { return sqlerr.Is(err, sqlerr.NumericValueOutOfRange) }

// fetch takes the next chunk, and starts the query if need be.
func (r *rows) fetch(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	started := r.connection.Ptr != nil
	if !started {
		if r.instance, err = r.engine.take(ctx); err != nil {
			return err
		} else if r.connection, r.database, err = r.instance.connect(); err != nil {
			return err
		}
	}
	defer r.interruptOn(ctx)()
	if !started {
		if err := r.execute(ctx); err != nil {
			return err
		}
	}
	chunk := duckdb.FetchChunk(r.result)
	if chunk.Ptr == nil {
		if message := duckdb.ResultError(&r.result); message != "" || ctx.Err() != nil {
			return r.failure(ctx, message)
		}
		return io.EOF
	}
	defer duckdb.DestroyDataChunk(&chunk)
	r.size, r.next = int(duckdb.DataChunkGetSize(chunk)), 0
	r.columns, err = readChunk(chunk, 0, r.program.Output)
	for i, read := range r.columns {
		r.columns[i] = detached(read, r.size)
	}
	return err
}

func (r *rows) execute(ctx context.Context) error {
	release, err := headroom.Reserve(r.program.PlanningBytes)
	defer release()
	if err != nil {
		return err
	} else if duckdb.Prepare(r.connection, r.program.SQL, &r.statement) == duckdb.StateError {
		return r.failure(ctx, duckdb.PrepareError(r.statement))
	} else if duckdb.NParams(r.statement) > 0 {
		duckdb.BindInt64(r.statement, 1, 0)
	}
	if duckdb.ExecutePreparedStreaming(r.statement, &r.result) == duckdb.StateError {
		return r.failure(ctx, duckdb.ResultError(&r.result))
	}
	return nil
}

// detached reads all values now, so that the chunk can go.
func detached(read reader, rows int) reader {
	values := slices.Grow([]pgtypes.Value(nil), rows)
	for row := range rows {
		values = append(values, read(row))
	}
	return func(row int) pgtypes.Value { return values[row] }
}

// interruptOn stops the query if a context ends before the returned function is called.
func (r *rows) interruptOn(ctx context.Context) (done func()) {
	finished, stopped := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		r.running.cancel()
		// DuckDB forgets an interrupt that comes before a query starts.
		for again := time.Tick(5 * time.Millisecond); ; {
			duckdb.Interrupt(r.connection)
			select {
			case <-finished:
				return
			case <-again:
			}
		}
	})
	return func() {
		if close(finished); !stop() {
			<-stopped
		}
	}
}

func (r *rows) failure(ctx context.Context, message string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err := r.running.failureIn(message); err != nil {
		return err
	} else if isFatal(message) {
		r.instance.discard(r.database)
	}
	return translate(message)
}

func (r *rows) Close() {
	if r.running == nil {
		return
	}
	if r.running.cancel(); r.connection.Ptr != nil {
		duckdb.Interrupt(r.connection)
		duckdb.DestroyResult(&r.result)
		duckdb.DestroyPrepare(&r.statement)
		duckdb.Disconnect(&r.connection)
	}
	if r.running.end(); r.instance != nil {
		r.engine.giveBack(r.instance)
	}
	r.running, r.instance, r.result, r.size = nil, nil, duckdb.Result{}, 0
	if r.ended == nil {
		r.ended = io.EOF
	}
}
