package expr

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func addBinaryStrings(t table) {
	text, bytea := pgtypes.Text, pgtypes.Bytea
	for _, input := range (types{text, bytea}) {
		t.function("md5", types{input}, text, unary(func(a value) (value, error) {
			sum := md5.Sum([]byte(a.Text))
			return value{Text: hex.EncodeToString(sum[:])}, nil
		}))
	}
	for name, begin := range map[string]func() hash.Hash{"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New} {
		t.function(name, types{bytea}, bytea, unary(func(a value) (value, error) {
			digest := begin()
			digest.Write([]byte(a.Text))
			return value{Text: string(digest.Sum(nil))}, nil
		}))
	}
	t.function("encode", types{bytea, text}, text, binary(encodeBytes))
	t.function("decode", types{text, text}, bytea, binary(decodeBytes))
	for name, base := range map[string]int{"to_bin": 2, "to_oct": 8, "to_hex": 16} {
		for integer, mask := range map[pgtypes.Type]uint64{pgtypes.Int4: 1<<32 - 1, pgtypes.Int8: 1<<64 - 1} {
			t.function(name, types{integer}, text, unary(func(a value) (value, error) {
				return value{Text: strconv.FormatUint(uint64(a.Int)&mask, base)}, nil
			}))
		}
	}
	addByteAccess(t, "byte", pgtypes.Int4, 8)
	addByteAccess(t, "bit", pgtypes.Int8, 1)
	t.function("bit_count", types{bytea}, pgtypes.Int8, unary(func(a value) (count value, _ error) {
		for _, c := range []byte(a.Text) {
			count.Int += int64(bits.OnesCount8(c))
		}
		return count, nil
	}))
	addEncodings(t)
}

// addByteAccess adds the functions that read and write a field of some bits. Bits count from the low end of each byte.
func addByteAccess(t table, unit string, index pgtypes.Type, width int64) {
	mask := int64(1)<<width - 1
	locate := func(data string, n int64) (at, shift int64, err error) {
		if count := 8 * int64(len(data)) / width; n < 0 || n >= count {
			return 0, 0, sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", n, count-1)
		}
		return n * width / 8, n * width % 8, nil
	}
	t.function("get_"+unit, types{pgtypes.Bytea, index}, pgtypes.Int4, binary(func(a, n value) (value, error) {
		at, shift, err := locate(a.Text, n.Int)
		if err != nil {
			return a, err
		}
		return value{Int: int64(a.Text[at]) >> shift & mask}, nil
	}))
	t.function("set_"+unit, types{pgtypes.Bytea, index, pgtypes.Int4}, pgtypes.Bytea, func(_ *Env, args []value) (value, error) {
		at, shift, err := locate(args[0].Text, args[1].Int)
		if err != nil {
			return pgtypes.Null, err
		} else if width == 1 && args[2].Int&^1 != 0 {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "new bit must be 0 or 1")
		}
		data := []byte(args[0].Text)
		data[at] = data[at]&^byte(mask<<shift) | byte(args[2].Int<<shift)
		return value{Text: string(data)}, nil
	})
}

func errUnknownFormat(format value) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized encoding: %q", format.Text).WithHint("The formats are base64, escape and hex.")
}

