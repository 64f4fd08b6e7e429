package filter

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "4000")
	os.Exit(m.Run())
}

// family holds types that can be compared with each other, and values at and near their edges.
type family struct {
	stored    []arrow.DataType
	declared  []pgtypes.Type
	constants []pgtypes.Type
	values    []string
}

var families = []family{{
	stored: []arrow.DataType{
		arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64,
		arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Uint32,
		arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
		&arrow.Decimal128Type{Precision: 15, Scale: 2}, &arrow.Decimal128Type{Precision: 38, Scale: 20}, &arrow.Decimal128Type{Precision: 30},
	},
	constants: []pgtypes.Type{pgtypes.Int2, pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric, pgtypes.Float4, pgtypes.Float8},
	values: strings.Fields(`0 -0 1 -1 2 3 0.05 0.049999 0.1 -0.05 1.5 127 -128 255 32767 -32768 65535 16777216 16777217 2147483647 -2147483648
		4294967295 9007199254740993 9223372036854775807 -9223372036854775808 9223372036854775808 1e25 -1e25 5e-324 NaN Infinity -Infinity`),
}, {
	stored: []arrow.DataType{
		arrow.FixedWidthTypes.Date32, &arrow.TimestampType{Unit: arrow.Microsecond}, arrow.FixedWidthTypes.Timestamp_us,
		&arrow.TimestampType{Unit: arrow.Second}, arrow.FixedWidthTypes.Timestamp_ms, &arrow.TimestampType{Unit: arrow.Nanosecond},
	},
	constants: []pgtypes.Type{pgtypes.Date, pgtypes.Timestamp, pgtypes.Timestamptz},
	values: []string{
		"1970-01-01", "1969-12-31 23:59:59.999999", "1969-12-31", "2018-11-04", "2018-11-04 00:30", "2018-11-04 01:00", "2018-11-03 23:59:59",
		"2018-11-05", "0001-01-01", "4713-01-01 BC", "200000-01-01", "infinity", "-infinity",
	},
}, {
	declared:  []pgtypes.Type{pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar, pgtypes.Name},
	constants: []pgtypes.Type{pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar},
	values: []string{
		"", " ", "a", "a ", "a  ", " a", "ab", "aba", "abab", "b", "é", "aé", "a\t", "a%",
		"aaaaaaa", "aaaaaaab", "aaaaaaac", "aaaaaaé", strings.Repeat("a", 256), strings.Repeat("a", 257),
	},
}, {
	declared: []pgtypes.Type{pgtypes.Bytea}, constants: []pgtypes.Type{pgtypes.Bytea}, values: []string{"", `\x00`, `\x0000`, `\xff`, "a "},
}, {
	declared: []pgtypes.Type{pgtypes.Bool}, constants: []pgtypes.Type{pgtypes.Bool}, values: []string{"t", "f"},
}}

// testEnv is in a zone where a day once began at one o'clock.
func testEnv(t require.TestingT) *expr.Env {
	zone, err := time.LoadLocation("America/Sao_Paulo")
	require.NoError(t, err)
	return &expr.Env{Env: pgtypes.Env{Zone: zone}}
}

// drawer draws a batch, and conditions on its columns, from one family.
type drawer struct {
	*rapid.T
	family

	env     *expr.Env
	batch   columnar.Batch
	columns []*expr.Node
}

func pick[T any](d *drawer, from ...T) T { return rapid.SampledFrom(from).Draw(d.T, "choice") }

// value is NULL where the type cannot hold what was drawn.
func (d *drawer) value(t pgtypes.Type) pgtypes.Value {
	for range 3 {
		if v, err := t.Info().Parse(pick(d, d.values...), &d.env.Env); err == nil && pick(d, 0, 1, 2, 3, 4, 5, 6, 7) < 7 {
			if v, err = t.Fit(v, false); err == nil {
				return v
			}
		}
		if pick(d, false, true) {
			break
		}
	}
	return pgtypes.Null
}

func (d *drawer) addColumn() {
	var (
		stored arrow.DataType
		t      pgtypes.Type
	)
	if d.stored != nil {
		stored = pick(d, d.stored...)
		t = pgtypes.FromArrow(arrow.Field{Type: stored})
	} else {
		t = pick(d, d.declared...)
		stored = t.ArrowType()
	}
	builder, skipped := pgtypes.NewBuilder(stored, t), pick(d, 0, 3)
	for range skipped + d.batch.Rows {
		if builder.Append(d.value(t)) != nil {
			require.NoError(d, builder.Append(pgtypes.Null))
		}
	}
	d.batch.Columns = append(d.batch.Columns, array.NewSlice(builder.Finish(), int64(skipped), int64(skipped+d.batch.Rows)))
	d.columns = append(d.columns, &expr.Node{Kind: expr.Column, Type: t, Index: 2 * len(d.columns), Name: stored.String()})
}

