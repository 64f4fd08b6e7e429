package engine

/*
#include <stdint.h>
#include <stdlib.h>

// The Go bindings leave out this part of DuckDB's C interface.
void *duckdb_create_aggregate_function(void);
void duckdb_destroy_aggregate_function(void **function);
void duckdb_aggregate_function_set_name(void *function, const char *name);
void duckdb_aggregate_function_add_parameter(void *function, void *type);
void duckdb_aggregate_function_set_return_type(void *function, void *type);
void duckdb_aggregate_function_set_functions(void *function, void *size, void *start, void *update, void *combine, void *finish);
void duckdb_aggregate_function_set_destructor(void *function, void *destroy);
void duckdb_aggregate_function_set_special_handling(void *function);
void duckdb_aggregate_function_set_error(void *info, const char *message);
int duckdb_register_aggregate_function(void *connection, void *function);

uint64_t engineStateSize(void *info);
void engineStateStart(void *info, void *state);
void engineUpdate(void *info, void *input, void *states);
void engineCombine(void *info, void *sources, void *targets, uint64_t count);
void engineFinish(void *info, void *states, void *result, uint64_t count, uint64_t offset);
void engineRelease(void *states, uint64_t count);
*/
import "C"

import (
	"errors"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

// state is what DuckDB keeps for a group. It is zero until the group has had a row.
type state struct {
	reference program.Reference
	slot      int64
}

func registerAggregates(connection duckdb.Connection) error {
	reference, anything, result := duckdb.CreateLogicalType(duckdb.TypeBigInt), duckdb.CreateLogicalType(duckdb.TypeAny), duckdb.CreateLogicalType(duckdb.TypeBlob)
	defer duckdb.DestroyLogicalType(&reference)
	defer duckdb.DestroyLogicalType(&anything)
	defer duckdb.DestroyLogicalType(&result)
	for inputs := 1; inputs <= program.MaxAggregateInputs; inputs++ {
		function, name := C.duckdb_create_aggregate_function(), C.CString(program.AggregateFunction(inputs))
		C.duckdb_aggregate_function_set_name(function, name)
		C.free(unsafe.Pointer(name))
		C.duckdb_aggregate_function_add_parameter(function, reference.Ptr)
		for range inputs {
			C.duckdb_aggregate_function_add_parameter(function, anything.Ptr)
		}
		C.duckdb_aggregate_function_set_return_type(function, result.Ptr)
		C.duckdb_aggregate_function_set_functions(function, C.engineStateSize, C.engineStateStart, C.engineUpdate, C.engineCombine, C.engineFinish)
		C.duckdb_aggregate_function_set_destructor(function, C.engineRelease)
		C.duckdb_aggregate_function_set_special_handling(function)
		failed := C.duckdb_register_aggregate_function(connection.Ptr, function) != 0
		if C.duckdb_destroy_aggregate_function(&function); failed {
			return errors.New("cannot register the aggregate functions")
		}
	}
	return nil
}

func failAggregate(info unsafe.Pointer, message string) {
	if message != "" {
		text := C.CString(message)
		defer C.free(unsafe.Pointer(text))
		C.duckdb_aggregate_function_set_error(info, text)
	}
}

func statesAt(pointers unsafe.Pointer, count C.uint64_t) []*state {
	return unsafe.Slice((**state)(pointers), count)
}

// withRows returns the states that have had a row, and their positions.
func withRows(among []*state) (started []*state, positions []int) {
	for i, s := range among {
		if s.reference != 0 {
			started, positions = append(started, s), append(positions, i)
		}
	}
	return started, positions
}

//export engineStateSize
func engineStateSize(unsafe.Pointer) C.uint64_t { return C.uint64_t(unsafe.Sizeof(state{})) }

//export engineStateStart
func engineStateStart(_, s unsafe.Pointer) { *(*state)(s) = state{} }

//export engineUpdate
func engineUpdate(info, input, pointers unsafe.Pointer) {
	chunk := duckdb.DataChunk{Ptr: input}
	rows := C.uint64_t(duckdb.DataChunkGetSize(chunk))
	if rows == 0 {
		return
	}
	reference := referenceIn(chunk)
	failAggregate(info, callback(reference, func(r *running, part *program.Aggregate) error {
		readers, err := readChunk(chunk, 1, part.Inputs)
		if err != nil {
			return err
		}
		values := make([]pgtypes.Value, 0, int(rows)*len(readers))
		for row := range int(rows) {
			for _, read := range readers {
				values = append(values, read(row))
			}
		}
		argsOf := func(row int) []pgtypes.Value { return values[row*len(readers):][:len(readers)] }
		accumulators, err := r.accumulators(statesAt(pointers, rows), reference, part, func(row int) int64 { return sizeFor(argsOf(row)) })
		for row, accumulator := range accumulators {
			if args := argsOf(row); err == nil && (part.SeesNulls || !program.HasNull(args)) {
				err = accumulator.Add(args)
			}
		}
		return err
	}))
}

//export engineCombine
func engineCombine(info, sourcePointers, targetPointers unsafe.Pointer, count C.uint64_t) {
	sources, positions := withRows(statesAt(sourcePointers, count))
	if sources == nil {
		return
	}
	targets, reference := make([]*state, len(sources)), sources[0].reference
	for i, at := range positions {
		targets[i] = statesAt(targetPointers, count)[at]
	}
	failAggregate(info, callback(reference, func(r *running, part *program.Aggregate) error {
		from := r.held(sources)
		into, err := r.accumulators(targets, reference, part, func(i int) int64 { return from[i].bytes })
		for i := 0; i < len(from) && err == nil; i++ {
			err = into[i].Merge(from[i].Merger)
		}
		return err
	}))
}

//export engineFinish
func engineFinish(info, pointers, result unsafe.Pointer, count, offset C.uint64_t) {
	values := slices.Repeat([]pgtypes.Value{pgtypes.Null}, int(count))
	write := func() error {
		return writeVector(duckdb.Vector{Ptr: result}, program.Column{Form: program.Packed}, int(offset), len(values), func(i int) (pgtypes.Value, error) { return values[i], nil })
	}
	started, positions := withRows(statesAt(pointers, count))
	if started == nil {
		_ = write() // NULLs take no memory
		return
	}
	failAggregate(info, callback(started[0].reference, func(r *running, _ *program.Aggregate) (err error) {
		for i, accumulator := range r.held(started) {
			if values[positions[i]], err = accumulator.Result(); err != nil {
				return err
			}
		}
		return write()
	}))
}

//export engineRelease
func engineRelease(pointers unsafe.Pointer, count C.uint64_t) {
	if started, _ := withRows(statesAt(pointers, count)); started != nil {
		// This fails only for a query that is ending, and drops all its accumulators anyway.
		callback(started[0].reference, func(r *running, _ *program.Aggregate) error {
			r.release(started)
			return nil
		})
	}
}
