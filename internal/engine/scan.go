package engine

/*
#include <stdlib.h>

void engineBindScan(void *info);
void engineStartScan(void *info);
void engineStartWorker(void *info);
void engineFill(void *info, void *output);
void engineDropHandle(void *cell);
*/
import "C"

import (
	"errors"
	"runtime/cgo"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/columnar"
	"lancegate/internal/engine/program"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
)

// parallelRows is the size of table from which several threads share its scan. Below it rows keep
// their order, and sums of floats their last digits.
const parallelRows = 100_000

func isParallel(scan *program.Scan) bool { return scan.Batches != nil && scan.Examined >= parallelRows }

func registerScan(connection duckdb.Connection) error {
	function, reference := duckdb.CreateTableFunction(), duckdb.CreateLogicalType(duckdb.TypeBigInt)
	defer duckdb.DestroyTableFunction(&function)
	defer duckdb.DestroyLogicalType(&reference)
	duckdb.TableFunctionSetName(function, program.ScanFunction)
	duckdb.TableFunctionAddParameter(function, reference)
	duckdb.TableFunctionSupportsProjectionPushdown(function, true)
	duckdb.TableFunctionSetBind(function, C.engineBindScan)
	duckdb.TableFunctionSetInit(function, C.engineStartScan)
	duckdb.TableFunctionSetLocalInit(function, C.engineStartWorker)
	duckdb.TableFunctionSetFunction(function, C.engineFill)
	if duckdb.RegisterTableFunction(connection, function) == duckdb.StateError {
		return errors.New("cannot register the table function")
	}
	return nil
}

// newHandle returns C memory that stands for a Go value, until engineDropHandle.
func newHandle(value any) unsafe.Pointer {
	cell := C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0))))
	*(*cgo.Handle)(cell) = cgo.NewHandle(value)
	return cell
}

func handled[T any](cell unsafe.Pointer) T { return (*cgo.Handle)(cell).Value().(T) }

//export engineDropHandle
func engineDropHandle(cell unsafe.Pointer) {
	switch dropped := handled[any](cell).(type) {
	case *cursor:
		_ = sqlerr.Guard(func() error { dropped.close(); return nil }) // there is nobody left to tell
	case *worker:
		dropped.arena.Return()
	}
	(*cgo.Handle)(cell).Delete()
	C.free(cell)
}

//export engineBindScan
func engineBindScan(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	argument := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&argument)
	reference := program.Reference(duckdb.GetInt64(argument))
	if message := callback(reference, func(_ *running, scan *program.Scan) error {
		for _, column := range scan.Columns {
			t := logicalType(column)
			duckdb.BindAddResultColumn(info, column.Name, t)
			duckdb.DestroyLogicalType(&t)
		}
		duckdb.BindSetCardinality(info, duckdb.IdxT(max(scan.Size, 1)), false)
		duckdb.BindSetBindData(info, newHandle(reference), C.engineDropHandle)
		return nil
	}); message != "" {
		duckdb.BindSetError(info, message)
	}
}

//export engineStartScan
func engineStartScan(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	if message := callback(handled[program.Reference](duckdb.InitGetBindData(info)), func(r *running, scan *program.Scan) error {
		wanted := make([]int, duckdb.InitGetColumnCount(info))
		for i := range wanted {
			wanted[i] = int(duckdb.InitGetColumnIndex(info, duckdb.IdxT(i)))
		}
		if isParallel(scan) {
			duckdb.InitSetMaxThreads(info, duckdb.IdxT(parallel.Workers()))
		}
		duckdb.InitSetInitData(info, newHandle(r.newCursor(scan, wanted)), C.engineDropHandle)
		return nil
	}); message != "" {
		duckdb.InitSetError(info, message)
	}
}

//export engineStartWorker
func engineStartWorker(pointer unsafe.Pointer) {
	duckdb.InitSetInitData(duckdb.InitInfo{Ptr: pointer}, newHandle(&worker{arena: columnar.BorrowArena()}), C.engineDropHandle)
}

//export engineFill
func engineFill(pointer, output unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	if message := callback(handled[program.Reference](duckdb.FunctionGetBindData(info)), func(*running, *program.Scan) error {
		return handled[*worker](duckdb.FunctionGetLocalInitData(info)).fill(handled[*cursor](duckdb.FunctionGetInitData(info)), duckdb.DataChunk{Ptr: output})
	}); message != "" {
		duckdb.FunctionSetError(info, message)
	}
}
