package jsonb

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"lancegate/internal/sqlerr"
)

// AppendBinary appends the stored form of JSON text. As with official writers, a number that is
// not a 64-bit integer becomes a double.
func AppendBinary(dst, text []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail("%v", err)
	}
	root, err := encode(value)
	if err != nil {
		return nil, err
	}
	if root.entry != containerEntry {
		root = container(scalarContainer, []member{root})
	}
	if len(root.data) > lengthMask {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a JSON value exceeds %d bytes", lengthMask)
	}
	return append(dst, root.data...), nil
}

func encode(value any) (member, error) {
	switch value := value.(type) {
	case bool:
		if value {
			return member{entry: trueEntry}, nil
		}
		return member{entry: falseEntry}, nil
	case string:
		return member{entry: stringEntry, data: []byte(value)}, nil
	case json.Number:
		return encodeNumber(string(value))
	case []any:
		members, err := encodeAll(value)
		return container(arrayContainer|uint32(len(value)), members), err
	case map[string]any:
		flat := make([]any, 2*len(value))
		for i, key := range slices.Sorted(maps.Keys(value)) {
			flat[i], flat[len(value)+i] = key, value[key]
		}
		members, err := encodeAll(flat)
		return container(objectContainer|uint32(len(value)), members), err
	}
	return member{entry: nullEntry}, nil
}

func encodeAll(values []any) ([]member, error) {
	members := make([]member, len(values))
	for i, value := range values {
		var err error
		if members[i], err = encode(value); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func encodeNumber(text string) (member, error) {
	tag, bits := byte(floatNumber), uint64(0)
	if whole, err := strconv.ParseUint(text, 10, 64); err == nil {
		tag, bits = unsignedNumber, whole
	} else if negative, err := strconv.ParseInt(text, 10, 64); err == nil {
		tag, bits = signedNumber, uint64(negative)
	} else if fraction, err := strconv.ParseFloat(text, 64); err == nil {
		bits = math.Float64bits(fraction)
	} else {
		return member{}, sqlerr.New(sqlerr.NumericValueOutOfRange, "a JSON number is out of range for a Lance json column")
	}
	return member{entry: numberEntry, data: binary.BigEndian.AppendUint64([]byte{tag}, bits)}, nil
}

func container(header uint32, members []member) member {
	data := binary.BigEndian.AppendUint32(nil, header)
	for _, m := range members {
		data = binary.BigEndian.AppendUint32(data, m.entry|uint32(len(m.data)))
	}
	for _, m := range members {
		data = append(data, m.data...)
	}
	return member{entry: containerEntry, data: data}
}
