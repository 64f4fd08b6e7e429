package filter

import (
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// number is a column or arithmetic on columns, perhaps under casts, whose values are ordered as their 64-bit keys are.
// Booleans, integers, floats, decimals, dates and timestamps so share the same few loops.
type number struct {
	// base is the node under the casts, and stored the type that gives its keys their meaning.
	base   *expr.Node
	stored arrow.DataType
	casts  []*expr.Node
	env    *expr.Env
	domain interval
	// reads holds the positions of the columns in a batch. A NULL in any makes the number NULL.
	reads []int
	// computed is nil for a column.
	computed keySource
}

var (
	smallints = interval{math.MinInt16, math.MaxInt16}
	integers  = interval{math.MinInt32, math.MaxInt32}
	bigints   = interval{math.MinInt64, math.MaxInt64}
	floats    = interval{-infinityKey, nanKey}
	// domains holds the keys that each type can have.
	domains = map[arrow.Type]interval{
		arrow.BOOL: {0, 1}, arrow.INT8: smallints, arrow.INT16: smallints, arrow.UINT8: smallints,
		arrow.INT32: integers, arrow.UINT16: integers, arrow.DATE32: integers, arrow.FLOAT32: floats, arrow.FLOAT64: floats,
		arrow.INT64: bigints, arrow.UINT32: bigints, arrow.DECIMAL128: bigints, arrow.TIMESTAMP: bigints,
	}
)

// widenings lists types in chains. A cast along a chain never puts two values in the opposite order.
// That does not hold from timestamp to timestamptz, where clocks skip an hour.
var widenings = [][]pgtypes.Type{
	{pgtypes.Int2, pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric, pgtypes.Float4, pgtypes.Float8},
	{pgtypes.Date, pgtypes.Timestamp},
	{pgtypes.Date, pgtypes.Timestamptz},
}

func keepsOrder(from, to pgtypes.Type) bool {
	return slices.ContainsFunc(widenings, func(chain []pgtypes.Type) bool {
		at := slices.IndexFunc(chain, from.Is)
		return at >= 0 && isOneOf(to, chain[at:]...)
	})
}

// A float's key is its magnitude's bits with its sign, so both zeros have the same. NaN comes last.
const (
	infinityKey = 0x7ff << 52
	nanKey      = infinityKey + 1
)

func floatKey(f float64) int64 {
	bits := int64(math.Float64bits(f))
	magnitude, sign := bits&math.MaxInt64, bits>>63
	if magnitude > infinityKey {
		return nanKey
	}
	return magnitude ^ sign - sign
}

func floatOf(key int64) float64 {
	return math.Float64frombits(uint64(max(key, -key) | key&math.MinInt64))
}

// numberOf returns nil for a node that is no number.
func (p *Program) numberOf(node *expr.Node) (x *number) {
	base, casts := underCasts(node, keepsOrder)
	if base.Kind == expr.Column {
		x = &number{stored: p.types[p.position(base)], reads: []int{p.position(base)}}
	} else if isCall(base, expr.OperatorForm, 2) && !base.Exceeds(maxArithmeticNodes) {
		x = p.arithmetic(base)
	}
	if x == nil {
		return nil
	}
	var hasKeys bool
	if x.domain, hasKeys = domains[x.stored.ID()]; !hasKeys {
		return nil
	}
	x.base, x.casts, x.env = base, casts, p.env
	return x
}

// maxArithmeticNodes bounds the memory of a kernel, in which each node has keys for a whole batch.
const maxArithmeticNodes = 32

// present drops the rows in which the number is NULL.
func (x *number) present(in *input, rows []int32) []int32 {
	for _, at := range x.reads {
		rows = keepNulls(in.Columns[at], rows, false)
	}
	return rows
}

// resultType is the type after the casts.
func (x *number) resultType() pgtypes.Type {
	if len(x.casts) == 0 {
		return x.base.Type
	}
	return x.casts[len(x.casts)-1].Type
}

// valueOf returns the value that a key stands for, after the casts.
func (x *number) valueOf(key int64) (_ pgtypes.Value, err error) {
	v := []pgtypes.Value{{Int: key}}
	switch t := x.stored.(type) {
	case *arrow.Float32Type, *arrow.Float64Type:
		v[0] = pgtypes.FloatValue(floatOf(key))
	case *arrow.Decimal128Type:
		v[0] = pgtypes.Value{Ref: apd.New(key, -t.Scale)}
	case *arrow.Date32Type:
		switch key {
		case math.MaxInt32:
			v[0].Int = pgtypes.Infinity
		case math.MinInt32:
			v[0].Int = pgtypes.MinusInfinity
		}
	}
	for i := 0; i < len(x.casts) && err == nil; i++ {
		v[0], err = x.casts[i].Function.Body(x.env, v)
	}
	return v[0], err
}

// hasShortKeys reports whether the stored values are the keys, in 32 bits. Such columns are too common to be widened first.
func (x *number) hasShortKeys() bool {
	return x.computed == nil && (x.stored.ID() == arrow.INT32 || x.stored.ID() == arrow.DATE32)
}

func (x *number) shortKeys(in *input) []int32 {
	return columnar.View[int32](columnar.FixedBytes(in.Columns[x.reads[0]]))
}

// keys returns a slice in which each of the rows has its key. It declines values that have none.
func (x *number) keys(in *input, rows []int32) (_ []int64, ok bool) {
	if x.computed != nil {
		return x.computed(in, rows)
	}
	column := in.Columns[x.reads[0]]
	stamp, isStamp := x.stored.(*arrow.TimestampType)
	if x.stored.ID() == arrow.INT64 || isStamp && stamp.Unit == arrow.Microsecond {
		return columnar.View[int64](columnar.FixedBytes(column)), true
	}
	keys := columnar.Alloc[int64](in.scratch, in.Rows)
	if flags, isBoolean := column.(*array.Boolean); isBoolean {
		for _, row := range rows {
			keys[row] = int64(count(flags.Value(int(row))))
		}
		return keys, true
	}
	switch data := columnar.FixedBytes(column); x.stored.ID() {
	case arrow.INT8:
		widen[int8](keys, data, rows)
	case arrow.INT16:
		widen[int16](keys, data, rows)
	case arrow.INT32, arrow.DATE32:
		widen[int32](keys, data, rows)
	case arrow.UINT8:
		widen[uint8](keys, data, rows)
	case arrow.UINT16:
		widen[uint16](keys, data, rows)
	case arrow.UINT32:
		widen[uint32](keys, data, rows)
	case arrow.FLOAT32:
		floatKeys[float32](keys, data, rows)
	case arrow.FLOAT64:
		floatKeys[float64](keys, data, rows)
	case arrow.DECIMAL128:
		return keys, decimalKeys(keys, columnar.View[int64](data), rows)
	default:
		return keys, microseconds(keys, columnar.View[int64](data), rows, stamp.Unit)
	}
	return keys, true
}

func widen[T int8 | int16 | int32 | uint8 | uint16 | uint32](keys []int64, data []byte, rows []int32) {
	values := columnar.View[T](data)
	for _, row := range rows {
		keys[row] = int64(values[row])
	}
}

func floatKeys[T float32 | float64](keys []int64, data []byte, rows []int32) {
	values := columnar.View[T](data)
	for _, row := range rows {
		keys[row] = floatKey(float64(values[row]))
	}
}

// decimalKeys reports whether all coefficients fit in their lower words.
func decimalKeys(keys, words []int64, rows []int32) bool {
	var excess int64
	for _, row := range rows {
		low := words[2*int(row)]
		keys[row] = low
		excess |= words[2*int(row)+1] ^ low>>63
	}
	return excess == 0
}

func microseconds(keys, times []int64, rows []int32, unit arrow.TimeUnit) bool {
	if unit != arrow.Nanosecond {
		return scale(keys, times, rows, int64(unit.Multiplier()/time.Microsecond))
	}
	for _, row := range rows {
		keys[row] = pgtypes.FloorDiv(times[row], 1000)
	}
	return true
}

// scale reports whether all products fit.
func scale(products, values []int64, rows []int32, factor int64) bool {
	limit, excess := math.MaxInt64/factor, 0
	for _, row := range rows {
		products[row] = values[row] * factor
		excess |= count(uint64(values[row]+limit) > 2*uint64(limit))
	}
	return excess == 0
}
