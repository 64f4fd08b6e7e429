package pgtypes

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

const (
	// headerSize is PostgreSQL's VARHDRSZ, which it adds to the modifiers of strings and numerics.
	headerSize      = 4
	maxStringLength = 10 << 20
	// MaxDimensions is pgvector's VECTOR_MAX_DIM.
	MaxDimensions = 16000
)

// missingTypes exist in PostgreSQL or pgvector, so naming one is no mistake of the user's.
var missingTypes = strings.Fields(`money cidr macaddr macaddr8 point line lseg box path polygon
	circle xml tsvector tsquery int4range int8range numrange tsrange tstzrange daterange cid xid8
	int4multirange int8multirange nummultirange tsmultirange tstzmultirange datemultirange
	refcursor cstring pg_snapshot txid_snapshot regconfig regdictionary sparsevec`)

// standardDomains holds the base types of information_schema's domains, which stand for them.
var standardDomains = map[string]string{
	"sql_identifier": "name", "character_data": "varchar", "yes_or_no": "varchar", "cardinal_number": "int4", "time_stamp": "timestamptz",
}

// Lookup resolves a type by its name in pg_type, in a schema if one is given, with the numbers in its parentheses.
func Lookup(schema, name string, modifiers []int) (Type, error) {
	if base, ok := standardDomains[name]; ok && schema == "information_schema" {
		schema, name = "", base
	}
	info := byName[name]
	if info == nil && slices.Contains(missingTypes, name) {
		return Type{}, errMissingType(name)
	}
	if info == nil || schema != "" && schema != info.Schema() {
		return Type{}, sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", strings.TrimPrefix(schema+"."+name, "."))
	}
	t := Type{OID: info.OID, Mod: -1}
	if len(modifiers) == 0 {
		return t, nil
	}
	base := t
	if t.IsArray() {
		base = t.Elem()
	}
	var err error
	t.Mod, err = modifierOf(base, modifiers)
	return t, err
}

func modifierOf(t Type, numbers []int) (int32, error) {
	invalid := func(format string, args ...any) (int32, error) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
	}
	n, name := numbers[0], t.Info().Name
	switch {
	case t.Is(IntervalType):
		return intervalModifier(numbers)
	case t.Info().fit == nil:
		return 0, sqlerr.New(sqlerr.SyntaxError, "type modifier is not allowed for type %q", name)
	case t.Is(Numeric) && len(numbers) <= 2:
		scale := append(numbers, 0)[1]
		if n < 1 || n > 1000 {
			return invalid("NUMERIC precision %d must be between 1 and 1000", n)
		} else if scale < -1000 || scale > 1000 {
			return invalid("NUMERIC scale %d must be between -1000 and 1000", scale)
		}
		return numericType(int32(n), int32(scale)).Mod, nil
	case len(numbers) > 1:
		return invalid("invalid type modifier")
	case t.IsVector() && n < 1:
		return invalid("dimensions for type %s must be at least 1", name)
	case t.IsVector() && n > MaxDimensions:
		return invalid("dimensions for type %s cannot exceed %d", name, MaxDimensions)
	case t.IsVector():
		return int32(n), nil
	case t.Info().Category == 'D' && n >= 0:
		return int32(min(n, 6)), nil
	case n < 1 || n > maxStringLength:
		return invalid("length for type %s must be between 1 and %d", name, maxStringLength)
	case t.Info().Category == 'V':
		return int32(n), nil
	}
	return int32(n + headerSize), nil
}

func numericType(precision, scale int32) Type {
	return Type{OID: Numeric.OID, Mod: precision<<16 | scale&0x7ff + headerSize}
}

// PrecisionAndScale decodes the modifier of a numeric.
func (t Type) PrecisionAndScale() (precision, scale int32) {
	mod := t.Mod - headerSize
	return mod >> 16, (mod&0x7ff ^ 1024) - 1024
}

var (
	typeSyntax = regexp.MustCompile(`^(?:("[^"]+"|\w+) ?\. ?)?("[^"]+"|\w[\w ]*?) ?(?:\(([-\d, ]+)\))?( ?with(?:out)? time zone)? ?((?:\[\d*\] ?)*| array)$`)
	// typeKeywords are the spellings that PostgreSQL's grammar turns into names in pg_type.
	typeKeywords = map[string]string{
		"int": "int4", "integer": "int4", "smallint": "int2", "bigint": "int8", "real": "float4", "float": "float8",
		"double precision": "float8", "decimal": "numeric", "dec": "numeric", "boolean": "bool",
		"char": "bpchar", "character": "bpchar", "character varying": "varchar", "char varying": "varchar",
		"bit varying": "varbit",
	}
)

// ParseName reads a type as SQL writes it.
func ParseName(text string) (Type, error) {
	schema, name, modifiers, err := SplitName(text)
	if err != nil {
		return Type{}, err
	}
	return Lookup(schema, name, modifiers)
}

// SplitName turns a type as SQL writes it into the arguments of Lookup.
func SplitName(text string) (schema, name string, modifiers []int, err error) {
	folded := strings.Join(strings.Fields(text), " ")
	if !strings.Contains(folded, `"`) {
		folded = strings.ToLower(folded)
	}
	parts := typeSyntax.FindStringSubmatch(folded)
	malformed := sqlerr.New(sqlerr.SyntaxError, "invalid type name %q", text)
	if parts == nil {
		return "", "", nil, malformed
	}
	name = parts[2]
	if standard, ok := typeKeywords[name]; ok && parts[1] == "" {
		name = standard
	}
	if strings.TrimSpace(parts[4]) == "with time zone" {
		name += "tz"
	}
	for number := range strings.FieldsFuncSeq(parts[3], func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.Atoi(number)
		if err != nil {
			return "", "", nil, malformed
		}
		modifiers = append(modifiers, n)
	}
	if strings.HasPrefix(name, "interval") {
		for fields, qualifier := range intervalQualifiers {
			if name == "interval"+qualifier.name {
				name, modifiers = "interval", append([]int{int(fields)}, modifiers...)
				break
			}
		}
	}
	if name = strings.Trim(name, `"`); parts[5] != "" {
		name = "_" + strings.TrimPrefix(name, "_")
	}
	return strings.Trim(parts[1], `"`), name, modifiers, nil
}
