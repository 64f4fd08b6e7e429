package tabledef

import (
	"regexp"
	"strings"

	"lancegate/internal/sqlerr"
)

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s."]+))\s*(\.|$)`)

// ParseName reads a dotted name as SQL writes it. Like a statement, it ignores the database.
func ParseName(text string) (name Name, _ error) {
	var parts []string
	for rest, more := text, true; more; {
		match := namePart.FindStringSubmatch(rest)
		if match == nil {
			return name, sqlerr.New(sqlerr.InvalidName, "invalid name syntax")
		}
		parts = append(parts, strings.ReplaceAll(match[1], `""`, `"`)+foldASCII(match[2]))
		rest, more = rest[len(match[0]):], match[3] != ""
	}
	if len(parts) > 3 {
		return name, sqlerr.New(sqlerr.SyntaxError, "improper qualified name (too many dotted names): %s", text)
	}
	parts = append([]string{""}, parts...)
	return Name{Schema: parts[len(parts)-2], Table: parts[len(parts)-1]}, nil
}

func foldASCII(word string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, word)
}
