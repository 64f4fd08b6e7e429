package program

import (
	"context"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// producer yields the rows that belong to some arguments. A row lasts until yield returns.
type producer func(ctx context.Context, args []pgtypes.Value, yield func([]pgtypes.Value) error) error

// numbered adds to each row its position, from 1.
func (produce producer) numbered(ctx context.Context, args []pgtypes.Value, yield func([]pgtypes.Value) error) error {
	var (
		extended []pgtypes.Value
		position int64
	)
	return produce(ctx, args, func(row []pgtypes.Value) error {
		position++
		extended = append(append(extended[:0], row...), pgtypes.Value{Int: position})
		return yield(extended)
	})
}

// feed streams the rows of a producer without arguments into some columns. It also returns the column of their positions.
func (p *printer) feed(columns []*expr.Node, size int, produce producer) (source, operand) {
	scan := &Scan{Columns: []Column{{Name: p.name()}}, Size: int64(size), Rows: func(ctx context.Context, yield func([]pgtypes.Value) error) error {
		return produce.numbered(ctx, nil, yield)
	}}
	add := func(t pgtypes.Type) operand {
		column := Column{Name: p.name(), Form: formOf(t)}
		scan.Columns = append(scan.Columns, column)
		return operand{t: t, form: column.Form}.named(column.Name)
	}
	for _, column := range columns {
		p.columns[column.Index] = add(column.Type)
	}
	position := add(pgtypes.Int8)
	return source{from: p.scanItem(scan)}, position
}

// unnest is feed for a producer that takes arguments from each of some rows, which it multiplies.
// With padded, a row for which it yields nothing stays, with NULLs.
func (p *printer) unnest(rows *source, columns []*expr.Node, args []operand, padded bool, produce producer) (position operand) {
	env := &p.run.Env
	gathered := p.call(pgtypes.Record, List, false, args, func() Body {
		size := 0 // of the lists of one batch, which DuckDB holds together
		return func(args []pgtypes.Value) (pgtypes.Value, error) {
			var items []pgtypes.Value
			err := produce.numbered(env.Context, args, func(row []pgtypes.Value) error {
				item := pgtypes.ArrayValue(slices.Clone(row))
				items, size = append(items, item), size+item.Size()+pgtypes.ValueOverhead
				return pgtypes.CheckGathered(size)
			})
			if items == nil && padded {
				items = []pgtypes.Value{pgtypes.ArrayValue(slices.Repeat([]pgtypes.Value{pgtypes.Null}, len(columns)+1))}
			}
			return pgtypes.ArrayValue(items), err
		}
	})
	unnested, fields := &stage{printer: p}, &stage{printer: p}
	item := unnested.add(operand{form: Packed}.spelled("unnest(%s)", gathered))
	field := func(at int, t pgtypes.Type) operand {
		return fields.add(p.pure(t, func(args []pgtypes.Value) (pgtypes.Value, error) {
			if args[0].Null {
				return pgtypes.Null, nil
			}
			return args[0].Items()[at], nil
		}, item))
	}
	for i, column := range columns {
		p.columns[column.Index] = field(i, column.Type)
	}
	position = field(len(columns), pgtypes.Int8)
	unnested.extend(rows)
	fields.extend(rows)
	return position
}

// functions prints functions in FROM.
func (p *printer) functions(f *plan.Functions) source {
	columns, args, produce := p.producerOf(f)
	var position operand
	rows := p.oneRow()
	if args == nil {
		rows, position = p.feed(columns, guessedRows, produce)
	} else {
		position = p.unnest(&rows, columns, args, false, produce)
		rows.order = []sortTerm{{key: position}}
	}
	p.ordinality(f, position)
	rows.step = leaf("Function Scan", guessedRows, f.Columns).then(func(node *explain.Node) *explain.Node {
		return node.With("Function Call", explain.Expressions(&p.frame, f.Calls...))
	})
	return rows
}

// expand calls functions on each of some rows.
func (p *printer) expand(rows source, f *plan.Functions, padded bool) source {
	const guessedItems = 10
	var position operand
	if columns, args, produce := p.producerOf(f); args == nil && !padded && !slices.ContainsFunc(f.Calls, (*expr.Node).IsVolatile) {
		var items source
		items, position = p.feed(columns, guessedRows, produce)
		if rows.isOneRow && rows.where == nil {
			rows.from = items.from
		} else {
			rows.from, rows.where = "("+rows.item()+" CROSS JOIN "+items.from+")", nil
		}
		rows.isOneRow = false
	} else {
		position = p.unnest(&rows, columns, args, padded, produce)
	}
	if p.ordinality(f, position); rows.order != nil {
		rows.order = append(slices.Clone(rows.order), sortTerm{key: position})
	}
	rows.step = rows.step.then(func(child *explain.Node) *explain.Node {
		return explain.Above("ProjectSet", child.Rows*guessedItems, child).With("Function Call", explain.Expressions(&p.frame, f.Calls...))
	})
	return rows
}

func (p *printer) ordinality(f *plan.Functions, position operand) {
	if f.Ordinality {
		p.columns[f.Columns[len(f.Columns)-1].Index] = position
	}
}

// producerOf returns the columns that some functions fill, and the arguments and the producer that do it.
func (p *printer) producerOf(f *plan.Functions) (columns []*expr.Node, _ []operand, _ producer) {
	if columns = f.Columns; f.Ordinality {
		columns = columns[:len(columns)-1]
	}
	var in inputs
	calls, env := make([]*expr.Node, len(f.Calls)), &p.run.Env
	for i, call := range f.Calls {
		calls[i] = in.extract(p, p.frame.Fold(call))[0]
	}
	return columns, in.operands, func(ctx context.Context, args []pgtypes.Value, yield func([]pgtypes.Value) error) error {
		frame := newArgumentFrame(env, len(args))
		frame.args = args
		return zip(ctx, &frame.Frame, calls, f.Widths, yield)
	}
}

// zip streams the results of the first call, beside those of the others, which it gathers first.
func zip(ctx context.Context, frame *expr.Frame, calls []*expr.Node, widths []int, yield func([]pgtypes.Value) error) error {
	gathered, longest, size := make([][]pgtypes.Value, len(calls)), 0, 0
	for i := 1; i < len(calls); i++ {
		if err := results(frame, calls[i], func(v pgtypes.Value) error {
			gathered[i], size = append(gathered[i], v), size+v.Size()+pgtypes.ValueOverhead
			return pgtypes.CheckGathered(size)
		}); err != nil {
			return err
		}
		longest = max(longest, len(gathered[i]))
	}
	var row []pgtypes.Value
	yielded := 0
	emit := func(first pgtypes.Value) error {
		row = spread(row[:0], first, widths[0])
		for i := 1; i < len(calls); i++ {
			v := pgtypes.Null
			if yielded < len(gathered[i]) {
				v = gathered[i][yielded]
			}
			row = spread(row, v, widths[i])
		}
		if yielded++; yielded%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		return yield(row)
	}
	err := results(frame, calls[0], emit)
	for err == nil && yielded < longest {
		err = emit(pgtypes.Null)
	}
	return err
}

// results yields the set that a call returns, or the one value of any other expression.
func results(frame *expr.Frame, call *expr.Node, yield func(pgtypes.Value) error) error {
	if call.Kind != expr.Call || call.Function.Expand == nil {
		v, err := frame.Eval(call)
		if err != nil {
			return err
		}
		return yield(v)
	}
	args := make([]pgtypes.Value, len(call.Args))
	if err := frame.EvalAll(call.Args, args); err != nil || !call.Function.SeesNulls && HasNull(args) {
		return err
	}
	return call.Function.Expand(frame.Env, args, yield)
}

// HasNull reports whether any of some values is NULL.
func HasNull(values []pgtypes.Value) bool {
	return slices.ContainsFunc(values, func(v pgtypes.Value) bool { return v.Null })
}

// spread appends a value, or for a width above 0 the fields of a record.
func spread(row []pgtypes.Value, v pgtypes.Value, width int) []pgtypes.Value {
	if width == 0 {
		return append(row, v)
	} else if v.Null {
		return append(row, slices.Repeat([]pgtypes.Value{v}, width)...)
	}
	return append(row, v.Row().Values...)
}
