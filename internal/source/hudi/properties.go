package hudi

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// properties is the contents of a Java properties file.
type properties map[string]string

func (p properties) isOn(key string) bool {
	return strings.EqualFold(strings.TrimSpace(p[key]), "true")
}

// names splits a list of fields.
func (p properties) names(key string) []string {
	return strings.FieldsFunc(p[key], func(r rune) bool { return r == ',' || r == ' ' })
}

const blanks = " \t\f"

func parseProperties(data []byte) properties {
	parsed, line := properties{}, ""
	for part := range strings.Lines(string(data) + "\n\n") {
		part = strings.TrimLeft(strings.TrimRight(part, "\r\n"), blanks)
		if line == "" && (part == "" || part[0] == '#' || part[0] == '!') {
			continue
		} else if line += part; (len(part)-len(strings.TrimRight(part, `\`)))%2 == 1 {
			line = line[:len(line)-1]
			continue
		}
		end := 0
		for ; end < len(line) && !strings.ContainsRune("=:"+blanks, rune(line[end])); end++ {
			if line[end] == '\\' {
				end++
			}
		}
		end = min(end, len(line))
		value := strings.TrimLeft(line[end:], blanks)
		if value != "" && (value[0] == '=' || value[0] == ':') {
			value = strings.TrimLeft(value[1:], blanks)
		}
		parsed[unescape(line[:end])], line = unescape(value), ""
	}
	return parsed
}

var controls = map[byte]uint16{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f'}

// unescape takes the bytes for Latin-1, as Java does.
func unescape(text string) string {
	units := make([]uint16, 0, len(text))
	for i := 0; i < len(text); i++ {
		unit := uint16(text[i])
		if unit == '\\' && i+1 < len(text) {
			i++
			if unit = controls[text[i]]; unit == 0 {
				unit = uint16(text[i])
			}
			if code, err := strconv.ParseUint(text[i+1:min(i+5, len(text))], 16, 16); text[i] == 'u' && err == nil {
				unit, i = uint16(code), i+4
			}
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

func escape(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&escaped, `\u%04X`, unit)
		case strings.ContainsRune(`\=:#! `, rune(unit)):
			escaped.WriteByte('\\')
			fallthrough
		default:
			escaped.WriteByte(byte(unit))
		}
	}
	return escaped.String()
}

func (p properties) encode() (data []byte) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		data = fmt.Appendf(data, "%s=%s\n", escape(key), escape(p[key]))
	}
	return data
}
