package engine

/*
#cgo CXXFLAGS: -Wall -Wextra
#cgo noescape engineAssignString
#cgo nocallback engineAssignString

#include <stdbool.h>
#include <stdint.h>

bool engineAssignString(void *vector, uint64_t row, const char *data, uint64_t size);
bool engineResizeList(void *vector, uint64_t items);
*/
import "C"

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// These stand in for the functions of the bindings that take memory. See guarded.cpp.

func assignString(vector duckdb.Vector, row int, data []byte) error {
	return unlessFull(C.engineAssignString(vector.Ptr, C.uint64_t(row), (*C.char)(unsafe.Pointer(unsafe.SliceData(data))), C.uint64_t(len(data))))
}

func resizeList(vector duckdb.Vector, items int) error {
	return unlessFull(C.engineResizeList(vector.Ptr, C.uint64_t(items)))
}

func unlessFull(fits C.bool) error {
	if fits {
		return nil
	}
	return errOutOfMemory().WithDetail("The values of a batch of rows do not fit.")
}
