package parquet

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
)

// Bounds returns what the statistics say of a field in a row group, as values of the type that the table gives it.
// Floats have no upper bound, because writers leave out NaN, which PostgreSQL takes for the greatest.
func (f *File) Bounds(group, field int, t pgtypes.Type) (bounds prune.Bounds) {
	node := &f.manifest.Fields[field]
	if !node.IsLeaf() || arrow.IsNested(node.Field.Type.ID()) {
		return bounds
	}
	// Statistics that do not decode only go unused.
	_ = sqlerr.Guard(func() error {
		column, err := f.metadata.RowGroup(group).ColumnChunk(node.ColIndex)
		if err != nil {
			return err
		}
		stats, err := column.Statistics()
		if stats == nil || err != nil {
			return err
		}
		if stats.HasNullCount() {
			bounds.NoNulls, bounds.OnlyNulls = stats.NullCount() == 0, stats.NullCount() == column.NumValues()
		}
		if stored := f.Fields[field].Type; stats.HasMinMax() {
			bounds.Min, bounds.Max = boundOf(stats.EncodeMin(), column.Type(), stored, t), boundOf(stats.EncodeMax(), column.Type(), stored, t)
			if arrow.IsFloating(stored.ID()) {
				bounds.Min = leastFloat(stats.EncodeMin(), stored, t)
			} else if stamp, isStamp := stored.(*arrow.TimestampType); isStamp && stamp.Unit == arrow.Nanosecond && bounds.Max != nil && bounds.Max.Int < 0 {
				bounds.Max.Int++ // a cast to microseconds rounds towards zero
			} else if f.isJulian && (isStamp || stored.ID() == arrow.DATE32) && (bounds.Min == nil || !f.isSure(bounds.Min.Int, stored)) {
				bounds.Min, bounds.Max = nil, nil
			}
		}
		return nil
	})
	return bounds
}

// boundOf returns nil unless the file orders the values as the type does.
func boundOf(plain []byte, physical parquet.Type, stored arrow.DataType, t pgtypes.Type) *pgtypes.Value {
	var number int64
	switch physical {
	case parquet.Types.Int32:
		number = int64(int32(binary.LittleEndian.Uint32(plain)))
	case parquet.Types.Int64:
		number = int64(binary.LittleEndian.Uint64(plain))
	case parquet.Types.Int96:
		return nil
	default:
	}
	switch stored := stored.(type) {
	case *arrow.StringType:
		if t.Is(pgtypes.Text) || t.Is(pgtypes.Varchar) {
			return &pgtypes.Value{Text: string(plain)}
		}
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		if t.Is(pgtypes.Int2) || t.Is(pgtypes.Int4) || t.Is(pgtypes.Int8) {
			return &pgtypes.Value{Int: number}
		}
	case *arrow.Date32Type:
		if day, err := pgtypes.DateValue(number); t.Is(pgtypes.Date) && err == nil {
			return &day
		}
	case *arrow.TimestampType:
		if t.Is(pgtypes.Timestamp) || t.Is(pgtypes.Timestamptz) {
			return microsOf(number, stored.Unit)
		}
	case *arrow.BooleanType:
		if t.Is(pgtypes.Bool) {
			return new(pgtypes.BoolValue(plain[0]&1 != 0))
		}
	case *arrow.Decimal128Type:
		if unscaled := big.NewInt(number); t.Is(pgtypes.Numeric) {
			if physical != parquet.Types.Int32 && physical != parquet.Types.Int64 {
				unscaled = Unscaled(plain)
			}
			return new(pgtypes.NumericOf(unscaled, stored.Scale))
		}
	}
	return nil
}

func microsOf(number int64, unit arrow.TimeUnit) *pgtypes.Value {
	if unit == arrow.Nanosecond {
		return &pgtypes.Value{Int: pgtypes.FloorDiv(number, 1000)}
	} else if factor := int64(unit.Multiplier() / time.Microsecond); number*factor/factor == number {
		return &pgtypes.Value{Int: number * factor}
	}
	return nil
}

func leastFloat(plain []byte, stored arrow.DataType, t pgtypes.Type) *pgtypes.Value {
	least := math.NaN()
	if stored.ID() == arrow.FLOAT32 && (t.Is(pgtypes.Float4) || t.Is(pgtypes.Float8)) {
		least = float64(math.Float32frombits(binary.LittleEndian.Uint32(plain)))
	} else if stored.ID() == arrow.FLOAT64 && t.Is(pgtypes.Float8) {
		least = math.Float64frombits(binary.LittleEndian.Uint64(plain))
	}
	if math.IsNaN(least) {
		return nil
	}
	return new(pgtypes.FloatValue(least))
}

// Unscaled reads the digits of a decimal as Parquet and Avro store them: big-endian, in two's complement.
func Unscaled(data []byte) *big.Int {
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}
