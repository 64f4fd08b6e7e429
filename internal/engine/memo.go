package engine

import (
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/columnar"
	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

const (
	// minMemoRows keeps small queries from paying for a memo.
	minMemoRows = 64
	// maxMemoBytes is the size of the largest result that is remembered.
	maxMemoBytes = 128
)

// memoised spares a pure function of one input the values that it has already seen in this query.
// done must be called when the chunk is finished.
func memoised(call *program.Call, chunk duckdb.DataChunk, compute func(row int) (pgtypes.Value, error)) (_ func(row int) (pgtypes.Value, error), done func()) {
	rows := int(duckdb.DataChunkGetSize(chunk))
	if call.Memos == nil || rows < minMemoRows {
		return compute, func() {}
	}
	memo, ok := call.Memos.Get().(*columnar.Memo[pgtypes.Value])
	if !ok {
		memo = new(columnar.Memo[pgtypes.Value])
	}
	done = func() { call.Memos.Put(memo) }
	input := duckdb.DataChunkGetVector(chunk, 1)
	valid, bytesAt := validityOf(input, rows), rawReader(input, rows)
	if bytesAt == nil || !memo.Pays() {
		return compute, done
	}
	return func(row int) (pgtypes.Value, error) {
		if valid.isNull(row) {
			return compute(row)
		}
		key := bytesAt(row)
		if v, found := memo.Get(key); found {
			return v, nil
		}
		v, err := compute(row)
		if err == nil && v.Size() <= maxMemoBytes {
			memo.Put(key, v.Detached())
		}
		return v, err
	}, done
}

// rawReader returns the bytes of each value that is not NULL. It is nil for a type that is not worth a memo.
func rawReader(vector duckdb.Vector, rows int) func(row int) []byte {
	t := duckdb.VectorGetColumnType(vector)
	defer duckdb.DestroyLogicalType(&t)
	stored, width := duckdb.GetTypeId(t), 0
	if stored == duckdb.TypeDecimal {
		stored = duckdb.DecimalInternalType(t)
	}
	switch stored {
	case duckdb.TypeVarchar, duckdb.TypeBlob:
		slots := elements[slot](vector, rows)
		return func(row int) []byte { return slots[row].bytes() }
	case duckdb.TypeSmallInt:
		width = 2
	case duckdb.TypeInteger, duckdb.TypeFloat:
		width = 4
	case duckdb.TypeBigInt, duckdb.TypeDouble:
		width = 8
	default:
		return nil
	}
	data := elements[byte](vector, rows*width)
	return func(row int) []byte { return data[row*width : (row+1)*width] }
}
