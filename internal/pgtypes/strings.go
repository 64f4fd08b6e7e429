package pgtypes

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"lancegate/internal/sqlerr"
)

// CheckEncoding refuses what PostgreSQL's text cannot hold: invalid UTF-8 and zero bytes.
func CheckEncoding(text string) error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, text[i])
		}
	}
	return nil
}

// clip cuts text to at most size bytes, at the start of a character.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

func appendRaw(dst []byte, v Value) []byte { return append(dst, v.Text...) }

func compareRaw(a, b Value) int { return strings.Compare(a.Text, b.Text) }

// receiveAsText serves types whose binary form is their text.
func receiveAsText(parse func(string, *Env) (Value, error)) func([]byte) (Value, error) {
	return func(data []byte) (Value, error) {
		text := string(data)
		if err := CheckEncoding(text); err != nil {
			return Null, err
		}
		return parse(text, nil)
	}
}

func stringCodec(parse func(string, *Env) (Value, error)) codec {
	return codec{
		parse:   parse,
		format:  func(dst []byte, v Value, _ *Env) []byte { return appendRaw(dst, v) },
		receive: receiveAsText(parse),
		send:    appendRaw,
		compare: compareRaw,
	}
}

// Text sorts by its bytes, which is PostgreSQL's C collation.
var textCodec = stringCodec(func(text string, _ *Env) (Value, error) { return Value{Text: text}, nil })

func clippedCodec(size int) codec {
	return stringCodec(func(text string, _ *Env) (Value, error) { return Value{Text: clip(text, size)}, nil })
}

// charValue holds the one byte of a "char" in its text form, so that it is always valid UTF-8.
func charValue(c byte) Value {
	if c >= utf8.RuneSelf {
		return Value{Text: `\` + strconv.FormatUint(uint64(c), 8)}
	}
	return Value{Text: strings.Trim(string(rune(c)), "\x00")}
}

func charByte(text string) byte {
	if len(text) == 4 && text[0] == '\\' {
		if c, err := strconv.ParseUint(text[1:], 8, 8); err == nil {
			return byte(c)
		}
	} else if text == "" {
		return 0
	}
	return text[0]
}

var charCodec = codec{
	parse:  func(text string, _ *Env) (Value, error) { return charValue(charByte(text)), nil },
	format: textCodec.format,
	receive: func(data []byte) (Value, error) {
		c, err := receiveInteger(`"char"`, data, 1)
		return charValue(byte(c)), err
	},
	send:    func(dst []byte, v Value) []byte { return append(dst, charByte(v.Text)) },
	compare: func(a, b Value) int { return cmp.Compare(charByte(a.Text), charByte(b.Text)) },
}

// fitLength cuts a string to its modifier and returns how many characters it is short of that.
func fitLength(t Type, text string, explicit bool) (fitted string, missing int, err error) {
	missing = int(t.Mod - headerSize)
	for at := range text {
		if missing == 0 && (explicit || strings.TrimLeft(text[at:], " ") == "") {
			return text[:at], 0, nil
		} else if missing == 0 {
			return "", 0, sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", t)
		}
		missing--
	}
	return text, missing, nil
}

func varcharCodec() codec {
	c := textCodec
	c.fit = func(v Value, mod int32, explicit bool) (Value, error) {
		text, _, err := fitLength(Type{OID: Varchar.OID, Mod: mod}, v.Text, explicit)
		return Value{Text: text}, err
	}
	return c
}

func bpcharCodec() codec {
	c := textCodec
	c.fit = func(v Value, mod int32, explicit bool) (Value, error) {
		text, missing, err := fitLength(Type{OID: Bpchar.OID, Mod: mod}, v.Text, explicit)
		return Value{Text: text + strings.Repeat(" ", missing)}, err
	}
	c.compare = func(a, b Value) int {
		return strings.Compare(strings.TrimRight(a.Text, " "), strings.TrimRight(b.Text, " "))
	}
	return c
}

func parseBytea(text string, _ *Env) (Value, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		var data []byte
		for group := range strings.FieldsSeq(digits) {
			var err error
			if data, err = hex.AppendDecode(data, []byte(group)); err != nil {
				return Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: %s", strings.TrimPrefix(err.Error(), "encoding/hex: "))
			}
		}
		return Value{Text: viewString(data)}, nil
	}
	data := make([]byte, 0, len(text))
	for rest := text; rest != ""; {
		if rest[0] != '\\' {
			data, rest = append(data, rest[0]), rest[1:]
		} else if strings.HasPrefix(rest, `\\`) {
			data, rest = append(data, '\\'), rest[2:]
		} else if octal, err := strconv.ParseUint(rest[1:min(4, len(rest))], 8, 8); err == nil && len(rest) >= 4 {
			data, rest = append(data, byte(octal)), rest[4:]
		} else {
			return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
	}
	return Value{Text: viewString(data)}, nil
}

var byteaCodec = codec{
	parse: parseBytea,
	format: func(dst []byte, v Value, _ *Env) []byte {
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.Text))
	},
	receive: func(data []byte) (Value, error) { return Value{Text: string(data)}, nil },
	send:    appendRaw,
	compare: compareRaw,
}

const uuidSize = 16

// parseUUID allows braces, and a hyphen after any group of four digits.
func parseUUID(text string, _ *Env) (Value, error) {
	rest := text
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = rest[1 : len(rest)-1]
	}
	var (
		data []byte
		err  error
	)
	for len(rest) >= 4 && len(data) < uuidSize && err == nil {
		if data, err = hex.AppendDecode(data, []byte(rest[:4])); len(data) < uuidSize {
			rest = strings.TrimPrefix(rest[4:], "-")
		} else {
			rest = rest[4:]
		}
	}
	if err != nil || rest != "" || len(data) != uuidSize {
		return Null, badSyntax("uuid", text)
	}
	return Value{Text: viewString(data)}, nil
}

var uuidCodec = codec{
	parse: parseUUID,
	format: func(dst []byte, v Value, _ *Env) []byte {
		start := 0
		for _, end := range []int{4, 6, 8, 10, uuidSize} {
			dst, start = append(hex.AppendEncode(dst, []byte(v.Text[start:end])), '-'), end
		}
		return dst[:len(dst)-1]
	},
	receive: func(data []byte) (Value, error) {
		if len(data) != uuidSize {
			return Null, badBinary("uuid")
		}
		return Value{Text: string(data)}, nil
	},
	send:    appendRaw,
	compare: compareRaw,
}
