package jsontext

import (
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

const (
	// MaxSize is PostgreSQL's limit on a jsonb value, here applied to the text.
	MaxSize = 1<<28 - 1
	// maxDepth is what encoding/json accepts. It bounds the stack of every function that recurses.
	maxDepth = 10000
)

// CheckSize refuses a length beyond MaxSize.
func CheckSize(length int) error {
	if length > MaxSize {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a JSON value exceeds the maximum of %d bytes", MaxSize)
	}
	return nil
}

// CheckLimits refuses a value that was built too long or too deep.
func CheckLimits(text string) error {
	if len(text) > 2*maxDepth && !KindOf(Trim(text)).IsScalar() {
		if _, depth := containerLength(text); depth > maxDepth {
			return sqlerr.New(sqlerr.StatementTooComplex, "a JSON value cannot nest more than %d levels", maxDepth)
		}
	}
	return CheckSize(len(text))
}

// Pair is a member of an object. The key is in its quotes.
type Pair struct{ Key, Value string }

// Pairs returns the members of an object.
func Pairs(object string) (pairs []Pair) {
	for key, value := range Members(object) {
		pairs = append(pairs, Pair{key, value})
	}
	return pairs
}

// ArrayOf joins elements that are in the normal form.
func ArrayOf(elements []string) string { return "[" + strings.Join(elements, ", ") + "]" }

// ObjectOf joins members that are in the normal form, keeping the last for each key. It reorders pairs.
func ObjectOf(pairs []Pair) string {
	slices.SortStableFunc(pairs, func(a, b Pair) int { return CompareKeys(a.Key, b.Key) })
	var object strings.Builder
	object.WriteByte('{')
	for i, pair := range pairs {
		if i+1 < len(pairs) && pairs[i+1].Key == pair.Key {
			continue
		} else if object.Len() > 1 {
			object.WriteString(", ")
		}
		object.WriteString(pair.Key)
		object.WriteString(": ")
		object.WriteString(pair.Value)
	}
	object.WriteByte('}')
	return object.String()
}

// Pretty indents a value that is in the normal form, as jsonb_pretty does.
func Pretty(text string) (string, error) {
	var pretty []byte
	depth := 0
	newLine := func() { pretty = append(append(pretty, '\n'), strings.Repeat("    ", depth)...) }
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			length := stringLength(text[i:])
			pretty, i = append(pretty, text[i:i+length]...), i+length-1
		case '[', '{':
			if pretty, depth = append(pretty, c), depth+1; !IsEnd(text[i+1:]) {
				newLine()
			}
		case ']', '}':
			depth--
			newLine()
			pretty = append(pretty, c)
		case ',':
			pretty, i = append(pretty, c), i+1
			newLine()
		default:
			pretty = append(pretty, c)
		}
		if err := CheckSize(len(pretty)); err != nil {
			return "", err
		}
	}
	return string(pretty), nil
}

// Stripper removes the members whose value is null, at every depth.
type Stripper struct {
	// Comma and Colon are the separators to write.
	Comma, Colon string
	// InArrays also removes null elements.
	InArrays bool
}

// Append appends the stripped value with which a text starts, and returns what follows it.
func (s Stripper) Append(dst []byte, text string) (_ []byte, rest string, err error) {
	kind := KindOf(text)
	if kind.IsScalar() {
		if text, rest = Cut(text); kind == String {
			dst, err = AppendRequoted(dst, text)
			return dst, rest, err
		}
		return append(dst, text...), rest, nil
	}
	dst = append(dst, text[0])
	start := len(dst)
	for rest = Next(text[1:]); !IsEnd(rest); rest = Next(rest) {
		before := len(dst)
		if before > start {
			dst = append(dst, s.Comma...)
		}
		if kind == Object {
			if dst, rest, err = s.Append(dst, rest); err != nil {
				return nil, "", err
			}
			dst, rest = append(dst, s.Colon...), Next(rest)
		}
		isDropped := KindOf(rest) == Null && (kind == Object || s.InArrays)
		if dst, rest, err = s.Append(dst, rest); err != nil {
			return nil, "", err
		} else if isDropped {
			dst = dst[:before]
		}
	}
	return append(dst, rest[0]), rest[1:], nil
}
