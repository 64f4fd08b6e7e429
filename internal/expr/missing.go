package expr

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// signatureList holds the functions, operators and casts of PostgreSQL and pgvector, so that what we lack can
// be told from a mistake. A line is a kind, a name and its signatures, which | separates. An argument type
// ends in ? if it has a default, and in + if it is variadic. TestSignatureList in the interop tests writes it.
//
//go:embed postgres_signatures.txt
var signatureList string

// postgresSignatures is keyed by kind and name, such as "operator +".
var postgresSignatures = sync.OnceValue(func() map[string][]string {
	all := map[string][]string{}
	for line := range strings.Lines(signatureList) {
		words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		all[words[0]+" "+words[1]] = strings.Split(words[2], "|")
	}
	return all
})

// IsMissingCast reports whether PostgreSQL has a cast that we lack.
func IsMissingCast(from, to pgtypes.Type) bool {
	return !CanCast(from, to, Explicit) && slices.Contains(postgresSignatures()["cast "+from.Info().Name], to.Info().Name)
}

// Diagnose returns the SQLSTATE for a call that none of our overloads fits: FeatureNotSupported if PostgreSQL
// may accept it, and otherwise the one that PostgreSQL gives.
func Diagnose(name string, form Form, args []pgtypes.Type) sqlerr.Code {
	kind := "function "
	if form == OperatorForm {
		kind = "operator "
	}
	var fitting [][]string
	for _, signature := range postgresSignatures()[kind+name] {
		if wanted, ok := spellOut(signature, len(args)); ok && fitsSignature(args, wanted) {
			fitting = append(fitting, wanted)
		}
	}
	isUndetermined := func(wanted []string) bool {
		items, compatible := polymorphicTypes(args, wanted)
		return len(items)+len(compatible) == 0 && (slices.Contains(wanted, "anyarray") || slices.Contains(wanted, "anyelement"))
	}
	switch {
	case len(fitting) == 0:
		return sqlerr.UndefinedFunction
	case !slices.ContainsFunc(fitting, isUndetermined):
		return sqlerr.FeatureNotSupported
	case len(fitting) == 1:
		return sqlerr.DatatypeMismatch
	case len(Overloads(name, form)) > 0 && !slices.ContainsFunc(fitting, func(wanted []string) bool { return slices.Contains(wanted, "text") }):
		return sqlerr.AmbiguousFunction
	}
	return sqlerr.FeatureNotSupported
}

// spellOut returns a signature's types for a number of arguments.
func spellOut(signature string, count int) (wanted []string, ok bool) {
	for _, word := range strings.FieldsFunc(signature, func(c rune) bool { return c == ',' || c == '-' }) {
		name := strings.TrimRight(word, "?+")
		if len(wanted) == count {
			return wanted, strings.HasSuffix(word, "?")
		} else if strings.Contains(word, "+") {
			return append(wanted, slices.Repeat([]string{name}, count-len(wanted))...), true
		}
		wanted = append(wanted, name)
	}
	return wanted, len(wanted) == count
}

func fitsSignature(args types, wanted []string) bool {
	items, compatible := polymorphicTypes(args, wanted)
	if _, _, ok := CommonType(compatible); !ok || slices.ContainsFunc(items, func(item pgtypes.Type) bool { return !item.Is(items[0]) }) {
		return false
	}
	return slices.EqualFunc(args, wanted, fitsTypeName)
}

func fitsTypeName(arg pgtypes.Type, wanted string) bool {
	switch {
	case arg.Is(pgtypes.Unknown), wanted == arg.Info().Name, wanted == "any", wanted == "anyelement", wanted == "anycompatible":
		return true
	case wanted == "anyarray", wanted == "anycompatiblearray":
		return arg.IsArray()
	case wanted == "anynonarray":
		return !arg.IsArray()
	case arg.IsArray() && wanted[0] == '_':
		return fitsTypeName(arg.Elem(), wanted[1:])
	}
	return slices.Contains(postgresSignatures()["implicit "+arg.Info().Name], wanted)
}

// polymorphicTypes returns the known item types that must be the same, and those that need only a common type.
func polymorphicTypes(args types, wanted []string) (same, compatible types) {
	for i, arg := range args {
		if wanted[i] == "any" || !strings.HasPrefix(wanted[i], "any") || arg.Is(pgtypes.Unknown) {
			continue
		} else if arg.IsArray() && (wanted[i] == "anyarray" || wanted[i] == "anycompatiblearray") {
			arg = arg.Elem()
		}
		if strings.HasPrefix(wanted[i], "anycompatible") {
			compatible = append(compatible, arg)
		} else {
			same = append(same, arg)
		}
	}
	return same, compatible
}
