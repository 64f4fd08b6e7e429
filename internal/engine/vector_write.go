package engine

import (
	"encoding/binary"
	"math"
	"math/big"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

// writeVector fills some rows of a vector, from the first, with what a function gives for 0, 1 and so on.
// The column tells the form, and a Decimal's digits.
func writeVector(vector duckdb.Vector, column program.Column, first, rows int, value func(i int) (pgtypes.Value, error)) error {
	var valid validity
	write, finish := writerOf(vector, column, first+rows)
	for i := range rows {
		v, err := value(i)
		if err == nil && !v.Null {
			err = write(first+i, v)
		}
		if err != nil {
			return err
		} else if !v.Null {
			continue
		}
		if valid == nil {
			valid = writableValidity(vector, first+rows)
		}
		valid[(first+i)/64] &^= 1 << ((first + i) % 64)
	}
	if finish != nil {
		return finish()
	}
	return nil
}

func writableValidity(vector duckdb.Vector, rows int) validity {
	duckdb.VectorEnsureValidityWritable(vector)
	return validityOf(vector, rows)
}

type writer func(row int, v pgtypes.Value) error

func writeIntegers[T int8 | int16 | int32 | int64](vector duckdb.Vector, rows int) writer {
	values := elements[T](vector, rows)
	return func(row int, v pgtypes.Value) error {
		values[row] = T(v.Int)
		return nil
	}
}

// writerOf returns a writer of values that are not NULL, and what completes the vector, which may be nil.
func writerOf(vector duckdb.Vector, column program.Column, rows int) (writer, func() error) {
	switch column.Form {
	case program.Boolean:
		return writeIntegers[int8](vector, rows), nil
	case program.Int16:
		return writeIntegers[int16](vector, rows), nil
	case program.Int32:
		return writeIntegers[int32](vector, rows), nil
	case program.Int64, program.Double:
		return writeIntegers[int64](vector, rows), nil
	case program.Date:
		days := elements[int32](vector, rows)
		return func(row int, v pgtypes.Value) error {
			days[row] = int32(min(max(v.Int, math.MinInt32), math.MaxInt32))
			return nil
		}, nil
	case program.Float:
		values := elements[float32](vector, rows)
		return func(row int, v pgtypes.Value) error {
			values[row] = float32(v.Float())
			return nil
		}, nil
	case program.Decimal:
		return writeDecimals(vector, column, rows), nil
	case program.List:
		return writeLists(vector, rows)
	default:
		return writeStrings(vector, column.Form, rows)
	}
}

// decimalBytes returns the size in which DuckDB holds a decimal of some digits.
func decimalBytes(precision int) int {
	switch {
	case precision <= 4:
		return 2
	case precision <= 9:
		return 4
	case precision <= 18:
		return 8
	}
	return 16
}

func writeDecimals(vector duckdb.Vector, column program.Column, rows int) writer {
	size := decimalBytes(column.Precision)
	data, modulus := elements[byte](vector, rows*size), new(big.Int).Lsh(big.NewInt(1), 128)
	return func(row int, v pgtypes.Value) error {
		var bigEndian [16]byte
		n := pgtypes.Coefficient(v.Numeric(), int32(column.Scale))
		n.Mod(n, modulus).FillBytes(bigEndian[:])
		for i := range size {
			data[row*size+i] = bigEndian[15-i]
		}
		return nil
	}
}

// writeStrings gathers the long strings, since each call into DuckDB costs as much as copying some hundred bytes.
func writeStrings(vector duckdb.Vector, form program.Form, rows int) (writer, func() error) {
	const flushBytes = 1 << 20
	var (
		heap []byte
		long []int
	)
	slots := elements[slot](vector, rows)
	flush := func() error {
		if len(long) == 0 {
			return nil
		}
		address, err := storeStrings(vector, slots, long[0], heap)
		for _, row := range long {
			slots[row].point(address)
			address += uint64(slots[row].length)
		}
		heap, long = heap[:0], long[:0]
		return err
	}
	return func(row int, v pgtypes.Value) error {
		start := len(heap)
		if form == program.Packed {
			heap = pgtypes.AppendPacked(heap, v)
		} else {
			heap = append(heap, v.Text...)
		}
		slots[row] = slot{length: uint32(len(heap) - start)}
		if copy(slots[row].data[:], heap[start:]); slots[row].length <= inlineBytes {
			heap = heap[:start]
		} else if long = append(long, row); len(heap) >= flushBytes {
			return flush()
		}
		return nil
	}, flush
}

// storeStrings copies more than inlineBytes into memory that lives as long as a vector, and returns their
// address. It borrows the slot of a row for that.
func storeStrings(vector duckdb.Vector, slots []slot, row int, data []byte) (address uint64, err error) {
	borrowed := slots[row]
	if err = assignString(vector, row, data); err == nil {
		address = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(slots[row].bytes()))))
	}
	slots[row] = borrowed
	return address, err
}

func (s *slot) point(address uint64) { binary.NativeEndian.PutUint64(s.data[4:], address) }

func writeLists(vector duckdb.Vector, rows int) (writer, func() error) {
	var items []pgtypes.Value
	spans := elements[span](vector, rows)
	clear(spans)
	return func(row int, v pgtypes.Value) error {
			spans[row], items = span{offset: uint64(len(items)), length: uint64(len(v.Items()))}, append(items, v.Items()...)
			return nil
		}, func() error {
			if err := resizeList(vector, len(items)); err != nil {
				return err
			}
			return writeVector(duckdb.ListVectorGetChild(vector), program.Column{Form: program.Packed}, 0, len(items), func(i int) (pgtypes.Value, error) { return items[i], nil })
		}
}
