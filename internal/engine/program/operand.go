package program

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
)

// The digits of DuckDB's decimals: those that it keeps in 64 bits, and the most.
const (
	narrowDigits = 18
	wideDigits   = 38
)

// operand is an expression in DuckDB's SQL.
type operand struct {
	sql  string
	t    pgtypes.Type
	form Form
	// precision bounds the digits of a Decimal, and scale is those that PostgreSQL shows after the point.
	precision, scale int
	// constant is the value, where that is known.
	constant *pgtypes.Value
	// isName is set if sql is just a column's name.
	isName bool
}

// computed returns an operand in the usual form of its type.
func computed(t pgtypes.Type, format string, args ...any) operand {
	return operand{sql: "(" + fmt.Sprintf(format, args...) + ")", t: t, form: formOf(t)}
}

func (o operand) String() string { return o.sql }

// spelled returns an operand of the same type and form.
func (o operand) spelled(format string, args ...any) operand {
	o.sql, o.constant, o.isName = "("+fmt.Sprintf(format, args...)+")", nil, false
	return o
}

func (o operand) named(name string) operand {
	o.sql, o.constant, o.isName = name, nil, true
	return o
}

func (o operand) isNull() bool { return o.constant != nil && o.constant.Null }

func (o operand) wholeDigits() int { return o.precision - o.scale }

func decimal(sql string, precision, scale int) operand {
	return operand{sql: fmt.Sprintf("CAST(%s AS DECIMAL(%d,%d))", sql, precision, scale), t: pgtypes.Numeric, form: Decimal, precision: precision, scale: scale}
}

func list[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ", ")
}

// literal prints a value, and a numeric as a Decimal where it fits.
func literal(t pgtypes.Type, v pgtypes.Value) operand {
	if d, ok := v.Ref.(*apd.Decimal); ok && !v.Null && d.Form == apd.Finite {
		if digits := max(int(d.NumDigits()), int(-d.Exponent)); digits <= wideDigits {
			o := decimal("'"+d.Text('f')+"'", digits, int(-d.Exponent))
			o.constant = &v
			return o
		}
	}
	return literalAs(formOf(t), t, v)
}

func literalAs(form Form, t pgtypes.Type, v pgtypes.Value) operand {
	text := "'" + strconv.FormatInt(v.Int, 10) + "'"
	switch {
	case v.Null:
		text = "NULL"
	case form == Date:
		text = fmt.Sprintf("'%d'", min(max(v.Int, math.MinInt32), math.MaxInt32))
	case form == Float || form == Double:
		text = "'" + strings.TrimPrefix(strconv.FormatFloat(v.Float(), 'g', -1, 64), "+") + "'"
	case form == Varchar:
		text = textLiteral(v.Text)
	case form == Bytes:
		text = bytesLiteral([]byte(v.Text))
	case form == Packed:
		text = bytesLiteral(pgtypes.AppendPacked(nil, v))
	}
	return operand{sql: "CAST(" + text + " AS " + form.sqlType() + ")", t: t, form: form, constant: &v}
}

func bytesLiteral(data []byte) string { return "unhex('" + hex.EncodeToString(data) + "')" }

// textLiteral spells in hex whatever a parser might take for more than text, and what is long, whose blanks would count as marks.
func textLiteral(text string) string {
	const maxPlainBytes = 256
	if len(text) > maxPlainBytes || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`'"\$`, r) }) {
		return "decode(" + bytesLiteral([]byte(text)) + ")"
	}
	return "'" + text + "'"
}

// call has Go code compute a value of a type, in a form, from some operands.
func (p *printer) call(t pgtypes.Type, form Form, volatile bool, inputs []operand, start func() Body) operand {
	return p.invoke(t, &Call{Result: form, Start: start}, volatile, inputs)
}

func (p *printer) invoke(t pgtypes.Type, call *Call, volatile bool, inputs []operand) operand {
	if !volatile && len(inputs) == 1 {
		call.Memos = new(sync.Pool)
	}
	args := []string{p.refer(call)}
	for _, input := range inputs {
		if slices.Contains(args, input.sql) {
			// When DuckDB copies a plan it takes a column's name for an argument's, and refuses one twice.
			input.sql = "coalesce(" + input.sql + ", NULL)"
		}
		call.Inputs, args = append(call.Inputs, input.form), append(args, input.sql)
	}
	return operand{sql: CallFunction(call.Result, volatile) + "(" + list(args) + ")", t: t, form: call.Result}
}