func (d *drawer) operand() *expr.Node {
	column := pick(d, d.columns...)
	if pick(d, false, false, true) {
		other := pick(d, d.operand, d.constant, func() *expr.Node { return expr.Constant(pgtypes.Int4, pgtypes.Value{Int: pick[int64](d, 1, 3, -1, 0)}) })()
		sides := [2]*expr.Node{column, other}
		first := pick(d, 0, 1)
		if computed := operator(pick(d, "+", "-", "*", "/", "%"), sides[first], sides[1-first]); computed != nil {
			return computed
		}
	}
	if to := pick(d, d.constants...); pick(d, false, false, true) {
		return expr.Cast(column, to, expr.Explicit)
	}
	return column
}

func (d *drawer) constant() *expr.Node {
	t := pick(d, d.constants...)
	return expr.Constant(t, d.value(t))
}

// operator resolves and converts as the binder does. It returns nil if there is no such operator.
func operator(name string, left, right *expr.Node) *expr.Node {
	found := expr.Resolve(expr.Overloads(name, expr.OperatorForm), []pgtypes.Type{left.Type, right.Type})
	if len(found) != 1 {
		return nil
	}
	return found[0].Apply(expr.Cast(left, found[0].Args[0], expr.Implicit), expr.Cast(right, found[0].Args[1], expr.Implicit))
}

func (d *drawer) membership() *expr.Node {
	all := pick(d, false, true)
	call := operator(map[bool]string{false: "=", true: "<>"}[all], d.operand(), d.constant())
	if call == nil {
		return nil
	}
	items := make([]pgtypes.Value, pick(d, 2, 0, 1, 3, 12))
	for i := range items {
		items[i] = d.value(call.Args[1].Type)
	}
	list, _ := call.Args[1].Type.Array()
	return expr.Quantified(call.Function, all).Apply(call.Args[0], expr.Constant(list, pgtypes.ArrayValue(items)))
}

func (d *drawer) test() *expr.Node {
	comparison := pick(d, "=", "<>", "<", "<=", ">", ">=")
	switch pick(d, "constant", "mirrored", "columns", "list", "like", "null", "itself") {
	case "constant":
		return operator(comparison, d.operand(), d.constant())
	case "mirrored":
		return operator(comparison, d.constant(), d.operand())
	case "columns":
		return operator(comparison, d.operand(), d.operand())
	case "list":
		return d.membership()
	case "like":
		pattern := rapid.StringMatching(`[aab é%%%]{0,5}_?`).Draw(d.T, "pattern")
		return operator(pick(d, "~~", "!~~"), d.operand(), expr.Constant(pgtypes.Text, pgtypes.Value{Text: pattern}))
	case "null":
		name := pick(d, "IS NULL", "IS NOT NULL")
		return expr.Test(name, d.operand(), func(v pgtypes.Value) bool { return v.Null == (name == "IS NULL") })
	}
	return d.columns[0]
}

func (d *drawer) condition(depth int) *expr.Node {
	switch kind := pick(d, expr.Column, expr.Column, expr.And, expr.Or, expr.Call); {
	case depth == 0 || kind == expr.Column:
		for {
			if test := d.test(); test != nil && test.Type.Is(pgtypes.Bool) {
				return test
			}
		}
	case kind == expr.Call:
		return expr.Not(d.condition(depth - 1))
	default:
		node := &expr.Node{Kind: kind, Type: pgtypes.Bool}
		for range pick(d, 2, 3) {
			node.Args = append(node.Args, d.condition(depth-1))
		}
		return node
	}
}

func TestKernelsAgreeWithTheRowEvaluator(t *testing.T) {
	env := testEnv(t)
	rapid.Check(t, func(t *rapid.T) {
		d := &drawer{T: t, env: env, batch: columnar.Batch{Rows: 24}}
		d.family = families[pick(d, 0, 1, 2, 0, 1, 2, 0, 3, 4)]
		d.addColumn()
		d.addColumn()
		frame := expr.Frame{Env: env, Readers: make([]pgtypes.Reader, 3)}
		for i, column := range d.columns {
			frame.Readers[column.Index] = pgtypes.NewReader(d.batch.Columns[i], column.Type)
		}
		condition := frame.Fold(d.condition(2))
		// Rows in which the row evaluator fails are left out, so the kernels must not fail at all.
		program, rows, want := Compile(condition, env, []int{0, 2}, d.batch), []int32{}, []int32{}
		for frame.Row = range d.batch.Rows {
			v, err := frame.Eval(condition)
			if err != nil || frame.Row%7 == 3 {
				continue
			}
			// Alone, a row meets the kernel even if another makes that decline the batch.
			alone, err := program.Narrow(d.batch, []int32{int32(frame.Row)})
			require.NoError(t, err)
			require.Len(t, alone, count(v.IsTrue()), "%s in row %d of %v", condition, frame.Row, d.batch.Columns)
			rows, want = append(rows, int32(frame.Row)), append(want, alone...)
		}
		got, err := program.Narrow(d.batch, rows)
		require.NoError(t, err)
		require.Equal(t, want, got, "%s over %v", condition, d.batch.Columns)
	})
}

