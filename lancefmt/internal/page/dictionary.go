package page

import (
	"iter"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/schema"
)

// Dictionary splits the values of a field with a dictionary type into distinct values and indices
// of the field's key type. For any other field it returns nothing.
func Dictionary(field *schema.Field, values *codec.Block, present iter.Seq[int]) (distinct, indices *codec.Block, err error) {
	_, keyType, isDictionary := schema.SplitDictionary(field.Logical)
	if !isDictionary {
		return nil, nil, nil
	}
	keyBits, err := strconv.Atoi(strings.TrimLeft(keyType, "uint"))
	if err != nil || keyBits < 8 || keyBits > 64 {
		return nil, nil, sqlerr.Unsupported("Lance type %q is not supported", field.Logical)
	}
	indices = &codec.Block{Len: values.Len, Width: keyBits / 8, Data: make([]byte, values.Len*keyBits/8)}
	if keyType[0] != 'u' {
		keyBits--
	}
	seen := codec.NewDistinct(values)
	for slot := range present {
		index := uint64(seen.Index(values.Value(slot)))
		if index>>keyBits != 0 {
			return nil, nil, sqlerr.New(sqlerr.ProgramLimitExceeded,
				"dictionary column %q has %s keys and cannot take more than %d distinct values", field.Name, keyType, index)
		}
		codec.AppendUint(indices.Value(slot)[:0], index, indices.Width)
	}
	return &seen.Values, indices, nil
}
