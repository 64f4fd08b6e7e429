package engine

import (
	"fmt"
	"math"
	"math/big"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

// reader returns the value in a row of a vector, which must still exist. The value is in Go's memory.
type reader func(row int) pgtypes.Value

// physicalTypes holds DuckDB's type for each form.
var physicalTypes = [...]duckdb.Type{
	program.Boolean: duckdb.TypeBoolean, program.Int16: duckdb.TypeSmallInt, program.Int32: duckdb.TypeInteger, program.Int64: duckdb.TypeBigInt,
	program.Date: duckdb.TypeInteger, program.Float: duckdb.TypeFloat, program.Double: duckdb.TypeDouble, program.Varchar: duckdb.TypeVarchar,
	program.Bytes: duckdb.TypeBlob, program.Packed: duckdb.TypeBlob, program.List: duckdb.TypeList, program.Decimal: duckdb.TypeDecimal,
}

// slot is DuckDB's string. Up to inlineBytes follow the length, padded with zeros. A longer string has its
// first four bytes there, and then a pointer to all.
type slot struct {
	length uint32
	data   [inlineBytes]byte
}

const inlineBytes = 12

func (s *slot) bytes() []byte {
	if s.length <= inlineBytes {
		return s.data[:s.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.data[4])), s.length)
}

// span is a list's place among the items of all lists in a vector.
type span struct{ offset, length uint64 }

// int128 is DuckDB's HUGEINT, which has the layout of Arrow's decimal.
type int128 struct {
	low  uint64
	high int64
}

func elements[T any](vector duckdb.Vector, rows int) []T {
	return unsafe.Slice((*T)(duckdb.VectorGetData(vector)), rows)
}

// validity has a bit for each row that is not NULL. It is nil if none is.
type validity []uint64

func validityOf(vector duckdb.Vector, rows int) validity {
	if mask := duckdb.VectorGetValidity(vector); mask != nil {
		return unsafe.Slice((*uint64)(mask), (rows+63)/64)
	}
	return nil
}

func (v validity) isNull(row int) bool { return v != nil && v[row/64]>>(row%64)&1 == 0 }

// readChunk returns a reader for each of some vectors, starting at the first.
func readChunk(chunk duckdb.DataChunk, first int, forms []program.Form) ([]reader, error) {
	readers, rows := make([]reader, len(forms)), int(duckdb.DataChunkGetSize(chunk))
	for i, form := range forms {
		var err error
		if readers[i], err = readVector(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(first+i)), form, rows); err != nil {
			return nil, err
		}
	}
	return readers, nil
}

func readVector(vector duckdb.Vector, form program.Form, rows int) (reader, error) {
	t := duckdb.VectorGetColumnType(vector)
	defer duckdb.DestroyLogicalType(&t)
	valid := validityOf(vector, rows)
	if actual := duckdb.GetTypeId(t); actual != physicalTypes[form] {
		// DuckDB gives up the type of an expression that it has found to be NULL.
		for row := range rows {
			if !valid.isNull(row) {
				return nil, fmt.Errorf("the query engine gave type %d for form %d", actual, form)
			}
		}
		return func(int) pgtypes.Value { return pgtypes.Null }, nil
	}
	read, err := readPresent(vector, t, form, rows, valid)
	if valid == nil {
		return read, err
	}
	return func(row int) pgtypes.Value {
		if valid.isNull(row) {
			return pgtypes.Null
		}
		return read(row)
	}, err
}

func readIntegers[T int8 | int16 | int32 | int64](vector duckdb.Vector, rows int) reader {
	values := elements[T](vector, rows)
	return func(row int) pgtypes.Value { return pgtypes.Value{Int: int64(values[row])} }
}

func readPresent(vector duckdb.Vector, t duckdb.LogicalType, form program.Form, rows int, valid validity) (reader, error) {
	switch form {
	case program.Boolean:
		return readIntegers[int8](vector, rows), nil
	case program.Int16:
		return readIntegers[int16](vector, rows), nil
	case program.Int32:
		return readIntegers[int32](vector, rows), nil
	case program.Int64, program.Double:
		return readIntegers[int64](vector, rows), nil
	case program.Date:
		days := elements[int32](vector, rows)
		return func(row int) pgtypes.Value {
			switch days[row] {
			case math.MaxInt32:
				return pgtypes.Value{Int: pgtypes.Infinity}
			case math.MinInt32:
				return pgtypes.Value{Int: pgtypes.MinusInfinity}
			}
			return pgtypes.Value{Int: int64(days[row])}
		}, nil
	case program.Float:
		values := elements[float32](vector, rows)
		return func(row int) pgtypes.Value { return pgtypes.FloatValue(float64(values[row])) }, nil
	case program.Decimal:
		return readDecimals(vector, t, rows), nil
	case program.List:
		return readLists(vector, rows)
	default:
		return readStrings(vector, form, rows, valid), nil
	}
}

// readStrings copies the strings as they are read, many into one allocation.
func readStrings(vector duckdb.Vector, form program.Form, rows int, valid validity) reader {
	const blockBytes = 32 << 10
	slots, total := elements[slot](vector, rows), 0
	for row := 0; row < rows && total < blockBytes; row++ {
		if !valid.isNull(row) {
			total += int(slots[row].length)
		}
	}
	var block []byte
	return func(row int) pgtypes.Value {
		data := slots[row].bytes()
		if len(data) > cap(block) {
			block = make([]byte, 0, max(len(data), min(total, blockBytes)))
		}
		copied := append(block, data...)
		if block = copied[len(data):]; form == program.Packed {
			return pgtypes.Unpack(copied)
		} else if form == program.Bytes {
			return pgtypes.Value{Text: pgtypes.Aligned(copied)}
		}
		return pgtypes.Value{Text: unsafe.String(unsafe.SliceData(copied), len(copied))}
	}
}

func readDecimals(vector duckdb.Vector, t duckdb.LogicalType, rows int) reader {
	scale := int32(duckdb.DecimalScale(t))
	var narrow reader
	switch duckdb.DecimalInternalType(t) {
	case duckdb.TypeSmallInt:
		narrow = readIntegers[int16](vector, rows)
	case duckdb.TypeInteger:
		narrow = readIntegers[int32](vector, rows)
	case duckdb.TypeBigInt:
		narrow = readIntegers[int64](vector, rows)
	default:
		values := elements[int128](vector, rows)
		return func(row int) pgtypes.Value {
			n := values[row]
			if low := int64(n.low); n.high == low>>63 {
				return pgtypes.Value{Ref: apd.New(low, -scale)}
			}
			wide := big.NewInt(n.high)
			return pgtypes.NumericOf(wide.Add(wide.Lsh(wide, 64), new(big.Int).SetUint64(n.low)), scale)
		}
	}
	return func(row int) pgtypes.Value { return pgtypes.Value{Ref: apd.New(narrow(row).Int, -scale)} }
}

func readLists(vector duckdb.Vector, rows int) (reader, error) {
	spans := elements[span](vector, rows)
	item, err := readVector(duckdb.ListVectorGetChild(vector), program.Packed, int(duckdb.ListVectorGetSize(vector)))
	return func(row int) pgtypes.Value {
		items := make([]pgtypes.Value, spans[row].length)
		for i := range items {
			items[i] = item(int(spans[row].offset) + i)
		}
		return pgtypes.ArrayValue(items)
	}, err
}
