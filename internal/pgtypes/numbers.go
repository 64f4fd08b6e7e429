package pgtypes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

const spaces = " \t\n\r\v\f"

// quoted puts input into a message as PostgreSQL does, but cuts what nobody would read.
func quoted(text string) string {
	const limit = 200
	if len(text) > limit {
		text = clip(text, limit) + "..."
	}
	return `"` + text + `"`
}

func badSyntax(typeName, text string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type %s: %s", typeName, quoted(text))
}

func badBinary(typeName string) error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", typeName)
}

func compareInts(a, b Value) int { return cmp.Compare(a.Int, b.Int) }

var boolCodec = codec{
	parse: func(text string, _ *Env) (Value, error) {
		word := strings.ToLower(strings.Trim(text, spaces))
		switch {
		case word == "" || word == "o":
		case strings.HasPrefix("true", word), strings.HasPrefix("yes", word), word == "on", word == "1":
			return BoolValue(true), nil
		case strings.HasPrefix("false", word), strings.HasPrefix("no", word), strings.HasPrefix("off", word), word == "0":
			return BoolValue(false), nil
		}
		return Null, badSyntax("boolean", text)
	},
	format: func(dst []byte, v Value, _ *Env) []byte { return append(dst, "ft"[v.Int]) },
	receive: func(data []byte) (Value, error) {
		if len(data) != 1 {
			return Null, badBinary("boolean")
		}
		return BoolValue(data[0] != 0), nil
	},
	send:    func(dst []byte, v Value) []byte { return append(dst, byte(v.Int)) },
	compare: compareInts,
}

// splitRadix separates an integer's sign, and drops a 0x, 0o or 0b prefix and underscores between digits.
func splitRadix(text string) (sign, digits string, base int) {
	if digits, base = text, 10; strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, digits = text[:1], text[1:]
	}
	if len(digits) > 2 && digits[0] == '0' {
		if radix := map[byte]int{'x': 16, 'o': 8, 'b': 2}[digits[1]|0x20]; radix != 0 {
			digits, base = strings.TrimPrefix(digits[2:], "_"), radix
		}
	}
	isDigit := func(i int) bool {
		return i >= 0 && i < len(digits) && (digits[i]-'0' < 10 || base == 16 && digits[i]|0x20-'a' < 6)
	}
	for i := range len(digits) {
		if digits[i] == '_' && (!isDigit(i-1) || !isDigit(i+1)) || i == 0 && (digits[0] == '-' || digits[0] == '+') {
			return sign, "", base
		}
	}
	return sign, strings.ReplaceAll(digits, "_", ""), base
}

func parseInteger(typeName, text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	if errors.Is(err, strconv.ErrSyntax) {
		sign, digits, base := splitRadix(strings.Trim(text, spaces))
		n, err = strconv.ParseInt(sign+digits, base, bits)
	}
	if errors.Is(err, strconv.ErrRange) {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "value %s is out of range for type %s", quoted(text), typeName)
	} else if err != nil {
		return 0, badSyntax(typeName, text)
	}
	return n, nil
}

func receiveInteger(typeName string, data []byte, size int) (int64, error) {
	if len(data) != size {
		return 0, badBinary(typeName)
	}
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n, nil
}

func appendInteger(dst []byte, n int64, size int) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

func integerCodec(typeName string, size int) codec {
	return codec{
		parse: func(text string, _ *Env) (Value, error) {
			n, err := parseInteger(typeName, text, 8*size)
			return Value{Int: n}, err
		},
		format: formatInteger,
		receive: func(data []byte) (Value, error) {
			n, err := receiveInteger(typeName, data, size)
			return Value{Int: n}, err
		},
		send:    func(dst []byte, v Value) []byte { return appendInteger(dst, v.Int, size) },
		compare: compareInts,
	}
}