func columnOf(t *testing.T, stored arrow.DataType, values string) (columnar.Batch, *expr.Node) {
	t.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, stored, strings.NewReader(values))
	require.NoError(t, err)
	return columnar.Batch{Columns: []arrow.Array{column}, Rows: column.Len()}, &expr.Node{Kind: expr.Column, Type: pgtypes.FromArrow(arrow.Field{Type: stored})}
}

func TestUsualComparisonsHaveKernels(t *testing.T) {
	env := testEnv(t)
	for _, f := range families[:3] {
		for _, stored := range append(slices.Clone(f.stored), arrow.BinaryTypes.String)[:max(len(f.stored), 1)] {
			batch, column := columnOf(t, stored, "[]")
			program := Compile(expr.Constant(pgtypes.Bool, pgtypes.Null), env, []int{0}, batch)
			require.NotNil(t, program.kernelFor(operator("<", column, column), true), "%s with itself", stored)
			for _, other := range f.constants {
				v, err := other.Info().Parse(f.values[0], &env.Env)
				require.NoError(t, err)
				condition := (&expr.Frame{Env: env}).Fold(operator("<", column, expr.Constant(other, v)))
				if !column.Type.Is(pgtypes.Timestamp) || !other.Is(pgtypes.Timestamptz) {
					require.NotNil(t, program.kernelFor(condition, true), "%s with %s", stored, other)
				}
			}
		}
	}
}

func TestAGuardProtectsALaterCast(t *testing.T) {
	batch, column := columnOf(t, arrow.BinaryTypes.String, `["1", "n/a", "7", null]`)
	guard := operator("<>", column, expr.Constant(pgtypes.Text, pgtypes.Value{Text: "n/a"}))
	cast := operator(">", expr.Cast(column, pgtypes.Int4, expr.Explicit), expr.Constant(pgtypes.Int4, pgtypes.Value{Int: 5}))
	narrow := func(kind expr.Kind, parts ...*expr.Node) string {
		return fmt.Sprint(Compile(&expr.Node{Kind: kind, Args: parts}, testEnv(t), []int{0}, batch).Narrow(batch, []int32{0, 1, 2, 3}))
	}
	require.Equal(t, "[2] <nil>", narrow(expr.And, guard, cast))
	require.Equal(t, "[1 2] <nil>", narrow(expr.Or, expr.Not(guard), cast))
	require.Contains(t, narrow(expr.And, cast, guard), "invalid input syntax")
}

func TestArithmeticFailsAsItDoesByRow(t *testing.T) {
	for _, c := range []struct {
		stored                  arrow.DataType
		value, operator, reason string
	}{
		{arrow.PrimitiveTypes.Int16, "200", "*", "smallint out of range"},
		{arrow.PrimitiveTypes.Int32, "2000000000", "+", "integer out of range"},
		{arrow.PrimitiveTypes.Int64, "4000000000", "*", "bigint out of range"},
		{arrow.PrimitiveTypes.Int64, "0", "%", "division by zero"},
		{arrow.PrimitiveTypes.Float64, "0", "/", "division by zero"},
		{arrow.PrimitiveTypes.Float64, "1e200", "*", "overflow"},
		{arrow.PrimitiveTypes.Float64, "1e-200", "*", "underflow"},
		{arrow.FixedWidthTypes.Date32, "2147483647", "-", "infinite dates"},
	} {
		batch, column := columnOf(t, c.stored, "[1, "+c.value+"]")
		computed := operator(c.operator, column, column)
		condition := operator("=", computed, computed)
		program := Compile(condition, testEnv(t), []int{0}, batch)
		require.NotNil(t, program.kernelFor(condition, true))
		_, err := program.Narrow(batch, []int32{0, 1})
		require.ErrorContains(t, err, c.reason)
	}
}

// PostgreSQL compares a date with a timestamp even where it could not convert it.
func TestDatesBeyondTimestampsCompare(t *testing.T) {
	batch, column := columnOf(t, arrow.FixedWidthTypes.Date32, "[0, 2000000000, 2147483647]")
	for limit, want := range map[int64][]int32{1: {0}, math.MaxInt64: {0, 1}} {
		condition := operator("<", column, expr.Constant(pgtypes.Timestamp, pgtypes.Value{Int: limit}))
		got, err := Compile(condition, testEnv(t), []int{0}, batch).Narrow(batch, []int32{0, 1, 2})
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
