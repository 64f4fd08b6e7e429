package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// maxFixedItems bounds the items of one fixed-size value, so that sizes cannot overflow.
const maxFixedItems = 1 << 24

const brainFloat = "lance.bfloat16"

// plainTypes lists the logical types without parameters. Where two share an Arrow type, new columns get the first.
var plainTypes = []struct {
	logical string
	arrow   arrow.DataType
}{
	{"null", arrow.Null},
	{"bool", arrow.FixedWidthTypes.Boolean},
	{"int8", arrow.PrimitiveTypes.Int8},
	{"int16", arrow.PrimitiveTypes.Int16},
	{"int32", arrow.PrimitiveTypes.Int32},
	{"int64", arrow.PrimitiveTypes.Int64},
	{"uint8", arrow.PrimitiveTypes.Uint8},
	{"uint16", arrow.PrimitiveTypes.Uint16},
	{"uint32", arrow.PrimitiveTypes.Uint32},
	{"uint64", arrow.PrimitiveTypes.Uint64},
	{"halffloat", arrow.FixedWidthTypes.Float16},
	{"float", arrow.PrimitiveTypes.Float32},
	{"double", arrow.PrimitiveTypes.Float64},
	{"string", arrow.BinaryTypes.String},
	{"large_string", arrow.BinaryTypes.String},
	{"json", arrow.BinaryTypes.String},
	{"binary", arrow.BinaryTypes.Binary},
	{"large_binary", arrow.BinaryTypes.Binary},
	{"date32:day", arrow.FixedWidthTypes.Date32},
	{"date64:ms", arrow.FixedWidthTypes.Date64},
	{"time32:s", arrow.FixedWidthTypes.Time32s},
	{"time32:ms", arrow.FixedWidthTypes.Time32ms},
	{"time64:us", arrow.FixedWidthTypes.Time64us},
	{"time64:ns", arrow.FixedWidthTypes.Time64ns},
	{"duration:s", arrow.FixedWidthTypes.Duration_s},
	{"duration:ms", arrow.FixedWidthTypes.Duration_ms},
	{"duration:us", arrow.FixedWidthTypes.Duration_us},
	{"duration:ns", arrow.FixedWidthTypes.Duration_ns},
}

var timeUnits = map[string]arrow.TimeUnit{
	"s": arrow.Second, "ms": arrow.Millisecond, "us": arrow.Microsecond, "ns": arrow.Nanosecond,
}

// leafType returns nil for a type that it does not know.
func leafType(logical string, depth int) arrow.DataType {
	for _, plain := range plainTypes {
		if plain.logical == logical {
			return plain.arrow
		}
	}
	if depth > 4 {
		return nil
	}
	if item, size, ok := splitFixedList(logical); ok {
		return fixedListType(item, size, depth)
	}
	if values, _, ok := SplitDictionary(logical); ok {
		return leafType(values, depth+1)
	}
	name, parameters, _ := strings.Cut(logical, ":")
	switch name {
	case "fixed_size_binary":
		if size, err := strconv.Atoi(parameters); err == nil && size > 0 && size <= maxFixedItems {
			return &arrow.FixedSizeBinaryType{ByteWidth: size}
		}
	case "timestamp":
		unitName, zone, _ := strings.Cut(parameters, ":")
		if unit, ok := timeUnits[unitName]; ok {
			if zone == "-" {
				zone = ""
			}
			return &arrow.TimestampType{Unit: unit, TimeZone: zone}
		}
	case "decimal":
		return decimalType(parameters)
	}
	return nil
}

func decimalType(parameters string) arrow.DataType {
	var bits, precision int32
	var scale int8
	if _, err := fmt.Sscanf(parameters, "%d:%d:%d", &bits, &precision, &scale); err != nil || precision < 1 {
		return nil
	}
	switch {
	case bits == 128 && precision <= 38:
		return &arrow.Decimal128Type{Precision: precision, Scale: int32(scale)}
	case bits == 256 && precision <= 76:
		return &arrow.Decimal256Type{Precision: precision, Scale: int32(scale)}
	}
	return nil
}

func fixedListType(item string, size int32, depth int) arrow.DataType {
	if item == brainFloat {
		return arrow.FixedSizeListOf(size, arrow.PrimitiveTypes.Float32)
	}
	itemType := leafType(item, depth+1)
	items := int(size)
	for t := itemType; ; {
		switch inner := t.(type) {
		case *arrow.FixedSizeListType:
			if items *= int(inner.Len()); items > maxFixedItems {
				return nil
			}
			t = inner.Elem()
		case arrow.FixedWidthDataType:
			return arrow.FixedSizeListOf(size, itemType)
		default:
			return nil
		}
	}
}

func splitFixedList(logical string) (item string, size int32, ok bool) {
	rest, found := strings.CutPrefix(logical, "fixed_size_list:")
	cut := strings.LastIndexByte(rest, ':')
	if !found || cut < 0 {
		return "", 0, false
	}
	n, err := strconv.Atoi(rest[cut+1:])
	return rest[:cut], int32(n), err == nil && n > 0 && n <= maxFixedItems
}

// SplitDictionary returns the logical types of a dictionary type's values and keys.
func SplitDictionary(logical string) (values, keys string, ok bool) {
	parts := strings.Split(logical, ":")
	if len(parts) < 4 || parts[0] != "dict" {
		return "", "", false
	}
	return strings.Join(parts[1:len(parts)-2], ":"), parts[len(parts)-2], true
}

// IsBrainFloat reports whether files hold the field's vectors as bfloat16.
func (f *Field) IsBrainFloat() bool {
	item, _, ok := splitFixedList(f.Logical)
	return ok && item == brainFloat
}

// logicalName falls back on Arrow's name for a type that Lance lacks, which leafType then refuses.
func logicalName(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.StructType:
		return "struct"
	case *arrow.MapType:
		return "map"
	case *arrow.ListType:
		if t.Elem().ID() == arrow.STRUCT {
			return "list.struct"
		}
		return "list"
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("fixed_size_list:%s:%d", logicalName(t.Elem()), t.Len())
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("fixed_size_binary:%d", t.ByteWidth)
	case arrow.DecimalType:
		return fmt.Sprintf("decimal:%d:%d:%d", t.BitWidth(), t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return fmt.Sprintf("timestamp:%s:-", t.Unit)
		}
		return fmt.Sprintf("timestamp:%s:%s", t.Unit, t.TimeZone)
	}
	for _, plain := range plainTypes {
		if arrow.TypeEqual(plain.arrow, t) {
			return plain.logical
		}
	}
	return "arrow " + t.String()
}
