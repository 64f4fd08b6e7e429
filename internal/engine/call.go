package engine

/*
void engineCall(void *info, void *input, void *output);
*/
import "C"

import (
	"errors"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

// logicalType returns DuckDB's type for a column. The caller destroys it.
func logicalType(column program.Column) duckdb.LogicalType {
	switch column.Form {
	case program.Decimal:
		return duckdb.CreateDecimalType(uint8(column.Precision), uint8(column.Scale))
	case program.List:
		item := duckdb.CreateLogicalType(duckdb.TypeBlob)
		defer duckdb.DestroyLogicalType(&item)
		return duckdb.CreateListType(item)
	default:
		return duckdb.CreateLogicalType(physicalTypes[column.Form])
	}
}

// registerCalls offers a scalar function for each form of result. They all run engineCall.
func registerCalls(connection duckdb.Connection) error {
	reference, anything := duckdb.CreateLogicalType(duckdb.TypeBigInt), duckdb.CreateLogicalType(duckdb.TypeAny)
	defer duckdb.DestroyLogicalType(&reference)
	defer duckdb.DestroyLogicalType(&anything)
	for _, form := range program.Forms {
		for _, volatile := range []bool{false, true} {
			function, result := duckdb.CreateScalarFunction(), logicalType(program.Column{Form: form})
			duckdb.ScalarFunctionSetName(function, program.CallFunction(form, volatile))
			duckdb.ScalarFunctionAddParameter(function, reference)
			duckdb.ScalarFunctionSetVarargs(function, anything)
			duckdb.ScalarFunctionSetReturnType(function, result)
			duckdb.ScalarFunctionSetSpecialHandling(function)
			if duckdb.ScalarFunctionSetFunction(function, C.engineCall); volatile {
				duckdb.ScalarFunctionSetVolatile(function)
			}
			state := duckdb.RegisterScalarFunction(connection, function)
			duckdb.DestroyLogicalType(&result)
			if duckdb.DestroyScalarFunction(&function); state == duckdb.StateError {
				return errors.New("cannot register the scalar functions")
			}
		}
	}
	return nil
}

// referenceIn returns the first argument of a chunk that is not empty.
func referenceIn(chunk duckdb.DataChunk) program.Reference {
	return elements[program.Reference](duckdb.DataChunkGetVector(chunk, 0), 1)[0]
}

//export engineCall
func engineCall(info, input, output unsafe.Pointer) {
	chunk := duckdb.DataChunk{Ptr: input}
	rows := int(duckdb.DataChunkGetSize(chunk))
	if rows == 0 {
		return
	}
	if message := callback(referenceIn(chunk), func(r *running, call *program.Call) error {
		readers, err := readChunk(chunk, 1, call.Inputs)
		if err != nil {
			return err
		}
		body, args := call.Start(), make([]pgtypes.Value, len(readers))
		if call.FloatOperator != 0 && call.Result == program.Float {
			return computeFloats[float32](call.FloatOperator, body, chunk, duckdb.Vector{Ptr: output}, rows)
		} else if call.FloatOperator != 0 {
			return computeFloats[float64](call.FloatOperator, body, chunk, duckdb.Vector{Ptr: output}, rows)
		}
		compute, done := memoised(call, chunk, func(row int) (pgtypes.Value, error) {
			if row%16 == 0 && r.ctx.Err() != nil {
				return pgtypes.Null, r.ctx.Err()
			}
			for i, read := range readers {
				args[i] = read(row)
			}
			return body(args)
		})
		defer done()
		return writeVector(duckdb.Vector{Ptr: output}, program.Column{Form: call.Result}, 0, rows, compute)
	}); message != "" {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, message)
	}
}
