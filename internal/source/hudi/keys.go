package hudi

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/logfile"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// fieldReader reads a column, or a member of one, that a table property names.
type fieldReader struct {
	name string
	t    pgtypes.Type
	read pgtypes.Reader
}

func (s *Source) fieldReaders(ctx context.Context, from *stored, names []string) (readers []fieldReader, _ error) {
	for _, name := range names {
		path := strings.Split(name, ".")
		column := parquet.Position(s.fields, path[0])
		if column < 0 {
			return nil, sqlerr.Unsupported("merging Hudi logs by field %q, which the table does not have, is not supported", name)
		}
		values, err := s.column(ctx, from, column)
		if err != nil {
			return nil, err
		}
		t := s.typeOf(column)
		for _, member := range path[1:] {
			members, isStruct := values.(*array.Struct)
			if !isStruct || parquet.Position(members.DataType().(*arrow.StructType).Fields(), member) < 0 {
				return nil, sqlerr.Unsupported("merging Hudi logs by field %q, which the table does not have, is not supported", name)
			}
			values = members.Field(parquet.Position(members.DataType().(*arrow.StructType).Fields(), member))
			t = pgtypes.FromArrow(arrow.Field{Type: values.DataType()})
		}
		readers = append(readers, fieldReader{name: name, t: t, read: pgtypes.NewReader(values, t)})
	}
	return readers, nil
}

// keyText joins the key fields of a row as Hudi's key generators do.
func keyText(fields []fieldReader, row int) (string, error) {
	var parts []string
	for _, field := range fields {
		v, err := field.read(row)
		text := "__null__"
		if err != nil {
			return "", err
		} else if !v.Null {
			text = textOf(v, field.t)
		}
		if len(fields) == 1 {
			return text, nil
		} else if text == "" {
			text = "__empty__"
		}
		parts = append(parts, field.name+":"+text)
	}
	return strings.Join(parts, ","), nil
}

// keyReader returns the record key of each row. A table that does not store its keys has them in its key fields.
func (s *Source) keyReader(ctx context.Context, from *stored) (func(row int) (string, error), error) {
	if s.config.mode.fills(recordKeyColumn) {
		column, err := s.column(ctx, from, recordKeyColumn)
		if err != nil {
			return nil, err
		} else if keys := column.(*array.String); keys.NullN() == 0 {
			return func(row int) (string, error) { return keys.Value(row), nil }, nil
		}
	}
	fields, err := s.fieldReaders(ctx, from, s.config.names(recordKeyKey))
	if err == nil && (fields == nil || slices.ContainsFunc(fields, func(field fieldReader) bool { return !namesFolders(field.t) }) ||
		len(fields) == 1 && s.config.generator() == "COMPLEX") {
		err = sqlerr.Unsupported("merging Hudi logs without stored record keys is not supported for %s=%s", recordKeyKey, s.config.properties[recordKeyKey])
	}
	return func(row int) (string, error) { return keyText(fields, row) }, err
}

func orderOf(fields []fieldReader, row int) (order []logfile.Typed, _ error) {
	for _, field := range fields {
		v, err := field.read(row)
		if err != nil {
			return nil, err
		}
		order = append(order, logfile.Typed{Type: field.t, Value: v})
	}
	return order, nil
}

// isGreater reports whether one ordering value beats another that was written later. Values that Java
// cannot compare leave it to the order of the writes, and a NULL is below all others.
func isGreater(earlier, later []logfile.Typed) bool {
	if len(earlier) != len(later) {
		return false
	}
	for i, a := range earlier {
		b := later[i]
		if a.Value.Null && b.Value.Null {
			continue
		} else if a.Value.Null || b.Value.Null {
			return b.Value.Null
		} else if classOf(a.Type) != classOf(b.Type) || a.Type.Info().Comparator() == nil {
			return false
		} else if order := a.Type.Info().Comparator()(a.Value, b.Value); order != 0 {
			return order > 0
		}
	}
	return false
}

// classOf is the same for the types that Hudi's readers hold alike.
func classOf(t pgtypes.Type) uint32 {
	switch {
	case t.Is(pgtypes.Timestamp), t.Is(pgtypes.Timestamptz), t.Is(pgtypes.Time):
		return pgtypes.Int8.OID
	case t.Is(pgtypes.Date), t.Is(pgtypes.Int2):
		return pgtypes.Int4.OID
	}
	return t.OID
}

// tombstones returns whether each record of a log stands for the deletion of its key.
func tombstones(ctx context.Context, from *stored) (func(row int) bool, error) {
	var marks [2]arrow.Array
	for i, name := range []string{"_hoodie_is_deleted", "_hoodie_operation"} {
		if at := parquet.Position(from.fields, name); at >= 0 {
			var err error
			if marks[i], err = from.read(ctx, at); err != nil {
				return nil, err
			}
		}
	}
	flags, _ := marks[0].(*array.Boolean)
	operations, _ := marks[1].(*array.String)
	return func(row int) bool {
		return flags != nil && flags.IsValid(row) && flags.Value(row) ||
			operations != nil && operations.IsValid(row) && (operations.Value(row) == "D" || operations.Value(row) == "-U")
	}, nil
}
