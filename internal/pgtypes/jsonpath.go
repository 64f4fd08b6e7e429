package pgtypes

import (
	"strings"

	"github.com/theory/sqljson/path/ast"
	"github.com/theory/sqljson/path/parser"

	"lancegate/internal/sqlerr"
)

// ParseJSONPath returns the tree of a jsonpath, whose value is the text that it was given.
func ParseJSONPath(text string) (tree *ast.AST, err error) {
	const maxLength = 1 << 16 // bounds the depth of the tree
	if len(text) > maxLength {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a jsonpath cannot exceed %d bytes", maxLength)
	} else if strings.Trim(text, spaces) == "" {
		return nil, badSyntax("jsonpath", text)
	}
	defer func() {
		if recover() != nil {
			// This is how the parser reports a number that is no int64 or float64.
			tree, err = nil, sqlerr.Unsupported("a number in the jsonpath %s is not supported", quoted(text))
		}
	}()
	if tree, err = parser.Parse(text); err == nil {
		return tree, nil
	} else if strings.Contains(strings.ToLower(text), "like_regex") {
		// The parser holds patterns to Go's syntax, which lacks some of PostgreSQL's.
		return nil, sqlerr.Unsupported("the jsonpath %s is not supported", quoted(text)).WithDetail("%v.", err)
	}
	return nil, sqlerr.New(sqlerr.SyntaxError, "syntax error in the jsonpath %s", quoted(text)).WithDetail("%v.", err)
}

var jsonpathCodec = func() codec {
	c := versioned("jsonpath", stringCodec(func(text string, _ *Env) (Value, error) {
		_, err := ParseJSONPath(text)
		return Value{Text: text}, err
	}))
	c.format = func(dst []byte, v Value, _ *Env) []byte {
		// The library prints a whole float as an integer, which does not read back if it is -0 or beyond 64 bits.
		if text := printedJSONPath(v.Text); text != "" && printedJSONPath(text) == text {
			return append(dst, text...)
		}
		return append(dst, v.Text...)
	}
	c.compare = nil
	return c
}()

// printedJSONPath returns "" for text that is no path.
func printedJSONPath(text string) string {
	if tree, err := ParseJSONPath(text); err == nil {
		return tree.String()
	}
	return ""
}