var oidCodec = codec{
	parse: func(text string, _ *Env) (Value, error) {
		n, err := parseInteger("oid", text, 33)
		if n < math.MinInt32 {
			return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "value %s is out of range for type oid", quoted(text))
		}
		return Value{Int: int64(uint32(n))}, err
	},
	format: formatInteger,
	receive: func(data []byte) (Value, error) {
		n, err := receiveInteger("oid", data, 4)
		return Value{Int: int64(uint32(n))}, err
	},
	send:    func(dst []byte, v Value) []byte { return appendInteger(dst, v.Int, 4) },
	compare: compareInts,
}

// compareFloats puts NaN above everything and equal to itself.
func compareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// appendFloat writes the shortest digits that read back exactly, with an exponent outside PostgreSQL's fixed range.
func appendFloat(dst []byte, f float64, bits int) []byte {
	limit := 1e15
	if bits == 32 {
		limit = 1e6
	}
	switch magnitude := math.Abs(f); {
	case math.IsInf(f, 0):
		return append(dst, "-Infinity"[max(int(math.Copysign(1, f)), 0):]...)
	case magnitude == 0, magnitude >= 1e-4 && magnitude < limit:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'e', -1, bits); bytes.HasSuffix(dst[start:], []byte("1e-04")) {
		return strconv.AppendFloat(dst[:start], f, 'f', -1, bits) // the float32 nearest to 0.0001 is just below it
	}
	for isHalfway(dst[start:], f, bits) {
		mantissa, _, _ := bytes.Cut(bytes.TrimPrefix(dst[start:], []byte("-")), []byte("e"))
		dst = strconv.AppendFloat(dst[:start], f, 'e', max(len(mantissa)-1, 1), bits) // one digit more
	}
	return dst
}

// isHalfway reports whether a decimal lies exactly between a float and its neighbour. Such a decimal reads
// back only thanks to the rule for ties, so PostgreSQL does not print it. Only large floats have one so short.
func isHalfway(decimal []byte, f float64, bits int) bool {
	precision := uint(53)
	if bits == 32 {
		precision = 24
	}
	if !(math.Abs(f) >= float64(uint64(1)<<precision)) {
		return false
	}
	exact, _ := new(big.Rat).SetString(string(decimal))
	return new(big.Float).SetInt(exact.Num()).MinPrec() == precision+1
}

// parseFloat returns strconv's errors.
func parseFloat(text string, bits int) (float64, error) {
	f, err := strconv.ParseFloat(text, bits)
	if strings.IndexByte(text, '_') >= 0 {
		return 0, strconv.ErrSyntax
	} else if err != nil && (strings.EqualFold(text, "-nan") || strings.EqualFold(text, "+nan")) {
		return math.NaN(), nil // C's printf writes these
	}
	return f, err
}

// quietNaN has the bits of C's NaN, from which Go's differ.
const quietNaN = 0x7ff8 << 48

func floatCodec(typeName string, bits int) codec {
	return codec{
		parse: func(text string, _ *Env) (Value, error) {
			trimmed := strings.Trim(text, spaces)
			f, err := parseFloat(trimmed, bits)
			if err == nil && f == 0 {
				if mantissa, _, _ := strings.Cut(strings.ToLower(trimmed), "e"); strings.ContainsAny(mantissa, "123456789") {
					err = strconv.ErrRange
				}
			}
			if errors.Is(err, strconv.ErrRange) {
				return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s is out of range for type %s", quoted(text), typeName)
			} else if err != nil {
				return Null, badSyntax(typeName, text)
			}
			return FloatValue(f), nil
		},
		format: func(dst []byte, v Value, _ *Env) []byte {
			if bits == 32 {
				return appendFloat32(dst, float32(v.Float()))
			}
			return appendFloat(dst, v.Float(), bits)
		},
		receive: func(data []byte) (Value, error) {
			n, err := receiveInteger(typeName, data, bits/8)
			if bits == 32 {
				return FloatValue(float64(math.Float32frombits(uint32(n)))), err
			}
			return Value{Int: n}, err
		},
		send: func(dst []byte, v Value) []byte {
			if bits == 32 {
				return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
			}
			if math.IsNaN(v.Float()) {
				v.Int = quietNaN
			}
			return appendInteger(dst, v.Int, 8)
		},
		compare: func(a, b Value) int { return compareFloats(a.Float(), b.Float()) },
	}
}
