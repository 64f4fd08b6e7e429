package lance

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/indexes"
	"lancegate/internal/expr"
	"lancegate/internal/store"
	"lancegate/pushdown"
)

const (
	// An index serves if it keeps at most one row in rowsPerEntry. An entry costs about as much as scanning that many rows.
	rowsPerEntry = 64
	// minIndexedRows is the size below which a column is one block, which a lookup would read whole too.
	minIndexedRows = 1024
)

// lookup is how scalar indexes narrow the rows that a filter has to be tried on: by one match, or by all or any of its parts.
type lookup struct {
	condition *expr.Node
	match     *indexes.Match
	parts     []*lookup
	// rows estimates what is left, with the rows that no index has.
	rows int64
}

// planLookup returns nil if no index helps.
func (s *Source) planLookup(ctx context.Context, filter *expr.Node, env *expr.Env) (*lookup, error) {
	if filter == nil || s.rows < minIndexedRows || !slices.ContainsFunc(s.snapshot.Indexes, indexes.IsScalar) {
		return nil, nil
	}
	if columns := expr.Columns(nil, filter); len(columns) == 1 && !filter.IsVolatile() {
		return s.lookUpColumn(ctx, columns[0], filter, env)
	} else if filter.Kind != expr.And && filter.Kind != expr.Or {
		return nil, nil
	}
	l, isAny, args := &lookup{}, filter.Kind == expr.Or, filter.Args
	if !isAny {
		l.rows, args = s.rows, groupByColumn(expr.Conjuncts(filter))
	}
	var served []*expr.Node
	for _, arg := range args {
		part, err := s.planLookup(ctx, arg, env)
		switch {
		case err != nil, part == nil && isAny:
			return nil, err
		case part == nil:
			continue
		case isAny:
			l.rows = min(l.rows+part.rows, s.rows)
		default:
			l.rows = min(l.rows, part.rows)
		}
		l.parts, served = append(l.parts, part), append(served, part.condition)
	}
	if len(l.parts) == 0 {
		return nil, nil
	} else if len(l.parts) == 1 {
		return l.parts[0], nil
	}
	l.condition = &expr.Node{Kind: filter.Kind, Type: filter.Type, Args: served}
	return l, nil
}

// groupByColumn joins the conditions that read the same single column, such as the two ends of a range.
func groupByColumn(conditions []*expr.Node) (groups []*expr.Node) {
	places := map[int]int{}
	for _, condition := range conditions {
		if columns := expr.Columns(nil, condition); len(columns) == 1 && !condition.IsVolatile() {
			if at, isKnown := places[columns[0]]; isKnown {
				groups[at] = expr.AllOf(append(expr.Conjuncts(groups[at]), condition))
				continue
			}
			places[columns[0]] = len(groups)
		}
		groups = append(groups, condition)
	}
	return groups
}

// lookUpColumn passes over an index that fails. It may be damaged, or hold a deleted value that the condition cannot take.
func (s *Source) lookUpColumn(ctx context.Context, column int, condition *expr.Node, env *expr.Env) (best *lookup, _ error) {
	if column >= len(s.snapshot.Fields) {
		return nil, nil
	}
	field := s.snapshot.Fields[column]
	found, err := indexes.FindScalars(ctx, s.snapshot, field)
	for _, index := range found {
		if index.IndexedRows < minIndexedRows {
			continue
		}
		match, err := index.Match(ctx, columnCondition{node: condition, env: env, stored: field.Type}, index.IndexedRows/rowsPerEntry)
		if err = cmp.Or(ctx.Err(), store.Outage(err)); err != nil {
			return nil, err
		} else if match == nil {
			continue
		}
		if rows := int64(match.Entries) + max(s.rows-int64(index.IndexedRows), 0); best == nil || rows < best.rows {
			best = &lookup{condition: condition, match: match, rows: rows}
		}
	}
	return best, err
}

func (l *lookup) addresses(ctx context.Context) (all *roaring64.Bitmap, _ error) {
	if l.match != nil {
		return l.match.Rows(ctx)
	}
	for _, part := range l.parts {
		switch rows, err := part.addresses(ctx); {
		case err != nil:
			return nil, err
		case all == nil:
			all = rows
		case l.condition.Kind == expr.Or:
			all.Or(rows)
		default:
			all.And(rows)
		}
	}
	return all, nil
}

// narrowed returns the table with splits that leave out what a lookup, which may be nil, rules out.
func (s *Source) narrowed(ctx context.Context, l *lookup) (*Source, error) {
	if l == nil {
		return s, nil
	}
	candidates, err := l.addresses(ctx)
	if err != nil {
		return s, cmp.Or(ctx.Err(), store.Outage(err))
	}
	narrowed := *s
	if narrowed.candidates = candidates; s.candidates != nil {
		narrowed.candidates = roaring64.And(candidates, s.candidates)
	}
	return &narrowed, nil
}

func (l *lookup) indexNames(names []string) []string {
	if l.match != nil && !slices.Contains(names, l.match.Index.Name) {
		names = append(names, l.match.Index.Name)
	}
	for _, part := range l.parts {
		names = part.indexNames(names)
	}
	return names
}

// details describes a lookup, which may be nil, where the plan's title does not name its index.
func (l *lookup) details() [][2]string {
	if l == nil {
		return nil
	}
	names := l.indexNames(nil)
	for i, name := range names {
		names[i] = expr.Identifier(name)
	}
	return [][2]string{{"Bitmap Index Scan", strings.Join(names, ", ")}}
}

// planScan answers a request without an order, from the storage that view makes of the table.
func (s *Source) planScan(ctx context.Context, request *pushdown.Request, view func(*Source) pushdown.Storage) (pushdown.Access, error) {
	l, err := s.planLookup(ctx, request.Filter, request.Env)
	access := pushdown.Access{Method: pushdown.SeqScan, TableRows: s.rows, ExaminedRows: s.rows, Open: func(ctx context.Context) (pushdown.Stream, error) {
		narrowed, err := s.narrowed(ctx, l)
		if err != nil {
			return nil, err
		}
		return pushdown.Scan(ctx, view(narrowed), request)
	}}
	if l == nil {
		return s.withShard(access), err
	}
	access.ExaminedRows, access.IndexCondition = l.rows, l.condition
	if l.match != nil {
		access.Method, access.Index = pushdown.IndexScan, l.match.Index.Name
	} else {
		access.Method, access.Details = pushdown.BitmapHeapScan, l.details
	}
	return s.withShard(access), nil
}
