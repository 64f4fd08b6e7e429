package jsontext

import (
	"context"
	"strings"
)

// Contains is the @> operator on values in the normal form. The answer means nothing once ctx has ended.
func Contains(ctx context.Context, whole, part string) bool {
	if KindOf(whole) == Array && KindOf(part).IsScalar() {
		return hasElement(ctx, whole, part) // only at the top level
	}
	return contains(ctx, whole, part)
}

func contains(ctx context.Context, whole, part string) bool {
	switch kind := KindOf(part); {
	case kind != KindOf(whole):
		return false
	case kind == Number:
		return withoutScale(whole) == withoutScale(part)
	case kind.IsScalar():
		return whole == part
	case kind == Object:
		return hasMembers(ctx, whole, part)
	}
	for element := range Elements(part) {
		if ctx.Err() != nil || !hasElement(ctx, whole, element) {
			return false
		}
	}
	return true
}

func withoutScale(number string) string {
	if strings.IndexByte(number, '.') < 0 {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

func hasElement(ctx context.Context, array, part string) bool {
	for element := range Elements(array) {
		if contains(ctx, element, part) {
			return true
		}
	}
	return false
}

// hasMembers reads each object once, since their keys are in the same order.
func hasMembers(ctx context.Context, whole, part string) bool {
	rest := whole[1:]
	for wantedKey, wanted := range Members(part) {
		var key, value string
		for key != wantedKey {
			if rest = Next(rest); IsEnd(rest) {
				return false
			}
			key, rest = Cut(rest)
			value, rest = Cut(Next(rest))
		}
		if ctx.Err() != nil || !contains(ctx, value, wanted) {
			return false
		}
	}
	return true
}

// Exists is the ? operator: whether a text is a key of an object, an element of an array, or the value itself.
func Exists(text, key string) bool {
	switch KindOf(text) {
	case Object:
		return Member(text, key, true) != ""
	case Array:
		for element := range Elements(text) {
			if spells(element, key) {
				return true
			}
		}
	}
	return spells(text, key)
}
