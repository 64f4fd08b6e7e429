// Package jsonb converts between JSON text and the binary form in which Lance stores its json type.
//
// All integers are big-endian. A container is a 32-bit header (kind in the top three bits, count
// below), a 32-bit entry for each member (type in bits 28 to 30, byte length below), and the members'
// bytes. An object lists its keys, sorted, before its values. A lone scalar sits in a container of its own.
package jsonb

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strconv"

	"lancegate/internal/sqlerr"
)

const (
	scalarContainer = 0x20000000
	objectContainer = 0x40000000
	arrayContainer  = 0x80000000
	containerMask   = 0xe0000000

	nullEntry      = 0x00000000
	stringEntry    = 0x10000000
	numberEntry    = 0x20000000
	falseEntry     = 0x30000000
	trueEntry      = 0x40000000
	containerEntry = 0x50000000
	entryMask      = 0x70000000
	lengthMask     = 0x0fffffff

	zeroNumber     = 0x00
	signedNumber   = 0x40
	unsignedNumber = 0x50
	floatNumber    = 0x60
	decimalNumber  = 0x70

	maxDepth = 1000
)

func damaged() error { return sqlerr.Corrupt("a JSON value is not in Lance's binary form") }

type member struct {
	entry uint32
	data  []byte
}

// AppendText appends the JSON text of a stored value.
func AppendText(dst, stored []byte) ([]byte, error) {
	return appendContainer(dst, stored, 0)
}

func split(container []byte) (kind uint32, members []member, err error) {
	if len(container) < 4 {
		return 0, nil, damaged()
	}
	header := binary.BigEndian.Uint32(container)
	kind, count := header&containerMask, int(header&^containerMask)
	switch kind {
	case scalarContainer:
		count = 1
	case objectContainer:
		count *= 2
	}
	if count > len(container)/4-1 {
		return 0, nil, damaged()
	}
	members, rest := make([]member, count), container[4+4*count:]
	for i := range members {
		entry := binary.BigEndian.Uint32(container[4+4*i:])
		if int(entry&lengthMask) > len(rest) {
			return 0, nil, damaged()
		}
		members[i], rest = member{entry: entry & entryMask, data: rest[:entry&lengthMask]}, rest[entry&lengthMask:]
	}
	return kind, members, nil
}

func appendContainer(dst, container []byte, depth int) ([]byte, error) {
	kind, members, err := split(container)
	if err != nil || depth > maxDepth {
		return nil, damaged()
	}
	var keys []member
	brackets := "[]"
	switch kind {
	case scalarContainer:
		return appendMember(dst, members[0], depth)
	case objectContainer:
		keys, members, brackets = members[:len(members)/2], members[len(members)/2:], "{}"
	case arrayContainer:
	default:
		return nil, damaged()
	}
	dst = append(dst, brackets[0])
	for i, value := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if keys != nil {
			dst = append(appendString(dst, keys[i].data), ':')
		}
		if dst, err = appendMember(dst, value, depth); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}

func appendMember(dst []byte, m member, depth int) ([]byte, error) {
	switch m.entry {
	case nullEntry:
		return append(dst, "null"...), nil
	case falseEntry, trueEntry:
		return strconv.AppendBool(dst, m.entry == trueEntry), nil
	case stringEntry:
		return appendString(dst, m.data), nil
	case numberEntry:
		return appendNumber(dst, m.data)
	case containerEntry:
		return appendContainer(dst, m.data, depth+1)
	}
	return nil, sqlerr.Unsupported("extension values inside Lance JSON are not supported")
}

func appendString(dst, text []byte) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text)) // a string always encodes
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func appendNumber(dst, number []byte) ([]byte, error) {
	if len(number) == 0 {
		return nil, damaged()
	}
	switch payload := number[1:]; {
	case number[0] == zeroNumber:
		return append(dst, '0'), nil
	case number[0] == unsignedNumber && len(payload) <= 8:
		return new(big.Int).SetBytes(payload).Append(dst, 10), nil
	case number[0] == signedNumber && len(payload) <= 8:
		return signed(payload).Append(dst, 10), nil
	case number[0] == floatNumber && len(payload) == 8:
		if value := math.Float64frombits(binary.BigEndian.Uint64(payload)); !math.IsNaN(value - value) {
			return strconv.AppendFloat(dst, value, 'g', -1, 64), nil
		}
	case number[0] == decimalNumber && len(payload) >= 9 && len(payload) <= 34:
		// The digits take 8, 16 or 32 bytes, and the last byte is the scale.
		dst = append(signed(payload[:len(payload)&^7]).Append(dst, 10), "e-"...)
		return strconv.AppendInt(dst, int64(payload[len(payload)-1]), 10), nil
	}
	return nil, sqlerr.Unsupported("a stored JSON number is NaN, infinite or of an unknown kind")
}

func signed(payload []byte) *big.Int {
	value := new(big.Int).SetBytes(payload)
	if len(payload) > 0 && payload[0] >= 0x80 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(payload))))
	}
	return value
}
