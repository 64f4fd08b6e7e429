package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// Measures is what information_schema says of a type. Each is an integer or NULL.
type Measures struct {
	Characters, Octets, Precision, Radix, Scale, SecondDigits pgtypes.Value
}

// MeasuresOf describes a type with its modifier.
func MeasuresOf(t pgtypes.Type) Measures {
	const headerSize, longestCharacter = 4, 4
	null, number := pgtypes.Null, func(n int32) value { return value{Int: int64(n)} }
	m := Measures{null, null, null, null, null, null}
	switch t.Bare() {
	case pgtypes.Text, pgtypes.Varchar, pgtypes.Bpchar:
		if m.Octets = number(1 << 30); t.Mod >= 0 {
			m.Characters, m.Octets = number(t.Mod-headerSize), number(longestCharacter*(t.Mod-headerSize))
		}
	case pgtypes.Int2, pgtypes.Int4, pgtypes.Int8:
		m.Precision, m.Radix, m.Scale = number(8*int32(t.Info().Size)), number(2), number(0)
	case pgtypes.Float4:
		m.Precision, m.Radix = number(24), number(2)
	case pgtypes.Float8:
		m.Precision, m.Radix = number(53), number(2)
	case pgtypes.Numeric:
		if m.Radix = number(10); t.Mod >= 0 {
			m.Precision, m.Scale = number((t.Mod-headerSize)>>16), number((t.Mod-headerSize)&0xffff)
		}
	case pgtypes.Date:
		m.SecondDigits = number(0)
	case pgtypes.Time, pgtypes.Timetz, pgtypes.Timestamp, pgtypes.Timestamptz, pgtypes.IntervalType:
		m.SecondDigits = number(min(t.Mod&0xffff, 6))
	}
	return m
}

// addStandardHelpers adds the functions of information_schema, which clients' queries borrow.
func addStandardHelpers(t table) {
	for name, pick := range map[string]func(Measures) value{
		"_pg_char_max_length":         func(m Measures) value { return m.Characters },
		"_pg_char_octet_length":       func(m Measures) value { return m.Octets },
		"_pg_numeric_precision":       func(m Measures) value { return m.Precision },
		"_pg_numeric_precision_radix": func(m Measures) value { return m.Radix },
		"_pg_numeric_scale":           func(m Measures) value { return m.Scale },
		"_pg_datetime_precision":      func(m Measures) value { return m.SecondDigits },
	} {
		t.function(name, types{pgtypes.OID, pgtypes.Int4}, pgtypes.Int4, binary(func(oid, modifier value) (value, error) {
			return pick(MeasuresOf(pgtypes.Type{OID: oidOf(oid), Mod: int32(modifier.Int)})), nil
		}))
	}
	// These take a row of pg_attribute and one of pg_type. With no domains, the first has the answer.
	for name, field := range map[string]pgtypes.Field{"_pg_truetypid": {Name: "atttypid", Type: pgtypes.OID}, "_pg_truetypmod": {Name: "atttypmod", Type: pgtypes.Int4}} {
		t.function(name, types{pgtypes.Record, pgtypes.Record}, field.Type, unary(func(attribute value) (value, error) {
			if at := slices.Index(attribute.Row().Fields, field); at >= 0 {
				return attribute.Row().Values[at], nil
			}
			return pgtypes.Null, nil
		}))
	}
	t.onAnyArray("_pg_expandarray", nil, func(array pgtypes.Type) *Function {
		fields := []pgtypes.Field{{Name: "x", Type: array.Elem()}, {Name: "n", Type: pgtypes.Int4}}
		return &Function{Result: pgtypes.Record, Fields: fields, Expand: func(_ *Env, args []value, yield func(value) error) (err error) {
			for i := 0; i < len(args[0].Items()) && err == nil; i++ {
				err = yield(pgtypes.RowValue(fields, []value{args[0].Items()[i], {Int: int64(i + 1)}}))
			}
			return err
		}}
	})
}