func encodeBytes(data, format value) (value, error) {
	var out boundedText
	switch strings.ToLower(format.Text) {
	case "hex":
		out.write(hex.EncodeToString([]byte(data.Text)))
	case "base64":
		const bytesPerLine = 57
		for line := range slices.Chunk([]byte(data.Text), bytesPerLine) {
			out.write(base64.StdEncoding.EncodeToString(line))
			out.repeat("\n", int64(len(line)/bytesPerLine))
		}
	case "escape":
		for i, c := range []byte(data.Text) {
			if c == 0 || c > unicode.MaxASCII {
				out.write(fmt.Sprintf(`\%03o`, c))
			} else if out.write(data.Text[i : i+1]); c == '\\' {
				out.write(`\`)
			}
		}
	default:
		return data, errUnknownFormat(format)
	}
	return out.result()
}

func decodeBytes(text, format value) (value, error) {
	switch strings.ToLower(format.Text) {
	case "hex":
		return pgtypes.Bytea.Info().Parse(`\x`+text.Text, nil)
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(strings.ReplaceAll(text.Text, " ", ""), "\t", ""))
		if err != nil {
			return text, sqlerr.New(sqlerr.InvalidParameterValue, "invalid base64 sequence")
		}
		return value{Text: string(data)}, nil
	case "escape":
		// A leading blank keeps the parser from taking \x for the hex format.
		data, err := pgtypes.Bytea.Info().Parse(" "+text.Text, nil)
		return value{Text: strings.TrimPrefix(data.Text, " ")}, err
	}
	return text, errUnknownFormat(format)
}

func addEncodings(t table) {
	text, bytea, name := pgtypes.Text, pgtypes.Bytea, pgtypes.Name
	t.function("convert_from", types{bytea, name}, text, binary(fromEncoding))
	t.function("convert_to", types{text, name}, bytea, binary(toEncoding))
	t.function("convert", types{bytea, name, name}, bytea, func(_ *Env, args []value) (value, error) {
		decoded, err := fromEncoding(args[0], args[1])
		if err != nil {
			return decoded, err
		}
		return toEncoding(decoded, args[2])
	})
	normalising := func(name string, result pgtypes.Type, run func(form norm.Form, text string) value) {
		t.function(name, types{text, text}, result, binary(func(a, formName value) (value, error) {
			at := slices.Index([]string{norm.NFC: "NFC", norm.NFD: "NFD", norm.NFKC: "NFKC", norm.NFKD: "NFKD"}, strings.ToUpper(formName.Text))
			if at < 0 {
				return a, sqlerr.New(sqlerr.InvalidParameterValue, "invalid normalization form: %s", formName.Text)
			}
			v := run(norm.Form(at), a.Text)
			return v, checkTextSize(int64(len(v.Text)))
		})).Defaults = []value{{Text: "NFC"}}
	}
	normalising("normalize", text, func(form norm.Form, text string) value { return value{Text: form.String(text)} })
	normalising("is_normalized", pgtypes.Bool, func(form norm.Form, text string) value { return pgtypes.BoolValue(form.IsNormalString(text)) })
}

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)
	otherEncodings  = regexp.MustCompile(`^(big5|euc|gb|iso8859|johab|koi8|latin|mule|s(hift)?jis|uhc|win)`)
)

// isLatin1 tells apart the two encodings that are supported. SQL_ASCII means no conversion.
func isLatin1(encoding value) (bool, error) {
	switch name := notAlphanumeric.ReplaceAllString(strings.ToLower(encoding.Text), ""); {
	case name == "utf8" || name == "unicode" || name == "sqlascii":
		return false, nil
	case name == "latin1" || name == "iso88591":
		return true, nil
	case otherEncodings.MatchString(name):
		return false, sqlerr.Unsupported("the encoding %s is not supported", encoding.Text)
	}
	return false, sqlerr.New(sqlerr.InvalidParameterValue, "invalid encoding name %q", encoding.Text)
}

func fromEncoding(data, encoding value) (value, error) {
	latin1, err := isLatin1(encoding)
	if err != nil {
		return data, err
	} else if latin1 {
		data.Text = fromLatin1(data.Text)
	}
	return data, cmp.Or(pgtypes.CheckEncoding(data.Text), checkTextSize(int64(len(data.Text))))
}

func toEncoding(text, encoding value) (value, error) {
	if latin1, err := isLatin1(encoding); !latin1 {
		return text, err
	}
	return toLatin1(text.Text)
}

// fromLatin1 makes a character of each byte.
func fromLatin1(data string) string {
	var out strings.Builder
	for _, c := range []byte(data) {
		out.WriteRune(rune(c))
	}
	return out.String()
}

func toLatin1(text string) (value, error) {
	data := make([]byte, 0, len(text))
	for _, c := range text {
		if c > unicode.MaxLatin1 {
			return pgtypes.Null, sqlerr.New(sqlerr.UntranslatableCharacter, `character %q has no equivalent in encoding "LATIN1"`, c)
		}
		data = append(data, byte(c))
	}
	return value{Text: string(data)}, nil
}
