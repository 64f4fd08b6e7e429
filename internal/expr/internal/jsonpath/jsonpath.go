// Package jsonpath runs SQL/JSON paths on jsonb's text.
//
// The grammar is that of theory/sqljson. Its executor is not used, because it computes with floats
// and visits the members of an object in no fixed order.
package jsonpath

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/theory/sqljson/path/ast"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// Path is a parsed path. It is safe for concurrent use.
type Path struct {
	tree *ast.AST
	// patterns holds the pattern and flags of each like_regex that has run.
	patterns sync.Map
}

// Parse reads a path.
func Parse(text string) (*Path, error) {
	tree, err := pgtypes.ParseJSONPath(text)
	return &Path{tree: tree}, err
}

// Query is one run of a path. Its items are values in jsonb's normal form.
type Query struct {
	Path *Path
	// Root is the document, and Variables an object.
	Root, Variables string
	// Calculate applies the SQL operator or function of a name to numerics, given and returned as text.
	Calculate func(name string, operands ...string) (string, error)
	// Matches applies a regular expression with PostgreSQL's flags.
	Matches func(text, pattern, flags string) (bool, error)
}

// IsDataError reports whether an error is one that a filter or a silent query swallows.
func IsDataError(err error) bool {
	return err != nil && strings.HasPrefix(string(sqlerr.From(err).Code), "22")
}

// Items returns what the path finds, up to any error.
func (q *Query) Items(ctx context.Context) ([]string, error) {
	return q.start(ctx).collect(q.Path.tree.Root(), q.Root, false)
}

// Exists reports whether the path finds anything.
func (q *Query) Exists(ctx context.Context) (bool, error) {
	return q.start(ctx).exists(q.Path.tree.Root(), q.Root)
}

func (q *Query) start(ctx context.Context) walker {
	return walker{Query: q, usage: new(usage), stopped: ctx.Err, isLax: q.Path.tree.IsLax(), forgives: q.Path.tree.IsLax()}
}

// usage is what all the walkers of one run take together.
type usage struct {
	// held is the size of the items that are collected and still needed, and depth the levels of .** under way.
	held, depth int
}

// release forgets what was collected since held had some value.
func (u *usage) release(held int) { u.held = held }

// walker is the state at one place in a path. It is passed by value.
type walker struct {
	*Query
	*usage
	stopped func() error
	// isLax wraps and unwraps arrays as needed, and forgives says that a missing part is no error.
	isLax, forgives bool
	// current is @, and last is the last index of the array being subscripted.
	current string
	last    int
}

type sink = func(item string) error

// collect gathers the items of a path. In lax mode it can take the elements of arrays in their place.
func (w walker) collect(node ast.Node, item string, unwraps bool) (items []string, err error) {
	size := w.held
	add := func(item string) error {
		const overhead = 16
		items, size = append(items, item), size+overhead+len(item)
		w.held = size
		return jsontext.CheckSize(size)
	}
	err = w.walk(node, item, w.isLax, func(item string) error {
		if unwraps && w.isLax && jsontext.KindOf(item) == jsontext.Array {
			return eachChild(item, add)
		}
		return add(item)
	})
	return items, err
}

var errFound = errors.New("found")

// exists stops at the first item only in lax mode; a strict path must be free of errors to its end.
func (w walker) exists(node ast.Node, item string) (found bool, err error) {
	err = w.walk(node, item, w.isLax, func(string) error {
		if found = true; w.isLax {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return found, err
}

// eachChild visits the elements of an array or the values of an object.
func eachChild(item string, visit sink) error {
	switch jsontext.KindOf(item) {
	case jsontext.Array:
		for element := range jsontext.Elements(item) {
			if err := visit(element); err != nil {
				return err
			}
		}
	case jsontext.Object:
		for _, value := range jsontext.Members(item) {
			if err := visit(value); err != nil {
				return err
			}
		}
	}
	return nil
}

// mismatch is the error for a document that lacks what the path asks for.
func (w walker) mismatch(code sqlerr.Code, format string, args ...any) error {
	if w.forgives {
		return nil
	}
	return sqlerr.New(code, format, args...)
}
