package expr

import (
	"strconv"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func isBits(t pgtypes.Type) bool { return t.Info().Category == 'V' }

// bitsOf returns a bit string of some length.
func bitsOf(length int, isSet func(at int) bool) value {
	bits := make([]byte, length)
	for i := range bits {
		bits[i] = byte('0' + pgtypes.BoolValue(isSet(i)).Int)
	}
	return value{Text: string(bits)}
}

func addBits(t table) {
	bit, integer := pgtypes.Bit, pgtypes.Int4
	one, pair := types{bit}, types{bit, bit}
	for name, combine := range map[string]func(a, b bool) bool{
		"&": func(a, b bool) bool { return a && b }, "|": func(a, b bool) bool { return a || b }, "#": func(a, b bool) bool { return a != b },
	} {
		t.operator(name, pair, bit, binary(func(a, b value) (value, error) {
			if len(a.Text) != len(b.Text) {
				return a, sqlerr.New(sqlerr.StringDataLengthMismatch, "cannot combine bit strings of different sizes")
			}
			return bitsOf(len(a.Text), func(at int) bool { return combine(a.Text[at] == '1', b.Text[at] == '1') }), nil
		}))
	}
	t.operator("~", one, bit, unary(func(a value) (value, error) {
		return bitsOf(len(a.Text), func(at int) bool { return a.Text[at] == '0' }), nil
	}))
	for name, sign := range map[string]int{"<<": 1, ">>": -1} {
		t.operator(name, types{bit, integer}, bit, binary(func(a, b value) (value, error) {
			return bitsOf(len(a.Text), func(at int) bool {
				from := at + sign*int(b.Int)
				return from >= 0 && from < len(a.Text) && a.Text[from] == '1'
			}), nil
		}))
	}
	t.operator("||", types{pgtypes.Varbit, pgtypes.Varbit}, pgtypes.Varbit, binary(func(a, b value) (value, error) { return sizedText(a.Text + b.Text) }))
	for _, name := range []string{"length", "bit_length"} {
		t.function(name, one, integer, unary(func(a value) (value, error) { return value{Int: int64(len(a.Text))}, nil }))
	}
	t.function("bit_count", one, pgtypes.Int8, unary(func(a value) (value, error) { return value{Int: int64(strings.Count(a.Text, "1"))}, nil }))
	addBinaryVectors(t)
}

// addBinaryVectors adds what pgvector does with bit strings.
func addBinaryVectors(t table) {
	for _, vector := range (types{pgtypes.Vector, pgtypes.Halfvec}) {
		t.function("binary_quantize", types{vector}, pgtypes.Bit, unary(func(a value) (value, error) {
			return bitsOf(len(a.Vector()), func(at int) bool { return a.Vector()[at] > 0 }), nil
		}))
	}
	distance := func(operator, function string, measure func(both, either float64) float64) {
		run := binary(func(a, b value) (value, error) {
			if len(a.Text) != len(b.Text) {
				return a, sqlerr.New(sqlerr.DataException, "different bit lengths %d and %d", len(a.Text), len(b.Text))
			}
			both, either := 0, 0
			for i := range len(a.Text) {
				both, either = both+int(a.Text[i]&b.Text[i]&1), either+int((a.Text[i]|b.Text[i])&1)
			}
			return pgtypes.FloatValue(measure(float64(both), float64(either))), nil
		})
		t.operator(operator, types{pgtypes.Bit, pgtypes.Bit}, pgtypes.Float8, run)
		t.function(function, types{pgtypes.Bit, pgtypes.Bit}, pgtypes.Float8, run)
	}
	distance("<~>", "hamming_distance", func(both, either float64) float64 { return either - both })
	distance("<%>", "jaccard_distance", func(both, either float64) float64 { return 1 - both/max(either, 1) })
}

// bitCast holds the casts between the two types of bit string, and between bit and the integers, in two's complement.
func bitCast(from, to pgtypes.Type) (conversion, Coercion) {
	isWord := func(t pgtypes.Type) bool { return t.Is(pgtypes.Int4) || t.Is(pgtypes.Int8) }
	switch {
	case isBits(from) && isBits(to):
		return unchanged, Implicit
	case isWord(from) && to.Is(pgtypes.Bit):
		length := max(int(to.Mod), 1)
		return func(_ *Env, v value) (value, error) {
			return bitsOf(length, func(at int) bool { return v.Int>>(length-1-at)&1 == 1 }), nil
		}, Explicit
	case from.Is(pgtypes.Bit) && isWord(to):
		width := 8 * int(to.Info().Size)
		return func(_ *Env, v value) (value, error) {
			n, err := strconv.ParseUint("0"+v.Text, 2, 64)
			return integerOf(to, int64(n)<<(64-width)>>(64-width), err == nil && len(v.Text) <= width)
		}, Explicit
	}
	return nil, never
}
