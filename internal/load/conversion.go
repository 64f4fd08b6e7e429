package load

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/load/infer"
	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// conversion turns a typed file's column into a table's.
type conversion struct {
	from, to pgtypes.Type
	stored   arrow.DataType
	options  infer.Options
}

// apply shares the column's memory where it can. An error comes with its row.
func (c conversion) apply(column arrow.Array) (_ arrow.Array, row int, err error) {
	// JSON and the like are stored as strings, but in a form of our own.
	isVerbatim := c.from == c.to && (c.to.Info().Category == 'S' && c.to.Mod < 0 || column.DataType().ID() != arrow.STRING)
	if isVerbatim && sameLayout(column.DataType(), c.stored) && isClean(column) {
		return columnar.Retype(column, c.stored), 0, nil
	} else if vectors, ok := c.asVectors(column); ok {
		return vectors, 0, nil
	}
	if !c.options.Round && hasNanos(column.DataType()) {
		for row := range column.Len() {
			if losesNanos(column, row) {
				return nil, row, errNanos(c.to)
			}
		}
	}
	read, convert, builder := pgtypes.NewReader(column, c.from), c.valueConverter(), pgtypes.NewBuilder(c.stored, c.to)
	_, isString := column.(*array.String)
	for row := range column.Len() {
		v, err := read(row)
		if err == nil && isString {
			err = pgtypes.CheckEncoding(v.Text)
		}
		if err == nil && !v.Null {
			v, err = convert(v)
		}
		if err == nil {
			err = builder.Append(v)
		}
		if err != nil {
			return nil, row, err
		}
	}
	return builder.Finish(), 0, nil
}

// valueConverter goes through text between unlike types, so that the rules for text files decide what may change.
func (c conversion) valueConverter() func(pgtypes.Value) (pgtypes.Value, error) {
	isWider := c.from.Is(c.to) && c.to.Mod < 0 || c.from == pgtypes.Float4 && c.to == pgtypes.Float8
	if isWider || c.from == c.to && c.to.Info().Category != 'S' {
		return func(v pgtypes.Value) (pgtypes.Value, error) { return v, nil }
	}
	converter, info, env := infer.NewConverter(c.to, c.options), c.from.Info(), &pgtypes.Env{Zone: time.UTC}
	return func(v pgtypes.Value) (pgtypes.Value, error) {
		text := info.AppendText(nil, v, env)
		if c.from.IsArray() && c.to.IsVector() {
			text[0], text[len(text)-1] = '[', ']'
		}
		if info.Category == 'N' {
			return converter.Value(textfile.Cell{Text: string(text), Kind: textfile.Number})
		}
		return converter.Value(textfile.Cell{Text: string(text), Kind: textfile.Quoted})
	}
}

// sameLayout ignores what changes no buffer: the names of list items and of time zones.
func sameLayout(from, to arrow.DataType) bool {
	if from.ID() != to.ID() {
		return false
	}
	switch to := to.(type) {
	case *arrow.TimestampType:
		return from.(*arrow.TimestampType).Unit == to.Unit
	case *arrow.ListType:
		return sameItems(from.(*arrow.ListType).ElemField(), to.ElemField())
	case *arrow.FixedSizeListType:
		list := from.(*arrow.FixedSizeListType)
		return list.Len() == to.Len() && sameItems(list.ElemField(), to.ElemField())
	}
	return arrow.TypeEqual(from, to)
}

func sameItems(from, to arrow.Field) bool {
	return (to.Nullable || !from.Nullable) && sameLayout(from.Type, to.Type)
}

// isClean reports whether a column of strings holds only what PostgreSQL's text can.
func isClean(column arrow.Array) bool {
	strings, ok := column.(*array.String)
	return !ok || bytes.IndexByte(strings.ValueBytes(), 0) < 0 && utf8.Valid(strings.ValueBytes())
}

// asVectors is the quick way for lists of finite floats that all have the vector's length.
func (c conversion) asVectors(column arrow.Array) (_ arrow.Array, ok bool) {
	list, isList := column.(array.ListLike)
	stored, isFixed := c.stored.(*arrow.FixedSizeListType)
	if !isList || !isFixed || stored.Elem().ID() != arrow.FLOAT32 || column.NullN() > 0 {
		return nil, false
	}
	for row := range list.Len() {
		if lo, hi := list.ValueOffsets(row); hi-lo != int64(stored.Len()) {
			return nil, false
		}
	}
	var floats []float32
	items := columnar.Items(list)
	switch items := items.(type) {
	case *array.Float32:
		floats = items.Float32Values()
	case *array.Float64:
		floats = make([]float32, items.Len())
		for i, x := range items.Float64Values() {
			floats[i] = float32(x)
		}
	default:
		return nil, false
	}
	if !columnar.AllFinite(floats) {
		return nil, false
	}
	flat := columnar.Make(stored.Elem(), columnar.Validity{Len: len(floats)}, [][]byte{columnar.Bytes(floats)})
	return columnar.Make(stored, columnar.Validity{Len: column.Len()}, nil, flat), items.NullN() == 0
}

func errNanos(to pgtypes.Type) error {
	return sqlerr.New(sqlerr.DataException, "a time has nanoseconds, which %s cannot hold", to).WithHint("Pass --round to drop them.")
}

func hasNanos(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			if hasNanos(field.Type) {
				return true
			}
		}
	}
	temporal, ok := t.(arrow.TemporalWithUnit)
	return ok && temporal.TimeUnit() == arrow.Nanosecond
}

// losesNanos reports whether a row has a time, at any depth, that is not a whole number of microseconds.
func losesNanos(column arrow.Array, row int) bool {
	if column.IsNull(row) || !hasNanos(column.DataType()) {
		return false
	}
	switch column := column.(type) {
	case *array.Struct:
		for i := range column.NumField() {
			if losesNanos(column.Field(i), row) {
				return true
			}
		}
		return false
	case array.ListLike:
		lo, hi := column.ValueOffsets(row)
		for i := lo; i < hi; i++ {
			if losesNanos(column.ListValues(), int(i)) {
				return true
			}
		}
		return false
	}
	return columnar.View[int64](columnar.FixedBytes(column))[row]%1000 != 0
}