// pure is call for a body without state, whose result has the usual form.
func (p *printer) pure(t pgtypes.Type, body Body, inputs ...operand) operand {
	return p.call(t, formOf(t), false, inputs, func() Body { return body })
}

func firstArgument(args []pgtypes.Value) (pgtypes.Value, error) { return args[0], nil }

// usual returns an operand in the form of its type that does not depend on a scale.
func (p *printer) usual(o operand) operand {
	if o.form != Decimal {
		return o
	} else if o.constant != nil {
		return literalAs(Packed, o.t, *o.constant)
	}
	return p.pure(o.t, firstArgument, o)
}

// alike gives one form to operands of a type that are to share a column, and describes that column.
// Decimals of different scales become Packed, so that each is still shown with its own.
func (p *printer) alike(t pgtypes.Type, operands []operand) (_ []operand, common operand) {
	operands, common = slices.Clone(operands), operand{t: t, form: formOf(t)}
	if at := slices.IndexFunc(operands, func(o operand) bool { return !o.isNull() }); at >= 0 && operands[at].form == Decimal &&
		!slices.ContainsFunc(operands, func(o operand) bool { return !o.isNull() && (o.form != Decimal || o.scale != operands[at].scale) }) {
		common.form, common.scale = Decimal, operands[at].scale
	}
	for i, o := range operands {
		if common.precision = max(common.precision, o.precision); common.form != Decimal {
			operands[i] = p.usual(o)
		} else if o.isNull() {
			operands[i].sql = "NULL"
		}
	}
	return operands, common
}

// isOwnKey reports whether DuckDB orders and equates an operand as PostgreSQL does its type.
func (o operand) isOwnKey() bool {
	return o.form != Packed && !o.t.Is(pgtypes.Bpchar) && !o.t.Is(pgtypes.JSONB) && !o.t.IsVector()
}

// key returns what DuckDB must order or equate in place of an operand.
func (p *printer) key(o operand) operand {
	if o.isOwnKey() {
		return o
	} else if o.t.Is(pgtypes.Bpchar) {
		return computed(pgtypes.Text, "rtrim(%s, ' ')", o)
	}
	return p.bytesKey(o)
}

func (p *printer) bytesKey(o operand) operand {
	if o.isNull() {
		return literal(pgtypes.Bytea, pgtypes.Null)
	} else if o.constant != nil {
		return literal(pgtypes.Bytea, pgtypes.Value{Text: string(o.t.AppendKey(nil, *o.constant))})
	}
	return p.call(pgtypes.Bytea, Bytes, false, []operand{o}, func() Body {
		var key []byte
		return func(args []pgtypes.Value) (pgtypes.Value, error) {
			if args[0].Null {
				return pgtypes.Null, nil
			}
			key = o.t.AppendKey(key[:0], args[0])
			return pgtypes.Value{Text: string(key)}, nil
		}
	})
}

// keys returns keys that can be compared with one another, for operands of one type.
func (p *printer) keys(operands ...operand) []operand {
	whole, scale, allDecimal := 0, 0, true
	for _, o := range operands {
		whole, scale, allDecimal = max(whole, o.wholeDigits()), max(scale, o.scale), allDecimal && (o.form == Decimal || o.isNull())
	}
	keys := make([]operand, len(operands))
	for i, o := range operands {
		switch {
		case !o.t.Is(pgtypes.Numeric):
			keys[i] = p.key(o)
		case !allDecimal || whole+scale > wideDigits:
			keys[i] = p.bytesKey(o)
		case o.isNull():
			keys[i] = o.spelled("NULL")
		default:
			keys[i] = o
		}
	}
	return keys
}

func (p *printer) eachKey(operands []operand) []operand {
	keys := make([]operand, len(operands))
	for i, o := range operands {
		keys[i] = p.key(o)
	}
	return keys
}

func allOwnKeys(operands []operand) bool {
	return !slices.ContainsFunc(operands, func(o operand) bool { return !o.isOwnKey() })
}
