package pgtypes

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

// bitCodec holds a bit string as its text, a 0 or a 1 for each bit, which also sorts as it should.
func bitCodec(varying bool) codec {
	c := stringCodec(parseBits)
	c.receive, c.send = receiveBits, appendBits
	c.fit = func(v Value, mod int32, explicit bool) (Value, error) {
		missing := int(mod) - len(v.Text)
		switch {
		case missing == 0 || missing > 0 && varying:
			return v, nil
		case explicit:
			return Value{Text: v.Text[:min(len(v.Text), int(mod))] + strings.Repeat("0", max(missing, 0))}, nil
		case varying:
			return v, sqlerr.New(sqlerr.StringDataRightTruncation, "bit string too long for type bit varying(%d)", mod)
		}
		return v, sqlerr.New(sqlerr.StringDataLengthMismatch, "bit string length %d does not match type bit(%d)", len(v.Text), mod)
	}
	return c
}

// parseBits reads binary digits, which a b may precede, or hexadecimal ones after an x.
func parseBits(text string, _ *Env) (Value, error) {
	if len(text) > maxStringLength {
		return Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "the text of a bit string cannot exceed %d digits", maxStringLength)
	}
	switch prefix := strings.ToLower(text[:min(len(text), 1)]); prefix {
	case "b":
		text = text[1:]
	case "x":
		var bits []byte
		for _, c := range text[1:] {
			digit, err := strconv.ParseUint(string(c), 16, 4)
			if err != nil {
				return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a valid hexadecimal digit", string(c))
			}
			bits = fmt.Appendf(bits, "%04b", digit)
		}
		return Value{Text: string(bits)}, nil
	}
	if rest := strings.TrimLeft(text, "01"); rest != "" {
		return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a valid binary digit", string([]rune(rest)[0]))
	}
	return Value{Text: text}, nil
}

func receiveBits(data []byte) (Value, error) {
	if len(data) < 4 || (int64(binary.BigEndian.Uint32(data))+7)/8 != int64(len(data)-4) {
		return Null, badBinary("bit")
	}
	bits := make([]byte, binary.BigEndian.Uint32(data))
	for i := range bits {
		bits[i] = '0' + data[4+i/8]>>(7-i%8)&1
	}
	return Value{Text: string(bits)}, nil
}

func appendBits(dst []byte, v Value) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.Text)))
	for i := range len(v.Text) {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= v.Text[i] & 1 << (7 - i%8)
	}
	return dst
}
