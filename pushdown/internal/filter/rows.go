package filter

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// byRow leaves a node to the row evaluator. If it depends on one column alone, a value that comes again is not evaluated again.
func (p *Program) byRow(node *expr.Node, wanted bool) step {
	var read []*expr.Node
	width := 0
	node.Find(func(n *expr.Node) bool {
		if n.Kind == expr.Column && !slices.ContainsFunc(read, func(known *expr.Node) bool { return known.Index == n.Index }) {
			read, width = append(read, n), max(width, n.Index+1)
		}
		return false
	})
	var memos *sync.Pool
	if len(read) == 1 && !node.IsVolatile() {
		memos = &sync.Pool{New: func() any { return new(columnar.Memo[bool]) }}
	}
	return func(in *input, rows []int32) ([]int32, error) {
		frame := expr.Frame{Env: p.env, Readers: make([]pgtypes.Reader, width)}
		for _, column := range read {
			frame.Readers[column.Index] = pgtypes.NewReader(in.Columns[p.position(column)], column.Type)
		}
		passes := func(row int) (bool, error) {
			frame.Row = row
			v, err := frame.Eval(node)
			return !v.Null && v.IsTrue() == wanted, err
		}
		if memos != nil {
			memo := memos.Get().(*columnar.Memo[bool])
			defer memos.Put(memo)
			passes = memoised(memo, in.Columns[p.position(read[0])], passes)
		}
		n := 0
		for _, row := range rows {
			passed, err := passes(int(row))
			if err != nil {
				return nil, err
			}
			rows[n] = row
			n += count(passed)
		}
		return rows[:n], nil
	}
}

func memoised(memo *columnar.Memo[bool], column arrow.Array, passes func(row int) (bool, error)) func(row int) (bool, error) {
	bytesAt, hasNulls := rawReader(column), column.NullN() > 0
	if bytesAt == nil || !memo.Pays() {
		return passes
	}
	return func(row int) (bool, error) {
		if hasNulls && column.IsNull(row) {
			return passes(row)
		}
		key := bytesAt(row)
		if passed, found := memo.Get(key); found {
			return passed, nil
		}
		passed, err := passes(row)
		if err == nil {
			memo.Put(key, passed)
		}
		return passed, err
	}
}

// rawReader returns the bytes of each value. It is nil for a type whose values are not runs of bytes.
func rawReader(column arrow.Array) func(row int) []byte {
	if width := columnar.Width(column.DataType()); width > 0 {
		data := columnar.FixedBytes(column)
		return func(row int) []byte { return data[row*width : (row+1)*width] }
	} else if id := column.DataType().ID(); id == arrow.STRING || id == arrow.BINARY {
		offsets, data := columnar.VariableBytes(column)
		return func(row int) []byte { return data[offsets[row]:offsets[row+1]] }
	}
	return nil
}
