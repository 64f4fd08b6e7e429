package sqlplan

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// minLiftedBytes is the length from which a literal is seldom sent twice.
	minLiftedBytes = 64
	// maxLifted bounds the literals of a statement. A batch of many is better off as it is.
	maxLifted = 8
)

// LiftVectors returns text with a parameter in place of each long literal that starts with "[", and those
// literals in the order of the parameters. Equal ones share a parameter. It finds none in a text with
// parameters, comments or any quoting but the plain kinds. It does not check the syntax or the encoding.
func LiftVectors(text string) (template string, literals []string) {
	var out strings.Builder
	copied := 0
	for at := 0; ; {
		plain := strings.IndexAny(text[at:], `'"`)
		if plain < 0 {
			plain = len(text) - at
		}
		if between := text[at : at+plain]; strings.Contains(between, "$") || strings.Contains(between, "--") || strings.Contains(between, "/*") {
			return text, nil
		} else if at += plain; at == len(text) {
			break
		}
		// A doubled quote reads as two strings side by side, of which neither is lifted.
		quote, start := text[at], at
		inside, _, isClosed := strings.Cut(text[at+1:], string(quote))
		if at += len(inside) + 2; !isClosed || strings.Contains(inside, `\`) {
			return text, nil
		} else if quote != '\'' || len(inside) < minLiftedBytes || inside[0] != '[' || start == 0 || !strings.ContainsRune(" \t\n(,=>", rune(text[start-1])) ||
			strings.HasPrefix(text[at:], "'") {
			continue
		}
		if !slices.Contains(literals, inside) {
			if literals = append(literals, inside); len(literals) > maxLifted {
				return text, nil
			}
		}
		out.WriteString(text[copied:start] + " $" + strconv.Itoa(slices.Index(literals, inside)+1) + " ")
		copied = at
	}
	if literals == nil {
		return text, nil
	}
	return out.String() + text[copied:], literals
}
