package iceberg

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/source/prune"
)

// serialized returns a partition's value in the form that bounds have, or nil for NULL and for a kind that is not known.
func serialized(decoded any) []byte {
	if decimal, isDecimal := decoded.(iceberg.DecimalLiteral); isDecimal {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(decimal.Val.HighBits())), decimal.Val.LowBits())
	}
	switch v := reflect.ValueOf(decoded); v.Kind() {
	case reflect.Bool:
		return []byte{byte(pgtypes.BoolValue(v.Bool()).Int)}
	case reflect.Int32:
		return binary.LittleEndian.AppendUint32(nil, uint32(v.Int()))
	case reflect.Int, reflect.Int64:
		return binary.LittleEndian.AppendUint64(nil, uint64(v.Int()))
	case reflect.Float32, reflect.Float64:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v.Float()))
	case reflect.String:
		return append([]byte{}, v.String()...)
	case reflect.Array, reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			data := make([]byte, v.Len())
			reflect.Copy(reflect.ValueOf(data), v)
			return data
		}
	default:
	}
	return nil
}

// partitionKey gives an int and the long that it has been promoted to the same text.
func partitionKey(specID int32, partition map[int]any) string {
	key := fmt.Append(nil, specID)
	for _, id := range slices.Sorted(maps.Keys(partition)) {
		if v := reflect.ValueOf(partition[id]); v.CanInt() {
			key = fmt.Append(key, " ", id, "=", v.Int())
		} else if v.IsValid() {
			key = fmt.Appendf(key, " %d=%q", id, serialized(partition[id]))
		}
	}
	return string(key)
}

func integerOf(data []byte) (n int64, isInteger bool) {
	switch len(data) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(data)), true
	}
	return 0, false
}

// valueOf returns nil unless the bytes are a value of the column, or of a type that it was promoted from. Nanoseconds are rounded down.
func valueOf(data []byte, column *fileset.Column) *pgtypes.Value {
	n, isInteger := integerOf(data)
	isNarrow := len(data) == 4
	switch t := column.Type.(type) {
	case *arrow.BooleanType:
		if len(data) == 1 {
			return new(pgtypes.BoolValue(data[0] != 0))
		}
	case *arrow.Int32Type, *arrow.Int64Type, *arrow.Date32Type, *arrow.Time64Type:
		if isInteger {
			return &pgtypes.Value{Int: n}
		}
	case *arrow.TimestampType:
		if isNarrow {
			return &pgtypes.Value{Int: n * pgtypes.MicrosPerDay}
		} else if isInteger && t.Unit == arrow.Nanosecond {
			return &pgtypes.Value{Int: pgtypes.FloorDiv(n, 1000)}
		} else if isInteger {
			return &pgtypes.Value{Int: n}
		}
	case *arrow.Float32Type, *arrow.Float64Type:
		if isNarrow {
			return new(pgtypes.FloatValue(float64(math.Float32frombits(uint32(n)))))
		} else if isInteger {
			return &pgtypes.Value{Int: n}
		}
	case *arrow.Decimal128Type:
		if len(data) > 0 && len(data) <= arrow.Decimal128SizeBytes {
			return new(pgtypes.NumericOf(parquet.Unscaled(data), t.Scale))
		}
	case *arrow.StringType, *arrow.BinaryType:
		if data != nil {
			return &pgtypes.Value{Text: string(data)}
		}
	case *arrow.FixedSizeBinaryType:
		if len(data) == t.ByteWidth {
			return &pgtypes.Value{Text: string(data)}
		}
	}
	return nil
}

// between returns the bounds that two serialized values give. Floats leave out NaN, which PostgreSQL takes for the greatest.
func between(lower, upper []byte, mayHaveNaN bool, column *fileset.Column) prune.Bounds {
	bounds := prune.Bounds{Min: valueOf(lower, column), Max: valueOf(upper, column)}
	switch {
	case column.Unread != nil:
		return prune.Bounds{}
	case arrow.IsFloating(column.Type.ID()):
		if bounds.Min != nil && math.IsNaN(bounds.Min.Float()) {
			bounds.Min = nil
		}
		if mayHaveNaN {
			bounds.Max = nil
		}
	case column.Type.ID() == arrow.FIXED_SIZE_BINARY && bounds.Min != nil && bounds.Max != nil && bounds.Min.Text > bounds.Max.Text:
		return prune.Bounds{} // Java has compared UUIDs as signed numbers
	}
	return bounds
}

func (s statistics) bounds(column *fileset.Column) prune.Bounds {
	if arrow.IsNested(column.Type.ID()) {
		return prune.Bounds{}
	}
	bounds := between(s.lower, s.upper, s.nans != 0, column)
	bounds.NoNulls, bounds.OnlyNulls = s.nulls == 0, s.nulls > 0 && s.nulls == s.values
	return bounds
}
