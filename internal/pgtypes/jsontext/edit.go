package jsontext

import (
	"context"
	"slices"

	"lancegate/internal/sqlerr"
)

// All that this file takes and returns is in the normal form.

func invalid(message string) error { return sqlerr.New(sqlerr.InvalidParameterValue, "%s", message) }

// Concat is the || operator. It merges two objects, and otherwise takes what is no array as an array of one.
func Concat(a, b string) string {
	if KindOf(a) == Object && KindOf(b) == Object {
		return ObjectOf(append(Pairs(a), Pairs(b)...))
	}
	var parts []string
	for _, operand := range []string{a, b} {
		if KindOf(operand) != Array {
			parts = append(parts, operand)
		} else if operand != "[]" {
			parts = append(parts, operand[1:len(operand)-1])
		}
	}
	return ArrayOf(parts)
}

// WithoutKeys removes some keys from an object, or those strings from an array.
func WithoutKeys(text string, keys []string) (string, error) {
	unwanted := make(map[string]bool, len(keys))
	for _, key := range keys {
		unwanted[string(AppendString(nil, key))] = true
	}
	switch KindOf(text) {
	case Object:
		return ObjectOf(slices.DeleteFunc(Pairs(text), func(pair Pair) bool { return unwanted[pair.Key] })), nil
	case Array:
		return ArrayOf(slices.DeleteFunc(slices.Collect(Elements(text)), func(element string) bool { return unwanted[element] })), nil
	}
	return "", invalid("cannot delete from scalar")
}

// WithoutElement removes an array's element, counting from the end if the index is negative.
func WithoutElement(text string, index int) (string, error) {
	if kind := KindOf(text); kind == Object {
		return "", invalid("cannot delete from object using integer index")
	} else if kind != Array {
		return "", invalid("cannot delete from scalar")
	}
	return Edit{Action: Delete}.atIndex(slices.Collect(Elements(text)), index), nil
}

// Action is what an edit does at the end of its path.
type Action uint8

// The actions. Those from Set on add what is missing.
const (
	Delete Action = iota
	Replace
	Set
	InsertBefore
	InsertAfter
)

// Edit is a change at the end of a path.
type Edit struct {
	// Path holds nil for a NULL step, which is an error only if it is reached.
	Path   []*string
	Action Action
	Value  string
}

// Apply returns the edited value. A path that breaks off before its last step changes nothing.
func (e Edit) Apply(ctx context.Context, text string) (string, error) {
	switch {
	case KindOf(text).IsScalar() && e.Action == Delete:
		return "", invalid("cannot delete path in scalar")
	case KindOf(text).IsScalar():
		return "", invalid("cannot set path in scalar")
	case len(e.Path) == 0, len(text) == len("[]") && e.Action < Set:
		return text, nil
	}
	return e.from(ctx, text, 0)
}

func (e Edit) from(ctx context.Context, text string, level int) (_ string, err error) {
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case e.Path[level] == nil:
		return "", sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", level+1)
	case KindOf(text) == Object:
		return e.inObject(ctx, Pairs(text), level)
	case KindOf(text) != Array:
		return text, nil
	}
	index, ok := parseIndex(*e.Path[level])
	if !ok {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "path element at position %d is not an integer: %q", level+1, *e.Path[level])
	}
	elements := slices.Collect(Elements(text))
	if level == len(e.Path)-1 {
		return e.atIndex(elements, index), nil
	} else if index < 0 {
		index += len(elements)
	}
	if index >= 0 && index < len(elements) {
		elements[index], err = e.from(ctx, elements[index], level+1)
	}
	return ArrayOf(elements), err
}

func (e Edit) atIndex(elements []string, index int) string {
	if index < 0 {
		index += len(elements)
	}
	switch exists := index >= 0 && index < len(elements); {
	case !exists && e.Action < Set:
	case !exists, e.Action == InsertBefore:
		elements = slices.Insert(elements, min(max(index, 0), len(elements)), e.Value)
	case e.Action == InsertAfter:
		elements = slices.Insert(elements, index+1, e.Value)
	case e.Action == Delete:
		elements = slices.Delete(elements, index, index+1)
	default:
		elements[index] = e.Value
	}
	return ArrayOf(elements)
}

func (e Edit) inObject(ctx context.Context, pairs []Pair, level int) (_ string, err error) {
	key, isLast := string(AppendString(nil, *e.Path[level])), level == len(e.Path)-1
	switch at := slices.IndexFunc(pairs, func(pair Pair) bool { return pair.Key == key }); {
	case at < 0 && isLast && e.Action >= Set:
		pairs = append(pairs, Pair{key, e.Value})
	case at < 0:
	case !isLast:
		if pairs[at].Value, err = e.from(ctx, pairs[at].Value, level+1); err != nil {
			return "", err
		}
	case e.Action == Delete:
		pairs = slices.Delete(pairs, at, at+1)
	case e.Action >= InsertBefore:
		return "", invalid("cannot replace existing key")
	default:
		pairs[at].Value = e.Value
	}
	return ObjectOf(pairs), nil
}
